"""Gaze in a text table, one sample a line. It reads whatever no other importer claims."""

from typing import Final

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.export.text import from_cell
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request
from gazelock.recordings.importers.cells import read_cells
from gazelock.recordings.importers.layout import find_layout
from gazelock.recordings.importers.numbers import is_missing
from gazelock.recordings.importers.units import FLAGS, PER_SECOND

OPTIONS: Final = ("column", "head")
IDENTITY: Final = ("participant", "session", "run")


def recognizes(request: Request) -> bool:
    return bool(request.lines)


def has_layout(request: Request) -> bool:
    try:
        find_layout(request)
    except GazelockError:
        return False
    return True


def read(request: Request, found: Found) -> Chunks:
    layout = find_layout(request)
    found.how |= {"separator": layout.separator, "columns": layout.described()}
    unread = ("message", *(FLAGS if request.options.lost == "none" else ()))
    names = [name for name in layout.columns if name not in unread]
    time = next(name for name in names if name in PER_SECOND)
    is_export = set(IDENTITY) <= set(layout.header)
    if is_export:
        told = [name for name in (*IDENTITY, "gaze_frame") if name in layout.header]
        layout = layout._replace(columns=layout.columns | {name: layout.header.index(name) for name in told})
    found.may_hold_codes = not (is_export and "counter" in layout.header)
    first_run = None
    for cells in read_cells(request, layout, found, by_hand=True):
        if is_export:
            identity = [cells.text[name] for name in IDENTITY]
            first_run = first_run or tuple(column[0] for column in identity)
            if any(column.count(one) < len(column) for column, one in zip(identity, first_run, strict=True)):
                runs = zip(*identity, strict=True)
                line = next(line for line, run in zip(cells.lines, runs, strict=True) if run != first_run)
                raise GazelockError(
                    f"{request.source}, line {line}: another run starts here. Give each run its own file."
                )
            found.identity = dict(zip(IDENTITY[:2], map(from_cell, first_run), strict=False))
            if "gaze_frame" in cells and "head" in cells.text["gaze_frame"]:
                found.frame = "head"
        values = cells.named(names)
        if "message" in cells:
            said = zip(values[time] / PER_SECOND[time], cells.text["message"], strict=True)
            found.messages += [(time_s, text) for time_s, text in said if not is_missing(text)]
        yield Chunk(values, cells.lines)
