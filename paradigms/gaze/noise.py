"""A tracker's noise, measured on a person's fixation and told apart from the eye's drift."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from gazelock.paradigms.errors import Settings
from gazelock.paradigms.geometry import Floats


class TrackerNoise(Settings):
    white_deg: float = Field(0, ge=0, description="Noise that is new in each sample, SD on each axis")
    correlated_deg: float = Field(0, ge=0, description="Noise that lingers, SD on each axis")
    memory_s: float = Field(0.004, gt=0, description="The time constant with which it fades")


def measure_noise(stretches: Sequence[Floats], rate_hz: float) -> TrackerNoise:
    """From (N, 2) stretches of fixation, which may hold lost samples and microsaccades."""
    steps_deg = np.concatenate([np.diff(stretch, axis=0) for stretch in stretches])
    return TrackerNoise(white_deg=float(np.nanmedian(np.abs(steps_deg)) / 0.954))
