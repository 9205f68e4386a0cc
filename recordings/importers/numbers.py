"""Cells of a text table as numbers, with either decimal mark but never a guess between them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats

MISSING: Final = frozenset(
    {
        "",
        ".",
        "-",
        "--",
        "–",
        "—",
        "?",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "<na>",
        "nan",
        "-nan",
        "null",
        "none",
        r"\n",
    }
)
NUMBER: Final = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+−]?\d+)?")
MAYBE_THOUSANDS: Final = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
PLAIN_CHARACTERS: Final = re.compile(r"[-+.,\deE]*", re.ASCII)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


class Numbers:
    """Reads one file's columns, and holds the whole file to one decimal mark."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._first_with: dict[str, tuple[int, str]] = {}
        self._comma_is_decimal = False

    @property
    def decimal_mark(self) -> str:
        return next(iter(self._first_with), ".")

    def parse(self, name: str, cells: Sequence[str], lines: Sequence[int]) -> Floats:
        if not (joined := "".join(cells)):
            return np.full(len(cells), np.nan)
        if not PLAIN_CHARACTERS.fullmatch(joined) or "." in cells:
            cells = self._cleaned(name, cells, lines)
        if self._note_marks(cells, lines):
            texts: Sequence[str] = [cell.replace(",", ".") for cell in cells]
        else:
            texts = cells
        try:
            return np.array([text or "nan" for text in texts], float)
        except ValueError:
            return self.parse(name, self._cleaned(name, cells, lines), lines)

    def finish(self) -> None:
        if "," in self._first_with and not self._comma_is_decimal:
            line, cell = self._first_with[","]
            raise GazelockError(
                f"{self._source}, line {line}: the comma in '{cell}' may mark decimals or thousands. "
                "Save the file with decimal points and no thousands separator."
            )

    def _cleaned(self, name: str, cells: Sequence[str], lines: Sequence[int]) -> list[str]:
        cleaned = ["" if is_missing(cell) else cell.strip().replace("−", "-") for cell in cells]
        for cell, line in zip(cleaned, lines, strict=True):
            if cell and not NUMBER.fullmatch(cell):
                raise GazelockError(
                    f"{self._source}, line {line}: {name} is {cell[:40]!r}, which is not a plain number. "
                    "Correct it (no units or thousands separators), or leave it empty if the eye was lost."
                )
        return cleaned

    def _note_marks(self, cells: Sequence[str], lines: Sequence[int]) -> bool:
        """Returns whether these cells hold a comma."""
        joined = "".join(cells)
        for mark in ".,":
            if mark in joined and mark not in self._first_with:
                self._first_with[mark] = next((n, c) for n, c in zip(lines, cells, strict=True) if mark in c)
        if len(self._first_with) > 1:
            (line, cell), (later_line, later) = sorted(self._first_with.values())
            raise GazelockError(
                f"{self._source}, line {later_line}: '{later[:40]}' and '{cell[:40]}' on line {line} mix "
                "points and commas. Save the file with one decimal mark and no thousands separator."
            )
        if "," in joined and not self._comma_is_decimal:
            self._comma_is_decimal = any("," in c and not MAYBE_THOUSANDS.fullmatch(c) for c in cells)
        return "," in joined
