"""Tobii Pro Lab's data export, of a screen tracker or of glasses. Events and other sensors have rows too."""

from typing import Final

import numpy as np

from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request, Values
from gazelock.recordings.importers.camera import direction_deg
from gazelock.recordings.importers.cells import Cells, read_cells
from gazelock.recordings.importers.layout import Layout, plain, vendor_layout

OPTIONS: Final = ("select",)
EYES: Final = ("", "left_", "right_")
COLUMNS: Final = {
    "time": "recording_timestamp(_[muμ]s)?",
    "sensor": "sensor",
    "recording": "recording_name",
    "event": "event",
    "event_value": "event_value",
    "width_px": "recording_resolution_width(_px)?",
    "height_px": "recording_resolution_height(_px)?",
    "glasses": "gaze_point_3d_x.*|gyro_x.*|pupil_position_left_x.*|gaze_point_x_mcs_px",
    **{f"{eye}{axis}_px": f"gaze_point_{eye}{axis}(_(dacs|mcs)_px)?" for eye in EYES[:1] for axis in "xy"},
    **{f"{eye}{axis}_px": f"gaze_point_{eye}{axis}(_dacs_px)?" for eye in EYES[1:] for axis in "xy"},
    **{f"ray_{axis}": f"gaze_point_3d_{axis}(_hucs_mm)?" for axis in "xyz"},
    **{f"{eye}ray_{axis}": f"gaze_direction_{eye}{axis}(_hucs_norm)?" for eye in EYES[1:] for axis in "xyz"},
    **{f"{eye}pupil": f"pupil_diameter_{eye[:-1]}(_mm)?" for eye in EYES[1:]},
    **{f"{eye}valid": f"validity_{eye[:-1]}" for eye in EYES[1:]},
    "display_x": "gaze_point_x_dacs_px",
    "display_y": "gaze_point_y_dacs_px",
}
# Trackers run at 30 to 1200 Hz, so steps of milliseconds and of microseconds cannot be confused.
LONGEST_STEP_MS: Final = 200


def recognizes(request: Request) -> bool:
    return _layout(request) is not None


def _layout(request: Request) -> Layout | None:
    layout = vendor_layout(request, COLUMNS, ["time"])
    if layout is None or not {"sensor", "recording", "x_px", "left_x_px", "ray_x"} & set(layout.columns):
        return None
    columns = layout.columns
    # A screen project can also give places in the stimulus (MCS), which are not places on the screen.
    if "display_x" in columns and "display_y" in columns:
        columns |= {"x_px": columns["display_x"], "y_px": columns["display_y"]}
    if "dacs" in " ".join(layout.header).lower():
        columns.pop("glasses", None)
        for name in [name for name in ("x_px", "y_px") if "display_x" not in columns]:
            columns.pop(name, None)
    return layout


def read(request: Request, found: Found) -> Chunks:
    layout = _layout(request)
    assert layout is not None
    found.origin = "top-left"
    found.frame = "head" if "glasses" in layout.columns else "screen"
    found.how["pupil"] = "diameter in mm"
    unit = plain(layout.described()["time"]).rpartition("_")[2]
    per_s = {"ms": 1e3, "us": 1e6, "μs": 1e6}.get(unit)
    recordings: dict[str, None] = {}
    events: list[tuple[float, str]] = []
    for cells in read_cells(request, layout, found):
        if "recording" in cells:
            recordings |= dict.fromkeys(cells.text["recording"])
            chosen = request.options.select or next(iter(recordings))
            cells = cells.only([name == chosen for name in cells.text["recording"]])
        if "event" in cells:
            said = cells.only([bool(event) for event in cells.text["event"]])
            details = said.text.get("event_value", [""] * len(said.lines))
            texts = (
                f"{event} {value}".strip() for event, value in zip(said.text["event"], details, strict=True)
            )
            events += zip(said["time"].tolist(), texts, strict=True)
        cells = cells.only(_is_sample(cells))
        if not len(cells.lines):
            continue
        stamps = cells["time"]
        if per_s is None:
            per_s = 1e6 if len(stamps) > 1 and np.median(np.diff(stamps)) > LONGEST_STEP_MS else 1e3
        if "width_px" in cells and "height_px" in cells:
            sizes = {side: float(cells[side][0]) for side in ("width_px", "height_px")}
            found.screen = sizes if np.isfinite(list(sizes.values())).all() else {}
        yield Chunk({"time_s": stamps / per_s, **_gaze(cells, request, found)}, cells.lines)
    _check_choice(list(recordings), request)
    found.messages += [(stamp / per_s, text) for stamp, text in events] if per_s else []


def _is_sample(cells: Cells) -> list[bool]:
    if "sensor" in cells:
        return [sensor.lower() == "eye tracker" for sensor in cells.text["sensor"]]
    if "left_valid" in cells:
        return [bool(validity) for validity in cells.text["left_valid"]]
    return [not event for event in cells.text.get("event", [""] * len(cells.lines))]


def _gaze(cells: Cells, request: Request, found: Found) -> Values:
    values: Values = {}
    for eye in EYES if found.frame == "head" else ():
        if all(f"{eye}ray_{axis}" in cells for axis in "xyz"):
            left, up, ahead = (cells[f"{eye}ray_{axis}"] for axis in "xyz")
            values[f"{eye}x_deg"], values[f"{eye}y_deg"] = direction_deg(-left, -up, ahead)
    for eye in () if values else EYES:
        if f"{eye}x_px" in cells and f"{eye}y_px" in cells:
            values |= cells.named((f"{eye}x_px", f"{eye}y_px"))
    if not values:
        raise GazelockError(
            f"{request.source} has no gaze samples in it. Export it again with the gaze points ticked."
        )
    return values | cells.named(f"{eye}{name}" for eye in EYES[1:] for name in ("pupil", "valid"))


def _check_choice(recordings: list[str], request: Request) -> None:
    chosen = request.options.select
    if chosen is None and len(recordings) > 1:
        raise GazelockError(
            f"{request.source} holds {len(recordings)} recordings. "
            f"Choose one with --select: {', '.join(recordings)}."
        )
    if chosen is not None and chosen not in recordings:
        raise GazelockError(f"{request.source} has no recording '{chosen}'. {suggest(chosen, recordings)}")
