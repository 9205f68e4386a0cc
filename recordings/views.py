"""Rebuilding each trial's view from a recording, for replay."""

import json
from collections.abc import Container, Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.view import View, ViewNote
from gazelock.recordings.reader import Recording


class StoredView(NamedTuple):
    view: View
    eye_deg: Floats
    """The stored estimate of the eye's path."""


def stored_note(row: Mapping[Hashable, Any]) -> ViewNote:
    """From a row of the views table, without its scenes."""
    fields = ("trial", "start_s", "end_s", "panel_delay_s", "noise_seed")
    return ViewNote(**{name: row[name] for name in fields}, scenes={})


def stored_views(recording: Recording, trials: Container[int] | None = None) -> Iterator[StoredView]:
    flip_s = recording.file["frames/flip_s"][:]
    scene_json = dict(zip(*(column for _, column in recording.table("scenes").items()), strict=True))
    frame_columns = [recording.file["frames"][name] for name in tables.FRAMES]
    path_columns = [recording.file["eye_path"][name] for name in ("x_deg", "y_deg")]
    texture = lru_cache(maxsize=128)(recording.texture)
    for row in recording.table("views").to_dict("records"):
        if trials is not None and row["trial"] not in trials:
            continue
        note = stored_note(row)
        shown = slice(*np.searchsorted(flip_s, note.flip_span_s))
        frames = np.column_stack([column[shown] for column in frame_columns])
        # In the order shown, as live: the order of a sum changes its last bits.
        scenes = {int(scene): scene_json[int(scene)] for scene in frames[:, tables.FRAME_SCENE]}
        used = {layer["texture"] for text in scenes.values() for layer in json.loads(text)["layers"]}
        view = View.of(
            note.model_copy(update={"scenes": scenes}), frames, {name: texture(name) for name in used}
        )
        path = slice(row["first_row"], row["first_row"] + len(view.scene_ids))
        yield StoredView(view, np.column_stack([column[path] for column in path_columns]))
