"""gazelock from Python. The command line is a thin layer over these functions.

Each raises `GazelockError` for input that it cannot use.
"""

import secrets
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from gazelock.app.live.launch import RunResult, run_live
from gazelock.app.plan import choose_networks, make_plan
from gazelock.app.progress import progress_bar
from gazelock.app.replay import add_missing_answers, drop_answers, shipped_networks
from gazelock.app.resume import with_earlier_thresholds
from gazelock.app.simulation import simulate_plan
from gazelock.app.storage import open_recording
from gazelock.hardware.rig import DEFAULT_RIG, load_rig
from gazelock.models.spec import NetworkSpec
from gazelock.paradigms.errors import GazelockError, suggest, validated
from gazelock.paradigms.geometry import Geometry
from gazelock.recordings.files import new_file
from gazelock.recordings.writer import RecordingWriter

__all__ = [
    "GazelockError",
    "RunResult",
    "comparison",
    "export",
    "import_gaze",
    "match",
    "open_recording",
    "replay",
    "report",
    "reproduce",
    "run",
    "simulate",
    "train",
]


def simulate(
    paradigm: str | Path,
    out: str | Path,
    *,
    trials: int | None = None,
    seed: int = 0,
    rig: str | Path = DEFAULT_RIG,
    models: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Path:
    """Run a session on the simulated eye and observer, as fast as it goes. `models=[]` runs no network."""
    plan = make_plan(
        "simulate",
        paradigm,
        rig,
        seed=seed,
        participant=f"sim{seed}",
        session="1",
        trials=trials,
        models=models,
        settings=settings,
        device=device,
    )
    simulate_plan(with_earlier_thresholds(plan), Path(out))
    return Path(out)


def run(
    paradigm: str | Path,
    out: str | Path,
    *,
    rig: str | Path,
    participant: str,
    session: str = "1",
    trials: int | None = None,
    seed: int | None = None,
    models: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    resume: bool = False,
    pilot: bool = False,
) -> RunResult:
    """Run a live session in a window. With no `seed`, a new one is drawn and stored."""
    plan = make_plan(
        "run",
        paradigm,
        rig,
        seed=secrets.randbits(31) if seed is None else seed,
        participant=participant,
        session=session,
        trials=trials,
        models=models,
        settings=settings,
        device=device,
        pilot=pilot,
    )
    return run_live(with_earlier_thresholds(plan), Path(out), resume=resume, keeps_seed=seed is not None)


def replay(
    source: str | Path, out: str | Path, *, models: Sequence[str] | None = None, device: str = "auto"
) -> Path:
    """Copy a recording, with these networks' answers computed anew. By default, the shipped ones it had."""
    with open_recording(source) as recording:
        metadata = recording.metadata
    if metadata.task is None:
        raise GazelockError(
            f"{source} holds imported gaze and no trials. Name it as a rig's tracker to run trials on it."
        )
    networks = choose_networks(models, metadata.task) if models else shipped_networks(metadata)
    if not networks:
        raise GazelockError(f"{source} ran without a shipped network. Name one with --model.")
    with new_file(Path(out)) as partial:
        shutil.copyfile(source, partial)
        with RecordingWriter(partial) as writer, progress_bar("Replaying") as progress:
            drop_answers(writer, networks)
            add_missing_answers(writer, networks, device, progress)
    return Path(out)


def import_gaze(
    source: str | Path,
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    rig: str | Path | None = None,
    screen_px: tuple[float, float] | None = None,
    screen_cm: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    participant: str = "unknown",
    session: str = "1",
) -> Path:
    """Make a recording from a gaze file. Pixels need a rig, or else the screen's sizes and distance."""
    from gazelock.recordings import importing

    geometry: Geometry | None = None
    if rig is not None and (screen_px, screen_cm, distance_cm) == (None, None, None):
        geometry = load_rig(rig).screen
    elif rig is None and screen_px and screen_cm and distance_cm is not None:
        values = dict(zip(Geometry.model_fields, (*screen_px, *screen_cm, distance_cm), strict=True))
        geometry = validated(Geometry, values, "The screen")
    elif (screen_px, screen_cm, distance_cm) != (None, None, None):
        raise GazelockError("Give either --rig, or all of --screen-px, --screen-cm and --distance-cm.")
    with progress_bar("Importing") as progress:
        importing.import_gaze(
            Path(source),
            Path(out),
            geometry=geometry,
            columns=columns or {},
            participant=participant,
            session=session,
            progress=progress,
        )
    return Path(out)


def export(recordings: Sequence[str | Path], out: str | Path, *, format: str = "csv") -> list[Path]:
    """Write the recordings' tables into the folder `out`, and return the files."""
    from gazelock.recordings.export import export_csv

    if format != "csv":
        raise GazelockError(f"There is no export format '{format}'. {suggest(format, ['csv'])}")
    with ExitStack() as stack, progress_bar("Exporting") as progress:
        return export_csv(
            [stack.enter_context(open_recording(path)) for path in recordings], Path(out), progress
        )


def report(recordings: Sequence[str | Path], out: str | Path) -> Path:
    """Write one self-contained HTML page."""
    from gazelock.recordings.report import write_report

    with ExitStack() as stack:
        write_report([stack.enter_context(open_recording(path)) for path in recordings], Path(out))
    return Path(out)


def comparison(recording: str | Path) -> str:
    """Accuracy by condition, with the participant and the networks side by side."""
    from gazelock.recordings.statistics import comparison_text

    with open_recording(recording) as opened:
        return comparison_text(opened)


def train(
    model: str,
    out: str | Path,
    *,
    seed: int = 0,
    effort: float = 1.0,
    data: str | Path | None = None,
    gaze: Sequence[str | Path] = (),
    options: Mapping[str, str] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Train NETWORK or NETWORK:RECIPE, write its weights and card, and return the card."""
    from gazelock.app.training import train_network

    folder = Path(data) if data else None
    return train_network(
        model,
        Path(out),
        seed=seed,
        effort=effort,
        data=folder,
        gaze=gaze,
        options=options or {},
        device=device,
    )


def match(
    recording: str | Path,
    model: str,
    out: str | Path,
    *,
    block: str | None = None,
    condition: str | None = None,
    device: str = "auto",
) -> NetworkSpec:
    """Fit a network's receptor noise to the participant's accuracy, and freeze it in a model file."""
    from gazelock.app.matching import match_network

    return match_network(Path(recording), model, Path(out), block, condition, device)


def reproduce(
    study: str,
    out: str | Path,
    *,
    data: str | Path | None = None,
    seeds: int | None = None,
    effort: float = 1.0,
    quick: bool = False,
    options: Mapping[str, str] | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Repeat a study. Writes its figures and table into `out`, and returns the table."""
    from gazelock.app.reproduce.study import reproduce_study

    folder = Path(data) if data else None
    return reproduce_study(
        study,
        Path(out),
        data=folder,
        seeds=seeds,
        effort=effort,
        quick=quick,
        options=options or {},
        device=device,
    )
