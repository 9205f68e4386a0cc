"""Data quality while a target is fixated, by the definitions of ETDQualitizer."""

import math
from typing import Final, NamedTuple

import numpy as np

from gazelock.paradigms.geometry import Floats, Point

BCEA_SHARE: Final = 0.68
FEWEST_SAMPLES: Final = 3


class Quality(NamedTuple):
    accuracy_deg: float
    rms_s2s_deg: float
    sd_deg: float
    bcea_deg2: float
    data_loss: float
    """Of the expected samples, since some trackers skip those that others report as missing."""


def fixation_quality(gaze_deg: Floats, target_deg: Point, expected_samples: float) -> Quality:
    """`gaze_deg` is (samples, 2), NaN where the eye was lost."""
    direction = _direction(gaze_deg)
    tracked = np.isfinite(direction[:, 2])
    loss = max(0.0, 1 - int(tracked.sum()) / max(expected_samples, len(gaze_deg), 1))
    if (tracked[1:] & tracked[:-1]).sum() < FEWEST_SAMPLES:
        return Quality(math.nan, math.nan, math.nan, math.nan, loss)
    mean, target = direction[tracked].mean(axis=0), _direction(np.array([target_deg]))[0]
    # Fick's azimuth and elevation. Ours are per-axis angles, which differ from them in the corners.
    fick_deg = np.degrees([np.arctan2(direction[:, 0], direction[:, 2]), np.arcsin(direction[:, 1])]).T
    spread = max(0.0, float(np.linalg.det(np.cov(fick_deg[tracked].T))))
    return Quality(
        accuracy_deg=math.degrees(math.atan2(np.linalg.norm(np.cross(mean, target)), mean @ target)),
        rms_s2s_deg=math.sqrt(np.nanmean((np.diff(fick_deg, axis=0) ** 2).sum(axis=1))),
        sd_deg=math.sqrt(fick_deg[tracked].var(axis=0).sum()),
        bcea_deg2=-2 * math.pi * math.log(1 - BCEA_SHARE) * math.sqrt(spread),
        data_loss=loss,
    )


def _direction(gaze_deg: Floats) -> Floats:
    on_screen = np.column_stack([np.tan(np.radians(gaze_deg)), np.ones(len(gaze_deg))])
    direction: Floats = on_screen / np.linalg.norm(on_screen, axis=1, keepdims=True)
    return direction
