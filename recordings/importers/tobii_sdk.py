"""Samples of Tobii's SDKs saved as a table: the Pro SDK's field names, or the older Analytics SDK's."""

from typing import Final

import numpy as np

from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request
from gazelock.recordings.importers.cells import Cells, read_cells
from gazelock.recordings.importers.layout import Layout, vendor_layout

EYES: Final = ("left", "right")
COLUMNS: Final = {
    "system_us": "system_time_?stamp|time",
    "device_us": "device_time_?stamp",
    **{
        f"{eye}_{ours}": theirs.format(eye=eye, e=eye[0])
        for eye in EYES
        for ours, theirs in {
            "x_frac": "{eye}_gaze_point_on_display_area_(x|0)|{e}gazepos2dx",
            "y_frac": "{eye}_gaze_point_on_display_area_(y|1)|{e}gazepos2dy",
            "point": "{eye}_gaze_point_on_display_area",
            "pupil": "{eye}_pupil_diameter|{e}pupildm",
            "valid": "{eye}_gaze_point_valid(ity)?",
            "code": "{e}validity",
        }.items()
    },
}
# The older SDK grades an eye from 0, surely found, to 4. From 2 on it cannot tell which eye it saw.
FIRST_LOST_CODE: Final = 2


def _layout(request: Request) -> Layout | None:
    shapes = [
        [f"{eye}_{name}" for eye in EYES for name in names] for names in (("x_frac", "y_frac"), ("point",))
    ]
    layouts = (
        vendor_layout(request, COLUMNS, [t, *shape]) for shape in shapes for t in ("system_us", "device_us")
    )
    return next(filter(None, layouts), None)


def recognizes(request: Request) -> bool:
    return _layout(request) is not None


def read(request: Request, found: Found) -> Chunks:
    layout = _layout(request)
    assert layout is not None
    found.origin, found.may_hold_codes = "top-left", True
    found.how |= {"columns": layout.described(), "pupil": "diameter in mm"}
    for cells in read_cells(request, layout, found):
        values = cells.named(
            f"{eye}_{name}" for eye in EYES for name in ("x_frac", "y_frac", "pupil", "valid")
        )
        values["time_us"] = cells["system_us" if "system_us" in cells else "device_us"]
        if "device_us" in cells:
            values["device_time_s"] = cells["device_us"] / 1e6
        for eye in EYES:
            if f"{eye}_point" in cells:
                values[f"{eye}_x_frac"], values[f"{eye}_y_frac"] = _pair(cells, f"{eye}_point")
            if f"{eye}_code" in cells:
                values[f"{eye}_lost"] = np.asarray(cells[f"{eye}_code"] >= FIRST_LOST_CODE, float)
        yield Chunk(values, cells.lines)


def _pair(cells: Cells, name: str) -> tuple[Floats, Floats]:
    """From Python's own spelling, `(0.5, 0.25)`."""
    parts = [cell.strip("()[] ").partition(",") for cell in cells.text[name]]
    return cells.parse(name, [part[0] for part in parts]), cells.parse(name, [part[2] for part in parts])
