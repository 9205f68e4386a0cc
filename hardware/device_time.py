"""Keeping a device's samples in order once their stamps are on the session clock."""

from typing import Final

import numpy as np

from gazelock.paradigms.geometry import Floats

SHORTEST_STEP_S: Final = 1e-6


def rising(time_s: Floats, after_s: float) -> Floats:
    """A new clock offset can step time back a little, and equal times would divide by zero."""
    steps_s = SHORTEST_STEP_S * np.arange(1, len(time_s) + 1)
    risen_s: Floats = np.maximum.accumulate(np.maximum(time_s - steps_s, after_s)) + steps_s
    return risen_s
