"""The sessions that a console has started, each kept with its command and protocol so that it can resume."""

import hashlib
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from gazelock.app.console.jobs import Job, Launcher
from gazelock.app.console.preferences import state_folder, write_whole
from gazelock.recordings.files import refuse_existing, spool_path


def is_taken(out: Path) -> bool:
    return out.exists() or spool_path(out).exists()


def unused(path: Path) -> Path:
    paths = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(each for each in paths if not is_taken(each))


def file_name(*words: str) -> str:
    return "_".join(re.sub(r"[^\w-]+", "-", word.strip()) for word in words)


def _folder(out: str) -> Path:
    return state_folder() / "sessions" / hashlib.sha256(out.encode()).hexdigest()[:16]


class Launch(BaseModel):
    out: str
    """As an absolute path."""
    options: list[str]
    cwd: str
    is_offered: bool = True

    @classmethod
    def new(cls, out: Path, protocol_toml: str, options: list[str], is_offered: bool = True) -> "Launch":
        """The protocol is copied, so that editing it later cannot stand in the way of a resume."""
        refuse_existing(out, "Choose another session.")
        launch = cls(out=str(out), options=options, cwd=str(Path.cwd()), is_offered=is_offered)
        shutil.rmtree(launch.folder, ignore_errors=True)
        write_whole(launch.folder / "protocol.toml", protocol_toml)
        launch.save()
        return launch

    @classmethod
    def of(cls, out: str) -> "Launch | None":
        return _read(_folder(out) / "launch.json")

    @property
    def folder(self) -> Path:
        return _folder(self.out)

    @property
    def can_resume(self) -> bool:
        """The command's last words tell whether it ran every trial, even if no console was open to see."""
        said = Job(self.folder).output
        return is_taken(Path(self.out)) and ("Recording: " not in said or "Stopped early" in said)

    def save(self) -> None:
        write_whole(self.folder / "launch.json", self.model_dump_json())

    def start(self, launcher: Launcher) -> Job:
        arguments = ["run", str(self.folder / "protocol.toml"), f"--out={self.out}", *self.options]
        resume = ["--resume"] if is_taken(Path(self.out)) else []
        return launcher.start(
            [*arguments, *resume], self.folder, self.cwd if Path(self.cwd).is_dir() else None
        )


def _read(path: Path) -> Launch | None:
    with suppress(OSError, ValueError):
        return Launch.model_validate_json(path.read_bytes())
    return None


def unfinished() -> list[Launch]:
    """The newest first."""
    paths = sorted((state_folder() / "sessions").glob("*/launch.json"), key=lambda p: -p.stat().st_mtime)
    return [launch for launch in map(_read, paths) if launch and launch.is_offered and launch.can_resume]
