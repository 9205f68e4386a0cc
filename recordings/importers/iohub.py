"""The HDF5 files of PsychoPy's ioHub. Gaze counts from the centre, y up, in the units of the window."""

import re
from typing import Any, Final

import h5py
import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import CHUNK_SAMPLES, Chunk, Chunks, Found, Request, Values
from gazelock.recordings.importers.units import geometry_of

OPTIONS: Final = ("unit", "select")
EVENTS: Final = "data_collection/events"
TABLES: Final = ("BinocularEyeSampleEvent", "GazepointSampleEvent", "MonocularEyeSampleEvent")
UNITS: Final = ("pix", "height", "norm", "cm", "deg")
EYE_CODES: Final = {21: "left_", 22: "right_"}
STATED_SCREEN: Final = re.compile(r"Size \(pixels\): [\[(](\d+), (\d+)[\])], CoordType: (\w+)")
# PsychoPy's `deg` is a length on the screen, this share of the distance.
DISTANCES_PER_DEG: Final = 0.017455
# The status has a digit for each eye, left first. From 2 on, that eye is lost.
FIRST_LOST_CODE: Final = 2


def recognizes(request: Request) -> bool:
    return request.start.startswith(b"\x89HDF")


def read(request: Request, found: Found) -> Chunks:
    try:
        with h5py.File(request.source, "r") as file:
            if EVENTS not in file:
                ours = file.attrs.get("format") == "gazelock"
                raise GazelockError(
                    f"{request.source} is a gazelock recording, which needs no import."
                    if ours
                    else f"{request.source} is an HDF5 file, but not ioHub's. Export its samples as CSV."
                )
            yield from _chunks(file[EVENTS], request, found)
    except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
        raise GazelockError(
            f"{request.source} is a damaged or truncated HDF5 file ({error}), "
            "which cannot be read in part. Copy it again."
        ) from None


def _chunks(events: Any, request: Request, found: Found) -> Chunks:
    tables = (events.get(f"eyetracker/{name}") for name in TABLES)
    table = next((table for table in tables if table is not None and len(table)), None)
    if table is None:
        raise GazelockError(
            f"{request.source} has no gaze in it: its tables of eye samples are empty. "
            "Use the tracker's own file, if it kept one."
        )
    sessions = [str(number) for number in np.unique(table["session_id"])]
    session = request.options.select or sessions[0]
    if session not in sessions or (len(sessions) > 1 and not request.options.select):
        raise GazelockError(
            f"{request.source} has the sessions {', '.join(sessions)}. Choose one with --select."
        )
    unit = request.options.unit
    said = events.get("experiment/MessageEvent")
    for row in said[()] if said is not None else ():
        if row["session_id"] == int(session):
            text = row["text"].decode(errors="backslashreplace")
            found.messages.append((float(row["time"]), text))
            if stated := STATED_SCREEN.search(text):
                found.screen = {"width_px": int(stated[1]), "height_px": int(stated[2])}
                unit = unit or stated[3]
    if unit not in UNITS:
        raise GazelockError(
            f"{request.source} has gaze in the units of the experiment's window, and does not say which. "
            f"Give --unit: {', '.join(UNITS)}."
        )
    found.place, found.origin, found.how["unit"] = "sample", "centre", unit
    for start in range(0, len(table), CHUNK_SAMPLES):
        rows = table[start : start + CHUNK_SAMPLES]
        own = np.flatnonzero(rows["session_id"] == int(session))
        values = _values(rows[own])
        for eye in [name.removesuffix("x") for name in values if name.endswith("x")]:
            values |= _positions(eye, values.pop(f"{eye}x"), values.pop(f"{eye}y"), request, found)
        yield Chunk(values, start + 1 + own)
        request.progress(start + len(rows), len(table))


def _values(rows: NDArray[Any]) -> Values:
    values = {"time_s": rows["time"].astype(float), "device_time_s": rows["device_time"].astype(float)}
    fields = {"x": "gaze_x", "y": "gaze_y", "pupil": "pupil_measure1"}
    if "eye" not in (rows.dtype.names or ()):
        for eye, code in (("left_", rows["status"] // 10), ("right_", rows["status"] % 10)):
            values |= {
                f"{eye}{ours}": rows[f"{eye}{theirs}"].astype(float) for ours, theirs in fields.items()
            }
            values[f"{eye}lost"] = (code >= FIRST_LOST_CODE).astype(float)
        return values
    eyes = np.array([EYE_CODES.get(code, "") for code in rows["eye"].tolist()])
    for eye in np.unique(eyes).tolist():
        for ours, theirs in fields.items():
            values[f"{eye}{ours}"] = np.where(eyes == eye, rows[theirs].astype(float), np.nan)
    return values | {"lost": (rows["status"] >= FIRST_LOST_CODE).astype(float)}


def _positions(eye: str, x: Floats, y: Floats, request: Request, found: Found) -> Values:
    if (unit := found.how["unit"]) == "deg":
        return {
            f"{eye}{a}_deg": np.degrees(np.arctan(v * DISTANCES_PER_DEG)) for a, v in (("x", x), ("y", y))
        }
    screen = geometry_of(request, found)
    x_px, y_px = {
        "pix": (1.0, 1.0),
        "height": (screen.height_px, screen.height_px),
        "norm": (screen.width_px / 2, screen.height_px / 2),
        "cm": (screen.width_px / screen.width_cm, screen.height_px / screen.height_cm),
    }[unit]
    return {f"{eye}x_px": x * x_px, f"{eye}y_px": y * y_px}
