"""Where a text table starts, what separates its cells, and which column is which."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.recordings.importers.base import Request
from gazelock.recordings.importers.numbers import is_missing, is_number
from gazelock.recordings.importers.units import EYES, FLAGS, NAMES, is_position, what_is_lacking

# The comma comes late, since it may be a decimal mark.
SEPARATORS: Final = ("\t", ";", "|", ",", " ")
# Not a spreadsheet's error, such as #DIV/0!.
COMMENT: Final = re.compile(r"#(?![A-Z/0]+[!?])")
TITLE_LINES: Final = 10


class Layout(NamedTuple):
    separator: str
    skipped_lines: int
    header: list[str]
    """Empty if the columns were all given by number."""
    width: int
    columns: dict[str, int]
    """Our names and their places, from 0."""

    def described(self) -> dict[str, str]:
        return {name: self.header[at] if self.header else str(at + 1) for name, at in self.columns.items()}


def split_rows(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader`. Any run of blanks counts as one space."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def vendor_layout(request: Request, patterns: Mapping[str, str], needed: Iterable[str]) -> Layout | None:
    """If a line at the top has the `needed` columns. A pattern matches a whole name, in its `plain` form."""
    for index, line in enumerate(request.lines[:TITLE_LINES]):
        for separator in [separator for separator in SEPARATORS[:-1] if separator in line]:
            header = _header(line, separator)
            plain_header = list(map(plain, header))
            columns: dict[str, int] = {}
            for name, pattern in patterns.items():
                matching = (place for place, cell in enumerate(plain_header) if re.fullmatch(pattern, cell))
                if (place := next(matching, None)) is not None:
                    columns[name] = place
            if set(needed) <= set(columns):
                return Layout(separator, index + 1, header, len(header), columns)
    return None


def find_layout(request: Request) -> Layout:
    """From the file's first lines. Titles and comments above the table are passed over."""
    head, given = request.lines, checked_columns(request.columns)
    if given and all(map(str.isdecimal, given.values())) and not what_is_lacking(given):
        return _numbered(head, {name: int(number) - 1 for name, number in given.items()}, request)
    nearest: tuple[tuple[int, int], list[str], dict[str, int]] = ((-1, 0), [], {})
    for index, line in enumerate(head):
        for separator in SEPARATORS:
            header = _header(line, separator)
            columns = match_columns(header, given)
            named = [name for name in columns if not given.get(name, "").isdecimal()]
            if named and set(given) <= set(columns) and not what_is_lacking(columns):
                _refuse_doubles(header, columns, given, f"{request.source}, line {index + 1}")
                return Layout(separator, index + 1, header, len(header), columns)
            if (score := (len(named), len(header) if separator != " " else 0)) > nearest[0]:
                nearest = (score, header, columns)
    _, header, columns = nearest
    if not given and any(
        re.match(r"(start_timestamp|(fixation_|blink_)?duration)", plain(c)) for c in header
    ):
        raise GazelockError(
            f"{request.source} lists events, such as fixations or blinks, and has no gaze samples. "
            "Import the file of samples that was exported with it."
        )
    absent = [f"'{source}'" for name, source in given.items() if name not in columns]
    raise GazelockError(
        f"{request.source} has no column {', '.join(absent) or 'for ' + what_is_lacking(columns)}. "
        f"The nearest to a header is: {', '.join(header)[:400]}. Say which column is which, by name or by "
        "number, as in --column time_ms=1 --column x_deg=2 --column y_deg=3."
    )


def checked_columns(columns: Mapping[str, str]) -> dict[str, str]:
    given = {name.strip().lower(): source.strip() for name, source in columns.items()}
    quantities: dict[str, str] = {}
    for name, source in given.items():
        if name not in NAMES:
            raise GazelockError(f"--column: '{name}' is not a name with a unit. {suggest(name, NAMES)}")
        if not source or (source.isdecimal() and int(source) == 0):
            raise GazelockError(f"--column {name}={source} names no column. Give a name, or a number from 1.")
        if (other := quantities.setdefault(NAMES[name], name)) != name:
            raise GazelockError(f"--column gives both {other} and {name}. Keep one.")
    return given


def _header(line: str, separator: str) -> list[str]:
    header = _cells(line.lstrip("#% "), separator)
    while header and not header[-1]:
        header.pop()
    return header


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(split_rows([line], separator), [])]
    except csv.Error:
        return []


def plain(name: str) -> str:
    """`Time (s)` is `time_s`."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _places(header: list[str], name: str) -> list[int]:
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if plain(cell) == plain(name)]


def match_columns(header: list[str], given: Mapping[str, str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for name, source in given.items():
        places = [int(source) - 1] if source.isdecimal() else _places(header, source)
        if places and places[0] < len(header):
            columns[name] = places[0]
    present = set(map(plain, header))
    for name, quantity in NAMES.items():
        # Once the user has chosen a position, the file's own must not take over.
        overruled = is_position(name) and any(map(is_position, given))
        if name in present and not overruled and quantity not in map(NAMES.get, [*given, *columns]):
            place = _places(header, name)[0]
            if place not in columns.values():
                columns[name] = place
    for eye in EYES:
        spelled_out = [place for place in _places(header, f"{eye}validity") if place not in columns.values()]
        if spelled_out and not {f"{eye}valid", f"{eye}lost"} & set(columns):
            columns[f"{eye}valid"] = spelled_out[0]
    return columns


def _refuse_doubles(header: list[str], columns: dict[str, int], given: Mapping[str, str], where: str) -> None:
    for name, place in columns.items():
        if not given.get(name, "").isdecimal() and sum(plain(c) == plain(header[place]) for c in header) > 1:
            raise GazelockError(
                f"{where}: several columns are named '{header[place]}'. "
                f"Choose one by number, as in --column {name}={place + 1}."
            )
    _refuse_shared(columns)


def _refuse_shared(columns: dict[str, int]) -> None:
    owners: dict[int, str] = {}
    for name, place in columns.items():
        if (other := owners.setdefault(place, name)) != name:
            raise GazelockError(
                f"--column gives column {place + 1} to {other} and {name}. Give each its own."
            )


def _numbered(head: Sequence[str], columns: dict[str, int], request: Request) -> Layout:
    _refuse_shared(columns)
    needed = max(columns.values()) + 1

    numeric = [place for name, place in columns.items() if name not in (*FLAGS, "message")]

    def is_sample(cells: list[str]) -> bool:
        return len(cells) >= needed and all(is_number(cells[p]) or is_missing(cells[p]) for p in numeric)

    split = {separator: [_cells(line, separator) for line in head] for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: sum(map(is_sample, split[each])))
    rows = split[separator]
    samples = [cells for cells in rows if any(cells) and is_sample(cells)]
    if not samples:
        raise GazelockError(
            f"{request.source} has no rows with numbers in columns "
            f"{', '.join(str(place + 1) for place in columns.values())}. Check the numbers given to --column."
        )
    # A damaged first sample must be reported, so only lines with no number in these columns are titles.
    start = next(
        index
        for index, cells in enumerate(rows)
        if (cells is samples[0])
        or (
            not COMMENT.match(head[index])
            and any(is_number(c) for p, c in enumerate(cells) if p in columns.values())
        )
    )
    return Layout(separator, start, [], len(samples[0]), columns)
