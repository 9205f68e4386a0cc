"""What a paradigm declares: its parameters, its design and one trial."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, TypeAlias, get_origin

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from gazelock.paradigms.demands import Abilities, Finding
from gazelock.paradigms.effects import Effect
from gazelock.paradigms.errors import GazelockError, Settings
from gazelock.paradigms.geometry import Geometry, Point
from gazelock.paradigms.phases import GazePath, Phases
from gazelock.paradigms.scene import Layer, Scene, Texture

Factors: TypeAlias = Mapping[str, Any]

MAX_TRIALS: Final = 100_000
# The invalid reason of a trial that needed an earlier one's eye movement before there was any.
NOTHING_TO_PLAY: Final = "nothing_to_play_back"


class Task(Settings):
    """The instructions, as an observer that is not a person gets them. The same on every trial."""

    kind: str
    responses: tuple[str, ...]
    hints: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """Each holds every value that the session uses, never the one of a trial."""
    templates: tuple[tuple[tuple[float, ...], ...], ...] = ()
    """What each response's class looks like, from examples that are never shown in a trial."""


@dataclass
class Trial:
    """One trial's factors and randomness, and what the paradigm reports about it."""

    factors: Factors
    rng: np.random.Generator
    earlier: Sequence[Mapping[str, Any]] = ()
    """The rows of this session's earlier trials."""
    recent_paths: Sequence[GazePath] = ()
    """The gaze through the views of the last few valid trials."""
    truth: str = ""
    invalid_reason: str = ""
    """Set it to have the trial queued again."""
    measures: dict[str, float | str] = field(default_factory=dict)
    """Further columns of this trial's row."""
    textures: dict[str, Texture] = field(default_factory=dict)

    def load(self, texture: Texture) -> Texture:
        """Have `texture` ready on the display. Call it before the first phase."""
        self.textures[texture.id] = texture
        return texture

    def choose(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]


class Paradigm(Settings):
    """Subclass this. Each field is a parameter: validated, settable by name and stored."""

    name: ClassVar[str]
    instructions: ClassVar[str]
    keys: ClassVar[Mapping[str, str]]
    """Each key's response."""
    networks: ClassVar[tuple[str, ...]] = ()
    """The networks that run when none is named."""
    level: ClassVar[str]
    """The factor that sets the difficulty, the larger the easier. 0 marks a catch trial, NaN a fixed one."""
    level_is_duration: ClassVar[bool] = False
    """If so it is rounded to whole frames, so that each row states what was shown."""
    viewing_factors: ClassVar[tuple[str, ...]] = ("condition",)
    """A threshold carries over to trials that differ only in these."""
    background: ClassVar[float] = 0.5

    trials: int = Field(720, ge=1, le=MAX_TRIALS, description="Valid trials to collect")
    practice_trials: int = Field(8, ge=0, le=1000, description="Trials with feedback, for a person only")
    break_every: int = Field(60, ge=1, description="Trials between breaks")
    iti_s: float = Field(0.5, ge=0, le=60, description="Shortest interval between trials")
    max_saccade_deg: float = Field(
        0.5, gt=0, description="Largest saccade allowed while the gaze must be steady"
    )
    max_dropped_fraction: float = Field(
        0.05, ge=0, le=1, description="Share of the view's refreshes that may be missed"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _accept_typed_lists(cls, value: Any, info: ValidationInfo) -> Any:
        """Where several values may be given, take `a,b`, `[a, b]` or a single one."""
        if get_origin(cls.model_fields[str(info.field_name)].annotation) is not tuple:
            return value
        if isinstance(value, str):
            return [item.strip(" '\"") for item in value.strip("[]() ").split(",")]
        return value if isinstance(value, list | tuple) else [value]

    def design(self) -> list[Factors]:
        """Every combination of factors, each shown equally often."""
        raise NotImplementedError

    def effects(self) -> list[Effect]:
        """The main one first. Those whose trials the session lacks are passed over."""
        return []

    def level_range(self) -> tuple[float, float]:
        """The limits within which an adaptive block may move the level."""
        levels = [cell[self.level] for cell in self.design() if cell[self.level] > 0]
        return min(levels) / 10, max(levels) * 4

    def task(self) -> Task:
        raise NotImplementedError

    def trial(self, trial: Trial) -> Phases:
        raise NotImplementedError

    def check(self, screen: Geometry) -> None:
        """Refuse a screen that cannot show the stimuli."""

    def demands(self, rig: Abilities) -> Iterator[Finding]:
        """What `check` and `run` ask of the rig's tracker, timing and room."""
        yield from ()

    def response_keys(self) -> Mapping[str, str]:
        """Override this if the keys depend on the parameters."""
        return self.keys

    def briefing(self) -> str:
        """Override this if the instructions depend on the parameters."""
        return self.instructions

    def scene(self, *layers: Layer, text: str = "") -> Scene:
        return Scene(layers, self.background, text)


def require_fit(screen: Geometry, parameter: str, reach_deg: Point) -> None:
    width_deg, height_deg = screen.half_size_deg
    if reach_deg[0] > width_deg or reach_deg[1] > height_deg:
        raise GazelockError(
            f"'{parameter}' takes the stimulus {reach_deg[0]:.1f}° sideways and {reach_deg[1]:.1f}° up, "
            f"but the screen ends at {width_deg:.1f}° and {height_deg:.1f}°. "
            "Lower it, or bring the screen closer."
        )


def require_pixels(screen: Geometry, parameter: str, detail_deg: float, pixels: float) -> None:
    """Refuse a screen with fewer than `pixels` across the finest detail."""
    available_px = detail_deg * screen.px_per_deg
    if available_px < pixels:
        distance_cm = math.ceil(screen.distance_cm * pixels / available_px)
        raise GazelockError(
            f"'{parameter}' needs {pixels:g} pixels across its finest detail, and this screen has "
            f"{available_px:.2f}. Make it coarser, or move the screen to {distance_cm} cm or more."
        )
