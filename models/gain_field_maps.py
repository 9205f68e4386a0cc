"""Retinotopic maps with gain fields (Pouget, Fisher & Sejnowski): head-centred = retinal + eye position.

Positions are in fields: x right, y up, and 1 at the edge of the part of the retina that objects fall on.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Final

import torch
from torch import Tensor, nn

RETINA_UNITS: Final = 17
UNITS_PER_FIELD: Final = 6
KERNEL_UNITS: Final = 5
SPOT_SD_UNITS: Final = 1.2
TYPES: Final = (4, 5)
# Retinal and eye positions each span -1 to 1, so their sum spans 4.
RANGE_FIELDS: Final = 4.0
RESTING_DRIVE: Final = -2.0


def unit_positions(device: torch.device) -> Tensor:
    """The places of the retina's units, and of each map's, along one side from left to right."""
    return (torch.arange(RETINA_UNITS, device=device) - RETINA_UNITS // 2) / UNITS_PER_FIELD


def spot_profile(at: Tensor, sd_units: Tensor | float = SPOT_SD_UNITS) -> Tensor:
    """A Gaussian along one side of the retina for each position, on a new last axis."""
    distance_units = (unit_positions(at.device) - at[..., None]) * UNITS_PER_FIELD
    return torch.exp(-((distance_units / sd_units) ** 2) / 2) * SPOT_SD_UNITS / sd_units


def spots(at: Tensor, sd_units: Tensor | float = SPOT_SD_UNITS) -> Tensor:
    """Retinal images, with row 0 at the top, of Gaussians at (batch, 2). Widths are (batch, 2, 1)."""
    across, up = spot_profile(at, sd_units).unbind(1)
    return up.flip(1)[:, :, None] * across[:, None]


class GainFieldMaps(nn.Module):
    """Sigmoid maps with several types of unit at each place. A type has the same weights everywhere.

    `resting_drive` is added to each unit's first bias; the study gives no starting weights. At 0 units start
    half active, and light comes to lower as many as it raises. Below 0 they start nearly silent.
    """

    def __init__(self, types: Sequence[int] = TYPES, resting_drive: float = RESTING_DRIVE) -> None:
        super().__init__()
        self.visual = nn.ModuleList(
            nn.Conv2d(below, count, KERNEL_UNITS, padding=KERNEL_UNITS // 2, bias=False)
            for below, count in pairwise((1, *types))
        )
        from_eye = [nn.Linear(2, count) for count in types]
        self.eye = nn.ModuleList(from_eye)
        self.output = nn.Linear(types[-1] * RETINA_UNITS**2, 2)
        nn.init.zeros_(self.output.weight)
        for layer in from_eye:
            layer.bias.data += resting_drive

    def activities(self, retina: Tensor, eye: Tensor, clamped: Sequence[Tensor | None] = ()) -> list[Tensor]:
        """Each map's (batch, types, rows, columns). Units marked in a map's `clamped` are held at 1."""
        maps, below = [], retina[:, None]
        for depth, (from_below, from_eye) in enumerate(zip(self.visual, self.eye, strict=True)):
            below = torch.sigmoid(from_below(below) + from_eye(eye)[..., None, None])
            if depth < len(clamped) and (held := clamped[depth]) is not None:
                below = below.masked_fill(held, 1)
            maps.append(below)
        return maps

    def forward(self, retina: Tensor, eye: Tensor, clamped: Sequence[Tensor | None] = ()) -> Tensor:
        """The object's head-centred position, (batch, 2), or the eye's if there is no object."""
        position: Tensor = self.output(self.activities(retina, eye, clamped)[-1].flatten(1))
        return position
