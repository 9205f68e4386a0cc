"""The screen, and the one mapping between its pixels and degrees of visual angle."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from gazelock.paradigms.errors import Settings

Floats: TypeAlias = NDArray[np.floating[Any]]
Point: TypeAlias = tuple[float, float]

ARCMIN_DEG = 1 / 60


class Geometry(Settings):
    """A flat screen whose centre is straight ahead. Each axis maps as `angle = atan(offset / distance)`."""

    width_px: int = Field(ge=64, le=16384)
    height_px: int = Field(ge=64, le=16384)
    width_cm: float = Field(gt=0)
    height_cm: float = Field(gt=0)
    distance_cm: float = Field(gt=0)

    @property
    def distance_px(self) -> Point:
        """The viewing distance in horizontal and in vertical pixels."""
        return (
            self.distance_cm * self.width_px / self.width_cm,
            self.distance_cm * self.height_px / self.height_cm,
        )

    @property
    def px_per_deg(self) -> float:
        """At the centre, along the coarser axis."""
        return min(self.distance_px) * math.radians(1)

    @property
    def half_size_deg(self) -> Point:
        x_deg, y_deg = self.to_deg((self.width_px / 2, self.height_px / 2))
        return float(x_deg), float(y_deg)

    def to_deg(self, centred_px: ArrayLike) -> Floats:
        """Pixels from the centre, y up, with x and y on the last axis."""
        angle_deg: Floats = np.degrees(np.arctan(np.asarray(centred_px, float) / self.distance_px))
        return angle_deg


class Screen(Geometry):
    refresh_hz: float = Field(ge=30, le=1000)
    gamma: float = Field(2.2, ge=1, le=4, description="Exponent from pixel value to luminance")
    panel_delay_s: float = Field(0, ge=0, le=0.2, description="From the flip to the light")
    index: int = Field(0, ge=0, description="Which monitor")
    fullscreen: bool = True
    virtual_refresh: bool = Field(False, description="Pace flips by a timer, where there is no vertical sync")

    @model_validator(mode="after")
    def _pixels_are_square(self) -> "Screen":
        if max(self.distance_px) > 1.15 * min(self.distance_px):
            raise ValueError(
                "Its sizes give pixels far from square. Check 'width_cm' and 'height_cm', "
                "and use the panel's own resolution"
            )
        return self
