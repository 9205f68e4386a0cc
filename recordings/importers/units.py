"""The names that an importer gives to columns, and their conversion to seconds and degrees."""

import math
from collections.abc import Collection
from typing import Final

import numpy as np

from gazelock.paradigms.errors import GazelockError, validated
from gazelock.paradigms.geometry import Geometry
from gazelock.recordings.importers.base import Found, Request, Values

PER_SECOND: Final = {"time_s": 1.0, "time_ms": 1e3, "time_us": 1e6, "time_ns": 1e9}
EYES: Final = ("", "left_", "right_")
UNITS: Final = ("deg", "px", "frac")
UNCONVERTED: Final = ("left_pupil", "right_pupil", "device_time_s")
FLAGS: Final = tuple(f"{eye}{flag}" for eye in EYES for flag in ("valid", "lost"))

# Each name and the quantity that it gives, the preferred unit first.
NAMES: Final = {
    **dict.fromkeys(PER_SECOND, "time"),
    **{f"{eye}{axis}_{unit}": f"{eye}{axis}" for unit in UNITS for eye in EYES for axis in "xy"},
    **{name: name for name in (*UNCONVERTED, *FLAGS, "message")},
}

# How far the centre is from the origin, in screens, and whether y counts up.
ORIGINS: Final = {
    "top-left": (0.5, False),
    "bottom-left": (0.5, True),
    "centre": (0.0, True),
    "centre-y-down": (0.0, False),
}
SCREEN_OPTIONS: Final = {"width_px": "--screen-px", "width_cm": "--screen-cm", "distance_cm": "--distance-cm"}


def is_position(name: str) -> bool:
    return name.rpartition("_")[2] in UNITS


def what_is_lacking(names: Collection[str]) -> str:
    """Empty if these columns make a gaze table."""
    if not any(name in PER_SECOND for name in names):
        return "time_s (or time_ms, time_us, time_ns)"
    for name in filter(is_position, names):
        eye, axis, unit = name.rpartition("x_" if "x_" in name else "y_")
        if (partner := f"{eye}{'y_' if axis == 'x_' else 'x_'}{unit}") not in names:
            return partner
    return "" if any(map(is_position, names)) else "x_deg and y_deg (or x_px and y_px)"


def positions(values: Collection[str]) -> list[tuple[str, str]]:
    """The eye and the unit of each pair of position columns."""
    return [(eye, unit) for eye in EYES for unit in UNITS if f"{eye}x_{unit}" in values]


def origin_of(request: Request, found: Found) -> str:
    return request.options.origin or found.origin or "top-left"


def to_standard(values: Values, request: Request, found: Found) -> Values:
    """Columns of the gaze table."""
    time_s = next(values[name] / per_s for name, per_s in PER_SECOND.items() if name in values)
    gaze = {"time_s": time_s, "device_time_s": time_s}
    gaze |= {name: values[name] for name in UNCONVERTED if name in values}
    to_centre, y_up = ORIGINS[origin_of(request, found)]
    for eye, unit in positions(values):
        x, y = values[f"{eye}x_{unit}"], values[f"{eye}y_{unit}"]
        if unit != "deg":
            geometry = geometry_of(request, found)
            width, height = geometry.width_px, geometry.height_px
            if unit == "frac":
                x, y = x * width, y * height
            up_px = y - to_centre * height if y_up else to_centre * height - y
            x, y = geometry.to_deg(np.stack([x - to_centre * width, up_px]).T).T
            found.how["origin"] = origin_of(request, found)
        elif request.options.origin == "centre-y-down":
            y = -y
            found.how["origin"] = "centre-y-down"
        elif request.options.origin not in (None, "centre"):
            raise GazelockError("Degrees count from the centre. Give --origin centre or centre-y-down.")
        gaze[f"{eye}x_deg"], gaze[f"{eye}y_deg"] = x, y
    return gaze


def geometry_of(request: Request, found: Found) -> Geometry:
    """What the user gave, completed by what the source states."""
    sizes = {**found.screen, **request.screen}
    # Some programs state the last pixel's number, and some the count.
    if any(abs(sizes[name] - found.screen[name]) > 1 for name in found.screen if name.endswith("_px")):
        raise GazelockError(
            "{} was recorded at {width_px:g} × {height_px:g} pixels".format(request.source, **found.screen)
            + ", not {width_px:g} × {height_px:g}. ".format(**sizes)
            + "Give only the --screen-cm and --distance-cm of that recording."
        )
    if found.frame == "head":
        return _camera(request, found, sizes)
    if lacking := [option for name, option in SCREEN_OPTIONS.items() if name not in sizes]:
        raise GazelockError(
            f"{request.source} has gaze as places on a screen, but not all that turns them into degrees. "
            f"Give {' and '.join(lacking)}, or --rig, for the screen that it was recorded on."
        )
    geometry = validated(Geometry, sizes, "The screen")
    found.how["geometry"] = geometry.model_dump()
    return geometry


def _camera(request: Request, found: Found, sizes: dict[str, float]) -> Geometry:
    """A pinhole camera maps its image as an eye does a flat screen."""
    if request.options.camera_deg is None or "width_px" not in sizes:
        raise GazelockError(
            f"{request.source} has gaze in the image of a head-worn camera, not on a screen, and does not "
            "describe the camera. Give its field of view with --camera-deg, "
            "and its image's size with --screen-px."
        )
    width, height = (2 * math.tan(math.radians(side_deg / 2)) for side_deg in request.options.camera_deg)
    found.how["camera_deg"] = list(request.options.camera_deg)
    return validated(
        Geometry, sizes | {"width_cm": width, "height_cm": height, "distance_cm": 1}, "The camera"
    )
