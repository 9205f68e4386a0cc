"""Pictures that need no download. Values are linear light from 0 to 1."""

from collections.abc import Callable
from typing import Final

import numpy as np

from gazelock.paradigms.geometry import Floats

# Each is the distance outside the shape, for x to the right and y up from -1 to 1.
SHAPES: Final[dict[str, Callable[[Floats, Floats], Floats]]] = {
    "disc": lambda x, y: np.hypot(x, y) - 0.6,
    "ring": lambda x, y: np.abs(np.hypot(x, y) - 0.6) - 0.15,
    "frame": lambda x, y: np.abs(np.maximum(abs(x), abs(y)) - 0.6) - 0.12,
    "triangle": lambda x, y: np.maximum(0.87 * abs(x) + 0.5 * y, -y) - 0.42,
    "plus": lambda x, y: np.maximum(np.minimum(abs(x), abs(y)) - 0.16, np.maximum(abs(x), abs(y)) - 0.8),
    "cross": lambda x, y: np.maximum(np.minimum(abs(x + y), abs(x - y)) * 0.71 - 0.16, np.hypot(x, y) - 0.85),
    "columns": lambda x, y: np.maximum(abs(abs(x) - 0.42) - 0.17, abs(y) - 0.75),
    "rows": lambda x, y: np.maximum(abs(abs(y) - 0.42) - 0.17, abs(x) - 0.75),
    "dots": lambda x, y: np.hypot(abs(x) - 0.48, abs(y) - 0.48) - 0.26,
    "tee": lambda x, y: np.maximum(
        np.minimum(abs(x), abs(y - 0.58)) - 0.17, np.maximum(abs(x), abs(y)) - 0.75
    ),
}


def _grid(side: int) -> tuple[Floats, Floats]:
    axis = ((np.arange(side) + 0.5) * 2 / side - 1).astype(np.float32)
    return axis[None, :], -axis[:, None]


def shape_picture(name: str, side: int, rng: np.random.Generator) -> Floats:
    """A light shape of varied size, tilt and place, on a sloping ground."""
    x, y = _grid(side)
    angle, scale, (left, down) = rng.normal(0, 0.12), rng.uniform(0.85, 1.1), rng.normal(0, 0.05, 2)
    u = (np.cos(angle) * (x - left) + np.sin(angle) * (y - down)) / scale
    v = (np.cos(angle) * (y - down) - np.sin(angle) * (x - left)) / scale
    inside = np.clip(0.5 - SHAPES[name](u, v) * side / 3, 0, 1)
    picture: Floats = 0.35 + 0.4 * inside + rng.uniform(-0.08, 0.08) * x + rng.uniform(-0.08, 0.08) * y
    return np.repeat(picture[..., None], 3, axis=2)


def leaves_picture(side: int, rng: np.random.Generator) -> Floats:
    """Overlapping coloured discs of many sizes, which have the edges and spectrum of a natural scene."""
    axis = _grid(side)[0][0]
    picture = np.full((side, side, 3), 0.5, np.float32)
    count = 150
    radii = np.sort(0.07 * rng.uniform(0.02, 1, count) ** -0.5)[::-1]
    for radius, centre, colour in zip(
        radii, rng.uniform(-1, 1, (count, 2)), rng.uniform(0.1, 0.9, (count, 3)), strict=True
    ):
        rows, columns = (
            slice(*np.searchsorted(axis, (at - radius - 0.02, at + radius + 0.02))) for at in centre
        )
        distance = np.hypot(axis[rows, None] - centre[0], axis[columns] - centre[1])
        cover = np.clip(0.5 + (radius - distance) * side / 2, 0, 1)[..., None]
        picture[rows, columns] += cover * (colour - picture[rows, columns])
    return picture
