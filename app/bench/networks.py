"""Each shipped network's time to answer; on a GPU, its agreement with the CPU and its training speed."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

import numpy as np
from threadpoolctl import threadpool_limits

from gazelock.app import api
from gazelock.app.replay import shipped_networks
from gazelock.models.devices import pick_device
from gazelock.models.loading import load_network
from gazelock.models.lockstep import answer_view, answer_views
from gazelock.paradigms.catalog import BUILT_IN
from gazelock.recordings.views import stored_views

# How far a batched or GPU confidence may be from the CPU's, one trial at a time.
TOLERANCE: Final = 0.01
TRAINING_EFFORT: Final = 0.02


def measure_networks(device: str, trials: int) -> Iterator[dict[str, Any]]:
    """A step is one whole answer: the retina, and the network in each of its gaze modes, on one thread."""
    pick_device(device)
    for paradigm in BUILT_IN:
        with tempfile.TemporaryDirectory() as folder:
            path = api.simulate(paradigm, Path(folder) / "a.h5", trials=trials, device="cpu")
            with api.open_recording(path) as recording:
                about, views, answers = (
                    recording.metadata,
                    list(stored_views(recording)),
                    recording.table("answers"),
                )
        assert about.task is not None
        shown_s = sum(view.note.end_s - view.note.start_s for view, _ in views)
        for spec in shipped_networks(about):
            network, steps_s = load_network(spec, about.task, device), []
            with threadpool_limits(1):
                for view in (views[0], *views):
                    start_s = time.perf_counter()
                    answer_view(network, about.task, *view)
                    steps_s.append(time.perf_counter() - start_s)
                start_s = time.perf_counter()
                batched = answer_views(network, about.task, views)
                batch_s = time.perf_counter() - start_s
            on_cpu = answers[answers["observer"] == spec.name]
            gap = np.abs(on_cpu["confidence"] - np.array([row["confidence"] for row in batched])).max()
            yield {
                "network": spec.name,
                "paradigm": paradigm,
                "step_ms": 1000 * np.median(steps_s[1:]),
                "slowest_ms": 1000 * max(steps_s[1:]),
                "batched_times_view": shown_s / batch_s,
                "answers_changed": int((on_cpu["response"] != [row["response"] for row in batched]).sum()),
                "agrees_with_cpu": bool(gap <= TOLERANCE),
            }


def time_training(network: str, device: str) -> float:
    """Seconds for a small share of the default recipe, data and scoring included."""
    with tempfile.TemporaryDirectory() as folder:
        start_s = time.perf_counter()
        api.train(network, Path(folder) / "weights.safetensors", effort=TRAINING_EFFORT, device=device)
        return time.perf_counter() - start_s
