"""A tracker's rate and its gaps, from the times of its samples."""

import math
from typing import Final

import numpy as np

from gazelock.paradigms.geometry import Floats

GAP_IN_STEPS: Final = 2.5
# One missed sample is too little for a gap, but would lower the rate.
MISSED_IN_STEPS: Final = 1.9
SAMPLES_JUDGED: Final = 500_000


def usual_step_s(time_s: Floats) -> float:
    """The mean between gaps, since stamps that are rounded, repeated or bunched would mislead a median.

    NaN if time never advances.
    """
    times_s, firsts = np.unique(time_s[:SAMPLES_JUDGED], return_index=True)
    steps_s = np.diff(times_s)
    if not len(steps_s):
        return math.nan
    is_usual = steps_s < MISSED_IN_STEPS * np.quantile(steps_s, 0.75)
    return float(steps_s[is_usual].sum() / np.diff(firsts)[is_usual].sum())
