"""Where calibration targets go, and the correction fitted to the gaze at them."""

from collections.abc import Mapping, Sequence
from typing import Final, Literal, TypeAlias

import numpy as np
from pydantic import Field

from gazelock.hardware.trackers.base import Marker
from gazelock.paradigms import tables
from gazelock.paradigms.errors import Settings
from gazelock.paradigms.geometry import Floats, Geometry, Point

Correction: TypeAlias = Mapping[str, list[list[float]]]
"""For each eye, the 2 × 3 matrix that takes the tracker's (x, y, 1) to the calibrated position."""

EYE_COLUMNS: Final = {
    "driving": tables.POSITION,
    **{eye: slice(columns.start, columns.stop - 1) for eye, columns in tables.EYE_AND_PUPIL.items()},
}
CROSS: Final = [(0, 0), (-1, 0), (1, 0), (0, 1), (0, -1)]
CORNERS: Final = [(-1, 1), (1, 1), (-1, -1), (1, -1)]
LAYOUTS: Final = {5: CROSS, 9: CROSS + CORNERS, 13: CROSS + CORNERS + [(x / 2, y / 2) for x, y in CORNERS]}
# Validation tests places that the fit has not seen.
VALIDATION_REACH: Final = 0.75
CLEAR_OF_MARKERS_DEG: Final = 0.5
FEWEST_TARGETS: Final = 4
# A target that the others' fit misses by this much more than it misses them was not being looked at.
OUTLIER_DEG, OUTLIER_TIMES = 1.0, 4.0
# Below this, the gaze hardly follows the targets along some axis.
LEAST_SPREAD_RATIO: Final = 0.05


class CalibrationSettings(Settings):
    at_start: bool | None = Field(
        None, description="Default: if the tracker is real, or has a simulated error"
    )
    points: Literal[5, 9, 13] = Field(9, description="Targets to calibrate on, and again to validate")
    area_fraction: float = Field(0.6, ge=0.1, le=0.95, description="Of the screen's width and height")
    target_s: float = Field(1.5, ge=0.4, le=5, description="For each target; its second half is measured")
    max_error_deg: float = Field(0.6, gt=0, description="Mean error that a validation may have")
    drift_check_every: int = Field(20, ge=0, description="Trials between drift checks; 0 for none")
    max_drift_deg: float = Field(0.6, gt=0, description="Past this twice running, it calibrates again")


def targets_deg(
    screen: Geometry, settings: CalibrationSettings, reach: float = 1.0, markers: Sequence[Marker] = ()
) -> list[Point]:
    """A target that a marker would hide is moved towards the centre."""
    half_px = np.array([screen.width_px, screen.height_px]) / 2
    places_px = np.array(LAYOUTS[settings.points]) * reach * settings.area_fraction * half_px
    for marker in markers:
        half_side_px = marker.cell_px * len(marker.cells) / 2
        centre_px = (np.add((marker.left_px, marker.top_px), half_side_px) - half_px) * (1, -1)
        for _ in range(20):
            clearance_px = np.abs(places_px - centre_px).max(axis=1) - half_side_px
            places_px[clearance_px < CLEAR_OF_MARKERS_DEG * screen.px_per_deg] *= 0.95
    return [(x_deg, y_deg) for x_deg, y_deg in screen.to_deg(places_px).tolist()]


def fit_correction(targets: list[Point], samples: list[Floats]) -> Correction:
    """From the rows of the gaze table at each target. An eye that was not followed is left out."""
    correction = {}
    for eye, columns in EYE_COLUMNS.items():
        tracked = [rows[np.isfinite(rows[:, columns]).all(axis=1), columns] for rows in samples]
        seen = [index for index, gaze in enumerate(tracked) if 3 * len(gaze) > len(samples[index])]
        if len(seen) >= FEWEST_TARGETS:
            gaze_deg = np.array([np.median(tracked[index], axis=0) for index in seen])
            widest, narrowest = np.linalg.svd(gaze_deg - gaze_deg.mean(axis=0), compute_uv=False)
            if narrowest > LEAST_SPREAD_RATIO * widest:
                correction[eye] = _fit_affine(gaze_deg, np.array(targets)[seen]).T.tolist()
    return correction


def _fit_affine(gaze_deg: Floats, target_deg: Floats) -> Floats:
    """Least squares, without one target if that one alone is far out."""
    design = np.column_stack([gaze_deg, np.ones(len(gaze_deg))])
    fits = []
    for left_out in range(len(design)) if len(design) > FEWEST_TARGETS + 1 else ():
        others = np.arange(len(design)) != left_out
        fit = np.linalg.lstsq(design[others], target_deg[others])[0]
        miss_deg = np.hypot(*(design @ fit - target_deg).T)
        if miss_deg[left_out] > max(OUTLIER_DEG, OUTLIER_TIMES * miss_deg[others].max()):
            fits.append((miss_deg[others].max(), fit))
    best: Floats = min(fits, key=lambda pair: pair[0])[1] if fits else np.linalg.lstsq(design, target_deg)[0]
    return best
