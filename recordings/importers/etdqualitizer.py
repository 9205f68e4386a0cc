"""Validation runs as ETDQualitizer saves them: milliseconds, and pixels from the centre with y down."""

from typing import Final

from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request
from gazelock.recordings.importers.cells import read_cells
from gazelock.recordings.importers.layout import Layout, vendor_layout
from gazelock.recordings.importers.units import what_is_lacking

TARGET: Final = ("target_id", "tar_x", "tar_y")
GAZE: Final = {"time_ms": "timestamp", **{f"{e}_{a}_px": f"{e}_{a}" for e in ("left", "right") for a in "xy"}}


def _layout(request: Request) -> Layout | None:
    columns = GAZE | {name: name for name in TARGET}
    layout = vendor_layout(request, columns, ("time_ms", *TARGET))
    return layout if layout and not what_is_lacking(layout.columns) else None


def recognizes(request: Request) -> bool:
    return _layout(request) is not None


def read(request: Request, found: Found) -> Chunks:
    layout = _layout(request)
    assert layout is not None
    found.origin = "centre-y-down"
    shown: tuple[str, ...] = ()
    for cells in read_cells(request, layout, found):
        values = cells.named(GAZE)
        targets = zip(*(cells.text[name] for name in TARGET), strict=True)
        for time_ms, target in zip(values["time_ms"].tolist(), targets, strict=True):
            if target != shown:
                found.messages.append((time_ms / 1000, f"TARGET {' '.join(target)}"))
                shown = target
        yield Chunk(values, cells.lines)
