"""Results, as a page or as tables, and the plan of a study."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from gazelock.app.progress import progress_bar
from gazelock.app.storage import open_recording
from gazelock.recordings.reader import Recording

Paths = str | Path | Sequence[str | Path]


def report(recordings: Paths, out: str | Path, *, max_tracking_error_arcmin: float | None = None) -> Path:
    """Write one self-contained HTML page. Trials with a larger tracking error are excluded."""
    from gazelock.recordings.report import write_report

    with _opened(recordings) as opened, progress_bar("Analysing") as progress:
        write_report(opened, Path(out), max_tracking_error_arcmin, progress)
    return Path(out)


def results(recordings: Paths, *, max_tracking_error_arcmin: float | None = None) -> dict[str, pd.DataFrame]:
    """The report's numbers, unrounded, by the name of each table."""
    from gazelock.recordings.analysis.results import analyses, result_frames

    with _opened(recordings) as opened, progress_bar("Analysing") as progress:
        return result_frames(list(analyses(opened, max_tracking_error_arcmin, progress)))


def comparison(recording: str | Path) -> str:
    """Accuracy by condition, with the participant and the networks side by side."""
    from gazelock.recordings.analysis.comparison import comparison_text

    with open_recording(recording) as opened:
        return comparison_text(opened)


@contextmanager
def _opened(paths: Paths) -> Iterator[list[Recording]]:
    with ExitStack() as stack:
        listed = [paths] if isinstance(paths, str | Path) else paths
        yield [stack.enter_context(open_recording(path)) for path in listed]
