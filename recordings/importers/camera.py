"""Directions from a head-worn camera, as azimuth and elevation."""

from pathlib import Path
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Values
from gazelock.recordings.importers.units import positions

UNDISTORTION_STEPS: Final = 30


def direction_deg(right: Floats, down: Floats, ahead: Floats | float) -> tuple[Floats, Floats]:
    return np.degrees(np.arctan2(right, ahead)), np.degrees(np.arctan2(-down, np.hypot(right, ahead)))


class Camera:
    """OpenCV's rational lens model, which Pupil Labs' calibrations use."""

    def __init__(self, matrix: ArrayLike, distortion: ArrayLike, path: Path) -> None:
        try:
            self._matrix = np.array(matrix, float).reshape(3, 3)
            self._distortion = np.array(distortion, float).reshape(8)
            usable = np.isfinite(self._distortion).all() and all(
                10 < f < 1e5 for f in self._matrix.diagonal()[:2]
            )
        except (ValueError, TypeError):
            usable = False
        if not usable:
            raise GazelockError(f"{path} is not a camera calibration. Copy the recording again.")

    def in_degrees(self, values: Values) -> Values:
        """Replaces each pair of pixel columns."""
        for eye in [eye for eye, unit in positions(values) if unit == "px"]:
            angles_deg = self.to_deg(values.pop(f"{eye}x_px"), values.pop(f"{eye}y_px"))
            values[f"{eye}x_deg"], values[f"{eye}y_deg"] = angles_deg
        return values

    def to_deg(self, x_px: Floats, y_px: Floats) -> tuple[Floats, Floats]:
        k1, k2, p1, p2, k3, k4, k5, k6 = self._distortion
        # Gaze far outside the image has no direction in this model, and ends as NaN.
        with np.errstate(all="ignore"):
            x = seen_x = (x_px - self._matrix[0, 2]) / self._matrix[0, 0]
            y = seen_y = (y_px - self._matrix[1, 2]) / self._matrix[1, 1]
            for _ in range(UNDISTORTION_STEPS):
                r2 = x * x + y * y
                scale = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
                x, y = (
                    (seen_x - 2 * p1 * x * y - p2 * (r2 + 2 * x * x)) / scale,
                    (seen_y - 2 * p2 * x * y - p1 * (r2 + 2 * y * y)) / scale,
                )
            return direction_deg(x, y, 1.0)
