"""What an importer gets and gives.

An importer is a module in this package with `SUFFIXES`, the lower-case endings of its files, and a
`Reader` named `read`. It is found by those two names.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.geometry import Floats, Geometry


@dataclass(frozen=True)
class Request:
    source: Path
    geometry: Geometry | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    progress: Callable[[int, int], None] = lambda done, total: None


class Chunk(NamedTuple):
    """Consecutive samples, NaN where missing."""

    values: dict[str, Floats]
    """By the names in `units.NAMES`, so still in the file's own units."""
    places: NDArray[np.int64]
    """Where each sample is in the file, for messages."""


class Reading(NamedTuple):
    how: dict[str, Any]
    """Stored with the recording, as it stands after the last chunk."""
    chunks: Generator[Chunk, None, None]
    place: str = "line"
    """What `Chunk.places` counts."""


Reader: TypeAlias = Callable[[Request], Reading]
