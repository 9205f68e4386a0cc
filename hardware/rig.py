"""A rig: the screen, the source of gaze and the room. It comes from a TOML file or a simulated preset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field, SerializeAsAny, field_validator

from gazelock.hardware.calibration import CalibrationSettings
from gazelock.hardware.eye import EyeSettings
from gazelock.hardware.measured import Measured, fingerprint, read_measured
from gazelock.hardware.photometry import Photometer
from gazelock.hardware.trackers.catalog import tracker_settings
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.hardware.trackers.simulated import SimulatedSettings
from gazelock.paradigms.errors import GazelockError, Settings, suggest, validated
from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.geometry import ARCMIN_DEG, Screen
from gazelock.paradigms.toml_file import read_toml


class Room(Settings):
    viewing_eye: Literal["left", "right", "both", "unknown"] = Field(
        "unknown", description="The eye that sees"
    )
    driving_eye: Literal["left", "right", "both", "unknown"] = Field(
        "unknown", description="The eye that moves the display; otherwise the mean of those tracked"
    )
    head_restraint: Literal["none", "chin rest", "chin and forehead rest", "bite bar", "unknown"] = "unknown"
    dark: bool = Field(False, description="No light in the room, and the bezel cannot be seen")
    black_cd_m2: float | None = Field(None, ge=0, description="The panel's black, through any filter")


class Photodiode(Settings):
    corner: Literal["top-left", "top-right", "bottom-left", "bottom-right"] = Field(
        "top-left", description="Where the patch is"
    )
    size_px: int = Field(60, ge=8, le=400)
    in_trials: bool = Field(False, description="Light the patch during each view too, not only in `check`")
    stream: str = Field("", description="The name of the LSL stream that reads it")
    host: str = Field("", description="That stream's machine, if not this one")
    channel: int = Field(0, ge=0, description="The photodiode's channel, from 0")
    eye_channel: int | None = Field(
        None,
        ge=0,
        description="The channel that shows when the tracker is blinded or an artificial eye moves",
    )


class Rig(Settings):
    name: str
    screen: Screen
    tracker: SerializeAsAny[TrackerSettings]
    eye: EyeSettings = Field(default_factory=EyeSettings)
    room: Room = Field(default_factory=Room)
    calibration: CalibrationSettings = Field(default_factory=CalibrationSettings)
    photometer: Photometer | None = None
    photodiode: Photodiode | None = None
    predict: bool = Field(True, description="Filter the gaze, and predict it for the moment of display")
    lan: bool = Field(False, description="Let other machines find and read the LSL streams")
    measured: Measured | None = None

    @field_validator("tracker", mode="before")
    @classmethod
    def _by_kind(cls, value: Any) -> Any:
        return tracker_settings(value, "The rig's [tracker]") if isinstance(value, Mapping) else value

    @property
    def is_simulated(self) -> bool:
        return isinstance(self.tracker, SimulatedSettings)

    @property
    def is_pretence(self) -> bool:
        """A person answers, but not with their own gaze or not on a real refresh."""
        return not self.is_simulated and (not self.tracker.is_real or self.screen.virtual_refresh)

    @property
    def calibrates(self) -> bool:
        """Whether a session starts with a calibration, and has drift checks."""
        tracker = self.tracker
        usual = tracker.is_real or (
            isinstance(tracker, SimulatedSettings) and tracker.calibration_error_deg > 0
        )
        wanted = usual if self.calibration.at_start is None else self.calibration.at_start
        return wanted and (tracker.is_real or tracker.calibration != "none")

    @property
    def noise(self) -> TrackerNoise:
        """As measured, or else as stated."""
        tracker = self.tracker
        if isinstance(tracker, SimulatedSettings):
            return TrackerNoise(
                white_deg=tracker.noise_arcmin * ARCMIN_DEG,
                correlated_deg=tracker.correlated_noise_arcmin * ARCMIN_DEG,
                memory_s=tracker.noise_memory_s,
            )
        return (
            self.measured.noise
            if self.measured
            else TrackerNoise(white_deg=tracker.noise_arcmin * ARCMIN_DEG)
        )

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.screen.model_dump(mode="json"), self.tracker.model_dump(mode="json"))

    def simulated_twin(self) -> "Rig":
        """This rig with a simulated eye behind a tracker of the same rate, noise and delay."""
        if self.is_simulated:
            return self
        measured, noise = self.measured, self.noise
        if self.tracker.is_real and not measured:
            raise GazelockError(
                f"The rig '{self.name}' has not been measured, so it cannot be simulated. "
                "Run `gazelock check` on it, or add --set rig.tracker.kind=simulated to use its stated noise."
            )
        tracker = SimulatedSettings.model_construct(
            kind="simulated",
            rate_hz=measured.rate_hz if measured else self.tracker.rate_hz,
            delay_s=self.tracker.delay_s + (measured.arrival_s if measured else 0),
            noise_arcmin=noise.white_deg / ARCMIN_DEG,
            correlated_noise_arcmin=noise.correlated_deg / ARCMIN_DEG,
            noise_memory_s=noise.memory_s,
            markers=self.tracker.shows_markers,
        )
        return self.model_copy(update={"tracker": tracker})


def _preset(refresh_hz: float, **tracker: float) -> dict[str, Any]:
    size = {"width_px": 1280, "height_px": 720, "width_cm": 35.2, "height_cm": 19.8, "distance_cm": 100}
    return {
        "screen": {**size, "refresh_hz": refresh_hz, "fullscreen": False, "virtual_refresh": True},
        "tracker": {"kind": "simulated", **tracker},
        "room": {"viewing_eye": "right", "driving_eye": "right"},
    }


PRESETS: Final = {
    "sim-dpi-240": _preset(240, rate_hz=1000, delay_s=0.001, noise_arcmin=0.1),
    "sim-eyelink-144": _preset(
        144, rate_hz=1000, delay_s=0.002, noise_arcmin=2, correlated_noise_arcmin=1, calibration_error_deg=0.3
    ),
    "sim-neon-60": _preset(
        60,
        rate_hz=200,
        delay_s=0.03,
        noise_arcmin=3,
        correlated_noise_arcmin=3,
        noise_memory_s=0.02,
        calibration_error_deg=0.8,
        markers=True,
    ),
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
    if "measured" in values:
        raise GazelockError(f"Rig '{source}': 'measured' comes only from `gazelock check`. Remove it.")
    if isinstance(tracker := values.get("tracker"), dict):
        files = [key for key, value in tracker.items() if key == "path" or str(value).lower().endswith(".py")]
        tracker = tracker | {key: str(path.parent / str(tracker[key])) for key in files}
        values["tracker"] = tracker_settings(tracker, f"Rig '{source}', [tracker]")
    rig = validated(Rig, {"name": path.stem, **values}, f"Rig '{source}'")
    if rig.photometer and "gamma" in rig.screen.model_fields_set:
        raise GazelockError(f"Rig '{source}' has both 'screen.gamma' and photometer readings. Remove one.")
    return with_measurements(rig, read_measured(path, rig.fingerprint) if rig.tracker.is_real else None)


def with_measurements(rig: Rig, measured: Measured | None) -> Rig:
    """Measured values stand in for those that the rig's file leaves out."""

    def filled(part: Any, **values: float | None) -> Any:
        unset = {k: v for k, v in values.items() if v is not None and k not in part.model_fields_set}
        return part.model_copy(update=unset)

    photometer = rig.photometer
    screen = filled(
        rig.screen,
        gamma=photometer.gamma if photometer else None,
        panel_delay_s=measured.panel_delay_s if measured else None,
    )
    tracker = filled(rig.tracker, delay_s=measured.tracker_delay_s if measured else None)
    room = filled(rig.room, black_cd_m2=photometer.reading_cd_m2(0) if photometer else None)
    return rig.model_copy(update={"screen": screen, "tracker": tracker, "room": room, "measured": measured})


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    # One driver's own keys mean nothing to another.
    if "kind" in base and changes.get("kind", base["kind"]) != base["kind"]:
        merged = {key: value for key, value in base.items() if key in TrackerSettings.model_fields}
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both_tables else value
    return merged
