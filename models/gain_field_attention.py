"""What the gain-field maps are shown of a trial: one object at a time, at the view's start and at its end.

The maps place a single spot in a single frame. This fixed front end, which is ours, picks the frames and
the object. It passes on an image, never a position.
"""

from typing import Final, NamedTuple

import torch
from torch import Tensor, nn

from gazelock.models.gain_field_maps import spot_profile
from gazelock.models.retina import Lattice

LONGEST_GLANCE_S: Final = 0.12
# Keeps a noiseless retina's clarity finite.
LEAST_NOISE: Final = 1e-3
FAINTEST: Final = 1e-9


class Sight(NamedTuple):
    """Each is (batch, 2 glances, ...)."""

    retina: Tensor
    """The attended object, on the maps' retina."""
    clarity: Tensor
    """The logarithm of how far it stands above the noise."""


def _smoothing(count: int, sd_receptors: float) -> Tensor:
    index = torch.arange(count)
    weights = torch.exp(-(((index[:, None] - index) / sd_receptors) ** 2) / 2)
    return weights / weights.sum(1).max()


def _shifted(image: Tensor, columns: int) -> Tensor:
    return nn.functional.pad(image, (columns, -columns))


class Attention(nn.Module):
    """Objects are lighter than the background if `polarity` is 1, and darker if it is -1.

    Two like lights that are side by side and `landmark_gap_deg` apart are a landmark, never the object.
    """

    smooth_down: Tensor
    smooth_across: Tensor
    smooth_along: Tensor
    pool_down: Tensor
    pool_across: Tensor

    def __init__(self, lattice: Lattice, polarity: int, object_sd_deg: float, landmark_gap_deg: float = 0):
        super().__init__()
        self.polarity = polarity
        self.longest_steps = round(LONGEST_GLANCE_S / lattice.step_s)
        self.half_gap = round(landmark_gap_deg / 2 / lattice.spacing_deg)
        blur = lattice.blur_deg / lattice.spacing_deg
        length = max(object_sd_deg / lattice.spacing_deg, blur)
        self.reach = (round(4 * blur), round(4 * length))
        for name, values in {
            "smooth_down": _smoothing(lattice.rows, blur),
            "smooth_across": _smoothing(lattice.columns, blur),
            "smooth_along": _smoothing(lattice.columns, length),
            "pool_down": spot_profile(torch.linspace(-1, 1, lattice.rows)).T,
            "pool_across": spot_profile(torch.linspace(-1, 1, lattice.columns)),
        }.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, luminance: Tensor, movement_deg: Tensor) -> tuple[Sight, Sight, Tensor]:
        """The object, the landmark, and the eye's felt position (batch, 2 glances, 2).

        A glance lasts as long as shows the object best against the noise, so brief flashes are not diluted.
        """
        steps = max(1, min(self.longest_steps, luminance.shape[1] // 2))
        lengths = torch.arange(1, steps + 1, device=luminance.device)

        def glances(values: Tensor) -> Tensor:
            return torch.stack([values[:, :steps], values[:, -steps:].flip(1)], 1).cumsum(2)

        light = glances(luminance) / lengths.sqrt()[:, None, None]
        background = light.flatten(3).sort().values[..., light.shape[3] * light.shape[4] // 2]
        contrast = self.smooth_down @ (self.polarity * (light - background[..., None, None]))
        spots, pairs = contrast @ self.smooth_across, torch.zeros_like(contrast)
        if self.half_gap:
            pairs = torch.minimum(_shifted(spots, self.half_gap), _shifted(spots, -self.half_gap))
            contrast = contrast - (_shifted(pairs, self.half_gap) + _shifted(pairs, -self.half_gap)).relu()
        objects = contrast @ self.smooth_along
        best = objects.amax((3, 4)).argmax(2, keepdim=True) == lengths - 1

        def chosen(values: Tensor) -> Tensor:
            return torch.einsum("bgl,bgl...->bg...", best.to(values.dtype), values)

        eye_deg = chosen(glances(movement_deg) / lengths[:, None])
        landmark = self._spotlight(chosen(pairs), (self.reach[0], self.reach[0]))
        return self._spotlight(chosen(objects), self.reach), landmark, eye_deg

    def _spotlight(self, response: Tensor, reach: tuple[int, int]) -> Sight:
        """Keeps the surround of the strongest response, at a fixed total activity."""
        rows, columns = response.shape[-2:]
        peak, index = response.flatten(2).max(2, keepdim=True)
        near_down = (torch.arange(rows, device=index.device) - index // columns).abs() <= reach[0]
        near_across = (torch.arange(columns, device=index.device) - index % columns).abs() <= reach[1]
        near = near_down[..., None] & near_across[:, :, None]
        kept = (response * near).relu().square()
        kept = kept / kept.sum((2, 3), keepdim=True).clamp(min=FAINTEST)
        noise = (response * ~near).abs().mean((2, 3)) + LEAST_NOISE
        return Sight(self.pool_down @ kept @ self.pool_across, torch.log1p(peak[..., 0].relu() / noise))
