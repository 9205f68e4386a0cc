"""Keeping a user's text as text, in a spreadsheet's cell and in a file's name."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from typing import Final

FORMULA: Final = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
SIGNED_NUMBER: Final = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
LONGEST_LABEL: Final = 32


def as_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads."""
    return f"'{text}" if FORMULA.match(text) and not SIGNED_NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if as_cell(cell[1:]) == cell and cell else cell


def labels(texts: Iterable[str], prefix: str = "") -> dict[str, str]:
    """A label of ASCII letters and digits for each text. No two are alike, even where case is ignored."""
    plain = {}
    for text in texts:
        unaccented = unicodedata.normalize("NFKD", text.removeprefix(prefix))
        plain[text] = re.sub("[^A-Za-z0-9]", "", unaccented)[:LONGEST_LABEL] or "x"
    wanted = {label.lower() for label in plain.values()}
    chosen: dict[str, str] = {}
    taken: set[str] = set()
    # A text that is a label already keeps it, and the order of the recordings changes nothing.
    for text in sorted(plain, key=lambda text: (text != plain[text], text)):
        label = plain[text]
        if label.lower() in taken:
            numbered = (f"{plain[text]}x{number}" for number in count(2))
            label = next(
                each for each in numbered if each.lower() not in taken and each.lower() not in wanted
            )
        chosen[text] = label
        taken.add(label.lower())
    return chosen
