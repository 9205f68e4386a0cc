"""From a pixel of the scene camera, at a moment, to degrees on the screen.

A ray is a direction from the camera, free of distortion: right and down, for each unit forward.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Final, NamedTuple

import cv2
import numpy as np

from gazelock.hardware.neon.markers import CORNERS
from gazelock.paradigms.geometry import Floats, Geometry

OLDEST_VIEW_S: Final = 0.5
LARGEST_DOUBT_DEG: Final = 0.5
FRAMES_FOR_SPEED: Final = 4
FRAMES_FOR_DOUBT: Final = 8
KEPT_MOTIONS: Final = 150
# OpenCV's usual five steps leave an error at the edge of so wide a lens.
UNDISTORTION: Final = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-3)
# OpenCV 5 folded the variant that takes a criterion into the plain function.
_undistort: Final = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


@dataclass(frozen=True)
class Lens:
    matrix: Floats
    distortion: Floats

    def rays(self, pixels: Floats) -> Floats:
        found = _undistort(
            pixels.reshape(-1, 1, 2), self.matrix, self.distortion, R=None, P=None, criteria=UNDISTORTION
        )
        return np.reshape(found, pixels.shape)

    def pixels(self, points: Floats) -> Floats:
        """Of points in the camera's frame."""
        found, _ = cv2.projectPoints(
            points.reshape(-1, 3), np.zeros(3), np.zeros(3), self.matrix, self.distortion
        )
        return np.reshape(found, (*points.shape[:-1], 2))


class Motion(NamedTuple):
    """The rays to the screen's four corners, as polynomials in the time since a scene frame."""

    phone_s: float
    line: Floats
    doubt: Floats
    """What a parabola would add to the line."""


class MotionFit:
    """A scene frame is always older than the gaze, and the head has moved on since."""

    def __init__(self) -> None:
        self._views: list[tuple[float, Floats]] = []

    def add(self, phone_s: float, corner_rays: Floats) -> Motion | None:
        recent = [view for view in self._views if 0 < phone_s - view[0] <= OLDEST_VIEW_S]
        self._views = [*recent, (phone_s, corner_rays.ravel())][-FRAMES_FOR_DOUBT:]
        if len(self._views) < 3:
            return None
        times_s, rays = map(np.array, zip(*self._views, strict=True))
        powers = np.vander(times_s - phone_s, 3, increasing=True)
        line = np.linalg.lstsq(powers[-FRAMES_FOR_SPEED:, :2], rays[-FRAMES_FOR_SPEED:])[0]
        doubt = np.linalg.lstsq(powers, rays)[0]
        doubt[:2] -= line
        return Motion(phone_s, line, doubt)


class ScreenMap:
    """One thread may add motions while another maps."""

    def __init__(self, screen: Geometry) -> None:
        self._screen = screen
        self._corners_px = (CORNERS * (screen.width_px, screen.height_px)).astype(np.float32)
        self._motions: deque[Motion] = deque(maxlen=KEPT_MOTIONS)

    def add(self, motion: Motion) -> None:
        self._motions.appendleft(motion)

    def to_deg(self, rays: Floats, phone_s: float) -> Floats | None:
        """None unless it is known where the screen was at that moment."""
        if (motion := self._nearest(phone_s)) is None:
            return None
        age_s = phone_s - motion.phone_s
        powers = np.array([1, age_s, age_s**2])
        if abs(age_s) > OLDEST_VIEW_S or abs(powers @ motion.doubt).max() > math.radians(LARGEST_DOUBT_DEG):
            return None
        corner_rays = (powers[:2] @ motion.line).reshape(4, 2).astype(np.float32)
        homography = cv2.getPerspectiveTransform(corner_rays, self._corners_px)
        points = np.vstack([corner_rays[0], rays]) @ homography[:, :2].T + homography[:, 2]
        # A ray that points away from the screen's plane would meet it behind the head.
        points[points[:, 2] * points[0, 2] <= 0] = np.nan
        return self._screen.to_deg(points[1:, :2] / points[1:, 2:])

    def _nearest(self, phone_s: float) -> Motion | None:
        nearest = None
        for motion in self._motions.copy():
            if nearest is None or abs(motion.phone_s - phone_s) < abs(nearest.phone_s - phone_s):
                nearest = motion
            if motion.phone_s <= phone_s:
                break
        return nearest
