"""The study's two probes of a trained network: gain fields, and electrical stimulation."""

from typing import Final, NamedTuple

import numpy as np
import torch

from gazelock.models.gain_field_maps import RETINA_UNITS, GainFieldMaps, spots, unit_positions
from gazelock.paradigms.geometry import Floats

# Three by three, row by row from the top left.
GRID: Final = np.array([(x, y) for y in (1, 0, -1) for x in (-1, 0, 1)])
FIXATIONS: Final = 0.8 * GRID
# Eight sites around the fovea, in units from a map's centre.
SITES_UNITS: Final = 4 * GRID[GRID.any(axis=1)]


class GainFields(NamedTuple):
    """Of each type's central unit, (types, 9 fixations), with the spot where it changes activity most."""

    total: Floats
    visual: Floats
    """The total less the activity in darkness."""


def _tensor(maps: GainFieldMaps, values: Floats) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=maps.output.weight.device)


@torch.no_grad()
def gain_fields(maps: GainFieldMaps) -> list[GainFields]:
    """One for each map."""
    eye = _tensor(maps, FIXATIONS)
    axis = unit_positions(eye.device)
    images = spots(torch.cartesian_prod(axis, axis))
    images = torch.cat([torch.zeros_like(images[:1]), images])
    found = []
    for activity in maps.activities(images.repeat_interleave(len(eye), 0), eye.repeat(len(images), 1)):
        centre = activity.shape[-1] // 2
        total = (
            activity[..., centre, centre].reshape(len(images), len(eye), -1).permute(2, 0, 1).cpu().numpy()
        )
        visual = total - total[:, :1]
        best = np.arange(len(total)), np.abs(visual).mean(axis=2).argmax(axis=1)
        found.append(GainFields(total[best], visual[best]))
    return found


def slopes(fields: Floats) -> Floats:
    """Of the plane that fits each gain field best, (types, 2)."""
    fitted: Floats = fields @ np.linalg.pinv(FIXATIONS).T
    return fitted


def is_monotonic(fields: Floats) -> Floats:
    """Whether all three lines of fixations rise, or all fall, along the axis of the steeper slope."""
    grids = fields.reshape(-1, 3, 3)
    is_across = np.abs(slopes(fields)).argmax(axis=1) == 0
    steps = np.diff(np.where(is_across[:, None, None], grids, grids.swapaxes(1, 2)), axis=2)
    return np.asarray((steps > 0).all(axis=(1, 2)) | (steps < 0).all(axis=(1, 2)))


@torch.no_grad()
def evoked_saccades(maps: GainFieldMaps, depth: int, together: bool = True) -> Floats:
    """The output's change when units are held at 1 in darkness: (electrodes, 8 sites, 9 fixations, 2).

    Depth 0 is the retina, where an electrode holds 3 by 3 units: as much activity as an object brings.
    In a map it holds all types at one place `together`, or else one type.
    """
    eye = _tensor(maps, FIXATIONS)
    dark = eye.new_zeros(len(eye), RETINA_UNITS, RETINA_UNITS)
    layer = [dark[:, None], *maps.activities(dark, eye)][depth][0]
    centre, resting = layer.shape[-1] // 2, maps(dark, eye)
    spread, saccades = int(depth == 0), []
    for types in [slice(None)] if together else [slice(one, one + 1) for one in range(len(layer))]:
        for x, y in SITES_UNITS.tolist():
            held = torch.zeros_like(layer, dtype=torch.bool)
            row, column = centre - y, centre + x
            held[types, row - spread : row + spread + 1, column - spread : column + spread + 1] = True
            moved = maps(dark, eye, [*[None] * (depth - 1), held]) if depth else maps(dark + held, eye)
            saccades.append(moved - resting)
    return torch.stack(saccades).reshape(-1, len(SITES_UNITS), len(eye), 2).cpu().numpy()


def eye_dependence(saccades: Floats) -> float:
    """RMS change of an electrode's saccade across fixations, over its RMS size: 0 for a fixed vector."""
    varying = np.square(saccades - saccades.mean(axis=2, keepdims=True)).sum(axis=(2, 3))
    return float(np.sqrt(varying / np.square(saccades).sum(axis=(2, 3)).clip(1e-20)).mean())


def direction_error_deg(saccades: Floats) -> float:
    """Mean angle between a saccade and its site's direction from the fovea: 90 if they are unrelated."""
    turned = (saccades @ (1, 1j)) / (SITES_UNITS @ (1, 1j))[:, None]
    return float(np.abs(np.angle(turned, deg=True)).mean())
