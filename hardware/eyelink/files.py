"""EDF files, which are written on the Host PC. A ledger here lists each until it has been fetched."""

import itertools
import secrets
import string
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

import filelock
import platformdirs
from pydantic import BaseModel, ValidationError

from gazelock.paradigms.errors import GazelockError

NAME_CHARACTERS: Final = string.ascii_uppercase + string.digits
MOST_ATTEMPTS: Final = 3
# A killed process may take a moment to let go.
LOCK_LIMIT_S: Final = 1.0


class _Entry(BaseModel):
    recording: Path
    attempts: int = 0


class EdfFiles:
    """Holding it reserves the tracker, since a second connection would end the first one's recording."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        self._folder = platformdirs.user_state_path("gazelock", appauthor=False) / "eyelink" / address
        self._say = say
        self.fetched: dict[str, str] = {}
        """The local name of each, by its name on the Host PC."""
        self._lock = filelock.FileLock(self._folder / "lock", thread_local=False)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(LOCK_LIMIT_S)
        except filelock.Timeout:
            raise GazelockError(f"Another session is using the EyeLink at {address}. End it first.") from None
        except OSError as error:
            raise GazelockError(
                f"{self._folder} lists the EDF files to fetch, and cannot be written ({error.strerror}). "
                "Make it writable."
            ) from None

    def release(self) -> None:
        self._lock.release()

    @property
    def unfetched(self) -> list[str]:
        """Oldest first."""
        entries = sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
        return [path.stem for path in entries]

    def start(self, link: Any, recording: Path) -> str:
        """The Host PC overwrites without asking and lists nothing, so a name is one of 36⁷ at random."""
        name = f"G{''.join(secrets.choice(NAME_CHARACTERS) for _ in range(7))}.EDF"
        self._write(name, _Entry(recording=recording.absolute()))
        try:
            if code := link.openDataFile(name):
                raise RuntimeError(f"error {code}")
        except RuntimeError as error:
            self._entry_path(name).unlink()
            raise GazelockError(
                f"The EyeLink cannot start an EDF file ({error}). Free some space on the Host PC."
            ) from None
        return name

    def fetch_all(self, link: Any) -> None:
        """The Host PC must be offline, with its file closed."""
        for name in self.unfetched:
            try:
                entry = _Entry.model_validate_json(self._entry_path(name).read_bytes())
            except ValidationError:
                # A power cut can leave it empty.
                entry = _Entry(recording=self._folder / name)
            try:
                saved = self._fetch(link, name, entry.recording)
            except (RuntimeError, OSError) as error:
                self._postpone(name, entry, error)
            else:
                self.fetched[name] = saved.name
                self._entry_path(name).unlink()
                self._say(f"The EyeLink's file {name} is saved as {saved}.")

    def _fetch(self, link: Any, name: str, recording: Path) -> Path:
        if not recording.parent.is_dir():
            recording = self._folder / recording.name
        with tempfile.TemporaryDirectory(prefix=".edf-", dir=recording.parent) as folder:
            arriving = Path(folder) / name
            size = link.receiveDataFile(name, str(arriving))
            if not arriving.is_file() or not 0 < size <= arriving.stat().st_size:
                raise RuntimeError("the transfer was cut short")
            saved = _claim(recording)
            arriving.replace(saved)
        return saved

    def _postpone(self, name: str, entry: _Entry, error: Exception) -> None:
        entry.attempts += 1
        if entry.attempts < MOST_ATTEMPTS:
            remedy = "The next session with this tracker tries again."
            self._write(name, entry)
        else:
            remedy = "Copy it with the Host PC's file manager."
            self._entry_path(name).unlink()
        self._say(
            f"The EyeLink's file {name}, of {entry.recording.name}, was not fetched ({error}). {remedy}"
        )

    def _entry_path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _write(self, name: str, entry: _Entry) -> None:
        draft = self._folder / "draft"
        draft.write_text(entry.model_dump_json(), "utf-8")
        draft.replace(self._entry_path(name))


def _claim(recording: Path) -> Path:
    """A new, empty file beside the recording: NAME.edf, or else NAME.2.edf and so on."""
    for part in itertools.count(1):
        path = recording.with_suffix(".edf" if part == 1 else f".{part}.edf")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path
