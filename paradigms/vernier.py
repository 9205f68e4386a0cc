"""Delayed Vernier in darkness (Matin 1981; Benucci 2022): is the second bar above or below the first?"""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Final, Literal

from pydantic import Field

from gazelock.paradigms import patterns
from gazelock.paradigms.demands import Abilities, Finding, is_dark, judged
from gazelock.paradigms.effects import Effect, between_conditions
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import ARCMIN_DEG, Geometry
from gazelock.paradigms.paradigm import Factors, Paradigm, Task, Trial, require_fit, require_pixels
from gazelock.paradigms.phases import After, Answer, Fixation, Phase, Phases
from gazelock.paradigms.scene import Layer

DIRECTION: Final = {"below": -1, "same": 0, "above": 1}
LARGEST_OFFSET_ARCMIN: Final = 30.0
# The pair's height varies, so that the second bar's place alone does not give the answer.
HEIGHT_JITTER_ARCMIN: Final = 10.0
REFERENCE_X_DEG: Final = 1.0
# As variances. At this ratio about one trial in ten has the wrong truth.
SLIT_DRIFT_TO_ERROR: Final = 20.0


class Vernier(Paradigm):
    name = "vernier"
    instructions = (
        "Look at the dot, and keep your eyes there when it goes out.\n"
        "A bar flashes on the left, then another on the right.\n\n"
        "Press the UP arrow if the second was higher, and the DOWN arrow if it was lower."
    )
    keys: ClassVar = {"down": "below", "right": "same", "up": "above"}
    networks = ("cd-cnn", "gain-field")
    level = "offset_arcmin"
    background = 0.0

    conditions: tuple[Literal["dark", "lit", "slit"], ...] = Field(
        ("dark", "lit"),
        min_length=1,
        description="dark; lit, with two dots that stay on; slit, with bars fixed on the retina",
    )
    form: Literal["two-choice", "three-way"] = Field(
        "two-choice", description="three-way adds trials whose answer is 'same'"
    )
    isi_s: tuple[Annotated[float, Field(ge=0.02, le=5)], ...] = Field(
        (0.1, 0.5, 1.0), min_length=1, description="Intervals between the bars"
    )
    offsets_arcmin: tuple[Annotated[float, Field(gt=0, le=LARGEST_OFFSET_ARCMIN)], ...] = Field(
        (0.5, 1.0, 2.0, 4.0, 8.0), min_length=1, description="Sizes of the offset, up or down"
    )
    bar_length_arcmin: float = Field(28, ge=5, le=30, description="Length of each bar")
    bar_thickness_arcmin: float = Field(1.4, gt=0, le=5, description="Its width at half height")
    bar_luminance: float = Field(0.8, gt=0, le=1, description="Its peak, as a share of the display's range")
    bar_s: float = Field(0.05, ge=0.004, le=1, description="Duration of each bar")
    fixation_s: float = Field(0.5, ge=0.05, le=4, description="Fixation needed to start")
    dark_s: float = Field(0.2, ge=0.02, le=5, description="From the dot going out to the first bar")

    def design(self) -> list[Factors]:
        return [
            {
                "condition": condition,
                "isi_s": isi_s,
                "offset_arcmin": math.nan if condition == "slit" else offset,
            }
            for condition in self.conditions
            for isi_s in self.isi_s
            for offset in self.offsets_arcmin
        ]

    def effects(self) -> list[Effect]:
        shortest_s, longest_s = min(self.isi_s), max(self.isi_s)
        by_interval = [
            Effect(
                f"{longest_s:g} s against {shortest_s:g} s, {condition}",
                {"condition": condition, "isi_s": shortest_s},
                {"condition": condition, "isi_s": longest_s},
            )
            for condition in ("dark", "lit", "slit")
            if longest_s > shortest_s
        ]
        published = "With a lit reference, people compensate fully for their drift."
        return [
            between_conditions("dark against lit", "lit", "dark", published, "Raghunandan 2008"),
            *by_interval,
        ]

    def level_range(self) -> tuple[float, float]:
        return 0.05, LARGEST_OFFSET_ARCMIN

    def task(self) -> Task:
        responses = tuple(DIRECTION) if self.form == "three-way" else ("below", "above")
        return Task(kind="vernier", responses=responses, hints={"offsets_arcmin": self.offsets_arcmin})

    def response_keys(self) -> Mapping[str, str]:
        return {key: response for key, response in self.keys.items() if response in self.task().responses}

    def briefing(self) -> str:
        return self.instructions + (
            "\nPress the RIGHT arrow if they were level." if self.form == "three-way" else ""
        )

    def check(self, screen: Geometry) -> None:
        require_pixels(screen, "bar_thickness_arcmin", self.bar_thickness_arcmin * ARCMIN_DEG, 1.4)
        require_fit(screen, "bar_length_arcmin", (REFERENCE_X_DEG + 0.1, 1.0))
        if "slit" in self.conditions and self.form == "three-way":
            raise GazelockError("Through the slit the bars are never level. Set 'form' to two-choice.")

    def demands(self, rig: Abilities) -> Iterator[Finding]:
        if set(self.conditions) != {"lit"}:
            yield from is_dark(rig)
        if "slit" in self.conditions:
            # The answer is the sign of the eye's measured drift, so the tracker must resolve that drift.
            limit_s = min(self.isi_s) / SLIT_DRIFT_TO_ERROR
            yield judged(
                rig.lag_s <= limit_s,
                "Slip",
                f"Delay, frames and noise leave the slip of a {1000 * rig.lag_s:.1f} ms lag; through the "
                f"slit, the shortest interval allows {1000 * limit_s:.0f} ms.",
                "Lengthen 'isi_s', or use a quieter and faster tracker.",
            )

    def trial(self, trial: Trial) -> Phases:
        condition = trial.factors["condition"]
        trial.truth = trial.choose(*self.task().responses)
        first_y_deg = trial.rng.uniform(-1, 1) * HEIGHT_JITTER_ARCMIN * ARCMIN_DEG
        length_deg = self.bar_length_arcmin * ARCMIN_DEG
        bar = trial.load(patterns.bar(length_deg, self.bar_thickness_arcmin * ARCMIN_DEG))
        dot = trial.load(patterns.dot(0.08))
        lit = [Layer(dot, (x, 0.0), 0.3) for x in (-REFERENCE_X_DEG, REFERENCE_X_DEG) if condition == "lit"]

        centre = (0.0, 0.0)
        fixation = self.scene(Layer(dot, centre, 0.3), *lit)
        yield Phase("fixate", fixation, Fixation(centre, hold_s=self.fixation_s), look_at_deg=centre)
        before = yield Phase("dark", self.scene(*lit), After(self.dark_s))
        first = self.scene(Layer(bar, (-length_deg / 2, first_y_deg), self.bar_luminance), *lit)
        yield Phase("reference", first, After(self.bar_s), viewed=True, steady=True)
        between = yield Phase(
            "isi", self.scene(*lit), After(trial.factors["isi_s"]), viewed=True, steady=True
        )
        moved_arcmin = (between.gaze_deg[1] - before.gaze_deg[1]) / ARCMIN_DEG
        offset_arcmin = DIRECTION[trial.truth] * trial.factors["offset_arcmin"]
        if condition == "slit":
            # A slit that moves with the eye shows both bars at one height on the retina (Zhao et al. 2023).
            offset_arcmin, trial.truth = moved_arcmin, "above" if moved_arcmin > 0 else "below"
        trial.measures.update(
            screen_offset_arcmin=offset_arcmin, retinal_offset_arcmin=offset_arcmin - moved_arcmin
        )
        second_at_deg = (length_deg / 2, first_y_deg + offset_arcmin * ARCMIN_DEG)
        second = self.scene(Layer(bar, second_at_deg, self.bar_luminance), *lit)
        yield Phase("test", second, After(self.bar_s), viewed=True, steady=True)
        yield Phase("answer", self.scene(), Answer())
