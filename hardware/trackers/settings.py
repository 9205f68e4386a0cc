"""A rig's `[tracker]` table. Each driver's file subclasses it, and so declares its own keys."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from gazelock.paradigms.errors import Settings

if TYPE_CHECKING:
    from gazelock.hardware.trackers.base import Surroundings, Tracker


class TrackerSettings(Settings):
    """Every process reads these, so a driver imports its vendor's library only in `open`."""

    title: ClassVar[str]
    is_real: ClassVar[bool] = True
    """Whether it follows the eye of the person who answers."""
    calibration: ClassVar[Literal["window", "own", "none"]] = "window"
    """window: gazelock fits a correction. own: the driver's `calibrate` does. Real gaze is validated."""

    kind: str = Field(description="The driver")
    rate_hz: float = Field(1000, ge=30, le=4000, description="Unless the source states its own")
    delay_s: float = Field(
        0,
        ge=0,
        le=0.5,
        description="From the eye to the sample's timestamp. Simulated and played gaze arrive this late",
    )
    noise_arcmin: float = Field(
        0, ge=0, le=60, description="White noise, SD on each axis, until `check` has measured it"
    )

    @property
    def lsl_peers(self) -> tuple[str, ...]:
        """Other machines on which the tracker's process may look for LSL streams."""
        return ()

    @property
    def shows_markers(self) -> bool:
        """Whether it needs markers that the participant can see, on the screen or around it."""
        return False

    def for_check(self) -> "TrackerSettings":
        """With no delay assumed, and leaving no recording on the device."""
        return self.model_copy(update={"delay_s": 0.0})

    def open(self, surroundings: "Surroundings") -> "Tracker":
        """Connect, within a limit, or raise `GazelockError` with the cause and the remedy."""
        raise NotImplementedError
