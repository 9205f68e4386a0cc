"""`gaze.csv` of Neon or Pupil Invisible from Pupil Cloud, with the tables beside it."""

import json
from typing import Final

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request, at_times, joined
from gazelock.recordings.importers.camera import Camera
from gazelock.recordings.importers.cells import read_beside, read_cells
from gazelock.recordings.importers.layout import Layout, vendor_layout

IS_HEAD_WORN: Final = True
TIME: Final = {"time_ns": "timestamp_ns"}
GAZE: Final = {
    **TIME,
    "x_deg": "azimuth_deg",
    "y_deg": "elevation_deg",
    "valid": "worn",
    **{f"{axis}_px": f"gaze_{axis}_px" for axis in "xy"},
    **{f"{eye}_{axis}_px": f"gaze_mono_{eye}_{axis}_px" for eye in ("left", "right") for axis in "xy"},
}
PUPILS: Final = {f"{eye}_pupil": f"pupil_diameter_{eye}_mm" for eye in ("left", "right")}
BLINKS: Final = {"start": "start_timestamp_ns", "end": "end_timestamp_ns"}


def _layout(request: Request) -> Layout | None:
    return vendor_layout(request, GAZE, ("time_ns", "x_px", "y_px"))


def recognizes(request: Request) -> bool:
    return _layout(request) is not None


def read(request: Request, found: Found) -> Chunks:
    layout = _layout(request)
    assert layout is not None
    found.frame = "head"
    camera, names = _camera(request, found), set(layout.columns)
    if {"x_deg", "y_deg"} <= names:
        names -= {name for name in names if name.endswith("_px") and (not camera or name in ("x_px", "y_px"))}
    else:
        names -= {"x_deg", "y_deg"}
    found.how["columns"] = {name: theirs for name, theirs in layout.described().items() if name in names}
    states = read_beside(request, "3d_eye_states.csv", TIME | PUPILS, found)
    pupils = joined((cells.named(TIME | PUPILS) for cells in states), TIME | PUPILS)
    if len(pupils["time_ns"]):
        found.how["pupil"] = "diameter in mm"
    for cells in read_beside(request, "events.csv", TIME | {"name": "name"}, found):
        found.messages += zip(cells["time_ns"] / 1e9, cells.text["name"], strict=True)
    for cells in read_beside(request, "blinks.csv", BLINKS, found):
        found.blinks_s += zip(cells["start"] / 1e9, cells["end"] / 1e9, strict=True)
    for cells in read_cells(request, layout, found):
        values = cells.named(name for name in layout.columns if name in names)
        values |= {name: at_times(values["time_ns"], pupils["time_ns"], pupils[name]) for name in PUPILS}
        yield Chunk(camera.in_degrees(values) if camera else values, cells.lines)


def _camera(request: Request, found: Found) -> Camera | None:
    path = request.source.with_name("scene_camera.json")
    if not path.is_file():
        return None
    found.files.append(path)
    try:
        about = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise GazelockError(f"{path} is not a JSON object ({error}). Download the recording again.") from None
    return Camera(
        about.get("camera_matrix", ()),
        about.get("distortion_coefficients", about.get("dist_coefs", ())),
        path,
    )
