"""Putting an export in place, all of it or none, without replacing anything."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.files import InUseError, locked

# Inside the folder, so on its disk. After a kill, the next export there removes it.
STAGE: Final = ".gazelock-export"


@contextmanager
def new_folder(out: Path, names: Iterable[str]) -> Iterator[Path]:
    """A hidden folder whose contents move to `out` if the block succeeds.

    `names` are those known in advance, so that a clash with them is found before the work.
    """
    if out.is_file():
        raise GazelockError(f"{out} is a file, and an export is a folder. Name a new folder.")
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        with locked(out / f"{STAGE}ing"):
            _refuse_existing(out, names)
            stage = out / STAGE
            shutil.rmtree(stage, ignore_errors=True)
            stage.mkdir()
            try:
                yield stage
                _move_all(stage, out)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
    except InUseError:
        raise GazelockError(f"Another export is writing to {out}. Choose another folder.") from None
    except OSError as error:
        raise GazelockError(
            f"The export to {out} failed ({error}). Check that it is a writable folder, with room."
        ) from None
    finally:
        for folder in made:
            # Succeeds only if a failure left it empty.
            with suppress(OSError):
                folder.rmdir()


def _refuse_existing(out: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(out / name):
            raise GazelockError(
                f"{out / name} exists already, and is never overwritten. Choose another folder."
            )


def _move_all(stage: Path, out: Path) -> None:
    for path in filter(Path.is_file, stage.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    names = [path.name for path in stage.iterdir()]
    _refuse_existing(out, names)
    with ExitStack() as undo:
        for name in names:
            (stage / name).rename(out / name)
            undo.callback((out / name).rename, stage / name)
        undo.pop_all()
