"""One gaze position from the columns of one eye or two."""

from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import TypeAlias

import numpy as np

from gazelock.paradigms.geometry import Floats

Gaze: TypeAlias = dict[str, Floats]


def with_position(chunks: Iterator[Gaze]) -> Iterator[Gaze]:
    """Add `x_deg` and `y_deg` where the source has only per-eye columns."""
    first = next(chunks, None)
    if first is None:
        return
    eyes = [eye for eye in ("left", "right") if f"{eye}_x_deg" in first]
    every = chain([first], chunks)
    if "x_deg" in first:
        yield from every
    elif len(eyes) == 1:
        yield from (_placed(gaze, _eye_deg(gaze, eyes[0])) for gaze in every)
    else:
        yield from _mean_of_eyes(every, list(first))


def _mean_of_eyes(chunks: Iterable[Gaze], names: list[str]) -> Iterator[Gaze]:
    """While one eye is lost, the other is shifted by half the eyes' offset, interpolated across the loss.

    The loss may end many chunks later, so the samples wait on the disk.
    """
    edges: list[Floats] = []
    tracked = {"left": 0, "right": 0}
    with TemporaryFile() as waiting:
        for gaze in chunks:
            offsets = _offsets(gaze)
            edges.append(offsets[[0, -1]] if len(offsets) else offsets)
            for eye in tracked:
                tracked[eye] += int(np.isfinite(_eye_deg(gaze, eye)[:, 0]).sum())
            np.save(waiting, np.stack([gaze[name] for name in names]))
        waiting.seek(0)
        for index in range(len(edges)):
            gaze = dict(zip(names, np.load(waiting), strict=True))
            known = np.concatenate([*edges[:index], _offsets(gaze), *edges[index + 1 :]])
            if not len(known):
                # Never seen together, so their offset is unknown and only one can be used.
                yield _placed(gaze, _eye_deg(gaze, max(tracked, key=tracked.__getitem__)))
                continue
            half_deg = np.column_stack([np.interp(gaze["time_s"], known[:, 0], known[:, a]) for a in (1, 2)])
            left_deg, right_deg = _eye_deg(gaze, "left"), _eye_deg(gaze, "right")
            alone_deg = np.where(np.isnan(left_deg), right_deg - half_deg, left_deg + half_deg)
            mean_deg = (left_deg + right_deg) / 2
            yield _placed(gaze, np.where(np.isnan(mean_deg), alone_deg, mean_deg))


def _eye_deg(gaze: Gaze, eye: str) -> Floats:
    position_deg = np.column_stack([gaze[f"{eye}_x_deg"], gaze[f"{eye}_y_deg"]])
    position_deg[np.isnan(position_deg).any(axis=1)] = np.nan
    return position_deg


def _offsets(gaze: Gaze) -> Floats:
    """Time, and half the step from the left eye to the right, of the samples that have both."""
    rows = np.column_stack([gaze["time_s"], (_eye_deg(gaze, "right") - _eye_deg(gaze, "left")) / 2])
    both: Floats = rows[np.isfinite(rows[:, 1])]
    return both


def _placed(gaze: Gaze, position_deg: Floats) -> Gaze:
    return gaze | {"x_deg": position_deg[:, 0], "y_deg": position_deg[:, 1]}
