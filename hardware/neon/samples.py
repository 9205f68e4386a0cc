"""Neon's six gaze payloads, as rows of the gaze table."""

import math
from typing import Final, NamedTuple

import numpy as np
from pupil_labs.realtime_api.streaming import RTSPData, gaze

from gazelock.hardware.trackers.base import eye_rows
from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats

KINDS_BY_LENGTH: Final = {
    9: gaze.GazeData,
    17: gaze.DualMonocularGazeData,
    25: gaze.BinoAndDualMonoGazeData,
    65: gaze.EyestateGazeData,
    89: gaze.EyestateEyelidGazeData,
    105: gaze.EyestateEyelidDualMonoGazeData,
}
EYES: Final = ("left", "right")


class Sample(NamedTuple):
    """What a payload lacks is NaN."""

    pixels: Floats
    """Of both eyes together, the left and the right, in the scene camera."""
    pupils_mm: Floats
    apertures_mm: Floats
    worn: bool
    has_each_eye: bool
    has_eyelids: bool


def parse(payload: bytes) -> Sample | None:
    if len(payload) not in KINDS_BY_LENGTH:
        return None
    fields = KINDS_BY_LENGTH[len(payload)].from_raw(RTSPData(payload, 0.0))._asdict()

    def values(*names: str) -> list[float]:
        return [fields.get(name, math.nan) for name in names]

    eyes = [fields.get(eye) or values(f"mono_{eye}_x", f"mono_{eye}_y") for eye in EYES]
    pixels = np.array([values("x", "y") if "x" in fields else np.mean(eyes, axis=0), *eyes])
    return Sample(
        np.where(np.isfinite(pixels), pixels, np.nan),
        np.array(values("pupil_diameter_left", "pupil_diameter_right")),
        np.array(values("eyelid_aperture_left", "eyelid_aperture_right")),
        fields["worn"],
        "left" in fields or "mono_left_x" in fields,
        "eyelid_aperture_left" in fields,
    )


def sample_row(
    sample: Sample,
    on_screen_deg: Floats | None,
    time_s: float,
    phone_s: float,
    driving_eye: str,
    shut_mm: float,
) -> Floats:
    """`on_screen_deg` is `sample.pixels` mapped. Neon goes on guessing the gaze behind closed lids."""
    position_deg = np.full((3, 2), np.nan) if on_screen_deg is None else on_screen_deg
    shut = (sample.apertures_mm < shut_mm) | (not sample.worn)
    eyes = np.column_stack([position_deg[1:], sample.pupils_mm])
    eyes[shut] = np.nan
    row = eye_rows(
        np.array([time_s]), {"left": eyes[:1], "right": eyes[1:]}, np.array([phone_s]), driving_eye
    )
    if driving_eye not in EYES or not sample.has_each_eye:
        lost = shut[EYES.index(driving_eye)] if driving_eye in EYES else shut.any()
        row[:, tables.POSITION] = np.nan if lost else position_deg[0]
    return row
