"""A panel's gamma and black level from photometer readings."""

from typing import Annotated, Final

import numpy as np
from pydantic import Field, model_validator

from gazelock.paradigms.errors import Settings

# Of the panel's range. Past it, a power law would state the wrong contrasts.
LARGEST_MISFIT: Final = 0.03


class Photometer(Settings):
    pixel_values: tuple[Annotated[int, Field(ge=0, le=255)], ...] = Field(
        min_length=5, description="Greys that were shown, with 0 and 255 among them"
    )
    luminance_cd_m2: tuple[Annotated[float, Field(ge=0)], ...] = Field(description="The reading for each")

    @model_validator(mode="after")
    def _follow_a_power_law(self) -> "Photometer":
        values = self.pixel_values
        if len(values) != len(self.luminance_cd_m2) or not {0, 255} <= set(values) or len(set(values)) < 5:
            raise ValueError("Give one reading for each of at least five pixel values, with 0 and 255")
        if self.reading_cd_m2(255) <= self.reading_cd_m2(0):
            raise ValueError("White is no brighter than black. Check the order of the readings")
        _, misfit = self._fit()
        worst = int(np.abs(misfit).argmax())
        if abs(misfit[worst]) > LARGEST_MISFIT:
            raise ValueError(
                f"The reading at {values[worst]} is {abs(misfit[worst]):.0%} of the range off a power law. "
                "Measure it again, with the panel's dynamic contrast and any colour profile turned off"
            )
        return self

    def reading_cd_m2(self, pixel_value: int) -> float:
        return float(np.mean(np.array(self.luminance_cd_m2)[np.array(self.pixel_values) == pixel_value]))

    @property
    def gamma(self) -> float:
        return self._fit()[0]

    def _fit(self) -> tuple[float, list[float]]:
        black, white = self.reading_cd_m2(0), self.reading_cd_m2(255)
        gammas = np.arange(1000, 4001) / 1000
        shown = (np.array(self.luminance_cd_m2) - black) / (white - black)
        misfit = (np.array(self.pixel_values) / 255) ** gammas[:, None] - shown
        best = (misfit**2).sum(axis=1).argmin()
        return float(gammas[best]), misfit[best].tolist()
