"""Recordings in other formats. Each writer fills a folder that `folder.new_folder` then puts in place."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.reader import Recording

Progress: TypeAlias = Callable[[int, int], None]


def require_distinct(recordings: Sequence[Recording]) -> None:
    if not recordings:
        raise GazelockError("No recording was given. Name at least one.")
    seen: dict[str, Path] = {}
    for recording in recordings:
        if (run := recording.metadata.run) in seen:
            raise GazelockError(
                f"{seen[run]} and {recording.path} hold the same run ({run}), which would count twice. "
                "Name only one of them."
            )
        seen[run] = recording.path


def counting(total: int, progress: Progress) -> Callable[[int], None]:
    """A function to call with each further amount of work done."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        progress(done, total)

    return advance
