"""The mouse pointer as gaze, for trying a paradigm without a tracker."""

import os

import numpy as np

from gazelock.hardware.trackers.base import Surroundings, Tracker, gaze_rows
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms.geometry import Floats, Geometry, Point


class MouseSettings(TrackerSettings):
    title = "The mouse as gaze"
    is_real = False
    calibration = "none"

    def open(self, surroundings: Surroundings) -> Tracker:
        return MouseTracker(surroundings.rig.screen, self.rate_hz)


class MouseTracker(Tracker):
    """Asks the desktop rather than the window, so it runs in the tracker's process like any other source."""

    def __init__(self, screen: Geometry, rate_hz: float) -> None:
        os.environ["QT_ENABLE_HIGHDPI_SCALING"] = "0"
        from PyQt6.QtGui import QCursor, QGuiApplication

        self._application = QGuiApplication([])
        self._pointer = QCursor.pos
        self._screen, self.rate_hz = screen, rate_hz
        self.place_window((np.nan, np.nan), 1.0)

    def place_window(self, centre: Point, px_per_point: float) -> None:
        """`centre` is in the desktop's points. Samples are missing until the display has told it."""
        self._centre, self._px_per_point = centre, px_per_point

    def read(self, now_s: float) -> Floats:
        pointer = self._pointer()
        centred_px = np.multiply(
            (pointer.x() - self._centre[0], self._centre[1] - pointer.y()), self._px_per_point
        )
        time_s = np.array([now_s])
        return gaze_rows(time_s, self._screen.to_deg([centred_px]), time_s)
