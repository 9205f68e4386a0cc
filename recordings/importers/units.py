"""The names that an importer gives to columns, and their conversion to seconds and degrees."""

from collections.abc import Collection, Mapping
from typing import Final

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats, Geometry

PER_SECOND: Final = {"time_s": 1.0, "time_ms": 1e3, "time_us": 1e6, "time_ns": 1e9}
EYES: Final = ("", "left_", "right_")
UNCONVERTED: Final = ("left_pupil", "right_pupil", "device_time_s")

# Each name and the quantity that it gives, the preferred unit first.
NAMES: Final = {
    **dict.fromkeys(PER_SECOND, "time"),
    **{f"{eye}{axis}_{unit}": f"{eye}{axis}" for unit in ("deg", "px") for eye in EYES for axis in "xy"},
    **{name: name for name in UNCONVERTED},
}


def is_position(name: str) -> bool:
    return name.endswith(("_deg", "_px"))


def what_is_lacking(names: Collection[str]) -> str:
    """Empty if these columns make a gaze table."""
    if not any(name in PER_SECOND for name in names):
        return "time_s (or time_ms, time_us, time_ns)"
    for name in filter(is_position, names):
        eye, axis, unit = name.rpartition("x_" if "x_" in name else "y_")
        if (partner := f"{eye}{'y_' if axis == 'x_' else 'x_'}{unit}") not in names:
            return partner
    return "" if any(map(is_position, names)) else "x_deg and y_deg (or x_px and y_px)"


def to_standard(values: Mapping[str, Floats], geometry: Geometry | None) -> dict[str, Floats]:
    """Columns of the gaze table. Pixels count from the top left, y down."""
    time_s = next(values[name] / per_s for name, per_s in PER_SECOND.items() if name in values)
    gaze = {"time_s": time_s, "device_time_s": time_s}
    gaze |= {name: column for name, column in values.items() if name in UNCONVERTED or name.endswith("_deg")}
    for eye in EYES:
        if f"{eye}x_px" not in values:
            continue
        if geometry is None:
            raise GazelockError(
                "Gaze in pixels needs the screen that it was recorded on. "
                "Give --rig, or --screen-px, --screen-cm and --distance-cm."
            )
        centred_px = np.column_stack(
            [values[f"{eye}x_px"] - geometry.width_px / 2, geometry.height_px / 2 - values[f"{eye}y_px"]]
        )
        gaze[f"{eye}x_deg"], gaze[f"{eye}y_deg"] = geometry.to_deg(centred_px).T
    return gaze
