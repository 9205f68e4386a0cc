"""Each trial's retinal movie, exactly as a network got it, with the eye's path and the label."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd
from safetensors.numpy import save
from threadpoolctl import threadpool_limits

from gazelock.app.plan import choose_networks
from gazelock.app.replay import load_networks
from gazelock.app.replay.what_if import WhatIf
from gazelock.models.catalog import NETWORKS, shipped_weights
from gazelock.models.lockstep import answer_view
from gazelock.models.observer import Decision, Description, RetinalInput
from gazelock.models.retina import step_means
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.paradigm import Task
from gazelock.recordings.export import Progress, counting
from gazelock.recordings.export.codes import original
from gazelock.recordings.export.delimited import write_frame
from gazelock.recordings.export.dictionary import DICTIONARY, freeing, meaning, write_dictionary
from gazelock.recordings.export.tables import METADATA, joined, participant_trials, write_json, write_metadata
from gazelock.recordings.export.text import labels
from gazelock.recordings.reader import Recording
from gazelock.recordings.views import stored_views

TENSOR_FILES: Final = ("movies.csv", "movies.json", "movies", DICTIONARY, METADATA)
TENSORS: Final = {
    "luminance": "(steps, rows, columns), then red, green and blue on a lattice with colour. Linear, in "
    "fractions of the display's range, with the network's receptor noise. Row 0 is the top",
    "movement_deg": "(steps, 2). The network's movement signal: the felt position since the view began",
    "gaze_deg": "(steps, 2). The mean of eye_path_deg in each step; NaN if the eye was lost in it",
    "time_s": "(steps). The middle of each step, on the session clock",
    "eye_path_deg": "(milliseconds, 2). The estimate of the eye's path that the network followed",
}
INDEX: Final = {
    "file": "The trial's movie, relative to this table",
    "steps": "Its number of time steps",
    "label": "The place of the truth among the responses in movies.json, from 0; -1 if it is not one of them",
    "response": "The participant's response; empty if there was none",
    "network_response": "The yoked network's response to this movie; empty if it was not asked",
}


class _Tap:
    """Takes a network's place and keeps what it is shown, so there is only one way to build an input."""

    def __init__(self, description: Description) -> None:
        self.description = description.model_copy(update={"gaze_modes": ("yoked",)})

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        self.seen = seen
        return Decision(0, 1.0)


def write_tensors(
    recordings: Sequence[Recording],
    folder: Path,
    progress: Progress,
    model: str | None,
    trials: Collection[int],
) -> list[Path]:
    tasks = [_task(recording) for recording in recordings]
    networks = [_network(original(each), task, model) for each, task in zip(recordings, tasks, strict=True)]
    kinds = [
        {"responses": task.responses} | network.model_dump(mode="json", include={"lattice", "movement"})
        for task, network in zip(tasks, networks, strict=True)
    ]
    for recording, kind in zip(recordings, kinds, strict=True):
        if differing := [name for name in kind if kind[name] != kinds[0][name]]:
            raise GazelockError(
                f"{recordings[0].path} and {recording.path} differ in their {' and '.join(differing)}, "
                "so their movies cannot make one data set. Export them apart."
            )
    wanted = [_viewed(recording, trials) for recording in recordings]
    advance = counting(sum(map(len, wanted)), progress)
    runs = labels(recording.metadata.run for recording in recordings)
    (folder / "movies").mkdir()
    indexes = []
    for recording, task, network, viewed in zip(recordings, tasks, networks, wanted, strict=True):
        run, files = runs[recording.metadata.run], []
        for trial, tensors in _movies(recording, task, network, viewed):
            name = f"movies/{run}-{trial:05d}.safetensors"
            (folder / name).write_bytes(save(tensors))
            files.append({"file": name, "steps": len(tensors["time_s"]), "trial": trial})
            advance(1)
        indexes.append(_index(recording, task, network, files))
    index, abouts = joined(indexes), [recording.metadata for recording in recordings]
    write_frame(folder / "movies.csv", index)
    entries = [
        ("movies.csv", name, INDEX.get(name) or meaning("trials", name, abouts)) for name in index.columns
    ]
    entries += [("movies/*.safetensors", *entry) for entry in TENSORS.items()]
    return [
        folder / "movies.csv",
        write_json(folder / "movies.json", kinds[0]),
        folder / "movies",
        write_dictionary(folder, entries),
        write_metadata(folder, abouts),
    ]


def _task(recording: Recording) -> Task:
    task = recording.metadata.task
    if task is None or not recording.rows("views"):
        raise GazelockError(
            f"{recording.path} has no trial with a view, so no retinal movie. "
            "Put imported gaze through a paradigm first, with `gazelock replay --paradigm`."
        )
    return task


def _network(recording: Recording, task: Task, model: str | None) -> Description:
    """One that the recording describes is not loaded, so a lab's own needs none of its code."""
    held = {each["name"]: each for each in recording.metadata.observers if each["kind"] == "network"}
    if model in held or (model is None and len(held) == 1):
        return Description.model_validate(held[model or next(iter(held))])
    if model is None or not (specs := choose_networks([model], task)):
        able = ", ".join(
            held or [name for name in NETWORKS if shipped_weights(name, task)] or ["FILE.py:NAME"]
        )
        raise GazelockError(f"Whose lattice should sample {recording.path}? Give --model one of: {able}.")
    return WhatIf.of(recording.metadata).applied_to(load_networks(specs, task, "cpu")[0].description)


def _viewed(recording: Recording, trials: Collection[int]) -> set[int]:
    viewed = set(recording.table("views", columns=["trial"])["trial"])
    if missing := set(trials) - viewed:
        raise GazelockError(
            f"{recording.path} has no whole view of trial {min(missing)}. Leave --trial out to get all."
        )
    return set(trials) or viewed


def _movies(
    recording: Recording, task: Task, network: Description, trials: set[int]
) -> Iterator[tuple[int, dict[str, Floats]]]:
    tap = _Tap(network)
    # One thread, as live: more would change the order of sums.
    with threadpool_limits(1):
        for stored in stored_views(recording, trials):
            answer_view(tap, task, *stored)
            step = network.lattice.step_of(len(stored.eye_deg))
            yield (
                stored.view.note.trial,
                {
                    "luminance": np.ascontiguousarray(tap.seen.luminance, np.float32),
                    "movement_deg": np.ascontiguousarray(tap.seen.movement_deg, np.float32),
                    "gaze_deg": step_means(stored.eye_deg, step).astype(np.float32),
                    "time_s": step_means(stored.view.note.grid_s[:, None], step).ravel(),
                    "eye_path_deg": np.ascontiguousarray(stored.eye_deg),
                },
            )


def _index(
    recording: Recording, task: Task, network: Description, files: list[dict[str, Any]]
) -> pd.DataFrame:
    answers = original(recording).table("answers")
    yoked = answers[(answers["observer"] == network.name) & (answers["gaze_mode"] == "yoked")]
    rows = pd.DataFrame(files).merge(
        freeing(participant_trials(recording), set(INDEX) - {"response"}), "left", "trial"
    )
    places = {response: place for place, response in enumerate(task.responses)}
    rows.insert(2, "label", rows["truth"].map(places).fillna(-1).astype(int))
    said = dict(zip(yoked["trial"], yoked["response"], strict=True))
    return rows.assign(network_response=[said.get(trial, "") for trial in rows["trial"]])
