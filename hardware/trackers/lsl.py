"""Any tracker that has an LSL connector, through a map of its channels."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, Literal

import numpy as np
from pydantic import Field, model_validator

from gazelock.hardware.clock import Clock
from gazelock.hardware.lsl.choice import Channel, StreamChoice, channel_index
from gazelock.hardware.trackers.base import NO_SAMPLES, Surroundings, Tracker, eye_rows, gaze_rows
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError, Settings
from gazelock.paradigms.geometry import Floats, Geometry, Point

if TYPE_CHECKING:
    from gazelock.hardware.lsl.foreign import ForeignStream

PREFIXES: Final = {"combined": "", "left": "left_", "right": "right_"}
# Where the screen's centre lies, in shares of its size, and which way y runs.
ORIGINS: Final = {
    "centre": (0.0, 1),
    "centre-y-down": (0.0, -1),
    "top-left": (0.5, -1),
    "bottom-left": (0.5, 1),
}


class Channels(Settings):
    """`valid` is high while the eye is tracked (a flag or a confidence), and `lost` while it is not."""

    x: Channel | None = None
    y: Channel | None = None
    valid: Channel | None = None
    lost: Channel | None = None
    left_x: Channel | None = None
    left_y: Channel | None = None
    left_pupil: Channel | None = None
    left_valid: Channel | None = None
    left_lost: Channel | None = None
    right_x: Channel | None = None
    right_y: Channel | None = None
    right_pupil: Channel | None = None
    right_valid: Channel | None = None
    right_lost: Channel | None = None

    @model_validator(mode="after")
    def _has_whole_positions(self) -> "Channels":
        given = self.model_dump(exclude_none=True)
        for prefix in PREFIXES.values():
            if (f"{prefix}x" in given) != (f"{prefix}y" in given):
                raise ValueError(f"Give both '{prefix}x' and '{prefix}y'")
        positions = [channel for key, channel in given.items() if key[-1] in "xy"]
        if not positions:
            raise ValueError("Give 'x' and 'y', or those of an eye, such as 'left_x' and 'left_y'")
        if any(given.get(f"{prefix}x", 0) == given.get(f"{prefix}y", 1) for prefix in PREFIXES.values()):
            raise ValueError("One channel cannot be both x and y")
        return self


class LslSettings(TrackerSettings, StreamChoice):
    title = "Any LSL gaze stream"

    channels: Channels = Field(description="Each by its label, or its index from 0")
    unit: Literal["deg", "px", "fraction", "volts"] = Field(description="Of the positions")
    origin: Literal["centre", "centre-y-down", "top-left", "bottom-left"] = Field(
        description="Where 0, 0 is. x runs right, and y up from 'centre' and 'bottom-left'"
    )
    deg_per_volt: Point | None = Field(None, description="Roughly, for x and y; calibration refines it")
    threshold: float = Field(0.5, description="From here up, a 'valid' or 'lost' channel counts as high")
    lost_values: tuple[float, ...] = Field((), description="Positions that stand for a lost eye")

    @model_validator(mode="after")
    def _unit_is_complete(self) -> "LslSettings":
        if (self.unit == "volts") != (self.deg_per_volt is not None) or 0 in (self.deg_per_volt or ()):
            raise ValueError("unit = \"volts\" and 'deg_per_volt' go together, with two scales other than 0")
        if self.unit in ("deg", "volts") and not self.origin.startswith("centre"):
            raise ValueError(f"A position in {self.unit} needs the origin 'centre' or 'centre-y-down'")
        return self

    @property
    def lsl_peers(self) -> tuple[str, ...]:
        return (self.host,) if self.host else ()

    def open(self, surroundings: Surroundings) -> Tracker:
        from gazelock.hardware.lsl.foreign import ForeignStream

        rig = surroundings.rig
        stream = ForeignStream(self, surroundings.clock, surroundings.say)
        try:
            gaze_map = GazeMap(self, stream.labels, rig.screen, rig.room.driving_eye)
        except GazelockError:
            stream.close()
            raise
        return LslTracker(stream, gaze_map, stream.rate_hz or self.rate_hz)


class GazeMap:
    """From a stream's channels to rows of the gaze table."""

    def __init__(
        self, settings: LslSettings, labels: Sequence[str], screen: Geometry, driving_eye: str
    ) -> None:
        self._settings, self._screen, self._driving_eye = settings, screen, driving_eye
        self._columns = {
            key: channel_index(channel, labels)
            for key, channel in settings.channels.model_dump(exclude_none=True).items()
        }
        placed = {eye for eye, prefix in PREFIXES.items() if f"{prefix}x" in self._columns}
        self._combined_drives = "combined" in placed and driving_eye not in placed
        self._eyes = [eye for eye in tables.EYE_AND_PUPIL if eye in placed or f"{eye}_pupil" in self._columns]
        self._placed_eyes = [eye for eye in self._eyes if eye in placed]
        needed = {"both": {"left", "right"}, "unknown": set[str]()}.get(driving_eye, {driving_eye})
        if not self._combined_drives and (lacking := sorted(needed - placed)):
            raise GazelockError(
                f"The room's driving_eye is '{driving_eye}', but [tracker.channels] has no "
                f"'{lacking[0]}_x'. Map that eye, or change 'driving_eye'."
            )

    def rows(self, time_s: Floats, values: Floats, stamp_s: Floats) -> Floats:
        eyes = {eye: self._eye(values, PREFIXES[eye]) for eye in self._eyes}
        if self._combined_drives:
            rows = gaze_rows(time_s, self._eye(values, "")[:, :2], stamp_s)
        else:
            rows = eye_rows(time_s, {eye: eyes[eye] for eye in self._placed_eyes}, stamp_s, self._driving_eye)
        for eye, measured in eyes.items():
            rows[:, tables.EYE_AND_PUPIL[eye]] = measured
        return rows

    def _eye(self, values: Floats, prefix: str) -> Floats:
        """x, y and pupil."""
        settings, columns = self._settings, self._columns
        eye = np.full((len(values), 3), np.nan)
        is_tracked = np.ones(len(values), bool)
        if f"{prefix}x" in columns:
            position = values[:, [columns[f"{prefix}x"], columns[f"{prefix}y"]]]
            is_tracked &= np.isfinite(position).all(axis=1)
            for code in settings.lost_values:
                # Single precision, as most streams have. A lone 0 is an ordinary coordinate.
                is_code = np.abs(position - code) <= 1e-6 * abs(code)
                is_tracked &= ~(is_code.any(axis=1) if code else is_code.all(axis=1))
            eye[:, :2] = self._to_deg(position)
        if f"{prefix}pupil" in columns:
            pupil = values[:, columns[f"{prefix}pupil"]]
            eye[:, 2] = np.where(np.isfinite(pupil) & (pupil > 0), pupil, np.nan)
        for scope in {"", prefix}:
            if f"{scope}valid" in columns:
                is_tracked &= values[:, columns[f"{scope}valid"]] >= settings.threshold
            if f"{scope}lost" in columns:
                is_tracked &= values[:, columns[f"{scope}lost"]] < settings.threshold
        eye[~is_tracked] = np.nan
        return eye

    def _to_deg(self, position: Floats) -> Floats:
        settings, size_px = self._settings, np.array([self._screen.width_px, self._screen.height_px])
        centre, y_sign = ORIGINS[settings.origin]
        if settings.unit in ("deg", "volts"):
            position_deg: Floats = position * (settings.deg_per_volt or 1) * (1, y_sign)
            return position_deg
        position_px = position * size_px if settings.unit == "fraction" else position
        return self._screen.to_deg((position_px - centre * size_px) * (1, y_sign))


class LslTracker(Tracker):
    def __init__(self, stream: "ForeignStream", gaze_map: GazeMap, rate_hz: float) -> None:
        self._stream, self._map, self.rate_hz = stream, gaze_map, rate_hz
        self._arrived: list[Floats] = []

    @property
    def facts(self) -> Mapping[str, Any]:
        return self._stream.facts

    def read(self, now_s: float) -> Floats:
        self._take(0.0)
        arrived, self._arrived = self._arrived, []
        return np.concatenate(arrived) if arrived else NO_SAMPLES

    def wait(self, clock: Clock, limit_s: float) -> None:
        self._take(limit_s)

    def close(self) -> None:
        self._stream.close()

    def _take(self, wait_s: float) -> None:
        if len((samples := self._stream.pull(wait_s)).time_s):
            self._arrived.append(self._map.rows(*samples))
