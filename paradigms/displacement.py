"""A target steps during the saccade to it (Li & Matin 1990), with or without a blank (Deubel et al. 1996)."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Final

from pydantic import Field

from gazelock.paradigms import patterns
from gazelock.paradigms.demands import Abilities, Finding, reacts_within
from gazelock.paradigms.effects import Effect
from gazelock.paradigms.gaze.online import saccade_duration_s
from gazelock.paradigms.geometry import Geometry
from gazelock.paradigms.paradigm import Factors, Paradigm, Task, Trial, require_fit, require_pixels
from gazelock.paradigms.phases import After, Answer, Fixation, Phase, Phases, SaccadeOnset
from gazelock.paradigms.scene import Layer, Scene

DIRECTION: Final = {"backward": -1, "forward": 1}
LARGEST_STEP_DEG: Final = 3.0
# What the online detector needs for 95% of saccades.
DETECTION_S, DETECTION_SAMPLES = 0.010, 3


class Displacement(Paradigm):
    name = "displacement"
    instructions = (
        "Look at the dot. When it jumps, look at it at once.\n"
        "While your eyes move it takes a second, small step.\n\n"
        "Press the UP arrow if that step went further the same way,\nand the DOWN arrow if it went back."
    )
    keys: ClassVar = {"down": "backward", "up": "forward"}
    networks = ("gain-field",)
    level = "step_deg"
    viewing_factors = ("condition", "blank_s")

    blank_s: tuple[Annotated[float, Field(ge=0, le=2)], ...] = Field(
        (0.0, 0.25), min_length=1, description="How long the target is absent from the saccade's start"
    )
    steps_deg: tuple[Annotated[float, Field(ge=0, le=LARGEST_STEP_DEG)], ...] = Field(
        (0.125, 0.25, 0.5, 1.0, 2.0), min_length=1, description="Sizes of the step, forward or backward"
    )
    amplitude_deg: float = Field(
        6.0, ge=3, le=12, description="Mean distance of the first jump, across the centre"
    )
    amplitude_jitter_deg: float = Field(
        0.75, ge=0, le=1, description="It varies by up to this, so the final place says little"
    )
    target_deg: float = Field(0.25, gt=0, le=1, description="Diameter of the dot")
    fixation_s: float = Field(
        0.5, ge=0.05, le=4, description="Fixation needed to start, to which up to half is added"
    )
    target_s: float = Field(0.4, ge=0.2, le=5, description="How long the stepped target stays")

    def design(self) -> list[Factors]:
        return [
            {"condition": "blank" if blank_s else "no-blank", "blank_s": blank_s, "step_deg": step_deg}
            for blank_s in self.blank_s
            for step_deg in self.steps_deg
        ]

    def effects(self) -> list[Effect]:
        published = "A blank of 50 to 300 ms made a step of 0.33° visible across a 6° saccade."
        return [
            Effect(
                f"blank of {blank_s:g} s against none",
                {"condition": "no-blank", "blank_s": 0.0},
                {"condition": "blank", "blank_s": blank_s},
                *((published, "Deubel et al. 1996") if 0.05 <= blank_s <= 0.3 else ()),
            )
            for blank_s in sorted(set(self.blank_s) - {0}, reverse=True)
        ]

    def level_range(self) -> tuple[float, float]:
        return 0.02, LARGEST_STEP_DEG

    def task(self) -> Task:
        return Task(kind="displacement", responses=tuple(DIRECTION))

    def check(self, screen: Geometry) -> None:
        reach_deg = self.amplitude_deg / 2 + self.amplitude_jitter_deg + LARGEST_STEP_DEG + self.target_deg
        require_fit(screen, "amplitude_deg", (reach_deg, self.target_deg))
        require_pixels(screen, "target_deg", self.target_deg, 4)

    def demands(self, rig: Abilities) -> Iterator[Finding]:
        flight_s = saccade_duration_s(self.amplitude_deg - self.amplitude_jitter_deg)
        longer = [
            (f"Set amplitude_deg={deg}.", {"amplitude_deg": deg})
            for deg in (9, 12)
            if deg > self.amplitude_deg
        ]
        detection_s = max(DETECTION_S, DETECTION_SAMPLES / rig.rate_hz)
        yield reacts_within(rig, flight_s - detection_s, "A step that comes before the eye lands", *longer)

    def trial(self, trial: Trial) -> Phases:
        trial.truth, side = trial.choose(*DIRECTION), trial.choose(-1, 1)
        amplitude_deg = self.amplitude_deg + trial.rng.uniform(-1, 1) * self.amplitude_jitter_deg
        start = (-side * self.amplitude_deg / 2, 0.0)
        target = (start[0] + side * amplitude_deg, 0.0)
        stepped = (target[0] + side * DIRECTION[trial.truth] * trial.factors["step_deg"], 0.0)
        trial.measures["jump_deg"] = side * amplitude_deg
        dot = trial.load(patterns.dot(self.target_deg))

        def showing(at_deg: tuple[float, float]) -> Scene:
            return self.scene(Layer(dot, at_deg, -self.background))

        hold_s = self.fixation_s * trial.rng.uniform(1, 1.5)
        yield Phase("fixate", showing(start), Fixation(start, hold_s=hold_s), look_at_deg=start)
        cued = yield Phase("target", showing(target), SaccadeOnset(), look_at_deg=target, viewed=True)
        blank = None
        if trial.factors["blank_s"]:
            blank = yield Phase("blank", self.scene(), After(trial.factors["blank_s"]), viewed=True)
        shown = yield Phase("step", showing(stepped), After(self.target_s), look_at_deg=stepped, viewed=True)

        saccade = next((event for event in shown.saccades if event.offset_s > cued.onset_s), None)
        if saccade is None or saccade.amplitude_deg < amplitude_deg / 2:
            trial.invalid_reason = "no_saccade"
        else:
            lead_s = saccade.offset_s - (blank or shown).onset_s
            trial.measures.update(saccade_deg=saccade.amplitude_deg, change_before_landing_s=lead_s)
            trial.invalid_reason = "" if lead_s > 0 else "late_change"
        yield Phase("answer", self.scene(), Answer())
