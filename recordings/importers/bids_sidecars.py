"""What the JSON sidecars of a BIDS data set say about a file of gaze samples."""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Geometry
from gazelock.recordings.importers.base import Found, Request
from gazelock.recordings.importers.units import geometry_of

PREFIXES: Final = {"left": "left_", "right": "right_", "cyclopean": ""}
TIME_UNITS: Final = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), "time_s"),
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), "time_ms"),
    **dict.fromkeys(("us", "µs", "μs", "microsecond", "microseconds"), "time_us"),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), "time_ns"),
}
POSITION_UNITS: Final = {
    **dict.fromkeys(("deg", "degree", "degrees", "°", "dva"), "deg"),
    **dict.fromkeys(("pixel", "pixels", "px"), "px"),
}
ORIGINS: Final = {"top left": "top-left", "bottom left": "bottom-left", "center center": "centre"}
SYSTEMS: Final = {"gaze-on-screen": "screen", "eye-in-head": "head", "custom": "custom"}
# How `export` describes the axes of gaze from a screen of unknown size, which BIDS calls custom.
OUR_AXES: Final = "x right and y up"
# From a file's folder up to the data set's.
LEVELS: Final = 4


class Eye(NamedTuple):
    path: Path
    prefix: str
    time: str
    unit: str
    system: str
    columns: dict[str, int]
    width: int


def entities(path: Path) -> dict[str, str]:
    return dict(part.split("-", 1) for part in path.name.split("_")[:-1] if "-" in part)


def sidecar(path: Path, suffix: str = "") -> dict[str, Any]:
    """By the inheritance principle: nearer and more specific files overrule the others."""
    suffix = suffix or path.name.rpartition("_")[2].partition(".")[0]
    folders: list[Path] = []
    for folder in islice(path.absolute().parents, LEVELS):
        folders.insert(0, folder)
        if (folder / "dataset_description.json").exists():
            break
    about: dict[str, Any] = {}
    for folder in folders:
        candidates = [*folder.glob(f"{suffix}.json"), *folder.glob(f"[!.]*_{suffix}.json")]
        for file in sorted(candidates, key=lambda file: len(entities(file))):
            if entities(file).items() <= entities(path).items():
                try:
                    about |= json.loads(file.read_bytes())
                except (ValueError, TypeError) as error:
                    raise GazelockError(f"{file} is not a JSON object ({error}). Mend it.") from None
    return about


def describe_eye(path: Path) -> Eye:
    about = sidecar(path)

    def one_of(known: dict[str, str], key: str, column: str = "") -> str:
        holder = about.get(column) if column else about
        value = holder.get(key) if isinstance(holder, dict) else None
        if str(value).lower() not in known:
            raise GazelockError(
                f"{path}: its sidecar gives {f'{column} {key}'.strip()} as {json.dumps(value)}, and import "
                f"takes {', '.join(known)}. Correct it, or import the file as a table with --column."
            )
        return known[str(value).lower()]

    prefix, time = one_of(PREFIXES, "RecordedEye"), one_of(TIME_UNITS, "Units", "timestamp")
    unit, y_unit = (one_of(POSITION_UNITS, "Units", f"{axis}_coordinate") for axis in "xy")
    wanted = {time: "timestamp", f"{prefix}x_{unit}": "x_coordinate", f"{prefix}y_{unit}": "y_coordinate"}
    header = about.get("Columns")
    if unit != y_unit or not isinstance(header, list) or not all(name in header for name in wanted.values()):
        raise GazelockError(
            f"{path}: its sidecar must list timestamp, x_coordinate and y_coordinate under Columns, the last "
            "two in one unit. Correct it."
        )
    wanted |= {f"{prefix}pupil": "pupil_size", "device_time_s": "device_time_s"}
    columns = {ours: header.index(theirs) for ours, theirs in wanted.items() if theirs in header}
    system = one_of(SYSTEMS, "SampleCoordinateSystem")
    if (
        system == "custom"
        and unit == "deg"
        and OUR_AXES in str(about.get("SampleCoordinateSystemDescription"))
    ):
        system = "screen"
    return Eye(path, prefix, time, unit, system, columns, len(header))


def describe_screen(eye: Eye, request: Request, found: Found) -> None:
    found.may_hold_codes = eye.unit == "px"
    if eye.system == "head":
        found.frame = "head"
        return
    if eye.system == "custom" and not request.options.origin:
        raise GazelockError(
            f"{eye.path} is in a custom coordinate system. If its positions are on a screen, give --origin."
        )
    screen = sidecar(eye.path, "events").get("StimulusPresentation")
    screen = screen if isinstance(screen, dict) else {}
    origin = screen.get("ScreenOrigin")
    found.origin = ORIGINS.get(" ".join(map(str, origin))) if isinstance(origin, list) else None
    doubtful = found.origin is None if eye.unit == "px" else found.origin not in (None, "centre")
    if doubtful and not request.options.origin:
        raise GazelockError(
            f"{eye.path}: ScreenOrigin is {json.dumps(origin)} in its _events.json, which does not say how "
            f"positions in {eye.unit} count. Give --origin."
        )
    for key, names, scale in (
        ("ScreenResolution", ("width_px", "height_px"), 1),
        ("ScreenSize", ("width_cm", "height_cm"), 100),
        ("ScreenDistance", ("distance_cm",), 100),
    ):
        sizes: list[Any] = screen[key] if isinstance(screen.get(key), list) else [screen.get(key)]
        if len(sizes) == len(names) and all(isinstance(size, int | float) for size in sizes):
            found.screen |= {name: round(size * scale, 9) for name, size in zip(names, sizes, strict=True)}
    if eye.unit == "deg" and len(found.screen) == len(Geometry.model_fields):
        # Degrees need no screen, so sizes that make none are no reason to refuse them.
        with suppress(GazelockError):
            geometry_of(request, found)
    if eye.unit == "px" and {**found.screen, **request.screen}.get("distance_cm", 0) > 2000:
        raise GazelockError(
            f"{eye.path}: ScreenDistance is over 20 m, so its sidecar's sizes are probably not in metres. "
            "Give --screen-cm and --distance-cm."
        )
