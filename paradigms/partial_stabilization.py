"""Stabilization along one axis (Rucci, Iovin, Poletti & Santini 2007).

Conditions are named by the retinal motion that remains, relative to the grating's bars.
"""

import math
from typing import Literal

from pydantic import Field

from gazelock.paradigms.effects import RUCCI_2007, Effect, between_conditions
from gazelock.paradigms.grating_task import PLAYBACK, TILT_DEG, GratingTask
from gazelock.paradigms.paradigm import Factors, Trial
from gazelock.paradigms.scene import Gain


class PartialStabilization(GratingTask):
    name = "partial-stabilization"

    conditions: tuple[
        Literal["normal", "parallel", "orthogonal", "playback-parallel", "playback-orthogonal"], ...
    ] = Field(
        ("normal", "parallel", "orthogonal"),
        min_length=1,
        description="Any of normal, parallel, orthogonal, playback-parallel and playback-orthogonal",
    )
    gain: float = Field(
        1.0, ge=-2, le=2, description="How far the stimulus follows the gaze along the stabilized axis"
    )
    catch: bool = Field(
        True, description="Add zero-contrast trials, which show whether the axis gives the answer away"
    )

    def design(self) -> list[Factors]:
        return [
            {"condition": condition, "sf_cpd": self.high_sf_cpd, "contrast": contrast}
            for condition in self.conditions
            for contrast in (*self.high_contrasts, *((0.0,) if self.catch else ()))
        ]

    def effects(self) -> list[Effect]:
        source = f"{RUCCI_2007}, as reported by Kirubeswaran 2023"
        return [
            between_conditions(f"{test} against {reference}", reference, test, result, result and source)
            for reference, test, result in (
                ("orthogonal", "parallel", "Parallel motion impaired accuracy, and orthogonal did not."),
                ("normal", "parallel", "Accuracy fell."),
                ("normal", "orthogonal", "Accuracy stayed the same."),
                ("playback-orthogonal", "playback-parallel", ""),
            )
        ]

    def gain_in(self, trial: Trial) -> float | Gain:
        remaining = trial.factors["condition"].removeprefix(f"{PLAYBACK}-")
        if remaining == "normal":
            return 0.0
        # Motion along the bars remains when the axis across them is stabilized.
        axis_rad = math.radians(TILT_DEG[trial.truth] + (90 if remaining == "parallel" else 0))
        x, y = math.sin(axis_rad), math.cos(axis_rad)
        return (self.gain * x * x, self.gain * x * y), (self.gain * x * y, self.gain * y * y)
