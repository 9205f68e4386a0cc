"""Millions of machine-written lines of tab-separated numbers, quickly and to the last bit."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Values
from gazelock.recordings.importers.numbers import Numbers


def parse_block(
    block: bytes, columns: Mapping[str, int], lines: NDArray[np.int64], path: Path, missing: str
) -> Values:
    """`lines` numbers the block's lines, none of which is empty. `columns` counts from 0."""
    names = {name: f"f{place}" for name, place in columns.items()}
    try:
        table = csv.read_csv(
            pyarrow.BufferReader(block),
            csv.ReadOptions(autogenerate_column_names=True, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter="\t", quote_char=False),
            csv.ConvertOptions(
                include_columns=list(names.values()),
                column_types=dict.fromkeys(names.values(), pyarrow.float64()),
                null_values=_padded(missing),
            ),
        )
    except (pyarrow.ArrowInvalid, pyarrow.ArrowKeyError):
        table = None
    if table is None or len(table) != len(lines):
        return _line_by_line(block, columns, lines.tolist(), path)
    return {name: _floats(table[column].combine_chunks()) for name, column in names.items()}


def _floats(column: pyarrow.Array) -> Floats:
    """From Arrow's own layout, since its `to_numpy` loads pandas, which takes longer than a small file."""
    (is_present, data), span = column.buffers(), slice(column.offset, column.offset + len(column))
    values = np.frombuffer(data or b"", float, span.stop)[span].copy()
    if column.null_count:
        values[np.unpackbits(np.frombuffer(is_present, np.uint8), bitorder="little")[span] == 0] = np.nan
    return values


def _padded(missing: str) -> list[str]:
    return [" " * blanks + missing for blanks in range(8)]


def _line_by_line(block: bytes, columns: Mapping[str, int], lines: list[int], path: Path) -> Values:
    """Takes lines of unequal length and spaces for tabs, and otherwise names the line at fault."""
    texts = block.decode(errors="replace").removesuffix("\n").split("\n")
    rows = [text.split("\t" if "\t" in text else None) for text in texts]
    needed = max(columns.values()) + 1
    for line, text, cells in zip(lines, texts, rows, strict=True):
        if len(cells) < needed:
            raise GazelockError(
                f"{path}, line {line}: {text.strip()[:60]!r} has {len(cells)} cells, and a sample needs "
                f"{needed}. Copy the file again, or mend or remove that line."
            )
    numbers = Numbers(path)
    values = {name: numbers.parse(name, [row[at] for row in rows], lines) for name, at in columns.items()}
    numbers.finish()
    return values
