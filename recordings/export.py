"""Recordings as tidy CSV tables, with a dictionary of their columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, Final

import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]
from pyarrow import csv

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.files import new_file
from gazelock.recordings.format import COLUMNS
from gazelock.recordings.reader import Recording

IDENTITY: Final = {
    "participant": "The participant's code",
    "session": "The session's name",
    "run": "Id of the recording",
    "pilot": "1 if the run is not for analysis",
}
DERIVED: Final = {
    "paradigm": "The paradigm's name",
    "rig": "The rig's name",
    "condition": "The viewing condition; empty if the paradigm has none",
    "correct": "1 if the response equals the truth, 0 if not; empty if there was no response",
}
# Each table, and the columns that come first in it.
TABLES: Final = {
    "trials": (),
    "gaze": ("time_s", "x_deg", "y_deg", "trial"),
    "frames": ("trial", "flip_s", "gaze_time_s", "dropped"),
    "events": ("kind", "onset_s", "offset_s"),
}
FORMULA: Final = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
SIGNED_NUMBER: Final = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def export_csv(
    recordings: Sequence[Recording], out_dir: Path, progress: Callable[[int, int], None]
) -> list[Path]:
    """Write the four tables and dictionary.csv, all or none. Recordings follow each other in each table."""
    require_distinct(recordings)
    paths = {name: out_dir / f"{name}.csv" for name in (*TABLES, "dictionary")}
    is_new = not out_dir.exists()
    try:
        for path in paths.values():
            if path.exists():
                raise GazelockError(
                    f"{path} exists already, and is never overwritten. Choose another folder."
                )
        with ExitStack() as stack:
            _write_all(recordings, {n: stack.enter_context(new_file(p)) for n, p in paths.items()}, progress)
    except OSError as error:
        raise GazelockError(
            f"The export to {out_dir} failed ({error}). Check that it is a writable folder, with room."
        ) from None
    finally:
        if is_new:
            # Succeeds only if a failure left it empty.
            with suppress(OSError):
                out_dir.rmdir()
    return list(paths.values())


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


def _write_all(
    recordings: Sequence[Recording], paths: dict[str, Path], progress: Callable[[int, int], None]
) -> None:
    total = sum(_rows(recording, table) for recording in recordings for table in TABLES)
    done, dictionary = 0, []
    for table, leading in TABLES.items():
        held = (name for recording in recordings for name in _columns(recording, table))
        columns = list(dict.fromkeys([*(IDENTITY if leading else ()), *leading, *held]))
        dictionary += [(f"{table}.csv", name, _meaning(table, name, recordings)) for name in columns]
        with paths[table].open("wb") as file:
            _write_header(file, columns)
            for recording in recordings:
                about = recording.metadata.model_dump(include=set(IDENTITY))
                identity = about | {"pilot": int(about["pilot"])}
                for rows in _pieces(recording, table):
                    _write_rows(file, rows, columns, identity)
                    done += len(rows)
                    progress(done, total)
    with paths["dictionary"].open("wb") as file:
        columns = ["file", "column", "description"]
        _write_header(file, columns)
        _write_rows(file, pd.DataFrame(dictionary, columns=columns), columns, {})


def _rows(recording: Recording, table: str) -> int:
    return len(recording.trials()) if table == "trials" else recording.rows(table)


def _columns(recording: Recording, table: str) -> Iterable[str]:
    return (recording.trials() if table == "trials" else recording.table(table, slice(0))).columns


def _pieces(recording: Recording, table: str) -> Iterator[pd.DataFrame]:
    if table == "trials":
        yield recording.trials()
    elif table == "events":
        yield recording.table(table).sort_values("onset_s", kind="stable")
    else:
        yield from recording.chunks(table)


def _meaning(table: str, name: str, recordings: Sequence[Recording]) -> str:
    known = IDENTITY | (DERIVED | COLUMNS["answers"] if table == "trials" else {}) | COLUMNS[table]
    if name in known:
        return known[name]
    if any(name == recording.metadata.level for recording in recordings):
        return "The factor that sets the difficulty; 0 on a catch trial"
    is_factor = any(name in recording.metadata.factors for recording in recordings)
    return "A factor of the paradigm" if is_factor else "A measure that the paradigm reports"


def _as_text(text: str) -> str | None:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads."""
    return f"'{text}" if FORMULA.match(text) and not SIGNED_NUMBER.fullmatch(text) else text or None


def _write_header(file: BinaryIO, columns: list[str]) -> None:
    file.write(
        pd.DataFrame(columns=[_as_text(name) for name in columns])
        .to_csv(index=False, lineterminator="\n")
        .encode()
    )


def _write_rows(
    file: BinaryIO, rows: pd.DataFrame, columns: list[str], constants: dict[str, str | int]
) -> None:
    def column(name: str) -> pa.Array:
        if name in constants:
            value = constants[name]
            return pa.repeat(_as_text(value) if isinstance(value, str) else value, len(rows))
        if name not in rows:
            return pa.nulls(len(rows))
        if pd.api.types.is_numeric_dtype(rows[name]):
            return pa.array(rows[name], from_pandas=True)
        return pa.array([None if pd.isna(text) else _as_text(str(text)) for text in rows[name]], pa.string())

    # Arrow writes the shortest digits that read back exactly, so 3.0 is "3".
    csv.write_csv(
        pa.table({name: column(name) for name in columns}), file, csv.WriteOptions(include_header=False)
    )
