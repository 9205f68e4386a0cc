"""`gaze_positions.csv` as Pupil Player exports it, with the tables beside it."""

from typing import Final

import numpy as np

from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import (
    Chunks,
    Found,
    Request,
    Values,
    at_times,
    by_time,
    in_chunks,
    joined,
)
from gazelock.recordings.importers.camera import direction_deg
from gazelock.recordings.importers.cells import Cells, read_beside, read_cells
from gazelock.recordings.importers.layout import Layout, vendor_layout

IS_HEAD_WORN: Final = True
# Eye 0 is the right one.
EYES: Final = {"right_": 0, "left_": 1}
RAYS: Final = {"": "gaze_point_3d", **{eye: f"gaze_normal{number}" for eye, number in EYES.items()}}
GAZE: Final = {
    "time_s": "(gaze_)?timestamp",
    "confidence": "confidence",
    "x_frac": "norm_pos_x",
    "y_frac": "norm_pos_y",
    "base": "base_data",
    **{f"{eye}{axis}": f"{ray}_{axis}" for eye, ray in RAYS.items() for axis in "xyz"},
}
PUPILS: Final = {"time_s": "(pupil_)?timestamp", "eye": "(eye_)?id", "diameter": "diameter"}
LEAST_CONFIDENCE: Final = 0.6


def _layout(request: Request) -> Layout | None:
    return vendor_layout(request, GAZE, ("time_s", "confidence", "x_frac", "y_frac", "base"))


def recognizes(request: Request) -> bool:
    return _layout(request) is not None


def read(request: Request, found: Found) -> Chunks:
    layout = _layout(request)
    assert layout is not None
    found.frame, found.origin = "head", "bottom-left"
    found.how["least_confidence"] = LEAST_CONFIDENCE
    tables = read_beside(request, "pupil_positions.csv", PUPILS, found)
    pupils = joined((cells.named(PUPILS) for cells in tables), PUPILS)
    for cells in read_beside(request, "annotations.csv", {"time_s": "timestamp", "label": "label"}, found):
        found.messages += zip(cells["time_s"], cells.text["label"], strict=True)
    batches = [_values(cells, pupils) for cells in read_cells(request, layout, found)]
    if not batches:
        return
    values = joined(batches, batches[0])
    # The 2-D pipeline leaves the 3-D columns empty, and has only places in the camera's image.
    in_3d = "x_deg" in values and np.isfinite(values["x_deg"]).any()
    values = {name: values[name] for name in values if not name.endswith("_frac" if in_3d else "_deg")}
    if len(pupils["time_s"]):
        found.how["pupil"] = "diameter in pixels of the eye camera"
    yield from in_chunks(by_time(values, "time_s", found), request, found)


def _values(cells: Cells, pupils: Values) -> Values:
    values = cells.named(("time_s", "x_frac", "y_frac"))
    values["valid"] = (cells["confidence"] >= LEAST_CONFIDENCE).astype(float)
    for eye in RAYS:
        if all(f"{eye}{axis}" in cells for axis in "xyz"):
            values[f"{eye}x_deg"], values[f"{eye}y_deg"] = direction_deg(*(cells[f"{eye}{a}"] for a in "xyz"))
    for eye, number in EYES.items() if len(pupils["time_s"]) else ():
        own = pupils["eye"] == number
        values[f"{eye}pupil"] = at_times(
            _base_s(cells, number).round(6), pupils["time_s"][own].round(6), pupils["diameter"][own]
        )
    return values


def _base_s(cells: Cells, eye: int) -> Floats:
    """`base_data` names the eye images behind a sample, as in `12.5-0 12.6-1`."""
    stamps = [
        next((item[:-2] for item in base.split() if item.endswith(f"-{eye}")), "")
        for base in cells.text["base"]
    ]
    return cells.parse("base_data", stamps)
