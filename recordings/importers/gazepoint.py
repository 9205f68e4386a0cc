"""Gazepoint's samples, from its Analysis program or logged from its API."""

import re
from typing import Final

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request, Values
from gazelock.recordings.importers.cells import Cells, read_cells
from gazelock.recordings.importers.layout import Layout, plain, vendor_layout

POINTS: Final = {"": "bpog", "left_": "lpog", "right_": "rpog"}
COLUMNS: Final = {
    "time_s": r"time(_\d.*)?",
    "tick": r"timetick_f_[1-9]\d*",
    "count": "cnt",
    "fixation": "fpogid",
    "user": "user(_data)?",
    "media": "media_name",
    **{f"{eye}{axis}_frac": f"{point}{axis}" for eye, point in POINTS.items() for axis in "xy"},
    **{f"{eye}valid": f"{point}v" for eye, point in POINTS.items()},
    **{
        f"{eye}_{ours}": eye[0] + theirs
        for eye in ("left", "right")
        for ours, theirs in (("mm", "pmm"), ("mm_valid", "pmmv"), ("px", "pd"), ("px_valid", "pv"))
    },
}


def _layout(request: Request) -> Layout | None:
    layouts = (vendor_layout(request, COLUMNS, ("time_s", f"{eye}x_frac", f"{eye}y_frac")) for eye in POINTS)
    return next(filter(None, layouts), None)


def recognizes(request: Request) -> bool:
    return _layout(request) is not None


def read(request: Request, found: Found) -> Chunks:
    layout = _layout(request)
    assert layout is not None
    found.origin = "top-left"
    eyes = [eye for eye in POINTS if {f"{eye}x_frac", f"{eye}y_frac"} <= set(layout.columns)]
    pupil = "mm" if "left_mm" in layout.columns else "px"
    found.how["pupil"] = f"diameter in {pupil}"
    clock = _Clock(layout)
    latest = {"user": "", "media": ""}
    for cells in read_cells(request, layout, found):
        _refuse_fixations(cells, request)
        values = cells.named(f"{eye}{name}" for eye in eyes for name in ("x_frac", "y_frac", "valid"))
        values |= clock.times(cells)
        for eye in [eye for eye in ("left", "right") if f"{eye}_{pupil}" in cells]:
            seen = cells[flag] != 0 if (flag := f"{eye}_{pupil}_valid") in cells else True
            values[f"{eye}_pupil"] = np.where(seen, cells[f"{eye}_{pupil}"], np.nan)
        for name in [name for name in latest if name in cells]:
            for time_s, text in zip(values["time_s"].tolist(), cells.text[name], strict=True):
                if text not in (latest[name], "", "0"):
                    found.messages.append((time_s, text if name == "user" else f"MEDIA {text}"))
                latest[name] = text
        yield Chunk(values, cells.lines)


class _Clock:
    """TIME starts again with each stimulus. The processor's tick count does not, and bridges the step."""

    def __init__(self, layout: Layout) -> None:
        ticks = plain(layout.described().get("tick", "1"))
        self._ticks_per_s = float(re.sub(r"\D", "", ticks))
        self._last_s = self._last_tick = np.nan
        self._offset_s = 0.0

    def times(self, cells: Cells) -> Values:
        stamps_s = cells["time_s"]
        if "tick" not in cells:
            return {"time_s": stamps_s}
        ticks, steps_s = cells["tick"], np.diff(stamps_s, prepend=self._last_s)
        true_steps_s = np.diff(ticks, prepend=self._last_tick) / self._ticks_per_s
        offsets_s = self._offset_s + np.cumsum(np.where(steps_s < 0, true_steps_s - steps_s, 0))
        self._last_s, self._last_tick, self._offset_s = stamps_s[-1], ticks[-1], offsets_s[-1]
        return {"time_s": stamps_s + offsets_s, "device_time_s": stamps_s}


def _refuse_fixations(cells: Cells, request: Request) -> None:
    """Their export has the same columns, and one row for each fixation."""
    if "fixation" not in cells or "count" not in cells or len(cells.lines) < 3:
        return
    if (np.diff(cells["fixation"]) != 0).all() and np.median(np.diff(cells["count"])) > 1:
        raise GazelockError(
            f"{request.source} lists fixations, one a row, and has no gaze samples. "
            "Import the all_gaze file that was exported with it."
        )
