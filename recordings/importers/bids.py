"""One eye-tracking run of a BIDS data set: a `_physio.tsv.gz` for each eye, described by sidecars."""

import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Final
from urllib.parse import unquote

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request, Values
from gazelock.recordings.importers.bids_sidecars import Eye, describe_eye, describe_screen, entities, sidecar
from gazelock.recordings.importers.blocks import parse_block
from gazelock.recordings.importers.cells import read_cells
from gazelock.recordings.importers.layout import Layout
from gazelock.recordings.importers.streams import Stream, line_blocks
from gazelock.recordings.importers.units import PER_SECOND

SUFFIX: Final = "_physio.tsv.gz"
MISSING: Final = ("", "n/a")
DEPTHS: Final = ("", "*/", "ses-*/*/", "sub-*/*/", "sub-*/ses-*/*/")


def recognizes(request: Request) -> bool:
    source = request.source
    return bool(_physio_files(source)) if source.is_dir() else source.name.endswith(SUFFIX)


def read(request: Request, found: Found) -> Chunks:
    paths = _one_run(request)
    eyes = [describe_eye(path) for path in paths]
    if len({eye.prefix for eye in eyes}) < len(eyes) or len({(e.time, e.unit, e.system) for e in eyes}) > 1:
        raise GazelockError(
            f"{', '.join(path.name for path in paths)} are not different eyes in the same units. "
            "Check RecordedEye, SampleCoordinateSystem and Units in their sidecars."
        )
    describe_screen(eyes[0], request, found)
    named = entities(paths[0])
    found.identity = {
        ours: named[key] for ours, key in (("participant", "sub"), ("session", "ses")) if key in named
    }
    found.files += paths
    with ExitStack() as stack:
        streams = [stack.enter_context(closing(_samples(eye, request, found))) for eye in eyes]
        start = 1
        for values in _joined(list(streams), eyes):
            count = len(values[eyes[0].time])
            yield Chunk(values, np.arange(start, start + count))
            start += count
    if start == 1:
        raise GazelockError(
            f"{paths[0]} has no gaze in it: the file holds no rows. If the data set came without its large "
            "files, download them."
        )
    # Each eye's file usually repeats the same messages.
    for eye in eyes:
        unmatched = Counter(found.messages)
        for message in _messages(eye, request, found):
            unmatched[message] -= 1
            if unmatched[message] < 0:
                found.messages.append(message)


def _physio_files(folder: Path) -> list[Path]:
    return sorted({path for depth in DEPTHS for path in folder.glob(f"{depth}sub-*{SUFFIX}")})


def _run_of(path: Path) -> Path:
    return path.with_name(re.sub(r"_recording-[^_]+", "", path.name))


def _one_run(request: Request) -> list[Path]:
    source = request.source
    if source.is_dir():
        paths = _physio_files(source)
    else:
        paths = [
            path for path in sorted(source.parent.glob(f"*{SUFFIX}")) if _run_of(path) == _run_of(source)
        ]
    paths = [path for path in paths if sidecar(path).get("PhysioType") == "eyetrack"]
    if not paths or (source.is_file() and source not in paths):
        raise GazelockError(
            f'{source} has no gaze in it: no sidecar gives it "PhysioType": "eyetrack". '
            "Import it from inside its data set, or as a table with --column."
        )
    runs = {_run_of(path): path for path in reversed(paths)}
    if len(runs) > 1:
        raise GazelockError(
            f"{source} holds {len(runs)} runs, and a recording is one run. "
            f"Name one file of it, such as {paths[0]}."
        )
    return paths


def _samples(eye: Eye, request: Request, found: Found) -> Generator[Values, None, None]:
    stream, line, last = Stream(eye.path, request.progress), 1, -np.inf
    with stream:
        for block in line_blocks(stream, eye.path):
            whole = block.endswith(b"\n")
            if not whole and (stream.cut or block.count(b"\t") + 1 < eye.width):
                found.cut_short(eye.path, f"its last line, {line}, is incomplete")
                break
            if not (block := block.rstrip(b"\r\n")):
                continue
            lines = line + np.arange(block.count(b"\n") + 1)
            values = parse_block(block + b"\n", eye.columns, lines, eye.path, "n/a")
            if len(wrong := lines[~(np.diff(values[eye.time], prepend=last) >= 0)]):
                raise GazelockError(
                    f"{eye.path}, line {wrong[0]}: the timestamp is missing or goes backwards. "
                    "Sort the file by time, or give each run its own."
                )
            line, last = lines[-1] + 1, values[eye.time][-1]
            yield values
    if stream.cut:
        found.cut_short(eye.path, f"its compressed data stop after line {line - 1}")


def _joined(streams: list[Iterator[Values]], eyes: list[Eye]) -> Iterator[Values]:
    """The eyes' rows side by side, matched by timestamp. An eye's missing rows become NaN."""
    time = eyes[0].time
    held: list[Values] = [{name: np.empty(0) for name in eye.columns} for eye in eyes]
    reached = [-np.inf] * len(eyes)
    while min(reached) < np.inf:
        behind = int(np.argmin(reached))
        if (more := next(streams[behind], None)) is None:
            reached[behind] = np.inf
        else:
            held[behind] = {name: np.concatenate([held[behind][name], more[name]]) for name in more}
            reached[behind] = more[time][-1]
        stops = [int(np.searchsorted(rows[time], min(reached))) for rows in held]
        if any(stops):
            ready = [
                {name: rows[name][:stop] for name in rows} for rows, stop in zip(held, stops, strict=True)
            ]
            held = [
                {name: rows[name][stop:] for name in rows} for rows, stop in zip(held, stops, strict=True)
            ]
            yield reduce(lambda left, right: _merged(left, right, time), ready)


def _merged(left: Values, right: Values, time: str) -> Values:
    if np.array_equal(left[time], right[time]):
        return right | left
    import pandas as pd

    # A time can repeat, so its repeats are matched in order.
    tables = [
        pd.DataFrame(rows).assign(repeat=lambda t: t.groupby(time).cumcount()) for rows in (left, right)
    ]
    both = tables[0].set_index([time, "repeat"]).combine_first(tables[1].set_index([time, "repeat"]))
    both = both.sort_index().reset_index().drop(columns="repeat")
    return {str(name): np.array(column, float) for name, column in both.items()}


def _messages(eye: Eye, request: Request, found: Found) -> list[tuple[float, str]]:
    path = eye.path.with_name(eye.path.name.replace(SUFFIX, "_physioevents.tsv.gz"))
    about = sidecar(path) if path.is_file() else {}
    header = about.get("Columns")
    if not isinstance(header, list) or "message" not in header or "onset" not in header:
        return []
    if about.get("OnsetSource") != "timestamp":
        found.notes.append(f'The messages of {path.name} are left out: its OnsetSource is not "timestamp".')
        return []
    found.files.append(path)
    names = [name for name in ("onset", "message", "message_exact") if name in header]
    layout = Layout("\t", 0, header, len(header), {name: header.index(name) for name in names})
    messages = []
    for cells in read_cells(replace(request, source=path), layout, found):
        texts = cells.text["message"]
        # Our export keeps there what a cell cannot hold.
        encoded = cells.text.get("message_exact", [""] * len(texts))
        for time_s, text, exact in zip(cells["onset"] / PER_SECOND[eye.time], texts, encoded, strict=True):
            if exact not in MISSING:
                messages.append((time_s, unquote(exact)))
            elif text not in MISSING:
                messages.append((time_s, text))
    return messages
