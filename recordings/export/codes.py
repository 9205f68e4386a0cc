"""Replacing participants' codes on the way out, wherever a recording mentions them."""

import csv
import json
import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Final

import pandas as pd

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.export.text import as_cell, from_cell
from gazelock.recordings.format import NO_CODE, Metadata
from gazelock.recordings.reader import Recording

# No vowels and no lookalikes, so a code is never a word, a date or a number to a spreadsheet.
LETTERS: Final = "bcdfghjkmnpqrstvwxz"
CODE_LENGTH: Final = 6
# Columns and keys that hold a program's own words, which a code can match only by accident.
OWN_WORDS: Final = frozenset(
    {"kind", "eye", "observer_kind", "gaze_mode", "gaze_modes", "truth", "response", "condition"}
    | {"run", "mode", "gaze_frame", "task", "level", "factors", "id", "started_utc", "software"}
)
HASH: Final = re.compile("[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{64}")
FILE_NAME: Final = re.compile(r"[^\n]*(?:[/\\][^\n]*|\.[A-Za-z]\w{0,11})")
NEW_CAPITAL: Final = "(?-i:(?<=[a-z])(?=[A-Z]))"
WORD_START: Final = rf"(?:(?<![^\W\d_])|(?<=sub)|(?<=subj)|(?<=subject)|{NEW_CAPITAL})"
WORD_END: Final = rf"(?:(?![^\W\d_])|{NEW_CAPITAL})"
BEFORE_A_NUMBER: Final = r"(?<![a-z])(?:participant|subject|subj|sub|id|p|s)[ _:=#-]{0,3}"


def random_codes(old: Collection[str]) -> dict[str, str]:
    """They follow from nothing in the recordings, not even their order."""
    codes: dict[str, str] = {}
    for code in old:
        while code not in codes:
            new = "".join(secrets.choice(LETTERS) for _ in range(CODE_LENGTH))
            if new not in codes.values() and not any(o.lower() in new for o in old if len(o) > 1):
                codes[code] = new
    return codes


def read_codes(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except (OSError, UnicodeError) as error:
        raise GazelockError(f"{path} cannot be read ({error}). Name a CSV file, saved as UTF-8.") from None
    header = re.fullmatch(r'"?old"? *([,;\t]) *"?new"?\s*', lines[0] if lines else "", re.IGNORECASE)
    if not header:
        raise GazelockError(f"{path} must start with the line old,new and then give one pair a line.")
    codes: dict[str, str] = {}
    for number, row in enumerate(csv.reader(lines[1:], delimiter=header[1]), 2):
        cells = [from_cell(cell.strip()) for cell in row]
        if any(cells) and (len(cells) != 2 or codes.setdefault(cells[0], cells[1]) != cells[1]):
            raise GazelockError(f"{path}, line {number}: give each old code once, with one new code.")
    return codes


def write_codes(path: Path, codes: Mapping[str, str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("old", "new"), *(map(as_cell, pair) for pair in codes.items())])


class Recoder:
    """Finds old codes in text, whatever their case, and puts the new ones there."""

    def __init__(self, codes: Mapping[str, str], participants: Collection[str]) -> None:
        self.codes = {str(old).strip(): str(new).strip() for old, new in codes.items()}
        if missing := sorted(code for code in participants if not self.codes.get(code.strip())):
            raise GazelockError(f"There is no new code for {', '.join(missing)}. Give each participant one.")
        owners: dict[str, str] = {}
        for old, new in self.codes.items():
            if new and owners.setdefault(new, old) != old:
                raise GazelockError(
                    f"{owners[new]} and {old} would both become {new}. Give each its own code."
                )
            if old and (new == old or re.search(_mention(old), new, re.IGNORECASE)):
                raise GazelockError(f"The new code {new} gives away the old one, {old}. Choose another.")
        # The longest first, so that P1 does not take a piece of P10.
        self._sought = sorted(
            (old for old, new in self.codes.items() if old and new and old != NO_CODE), key=len, reverse=True
        )
        self._in_text, self._in_file_name = (
            re.compile("|".join(_mention(old, is_name) for old in self._sought) or "(?!)", re.IGNORECASE)
            for is_name in (False, True)
        )

    def text(self, text: str, is_file_name: bool = False) -> str:
        if HASH.fullmatch(text) and text not in self.codes:
            return text
        return (self._in_file_name if is_file_name else self._in_text).sub(self._replaced, text)

    def within(self, value: Any, is_foreign: bool = False) -> Any:
        """All the text in a piece of metadata. What came from another program may have a code anywhere."""
        if isinstance(value, str):
            return self.text(value, bool(FILE_NAME.fullmatch(value)))
        if isinstance(value, list | tuple):
            return [self.within(item, is_foreign) for item in value]
        if not isinstance(value, dict):
            return value
        if is_foreign:
            return {self.within(key): self.within(item, True) for key, item in value.items()}
        return {
            key: item if key in OWN_WORDS else self.within(item, key in ("source", "facts"))
            for key, item in value.items()
        }

    def _replaced(self, match: re.Match[str]) -> str:
        assert match.lastindex is not None
        found = match[match.lastindex]
        # Two codes may differ only in case.
        old = found if found in self._sought else self._sought[match.lastindex - 1]
        return match[0].removesuffix(found) + self.codes[old]


def _mention(code: str, in_file_name: bool = False) -> str:
    """A pattern with one group. A number or a short code must stand alone: S01 is also in faces01.png."""
    # File names and BIDS labels spell P-07 as P07 or P_07.
    pieces = re.split(r"(?<=[^\W_])[ ._-](?=[^\W_])", code) if code[0].isalpha() else [code]
    literal = f"({'[ ._-]?'.join(map(re.escape, pieces))})"
    if code.isdigit():
        if in_file_name:
            return rf"(?<!\d)(?<!\.h){literal}(?!\d)"
        return (BEFORE_A_NUMBER if len(code) < 3 else r"(?<!\d)(?<!\d\.)") + literal + r"(?!\.?\d)"
    if len(code) >= (3 if in_file_name else 5):
        return literal
    start = WORD_START if code[0].isalpha() else r"(?<!\d)" if code[0].isdigit() else ""
    end = WORD_END if code[-1].isalpha() else r"(?!\d)" if code[-1].isdigit() else ""
    return start + literal + end


class Recoded(Recording):
    """An open recording, as it reads under the new codes. The file is not changed."""

    def __init__(self, original: Recording, recoder: Recoder) -> None:
        self.path, self.file, self.original, self._recoder = original.path, original.file, original, recoder

    @cached_property
    def metadata(self) -> Metadata:
        about = self.original.metadata
        fields = self._recoder.within(about.model_dump(mode="json"))
        return Metadata.model_validate(
            fields | {"participant": self._recoder.codes[about.participant.strip()]}
        )

    def table(self, table: str, rows: slice = slice(None), columns: Sequence[str] = ()) -> pd.DataFrame:
        found = self.original.table(table, rows, columns)
        for name in found.select_dtypes(exclude="number").columns.difference(list(OWN_WORDS)):
            found[name] = found[name].map(self._scene if name == "json" else self._recoder.text)
        return found

    def _scene(self, text: str) -> str:
        scene = json.loads(text)
        return json.dumps(scene | {"text": self._recoder.text(scene["text"])})


def original(recording: Recording) -> Recording:
    return recording.original if isinstance(recording, Recoded) else recording
