"""A tracker's rate and its gaps, from the times of its samples."""

import math
from typing import Final

import numpy as np

from gazelock.paradigms.geometry import Floats

GAP_IN_STEPS: Final = 2.5


def usual_step_s(time_s: Floats) -> float:
    """The mean between gaps, since stamps that are rounded, repeated or bunched would mislead a median.

    NaN if time never advances.
    """
    steps_s = np.diff(time_s)
    if not (steps_s > 0).any():
        return math.nan
    return float(steps_s[steps_s <= GAP_IN_STEPS * np.quantile(steps_s[steps_s > 0], 0.75)].mean())
