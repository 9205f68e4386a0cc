"""Finding the screen in a scene frame."""

import math
from typing import Final, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelock.hardware.neon.mapping import Lens
from gazelock.hardware.neon.markers import FAMILY
from gazelock.paradigms.geometry import Floats

FEWEST_MARKERS: Final = 3
LARGEST_MISFIT_DEG: Final = 0.2
# Beyond this many sightings that fit no pose, a frame is not worth the search.
MOST_OUTLIERS: Final = 4
# Around where a marker last was, in its own widths.
SEARCH_MARGIN: Final = 0.8


class Sighting(NamedTuple):
    number: int
    corner_rays: Floats


class Pose(NamedTuple):
    """Of the screen, from the camera. Being rigid, it exposes a stray marker that a homography absorbs."""

    axes: Floats
    centre_cm: Floats
    misfit_deg: float = 0.0
    markers: tuple[int, ...] = ()

    def points_cm(self, on_screen_cm: Floats) -> Floats:
        return on_screen_cm @ self.axes.T + self.centre_cm

    def rays(self, on_screen_cm: Floats) -> Floats:
        points_cm = self.points_cm(on_screen_cm)
        return points_cm[..., :2] / points_cm[..., 2:]


class Locator:
    def __init__(self, lens: Lens, marker_corners_cm: Floats) -> None:
        self._lens, self._corners_cm = lens, marker_corners_cm
        parameters = cv2.aruco.DetectorParameters()
        parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        # In cells. The usual 0.3 is a single pixel here, which pulls blurred corners inwards.
        parameters.relativeCornerRefinmentWinSize = 0.7
        # The white margin is one cell wide, and its outer edge must not be merged with the marker's.
        parameters.minMarkerDistanceRate = 0.03
        self._detector = cv2.aruco.ArucoDetector(FAMILY, parameters)
        self._pose: Pose | None = None
        self.seen: list[int] = []
        """The numbers read in the last frame, whether or not they fitted."""

    def locate(self, grey: NDArray[np.uint8]) -> Pose | None:
        """The whole frame is searched only if the markers are not near where they were."""
        if self._pose:
            self._pose = self._fit(self._look_near(grey, self._pose))
        self._pose = self._pose or self._fit(self._look(grey, 0, 0))
        return self._pose

    def _look_near(self, grey: NDArray[np.uint8], pose: Pose) -> list[Sighting]:
        sightings = []
        for number, corners_px in enumerate(self._lens.pixels(pose.points_cm(self._corners_cm))):
            margin_px = SEARCH_MARGIN * np.ptp(corners_px, axis=0).max()
            box = [corners_px.min(axis=0) - margin_px, corners_px.max(axis=0) + margin_px]
            (left, top), (right, bottom) = np.clip(box, 0, grey.shape[::-1]).astype(int)
            if left < right and top < bottom:
                found = self._look(grey[top:bottom, left:right], left, top)
                sightings += [sighting for sighting in found if sighting.number == number]
        return sightings

    def _look(self, grey: NDArray[np.uint8], left_px: int, top_px: int) -> list[Sighting]:
        corners_px, numbers, _ = self._detector.detectMarkers(grey)
        return [
            Sighting(int(number), self._lens.rays(np.reshape(corners, (4, 2)) + np.array([left_px, top_px])))
            for corners, number in zip(corners_px, np.ravel(numbers) if corners_px else (), strict=True)
            if number < len(self._corners_cm)
        ]

    def _fit(self, sightings: list[Sighting]) -> Pose | None:
        """Sightings are dropped, the least fitting first, until the rest agree."""
        self.seen = sorted({sighting.number for sighting in sightings})
        choices = [sightings]
        for _ in range(MOST_OUTLIERS + 1):
            fits = [(pose, choice) for choice in choices if (pose := self._solve(choice))]
            if not fits:
                break
            pose, kept = min(fits, key=lambda fit: fit[0].misfit_deg)
            if pose.misfit_deg <= LARGEST_MISFIT_DEG:
                return pose
            choices = [kept[:index] + kept[index + 1 :] for index in range(len(kept))]
        return None

    def _solve(self, sightings: list[Sighting]) -> Pose | None:
        numbers = [sighting.number for sighting in sightings]
        if len(set(numbers)) < FEWEST_MARKERS:
            return None
        corners_cm, rays = self._corners_cm[numbers], np.array([seen.corner_rays for seen in sightings])
        problem = (
            np.pad(corners_cm.reshape(-1, 2), ((0, 0), (0, 1))),
            rays.reshape(-1, 2),
            np.eye(3),
            np.zeros(4),
        )
        solved, turn, centre_cm = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
        if not solved:
            return None
        turn, centre_cm = cv2.solvePnPRefineLM(*problem, turn, centre_cm)
        pose = Pose(np.asarray(cv2.Rodrigues(turn)[0], float)[:, :2], np.asarray(centre_cm, float).ravel())
        squares = np.square(pose.rays(corners_cm) - rays).sum(axis=2).mean(axis=1)
        return pose._replace(
            misfit_deg=math.degrees(math.sqrt(squares.max())), markers=tuple(sorted(numbers))
        )
