"""Naming a picture that has shifted on the retina, by one's own saccade or by a jump (after Benucci 2022)."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Annotated, ClassVar, Final, Literal

import numpy as np
from pydantic import Field

from gazelock.paradigms import patterns
from gazelock.paradigms.demands import Abilities, Finding, reacts_within
from gazelock.paradigms.effects import Effect, between_conditions
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.geometry import Floats, Geometry, Point
from gazelock.paradigms.images.generated import SHAPES, shape_picture
from gazelock.paradigms.images.sources import draw_picture, list_pictures, load_picture, require_readable
from gazelock.paradigms.paradigm import (
    NOTHING_TO_PLAY,
    Factors,
    Paradigm,
    Task,
    Trial,
    require_fit,
    require_pixels,
)
from gazelock.paradigms.phases import After, Answer, Fixation, Landing, Phase, Phases
from gazelock.paradigms.scene import LUMINANCE_OF_RGB, Layer, Texture

DIGITS: Final = "1234567890"
AT_LANDING_S: Final = 0.035
SIDE: Final = 32
FRAMED_SIDE: Final = 80
# Of each class, the share set aside for an observer to learn from, up to a number.
STUDY_SHARE, STUDY_LIMIT = 0.25, 40
PEAK_IN_RMS: Final = 2.5
# As dark as it can be on top of the noise without clipping.
DOT_AMPLITUDE: Final = -0.32


class SaccadicShift(Paradigm):
    name = "saccadic-shift"
    instructions = (
        "Look at the dark dot. If it jumps, look at its new place; if it stays, keep looking at it.\n"
        "A picture flashes in the middle of the noise. Press the number of its kind."
    )
    keys: ClassVar = {}
    networks = ("cd-cnn",)
    level = "exposure_s"
    level_is_duration = True

    conditions: tuple[Literal["saccade", "jump"], ...] = Field(
        ("saccade", "jump"),
        min_length=1,
        description="saccade: the eye moves; jump: the picture moves by an earlier saccade",
    )
    exposures_s: tuple[Annotated[float, Field(gt=0, le=0.2)], ...] = Field(
        (0.017, 0.033, 0.067, 0.133),
        min_length=1,
        description="Durations, rounded to whole frames; longer would allow a second saccade",
    )
    images: str = Field(
        "generated", description="generated, or a folder: one sub-folder a class, CIFAR-10 or GTSRB"
    )
    classes: tuple[str, ...] = Field(
        (), max_length=len(DIGITS), description="Up to ten of them; by default, all"
    )
    size_deg: float = Field(2.0, ge=1, le=4, description="Side of the picture; its frame is 2.5 times that")
    shift_deg: float = Field(1.5, ge=1.2, le=4, description="Distance of the cue, in any direction")
    contrast_rms: float = Field(0.2, gt=0, le=0.2, description="Of the picture and of the noise")
    fixation_s: float = Field(0.5, ge=0.05, le=4, description="Fixation needed to start")
    mask_s: float = Field(0.3, ge=0.05, le=10, description="Duration of the mask")

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        known = tuple(SHAPES if self.images == "generated" else list_pictures(self.images))
        for name in set(self.classes) - set(known):
            raise GazelockError(
                f"'classes': there is no class '{name}' in '{self.images}'. {suggest(name, known)}"
            )
        names = tuple(dict.fromkeys(self.classes)) or known
        if not 2 <= len(names) <= len(DIGITS):
            raise GazelockError(
                f"'classes' must name 2 to 10 classes, one for each key. There are: {', '.join(known)}."
            )
        return names

    def design(self) -> list[Factors]:
        return [
            {"condition": c, "exposure_s": exposure_s}
            for c in self.conditions
            for exposure_s in self.exposures_s
        ]

    def effects(self) -> list[Effect]:
        return [between_conditions("jump against saccade", "saccade", "jump")]

    def level_range(self) -> tuple[float, float]:
        return 0.004, 0.2

    def task(self) -> Task:
        templates = [
            np.mean([_like_noise(self._picture(name, index)) for index in range(self._studied(name))], axis=0)
            for name in self.class_names
        ]
        return Task(
            kind="naming",
            responses=self.class_names,
            hints={"size_deg": (self.size_deg,), "shift_deg": (self.shift_deg,)},
            templates=np.round(templates, 2).tolist(),
        )

    def response_keys(self) -> Mapping[str, str]:
        return dict(zip(DIGITS, self.class_names, strict=False))

    def briefing(self) -> str:
        return f"{self.instructions}\n\n{self._legend()}"

    def check(self, screen: Geometry) -> None:
        reach_deg = self.size_deg * FRAMED_SIDE / SIDE / 2 + self.shift_deg
        require_fit(screen, "size_deg or shift_deg", (reach_deg, reach_deg))
        require_pixels(screen, "size_deg", self.size_deg / SIDE, 2)
        if self.images != "generated":
            require_readable(self.images)

    def demands(self, rig: Abilities) -> Iterator[Finding]:
        yield reacts_within(rig, AT_LANDING_S, "A picture that is there as the eye lands")

    def trial(self, trial: Trial) -> Phases:
        trial.truth = trial.choose(*self.class_names)
        studied = self._studied(trial.truth)
        if self.images == "generated":
            colour = self._picture(trial.truth, int(trial.rng.integers(studied, 2**31)))
        else:
            colour = draw_picture(list_pictures(self.images)[trial.truth], studied, SIDE, trial)
        frame, masking = trial.rng.uniform(-1, 1, (2, FRAMED_SIDE, FRAMED_SIDE)) * math.sqrt(3)
        framed, inner = frame.copy(), slice((FRAMED_SIDE - SIDE) // 2, (FRAMED_SIDE + SIDE) // 2)
        framed[inner, inner] = _like_noise(colour)
        size_deg = (self.size_deg * FRAMED_SIDE / SIDE,) * 2
        noise, picture, mask = (trial.load(Texture(texels, size_deg)) for texels in (frame, framed, masking))
        dot, amplitude = trial.load(patterns.dot(0.25)), self.background * self.contrast_rms
        angle = trial.rng.uniform(0, 2 * math.pi)
        cue_deg = (self.shift_deg * math.cos(angle), self.shift_deg * math.sin(angle))
        borrowed = self._earlier_saccade(trial, cue_deg) if trial.factors["condition"] == "jump" else None

        centre = at_deg = (0.0, 0.0)
        waiting = self.scene(Layer(noise, centre, amplitude), Layer(dot, centre, DOT_AMPLITUDE))
        before = yield Phase("fixate", waiting, Fixation(centre, 0.7, self.fixation_s), look_at_deg=centre)
        if borrowed:
            (x_deg, y_deg), latency_s = borrowed
            at_deg = (-x_deg, -y_deg)
            yield Phase("wait", waiting, After(latency_s), viewed=True, steady=True)
        else:
            cue = self.scene(Layer(noise, centre, amplitude), Layer(dot, cue_deg, DOT_AMPLITUDE))
            landed = yield Phase("cue", cue, Landing(cue_deg, 0.6), look_at_deg=cue_deg, viewed=True)
            x_deg, y_deg = np.subtract(landed.gaze_deg, before.gaze_deg).tolist()
        exposure = After(trial.factors["exposure_s"])
        shown = yield Phase(
            "picture", self.scene(Layer(picture, at_deg, amplitude)), exposure, viewed=True, steady=True
        )
        masked = yield Phase("mask", self.scene(Layer(mask, at_deg, 2 * amplitude)), After(self.mask_s))
        trial.measures.update(shift_x_deg=x_deg, shift_y_deg=y_deg, shown_s=masked.onset_s - shown.onset_s)
        trial.measures["latency_s"] = latency_s if borrowed else shown.onset_s - landed.onset_s
        yield Phase("answer", self.scene(text=self._legend()), Answer())

    def _earlier_saccade(self, trial: Trial, cue_deg: Point) -> tuple[Point, float]:
        """Its vector, and the time from its cue to its landing."""
        own = list(
            islice(
                (row for row in reversed(trial.earlier) if row["valid"] and row["condition"] == "saccade"),
                100,
            )
        )
        if not own:
            trial.invalid_reason = NOTHING_TO_PLAY
            return cue_deg, 0.2
        row = trial.choose(*own)
        trial.measures["playback_of_trial"] = row["trial"]
        return (row["shift_x_deg"], row["shift_y_deg"]), row["latency_s"]

    def _legend(self) -> str:
        return "     ".join(f"{key}\N{NO-BREAK SPACE}{name}" for key, name in self.response_keys().items())

    def _studied(self, name: str) -> int:
        if self.images == "generated":
            return STUDY_LIMIT
        count = len(list_pictures(self.images)[name])
        if count < 2:
            raise GazelockError(
                f"'images': the class '{name}' needs at least 2 pictures. Add more, or leave it out."
            )
        return min(STUDY_LIMIT, math.ceil(count * STUDY_SHARE))

    def _picture(self, name: str, index: int) -> Floats:
        if self.images == "generated":
            return shape_picture(name, SIDE, np.random.default_rng(index))
        return load_picture(list_pictures(self.images)[name][index], SIDE)


def _like_noise(colour: Floats) -> Floats:
    """Grey, with the mean and RMS of the noise, so that neither gives it away."""
    grey = colour @ LUMINANCE_OF_RGB
    picture: Floats = np.clip((grey - grey.mean()) / max(grey.std(), 1e-6), -PEAK_IN_RMS, PEAK_IN_RMS)
    return picture
