"""Replaying recordings through networks."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from gazelock.app.plan import choose_networks
from gazelock.app.progress import progress_bar
from gazelock.app.replay import add_missing_answers, drop_answers, shipped_networks
from gazelock.app.storage import open_recording
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.files import new_file
from gazelock.recordings.writer import RecordingWriter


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
