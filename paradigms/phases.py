"""A trial is a generator of phases: each is a scene and the condition that ends it."""

import math
from bisect import bisect_right
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from gazelock.paradigms.gaze.online import GazeEvent
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.scene import Scene


@dataclass
class Moment:
    """What is known just before a frame is drawn."""

    elapsed_s: float = 0.0
    """How long the phase will have been on screen, to the nearest refresh, if this frame replaces it."""
    gaze_deg: Point = (0.0, 0.0)
    tracked: bool = False
    in_saccade: bool = False
    answered: bool = False


class Until(Protocol):
    """Ends a phase. If `timeout_s` passes first, the trial ends and `failure` is why it is invalid."""

    timeout_s: float
    failure: str

    def met(self, now: Moment) -> bool: ...


@dataclass
class After:
    duration_s: float
    timeout_s: float = field(default=math.inf, init=False)
    failure: str = field(default="", init=False)

    def met(self, now: Moment) -> bool:
        return now.elapsed_s >= self.duration_s


@dataclass
class Fixation:
    """The gaze has stayed within `radius_deg` of `at_deg` for `hold_s`."""

    at_deg: Point
    radius_deg: float = 1.0
    hold_s: float = 0.5
    timeout_s: float = 5.0
    failure: str = "no_fixation"
    _away_at_s: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        # The limit is on starting to fixate, so a long hold does not run into it.
        self.timeout_s += self.hold_s

    def met(self, now: Moment) -> bool:
        if not now.tracked or math.dist(now.gaze_deg, self.at_deg) > self.radius_deg:
            self._away_at_s = now.elapsed_s
        return now.elapsed_s - self._away_at_s >= self.hold_s and now.tracked and not now.in_saccade


@dataclass
class Landing:
    """The eye has come to rest within `radius_deg` of `at_deg`."""

    at_deg: Point
    radius_deg: float = 1.0
    timeout_s: float = 1.5
    failure: str = "no_landing"

    def met(self, now: Moment) -> bool:
        return now.tracked and not now.in_saccade and math.dist(now.gaze_deg, self.at_deg) <= self.radius_deg


@dataclass
class SaccadeOnset:
    """A saccade is in flight."""

    timeout_s: float = 1.5
    failure: str = "no_saccade"

    def met(self, now: Moment) -> bool:
        return now.in_saccade


@dataclass
class Answer:
    """The participant has answered. Any key since the last viewed phase began counts."""

    timeout_s: float = 10.0
    failure: str = "no_answer"

    def met(self, now: Moment) -> bool:
        return now.answered


@dataclass(frozen=True)
class GazePath:
    """The tracker's gaze at each frame of a view, from where and when the view began."""

    trial: int
    time_s: Sequence[float]
    moved_deg: Sequence[Point]

    @classmethod
    def of(cls, trial: int, flips_s: Sequence[float], gaze_deg: Sequence[Point]) -> "GazePath":
        x_deg, y_deg = gaze_deg[0]
        return cls(
            trial, [flip_s - flips_s[0] for flip_s in flips_s], [(x - x_deg, y - y_deg) for x, y in gaze_deg]
        )

    def at(self, time_s: float) -> Point:
        return self.moved_deg[max(0, bisect_right(self.time_s, time_s) - 1)]


@dataclass(frozen=True)
class Phase:
    name: str
    scene: Scene
    until: Until
    look_at_deg: Point | None = None
    """Where the participant has been told to look. The simulated eye obeys it."""
    viewed: bool = False
    """Part of the view: the one unbroken stretch of the trial from which observers decide."""
    steady: bool = False
    """A saccade above the paradigm's limit, here, makes the trial invalid."""
    may_blink: bool = False
    """Otherwise a blink in a viewed phase makes the trial invalid."""
    playback: GazePath | None = None
    """Places the layers instead of the live gaze."""


class Outcome(NamedTuple):
    """What `yield Phase(...)` returns once the phase has ended."""

    onset_s: float
    """When the phase's first frame lit the screen."""
    gaze_deg: Point
    """The gaze that ended the phase, and that places the next one's first frame."""
    saccades: tuple[GazeEvent, ...]
    """Those that have ended in this trial so far."""


Phases: TypeAlias = Generator[Phase, Outcome, None]
