"""What an observer is given and what it returns. It never gets the truth, the condition or a scene."""

from collections.abc import Generator, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from gazelock.models.retina import Lattice
from gazelock.paradigms.errors import Settings
from gazelock.paradigms.geometry import Floats, Point


class MovementSignal(Settings):
    """How an observer knows of its eye's movement. A perfect signal would make localization trivial."""

    gain: float
    noise_deg_per_root_s: float = Field(ge=0, description="The error grows as a random walk")
    delay_s: float = Field(ge=0)
    gain_sd: float = Field(0, ge=0, description="From trial to trial")
    lag_s: float = Field(0, ge=0, description="Median time constant with which it follows the eye")
    lag_log_sd: float = Field(0, ge=0, description="From trial to trial")


class Description(Settings):
    """All that a recording stores about an observer."""

    name: str
    kind: Literal["simulated", "network"]
    instance: int = 0
    gaze_modes: tuple[Literal["own", "yoked"], ...]
    lattice: Lattice
    movement: MovementSignal
    weights_sha256: str = ""


class RetinalInput(NamedTuple):
    luminance: Floats
    """(steps, *lattice.shape), with receptor noise."""
    movement_deg: Floats
    """(steps, 2): the felt position of the eye since the view began. Never the image's motion."""


class Decision(NamedTuple):
    choice: int
    """An index into the task's responses."""
    confidence: float
    """The observer's own probability that the choice is right."""

    @classmethod
    def most_likely(cls, log_likelihood: Floats) -> "Decision":
        odds = np.exp(log_likelihood - log_likelihood.max())
        return cls(int(odds.argmax()), float(1 / odds.sum()))


class Observer(Protocol):
    description: Description

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision: ...


@runtime_checkable
class Batched(Protocol):
    def decide_many(self, views: Sequence[RetinalInput]) -> list[Decision]: ...


@runtime_checkable
class EyePolicy(Protocol):
    def explore(self, rng: np.random.Generator) -> Generator[tuple[Point, Decision], RetinalInput, None]:
        """Yield where to look next, from the starting point, and the decision so far; receive one step."""
