"""Where the eye will be while a frame is on screen."""

import math

from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.geometry import Point


class GazePredictor:
    def __init__(self, rate_hz: float, noise: TrackerNoise) -> None:
        self._position_deg: Point = (0.0, 0.0)

    def push(self, time_s: float, x_deg: float, y_deg: float) -> None:
        """Take the next sample, NaN where it is missing."""
        if math.isfinite(x_deg + y_deg):
            self._position_deg = (x_deg, y_deg)

    def at(self, time_s: float) -> Point:
        """The best estimate of the gaze at `time_s`, the middle of a frame's time on screen."""
        return self._position_deg
