"""Recordings as tidy tables, in CSV or Parquet, with a dictionary of their columns."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from gazelock.recordings.export import Progress, counting
from gazelock.recordings.export.delimited import write_csv
from gazelock.recordings.export.dictionary import DICTIONARY, IDENTITY, RECORDINGS, meaning, write_dictionary
from gazelock.recordings.format import TEXT_COLUMNS, WHOLE_COLUMNS, Metadata
from gazelock.recordings.reader import Recording

# Each table, and the columns that come first in it.
TABLES: Final[dict[str, tuple[str, ...]]] = {
    "trials": (),
    "gaze": (*IDENTITY, "time_s", "x_deg", "y_deg", "trial"),
    "frames": (*IDENTITY, "trial", "flip_s", "gaze_time_s", "dropped"),
    "events": (*IDENTITY, "kind", "onset_s", "offset_s"),
    "phases": tuple(IDENTITY),
    "calibrations": tuple(IDENTITY),
    "validations": tuple(IDENTITY),
    "recordings": (*IDENTITY, *RECORDINGS),
}
METADATA: Final = "metadata.json"
REPEATED_TEXT: Final = pa.dictionary(pa.int32(), pa.string())


def table_files(suffix: str) -> list[str]:
    return [*(f"{table}.{suffix}" for table in TABLES), DICTIONARY, METADATA]


def write_tables(
    recordings: Sequence[Recording],
    folder: Path,
    progress: Progress,
    suffix: str,
    tables: Collection[str] = TABLES,
) -> list[Path]:
    """Recordings follow each other in each table, and a column that one lacks is missing in its rows."""
    abouts = [recording.metadata for recording in recordings]
    trials = [recording.trials() for recording in recordings]
    sizes = (recording.rows(table) for recording in recordings for table in tables if table != "trials")
    advance = counting(sum(sizes) + sum(map(len, trials)), progress)
    paths, entries = [], []
    for table in tables:
        samples = trials if table == "trials" else [_sample(recording, table) for recording in recordings]
        schema = _schema(table, samples, abouts)
        pieces = (
            _arrow(rows, schema, facts_of(about), advance if table != "recordings" else None)
            for recording, about, sample in zip(recordings, abouts, samples, strict=True)
            for rows in _pieces(recording, table, sample)
        )
        path = folder / f"{table}.{suffix}"
        if suffix == "csv":
            write_csv(path, schema.names, pieces)
        else:
            _write_parquet(path, schema, pieces)
        paths.append(path)
        entries += [(path.name, name, meaning(table, name, abouts)) for name in schema.names]
    return [*paths, write_dictionary(folder, entries), write_metadata(folder, abouts)]


def write_metadata(folder: Path, abouts: Sequence[Metadata]) -> Path:
    return write_json(folder / METADATA, [about.model_dump(mode="json") for about in abouts])


def write_json(path: Path, content: Any) -> Path:
    path.write_bytes(json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n")
    return path


def participant_trials(recording: Recording) -> pd.DataFrame:
    """One row a trial, with the participant's answer, which a replay of imported gaze lacks."""
    about, trials, answers = recording.metadata, recording.table("trials"), recording.trials()
    own = answers.loc[answers["observer_kind"] != "network", ["trial", "response", "correct", "rt_s"]]
    facts = facts_of(about)
    identity = {name: facts[name] for name in (*IDENTITY, "paradigm", "what_if")}
    rows = trials.merge(own.drop_duplicates("trial"), "left", "trial")
    return rows.assign(**identity)[list(dict.fromkeys([*identity, *rows.columns]))]


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One after another. A column that is text in any of them is text in all."""
    schema = _schema("trials", frames, [])
    table = pa.concat_tables(_arrow(rows, schema, {}) for rows in frames)
    together: pd.DataFrame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return together


def facts_of(about: Metadata) -> dict[str, str | int]:
    """What holds for all of a recording's rows."""
    return about.model_dump(include={*IDENTITY, *RECORDINGS}) | {
        "pilot": int(about.pilot),
        "rig": about.rig.get("name", ""),
        "started_utc": about.segments[0].started_utc,
        "what_if": " ".join(f"{key}={value}" for key, value in about.replay.get("what_if", {}).items()),
    }


def _sample(recording: Recording, table: str) -> pd.DataFrame:
    return pd.DataFrame(index=[0]) if table == "recordings" else recording.table(table, slice(1))


def _pieces(recording: Recording, table: str, sample: pd.DataFrame) -> Iterator[pd.DataFrame]:
    if table in ("trials", "recordings"):
        yield sample
    elif table == "events":
        yield recording.table(table).sort_values("onset_s", kind="stable")
    else:
        yield from recording.chunks(table)


def _schema(table: str, samples: Sequence[pd.DataFrame], abouts: Sequence[Metadata]) -> pa.Schema:
    names = [*TABLES[table], *(name for sample in samples for name in sample.columns)]
    if table == "gaze" and any(about.gaze_frame == "head" for about in abouts):
        names.append("gaze_frame")
    if table == "trials" and any("what_if" in about.replay for about in abouts):
        names.append("what_if")

    def kind(name: str) -> pa.DataType:
        held = [sample[name].dtype.kind for sample in samples if name in sample and len(sample)]
        if name in ("trial", "pilot", "correct"):
            return pa.int64()
        if name in (*IDENTITY, "gaze_frame") and table != "trials":
            return REPEATED_TEXT
        if set(held) - set("biuf") if held else name in {*TEXT_COLUMNS, *IDENTITY, *RECORDINGS, "condition"}:
            return pa.string()
        return pa.int64() if name in WHOLE_COLUMNS or set(held) == {"i"} else pa.float64()

    return pa.schema(
        pa.field(name, kind(name), metadata={"description": meaning(table, name, abouts)})
        for name in dict.fromkeys(names)
    )


def _arrow(
    rows: pd.DataFrame,
    schema: pa.Schema,
    constants: Mapping[str, str | int],
    advance: Callable[[int], None] | None = None,
) -> pa.Table:
    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name in rows and kind == pa.string():
            return pa.array([None if pd.isna(text) else str(text) or None for text in rows[name]], kind)
        if name in rows:
            return pa.array(rows[name], from_pandas=True).cast(kind) if len(rows) else pa.nulls(0, kind)
        if constants.get(name, "") == "":
            return pa.nulls(len(rows), kind)
        if kind == REPEATED_TEXT:
            return pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), [constants[name]])
        return pa.repeat(constants[name], len(rows)).cast(kind)

    if advance:
        advance(len(rows))
    return pa.table([column(field.name, field.type) for field in schema], schema=schema)


def _write_parquet(path: Path, schema: pa.Schema, pieces: Iterator[pa.Table]) -> None:
    # Looking for repeats among noisy positions would take longer than writing them.
    repeating = [field.name for field in schema if field.type != pa.float64() and field.name != "counter"]
    with path.open("wb") as file, parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for piece in filter(len, pieces):
            writer.write_table(piece)
