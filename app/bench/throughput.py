"""How much faster than real time trials are simulated and replayed."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gazelock.app import api


def measure_throughput(paradigm: str, trials: int) -> dict[str, Any]:
    """Whole calls, file included, against the trials' own duration without intervals.

    Each network replays alone, in all its gaze modes, and has a column of its own.
    """

    def simulated(path: Path, models: Sequence[str] | None) -> float:
        start_s = time.perf_counter()
        api.simulate(paradigm, path, trials=trials, seed=1, models=models, device="cpu")
        return _speed(path, time.perf_counter() - start_s)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Imports and caches are paid for once in a process, not by the trial.
        with api.open_recording(api.simulate(paradigm, folder / "warm.h5", trials=1)) as recording:
            networks = recording.metadata.networks
        row = {"paradigm": paradigm, "simulate": simulated(folder / "alone.h5", [])}
        if networks:
            row["with_networks"] = simulated(folder / "with.h5", None)
        for network in (spec["name"] for spec in networks):
            start_s = time.perf_counter()
            again = api.replay(folder / "with.h5", folder / f"{network}.h5", models=[network], device="cpu")
            row[f"replay_{network}"] = _speed(again, time.perf_counter() - start_s)
    return row


def _speed(path: Path, took_s: float) -> float:
    with api.open_recording(path) as recording:
        trials = recording.table("trials")
    return float((trials["end_s"] - trials["start_s"]).sum() / took_s)
