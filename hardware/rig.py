"""A rig: the screen, the source of gaze and the room. It comes from a TOML file or a simulated preset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field, SerializeAsAny, field_validator

from gazelock.hardware.eye import EyeSettings
from gazelock.hardware.trackers.catalog import tracker_settings
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms.errors import GazelockError, Settings, suggest, validated
from gazelock.paradigms.geometry import Screen
from gazelock.paradigms.toml_file import read_toml


class Room(Settings):
    viewing_eye: Literal["left", "right", "both", "unknown"] = "unknown"
    driving_eye: Literal["left", "right", "both", "unknown"] = "unknown"


class Rig(Settings):
    name: str
    screen: Screen
    tracker: SerializeAsAny[TrackerSettings]
    eye: EyeSettings = Field(default_factory=EyeSettings)
    room: Room = Field(default_factory=Room)
    lan: bool = Field(False, description="Let other machines find and read the LSL streams")

    @field_validator("tracker", mode="before")
    @classmethod
    def _by_kind(cls, value: Any) -> Any:
        return tracker_settings(value, "The rig's [tracker]") if isinstance(value, Mapping) else value

    @property
    def is_simulated(self) -> bool:
        return self.tracker.kind == "simulated"

    @property
    def is_pretence(self) -> bool:
        """A person answers, but not with their own gaze or not on a real refresh."""
        return not self.is_simulated and (not self.tracker.is_real or self.screen.virtual_refresh)


def _preset(refresh_hz: float, distance_cm: float, **tracker: float) -> dict[str, Any]:
    size = {
        "width_px": 1280,
        "height_px": 720,
        "width_cm": 35.2,
        "height_cm": 19.8,
        "distance_cm": distance_cm,
    }
    return {
        "screen": {**size, "refresh_hz": refresh_hz, "fullscreen": False, "virtual_refresh": True},
        "tracker": {"kind": "simulated", **tracker},
        "room": {"viewing_eye": "right", "driving_eye": "right"},
    }


PRESETS: Final = {
    "sim-dpi-240": _preset(240, 100, rate_hz=1000, delay_s=0.001, noise_arcmin=0.1),
    "sim-eyelink-144": _preset(144, 100, rate_hz=1000, delay_s=0.002, noise_arcmin=2),
    "sim-neon-60": _preset(60, 100, rate_hz=200, delay_s=0.03, noise_arcmin=3),
}
DEFAULT_RIG: Final = "sim-dpi-240"


def load_rig(source: str | Path, overrides: Mapping[str, Any] | None = None) -> Rig:
    """A preset or a file, which may start from `preset = "..."`. Override keys are dotted paths."""
    path = Path(source)
    if str(source) in PRESETS:
        values: dict[str, Any] = {"preset": str(source)}
    elif path.is_file():
        values = read_toml(path)
    else:
        raise GazelockError(
            f"The rig '{source}' is neither a file nor a preset. {suggest(str(source), PRESETS)}"
        )
    preset = values.pop("preset", None)
    if preset is not None:
        if str(preset) not in PRESETS:
            raise GazelockError(f"{path}: there is no preset '{preset}'. {suggest(str(preset), PRESETS)}")
        values = _merged(PRESETS[preset], values)
    for key, value in (overrides or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _merged(values, value)
    if isinstance(tracker := values.get("tracker"), dict):
        files = [key for key, value in tracker.items() if key == "path" or str(value).lower().endswith(".py")]
        tracker = tracker | {key: str(path.parent / str(tracker[key])) for key in files}
        values["tracker"] = tracker_settings(tracker, f"Rig '{source}', [tracker]")
    return validated(Rig, {"name": path.stem, **values}, f"Rig '{source}'")


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    # One driver's own keys mean nothing to another.
    if "kind" in base and changes.get("kind", base["kind"]) != base["kind"]:
        merged = {key: value for key, value in base.items() if key in TrackerSettings.model_fields}
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both_tables else value
    return merged
