"""Gaze in a text table, one sample a line. It reads whatever no other importer claims."""

import csv
import re
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, Final, TextIO

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunk, Reading, Request
from gazelock.recordings.importers.layout import Layout, find_layout, split_rows
from gazelock.recordings.importers.numbers import Numbers, is_number

CHUNK_LINES: Final = 50_000
HEAD_LINES: Final = 200
MAX_LINE_CHARACTERS: Final = 20_000
TAIL_LINES: Final = 50
IDENTITY: Final = ("participant", "session", "run")


def read(request: Request) -> Reading:
    with _open(request.source) as file:
        head = list(islice(_lines(file, request.source), HEAD_LINES))
    if not "".join(head).strip():
        raise GazelockError(f"{request.source} is empty. Check that it is the right file.")
    layout = find_layout(head, request)
    how = {
        "format": "table",
        "separator": layout.separator,
        "columns": {
            name: layout.header[place] if layout.header else str(place + 1)
            for name, place in layout.columns.items()
        },
    }
    return Reading(how, _chunks(request, layout, how))


def _open(source: Path) -> TextIO:
    return source.open(encoding="utf-8-sig", errors="replace")


def _lines(file: TextIO, source: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
        if "\0" in line or len(line) > MAX_LINE_CHARACTERS:
            raise GazelockError(
                f"{source}, line {number}: this is not a line of a UTF-8 text table (it is binary, or over "
                f"{MAX_LINE_CHARACTERS:,} characters). Save or export the samples as CSV UTF-8."
            )
        yield line


def _chunks(request: Request, layout: Layout, how: dict[str, Any]) -> Generator[Chunk, None, None]:
    numbers, size = Numbers(request.source), request.source.stat().st_size
    wanted = itemgetter(*layout.columns.values())
    with _open(request.source) as file:
        rows = ((line, wanted(cells)) for line, cells in _rows(file, request.source, layout))
        while batch := list(islice(rows, CHUNK_LINES)):
            lines, picked = zip(*batch, strict=True)
            columns = zip(layout.columns, zip(*picked, strict=True), strict=True)
            yield Chunk({name: numbers.parse(name, cells, lines) for name, cells in columns}, np.array(lines))
            request.progress(min(file.buffer.tell(), size), size)
    numbers.finish()
    how["decimal_mark"] = numbers.decimal_mark


def _rows(file: TextIO, source: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each sample's line number and cells."""
    last_text = ""

    def remembered() -> Iterator[str]:
        nonlocal last_text
        for text in islice(_lines(file, source), layout.skipped_lines, None):
            last_text = text
            yield text

    reader = split_rows(remembered(), layout.separator)
    is_export = set(IDENTITY) <= set(layout.header)
    identity = itemgetter(*map(layout.header.index, IDENTITY)) if is_export else None
    tail: deque[list[str]] = deque(maxlen=TAIL_LINES)
    line = layout.skipped_lines
    try:
        for cells in reader:
            line = layout.skipped_lines + reader.line_num
            if not "".join(cells).strip() or last_text.startswith("# "):
                continue
            if len(cells) != layout.width and (
                len(cells) < layout.width or "".join(cells[layout.width :]).strip()
            ):
                raise GazelockError(
                    f"{source}, line {line}: {last_text.strip()[:60]!r} has {len(cells)} cells, and "
                    f"the table has {layout.width}. If it was cut off or is not a sample, mend or remove it."
                )
            if identity and tail and identity(cells) != identity(tail[-1]):
                raise GazelockError(
                    f"{source}, line {line}: another run starts here. Give each run its own file."
                )
            if not last_text.endswith("\n") and _looks_cut(cells, tail, layout):
                raise GazelockError(
                    f"{source}, line {line}: the file ends in '{cells[-1]}', which looks cut off. "
                    "Copy the file again or remove that line; if it is whole, end it with a line break."
                )
            tail.append(cells)
            yield line, cells
    except csv.Error as error:
        raise GazelockError(
            f"{source}, line {line + 1}: a quotation mark is unmatched ({error}). Mend or remove that line."
        ) from None


def _looks_cut(cells: list[str], earlier: Sequence[list[str]], layout: Layout) -> bool:
    """Many programs write no last line break, so only a number with too few decimals is suspect."""
    place = len(cells) - 1
    if place not in layout.columns.values():
        return False
    usual = [_decimals(row[place]) for row in earlier if len(row) > place and is_number(row[place])]
    if not is_number(cells[place]):
        return (
            bool(usual)
            and cells[place] in ("", "-")
            and is_number(cells[place - 1])
            and len(usual) == len(earlier)
        )
    # Where trailing zeros are dropped, a whole number can be a little shorter by chance.
    slack = 0 if len(set(usual)) == 1 else 2
    return len(usual) >= 3 and _decimals(cells[place]) < min(usual) - slack


def _decimals(cell: str) -> int:
    found = re.search(r"[.,](\d*)", cell)
    return len(found[1]) if found else 0
