"""Pupil Labs Neon, over the network. The driver's parts are in `hardware/neon`."""

import re
from typing import Final, Literal

from pydantic import Field, field_validator, model_validator

from gazelock.hardware.trackers.base import Surroundings, Tracker
from gazelock.hardware.trackers.settings import TrackerSettings

FEWEST_PRINTED_MARKERS: Final = 4


class NeonSettings(TrackerSettings):
    title = "Pupil Labs Neon"

    rate_hz: float = Field(200, ge=30, le=4000, description="What the phone should send; it is measured")
    address: str | None = Field(None, description="The phone's name or IPv4 address; if absent, discovered")
    port: int = Field(8080, ge=1, le=65535, description="Of the Companion app, with 'address'")
    transport: Literal["udp", "tcp"] = Field("udp", description="For gaze and scene video")
    record: bool = Field(True, description="Start the phone's own recording, and save it at the end")
    markers: Literal["screen", "bezel"] = Field("screen", description="Drawn in the corners, or printed")
    marker_size_cm: float | None = Field(
        None, gt=0, le=100, description="The side of a marker's black square; if absent, 2.5° wide"
    )
    marker_centres_cm: tuple[tuple[float, float], ...] = Field(
        (), max_length=16, description="Of printed markers 0, 1, 2..., from the screen's centre, y up"
    )
    shut_aperture_mm: float = Field(
        3, ge=0, le=10, description="An eye whose lids are closer than this is missing"
    )

    @field_validator("address")
    @classmethod
    def _is_a_host(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", address, re.ASCII):
            raise ValueError("Give the name or the IPv4 address alone, and any port as 'port'")
        return address

    @model_validator(mode="after")
    def _markers_are_placed(self) -> "NeonSettings":
        if self.markers == "screen" and self.marker_centres_cm:
            raise ValueError("'marker_centres_cm' is for printed markers; add markers = \"bezel\"")
        if self.markers == "bezel" and len(self.marker_centres_cm) < FEWEST_PRINTED_MARKERS:
            raise ValueError(f"Printed markers need {FEWEST_PRINTED_MARKERS} or more 'marker_centres_cm'")
        if self.markers == "bezel" and self.marker_size_cm is None:
            raise ValueError("Printed markers need 'marker_size_cm', about a twentieth of the distance")
        return self

    @property
    def shows_markers(self) -> bool:
        return True

    def for_check(self) -> TrackerSettings:
        return super().for_check().model_copy(update={"record": False})

    def open(self, surroundings: Surroundings) -> Tracker:
        from gazelock.hardware.neon.tracker import NeonTracker

        return NeonTracker(self, surroundings)
