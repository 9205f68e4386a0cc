"""How a console finds a running session: a file that only this user can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from gazelock.paradigms.errors import Settings


class RunFile(Settings):
    out: str
    """The recording, as an absolute path."""
    pid: int
    started_s: float
    """Of the process, since its number may be used again."""
    port: int
    key: str

    @property
    def is_alive(self) -> bool:
        """It stays so after the trials, while the recording is being built."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return (
                abs(process.create_time() - self.started_s) < 2 and process.status() != psutil.STATUS_ZOMBIE
            )
        return False


def _folder() -> Path:
    return platformdirs.user_state_path("gazelock", appauthor=False) / "runs"


@contextmanager
def published(out: str, port: int, key: bytes) -> Iterator[None]:
    """A home folder that cannot be written costs the session its console, and nothing else."""
    me, path = psutil.Process(), _folder() / f"{os.getpid()}-{port}.json"
    run = RunFile(out=out, pid=me.pid, started_s=me.create_time(), port=port, key=key.hex())
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.touch(0o600)
        partial.write_text(run.model_dump_json(), encoding="utf-8")
        partial.replace(path)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def running_sessions() -> list[RunFile]:
    """The newest first. Files left by killed sessions are removed."""
    found = []
    for path in _folder().glob("*.json"):
        with suppress(OSError, ValueError):
            run = RunFile.model_validate_json(path.read_bytes())
            found.append(run) if run.is_alive else path.unlink()
    return sorted(found, key=lambda run: -run.started_s)
