"""Exporting recordings."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gazelock.app.progress import progress_bar
from gazelock.app.storage import open_recording
from gazelock.paradigms.errors import GazelockError, suggest


def export(recordings: Sequence[str | Path], out: str | Path, *, format: str = "csv") -> list[Path]:
    """Write the recordings' tables into the folder `out`, and return the files."""
    from gazelock.recordings.export import export_csv

    if format != "csv":
        raise GazelockError(f"There is no export format '{format}'. {suggest(format, ['csv'])}")
    with ExitStack() as stack, progress_bar("Exporting") as progress:
        return export_csv(
            [stack.enter_context(open_recording(path)) for path in recordings], Path(out), progress
        )
