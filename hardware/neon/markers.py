"""Where the AprilTags are, in cm from the screen's centre with y up, and what they look like."""

import math
from typing import TYPE_CHECKING, Final

import cv2
import numpy as np
from numpy.typing import NDArray

from gazelock.hardware.trackers.base import Marker
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats, Geometry

if TYPE_CHECKING:
    from gazelock.hardware.trackers.neon import NeonSettings

FAMILY: Final = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
BLACK_CELLS: Final = 8
CELLS: Final = BLACK_CELLS + 2
# The scene camera has 15 pixels a degree, so a cell spans 5 of them by default and 4 at the least.
USUAL_SIZE_DEG: Final = 2.5
SMALLEST_SIZE_DEG: Final = 2.0
LARGEST_SHARE_OF_SCREEN: Final = 0.4
# Clockwise from the top left, as the detector reports them.
CORNERS: Final = np.array([(-1, 1), (1, 1), (1, -1), (-1, -1)]) / 2


def pattern(number: int) -> NDArray[np.uint8]:
    """Rows from the top, 1 for white, with a white margin of one cell."""
    tag = cv2.aruco.generateImageMarker(FAMILY, number, BLACK_CELLS)
    return np.pad(tag > 0, 1, constant_values=True).astype(np.uint8)


def marker_size_cm(settings: "NeonSettings", screen: Geometry) -> float:
    """The side of the black square."""
    size_cm = settings.marker_size_cm or screen.distance_cm * math.radians(USUAL_SIZE_DEG)
    if size_cm < (least_cm := screen.distance_cm * math.radians(SMALLEST_SIZE_DEG)):
        raise GazelockError(
            f"Neon's scene camera cannot read markers of {size_cm:g} cm from {screen.distance_cm:g} cm. "
            f"Set 'marker_size_cm' to {math.ceil(least_cm * 10) / 10:g} or more."
        )
    return size_cm


def screen_markers(settings: "NeonSettings", screen: Geometry) -> list[Marker]:
    """One in each corner of the window, or none if they are printed."""
    if settings.markers == "bezel":
        return []
    cell_px = math.ceil(marker_size_cm(settings, screen) / BLACK_CELLS * screen.width_px / screen.width_cm)
    if cell_px * CELLS > LARGEST_SHARE_OF_SCREEN * min(screen.width_px, screen.height_px):
        raise GazelockError(
            "Neon's markers would cover most of this screen. Lower 'marker_size_cm', seat the participant "
            'closer, or print them and set markers = "bezel".'
        )
    right_px, bottom_px = screen.width_px - cell_px * CELLS, screen.height_px - cell_px * CELLS
    places = [(0, 0), (right_px, 0), (right_px, bottom_px), (0, bottom_px)]
    return [Marker(*place, cell_px, pattern(number).tolist()) for number, place in enumerate(places)]


def marker_corners_cm(settings: "NeonSettings", screen: Geometry) -> Floats:
    """The corners of each black square, by the marker's number: markers × 4 × 2."""
    if settings.markers == "bezel":
        size_cm = marker_size_cm(settings, screen)
        centres_cm = np.array(settings.marker_centres_cm)
        _check_printed(centres_cm, size_cm, screen)
        return np.asarray(centres_cm[:, None] + size_cm * CORNERS, float)
    drawn = screen_markers(settings, screen)
    cell_px = drawn[0].cell_px
    centres_px = np.array([marker[:2] for marker in drawn]) + cell_px * CELLS / 2
    centred_px = (centres_px - (screen.width_px / 2, screen.height_px / 2)) * (1, -1)
    pixel_cm = screen.width_cm / screen.width_px, screen.height_cm / screen.height_px
    corners_cm: Floats = (centred_px[:, None] + cell_px * BLACK_CELLS * CORNERS) * pixel_cm
    return corners_cm


def _check_printed(centres_cm: Floats, size_cm: float, screen: Geometry) -> None:
    clear_cm = (np.array([screen.width_cm, screen.height_cm]) + size_cm) / 2
    for number, centre_cm in enumerate(centres_cm):
        if (abs(centre_cm) < clear_cm).all():
            raise GazelockError(
                f"Marker {number} would cover part of the screen. 'marker_centres_cm' counts from the "
                "screen's centre to each marker's centre, x to the right and y up."
            )
        if (abs(centres_cm[:number] - centre_cm) < size_cm).all(axis=1).any():
            raise GazelockError(f"Marker {number} overlaps another. Check 'marker_centres_cm'.")
    if np.linalg.svd(centres_cm - centres_cm.mean(axis=0), compute_uv=False)[1] < 2 * size_cm:
        raise GazelockError(
            "The markers lie nearly in a line, which cannot fix the screen's tilt. Spread them around it."
        )
