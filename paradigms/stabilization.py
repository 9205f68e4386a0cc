"""Selective retinal stabilization (Rucci, Iovin, Poletti & Santini 2007)."""

from itertools import product
from typing import Annotated, Literal

from pydantic import Field

from gazelock.paradigms.effects import RUCCI_2007, Effect
from gazelock.paradigms.grating_task import Contrast, GratingTask
from gazelock.paradigms.paradigm import Factors, Trial


class Stabilization(GratingTask):
    name = "stabilization"
    viewing_factors = ("condition", "gain")

    conditions: tuple[Literal["normal", "stabilized", "playback"], ...] = Field(
        ("normal", "stabilized"),
        min_length=1,
        description="Any of normal, stabilized and playback, interleaved",
    )
    gain: tuple[Annotated[float, Field(ge=-2, le=2)], ...] = Field(
        (1.0,),
        min_length=1,
        description="How far the stimulus follows the gaze when stabilized: 0 not at all, 1 fully",
    )
    frequencies: tuple[Literal["high", "low"], ...] = Field(
        ("high", "low"), min_length=1, description="Gratings to show"
    )
    low_sf_cpd: float = Field(4.0, ge=1, le=5, description="The grating in noise of 10 to 16 c/deg")
    low_contrasts: tuple[Contrast, ...] = Field(
        (0.033, 0.04, 0.048), min_length=1, description="Its Michelson contrasts"
    )

    def design(self) -> list[Factors]:
        gratings = {
            "high": (self.high_sf_cpd, self.high_contrasts),
            "low": (self.low_sf_cpd, self.low_contrasts),
        }
        return [
            {"condition": condition, "gain": gain, "sf_cpd": gratings[frequency][0], "contrast": contrast}
            for condition in self.conditions
            for gain in ((0.0,) if condition == "normal" else self.gain)
            for frequency in self.frequencies
            for contrast in gratings[frequency][1]
        ]

    def effects(self) -> list[Effect]:
        published = {
            ("stabilized", 11.0, 1.0): "Accuracy fell by over 16%.",
            ("stabilized", 4.0, 1.0): "Accuracy stayed the same.",
        }
        effects = []
        for condition, gain, sf_cpd in product(
            ("stabilized", "playback"),
            sorted(self.gain, key=lambda gain: abs(gain - 1)),
            (self.high_sf_cpd, self.low_sf_cpd),
        ):
            result = published.get((condition, sf_cpd, gain), "")
            effects.append(
                Effect(
                    f"{condition}{'' if gain == 1 else f' (gain {gain:g})'} against normal, {sf_cpd:g} c/deg",
                    {"condition": "normal", "sf_cpd": sf_cpd},
                    {"condition": condition, "gain": gain, "sf_cpd": sf_cpd},
                    result,
                    f"{RUCCI_2007}, as reported by others" if result else "",
                )
            )
        return effects

    def gain_in(self, trial: Trial) -> float:
        return float(trial.factors["gain"])
