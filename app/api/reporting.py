"""Results, as a page or as tables."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gazelock.app.storage import open_recording


def report(recordings: Sequence[str | Path], out: str | Path) -> Path:
    """Write one self-contained HTML page."""
    from gazelock.recordings.report import write_report

    with ExitStack() as stack:
        write_report([stack.enter_context(open_recording(path)) for path in recordings], Path(out))
    return Path(out)


def comparison(recording: str | Path) -> str:
    """Accuracy by condition, with the participant and the networks side by side."""
    from gazelock.recordings.analysis.comparison import comparison_text

    with open_recording(recording) as opened:
        return comparison_text(opened)
