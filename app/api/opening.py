"""Opening the recordings that a function was given."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gazelock.app.storage import open_recording
from gazelock.recordings.files import recordings_in
from gazelock.recordings.reader import Recording

Paths = str | Path | Sequence[str | Path]
"""Recordings, or folders of them."""


@contextmanager
def open_all(paths: Paths) -> Iterator[list[Recording]]:
    listed = [paths] if isinstance(paths, str | Path) else paths
    with ExitStack() as stack:
        yield [stack.enter_context(open_recording(path)) for path in recordings_in(*map(Path, listed))]
