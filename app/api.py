"""gazelock from Python. The command line is a thin layer over these functions.

Each raises `GazelockError` for input that it cannot use.
"""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gazelock.app.engine.session import Session
from gazelock.app.plan import make_plan
from gazelock.app.progress import progress_bar
from gazelock.app.replay import add_missing_answers, drop_answers
from gazelock.app.simulation import SimulatedWorld
from gazelock.app.storage import describe, finish, open_recording
from gazelock.hardware.display.virtual import VirtualDisplay
from gazelock.hardware.rig import DEFAULT_RIG
from gazelock.models.catalog import require_network
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.files import locked, new_file, refuse_existing, spool_path
from gazelock.recordings.provenance import new_segment
from gazelock.recordings.spool import Spool
from gazelock.recordings.writer import RecordingWriter

__all__ = ["GazelockError", "open_recording", "replay", "simulate"]


def simulate(
    paradigm: str | Path,
    out: str | Path,
    *,
    trials: int | None = None,
    seed: int = 0,
    rig: str | Path = DEFAULT_RIG,
    models: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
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
    )
    out = Path(out)
    with locked(out):
        refuse_existing(out)
        Spool.create(spool_path(out), describe(plan, new_segment()))
        try:
            with (
                closing(Spool(spool_path(out), durable=False)) as spool,
                progress_bar("Simulating") as progress,
            ):
                world = SimulatedWorld(plan, spool, progress)
                with threadpool_limits(1):
                    Session(plan, VirtualDisplay(plan.rig.screen.refresh_hz), world).run()
                world.save()
        except GazelockError:
            # It can be run again once the fault is mended, and should not block its own name.
            Spool.delete(spool_path(out))
            raise
        finish(out)
    return out


def replay(source: str | Path, out: str | Path, *, models: Sequence[str] | None = None) -> Path:
    """Copy a recording, with these networks' answers computed anew. By default, the ones it ran with."""
    with open_recording(source) as recording:
        metadata = recording.metadata
    if metadata.task is None:
        raise GazelockError(
            f"{source} holds imported gaze and no trials. Name it as a rig's tracker to run trials on it."
        )
    networks = list(dict.fromkeys(models or metadata.networks))
    if not networks:
        raise GazelockError(f"{source} ran without a network. Name one with --model.")
    for name in networks:
        require_network(name, metadata.task)
    with new_file(Path(out)) as partial:
        shutil.copyfile(source, partial)
        with RecordingWriter(partial) as writer, progress_bar("Replaying") as progress, threadpool_limits(1):
            drop_answers(writer, networks)
            add_missing_answers(writer, networks, progress)
    return Path(out)
