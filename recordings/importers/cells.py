"""The rows of a text table, a batch at a time, for the general importer and the vendors' alike."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice
from operator import itemgetter
from pathlib import Path
from typing import Final, TextIO

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Found, Request, Values
from gazelock.recordings.importers.layout import Layout, split_rows, vendor_layout
from gazelock.recordings.importers.numbers import Numbers, is_number
from gazelock.recordings.importers.streams import Stream
from gazelock.recordings.importers.units import FLAGS

CHUNK_LINES: Final = 50_000
MAX_LINE_CHARACTERS: Final = 100_000
TAIL_LINES: Final = 50
FLAG_WORDS: Final = {"true": "1", "valid": "1", "yes": "1", "false": "0", "invalid": "0", "no": "0"}


class Cells:
    """Consecutive rows, by the names in the layout."""

    def __init__(self, text: dict[str, Sequence[str]], lines: NDArray[np.int64], numbers: Numbers) -> None:
        self.text, self.lines, self._numbers = text, lines, numbers

    def __contains__(self, name: str) -> bool:
        return name in self.text

    def __getitem__(self, name: str) -> Floats:
        return self.parse(name, self.text[name])

    def parse(self, name: str, cells: Sequence[str]) -> Floats:
        return self._numbers.parse(name, cells, self.lines.tolist())

    def flag(self, name: str) -> Floats:
        return self.parse(name, [FLAG_WORDS.get(cell.strip().lower(), cell) for cell in self.text[name]])

    def named(self, names: Iterable[str]) -> Values:
        """Those of these columns that the table has."""
        return {name: self.flag(name) if name in FLAGS else self[name] for name in names if name in self}

    def only(self, kept: Sequence[bool]) -> "Cells":
        text: dict[str, Sequence[str]] = {
            name: list(compress(cells, kept)) for name, cells in self.text.items()
        }
        return Cells(text, self.lines[np.array(kept, bool)], self._numbers)


def read_cells(request: Request, layout: Layout, found: Found, by_hand: bool = False) -> Iterator[Cells]:
    """Only a table that people may have saved `by_hand` can hold thousands separators."""
    numbers, stream = Numbers(request.source), Stream(request.source, request.progress)
    wanted = itemgetter(*layout.columns.values())
    with io.TextIOWrapper(io.BufferedReader(stream), "utf-8-sig", "replace") as file:
        rows = _rows(file, stream, request.source, layout, found)
        while True:
            # One flat list, since a tuple kept for each row would have the garbage collector double the time.
            lines, picked, width = [], [], len(layout.columns)
            for line, cells in islice(rows, CHUNK_LINES):
                lines.append(line)
                picked += wanted(cells)
            if not lines:
                break
            text: dict[str, Sequence[str]] = {
                name: picked[at::width] for at, name in enumerate(layout.columns)
            }
            yield Cells(text, np.array(lines), numbers)
            stream.report_progress()
    if by_hand:
        numbers.finish()
        found.how["decimal_mark"] = numbers.decimal_mark


def read_beside(request: Request, name: str, patterns: Mapping[str, str], found: Found) -> Iterator[Cells]:
    """A table that the vendor exports in the same folder, if it is there and has these columns."""
    other = Request(request.source.with_name(name))
    if layout := vendor_layout(other, patterns, patterns):
        found.files.append(other.source)
        yield from read_cells(other, layout, found)


def _lines(file: TextIO, source: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
        if "\0" in line or len(line) > MAX_LINE_CHARACTERS:
            # A power cut can leave zeros after the last line.
            if line.endswith("\0") and not any(
                rest.strip("\0") for rest in iter(lambda: file.read(2**20), "")
            ):
                yield line.partition("\0")[0]
                return
            raise GazelockError(
                f"{source}, line {number}: this is not a line of a UTF-8 text table (it is binary, or over "
                f"{MAX_LINE_CHARACTERS:,} characters). Save or export the samples as CSV UTF-8."
            )
        yield line


def _rows(
    file: TextIO, stream: Stream, source: Path, layout: Layout, found: Found
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells."""
    last_text = ""

    def remembered() -> Iterator[str]:
        nonlocal last_text
        for text in islice(_lines(file, source), layout.skipped_lines, None):
            last_text = text
            yield text

    reader = split_rows(remembered(), layout.separator)
    tail: deque[list[str]] = deque(maxlen=TAIL_LINES)
    line, width = layout.skipped_lines, layout.width
    try:
        for cells in reader:
            line = layout.skipped_lines + reader.line_num
            if not "".join(cells).strip() or last_text.startswith("# "):
                continue
            if not last_text.endswith("\n") and (
                stream.cut or len(cells) < width or _looks_cut(cells, tail, layout)
            ):
                found.cut_short(source, f"its last line, {line}, is incomplete")
                return
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise GazelockError(
                    f"{source}, line {line}: {last_text.strip()[:60]!r} has {len(cells)} cells, and "
                    f"the table has {width}. If it was cut off or is not a sample, mend or remove it."
                )
            tail.append(cells)
            yield line, cells
    except csv.Error as error:
        if last_text.endswith("\n") or layout.skipped_lines + reader.line_num > line + 1:
            raise GazelockError(
                f"{source}, line {line + 1}: a quotation mark is unmatched ({error}). Mend or remove it."
            ) from None
        found.cut_short(source, f"its last line, {line + 1}, is incomplete")
    if stream.cut:
        found.cut_short(source, f"its compressed data stop after line {line}")


def _looks_cut(cells: list[str], earlier: Sequence[list[str]], layout: Layout) -> bool:
    """Many programs write no last line break, so only a number with too few decimals is suspect."""
    place = len(cells) - 1
    if place not in layout.columns.values():
        return False
    if cells[place].lower().rstrip("-+").endswith("e") and is_number(cells[place].rstrip("-+") + "0"):
        return True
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
