"""Colour, blur, shifts and foveation for the ConvLSTM, on (..., channels, rows, columns) tensors.

Positions and shifts are in pixels, as (row, column). Filters are matrix products, which every device
has and can differentiate.
"""

from typing import Final

import torch
from torch import Tensor
from torch.nn import functional

# Red-green, blue-yellow and luminance: the study's equation 1.
OPPONENT_OF_RGB: Final = torch.tensor(
    [[2**-0.5, -(2**-0.5), 0], [6**-0.5, 6**-0.5, -2 * 6**-0.5], [0.2989, 0.587, 0.114]]
)
RGB_OF_OPPONENT: Final = OPPONENT_OF_RGB.inverse()
LANCZOS_LOBES: Final = 3


def to_opponent(rgb: Tensor) -> Tensor:
    """Mid-grey becomes zero."""
    return (OPPONENT_OF_RGB.to(rgb.device) @ (rgb - 0.5).flatten(-2)).reshape(rgb.shape)


def to_rgb(opponent: Tensor) -> Tensor:
    return (RGB_OF_OPPONENT.to(opponent.device) @ opponent.flatten(-2)).reshape(opponent.shape) + 0.5


def colour_of(opponent: Tensor) -> Tensor:
    return opponent[..., :2, :, :]


def luminance_of(opponent: Tensor) -> Tensor:
    return opponent[..., 2:, :, :]


def gaussian_matrix(side: int, sd_px: float, device: torch.device, reach_px: float | None = None) -> Tensor:
    axis = torch.arange(side, device=device)
    distance = (axis[:, None] - axis).abs()
    # The tails are cut before they reach denormal numbers, which CPUs multiply slowly.
    within = distance <= (reach_px or 4 * sd_px)
    weights = within * torch.exp(-(distance * within / sd_px).square() / 2)
    return weights / weights.sum(1, keepdim=True)


def blur(images: Tensor, sd_px: float) -> Tensor:
    matrix = gaussian_matrix(images.shape[-1], sd_px, images.device)
    return matrix @ images @ matrix.T


def _sampling_matrix(side: int, offset_px: Tensor) -> Tensor:
    taps = torch.arange(1 - LANCZOS_LOBES, LANCZOS_LOBES + 1, device=offset_px.device)
    nearby = offset_px.floor().long()[..., None, None] + taps
    distance = nearby - offset_px[..., None, None]
    weights = torch.sinc(distance) * torch.sinc(distance / LANCZOS_LOBES)
    source = (nearby + torch.arange(side, device=offset_px.device)[:, None]) % (2 * side)
    mirrored = torch.minimum(source, 2 * side - 1 - source)
    weights = (weights / weights.sum(-1, keepdim=True)).expand(source.shape)
    return weights.new_zeros(*offset_px.shape, side, side).scatter_add(-1, mirrored, weights)


def sample_at(images: Tensor, offset_px: Tensor) -> Tensor:
    """Pixel x of the result is pixel x + offset of the image, which is mirrored beyond its edges."""
    down, across = _sampling_matrix(images.shape[-1], offset_px).chunk(2, dim=-3)
    return down @ images @ across.mT


def in_frame(side: int, offset_px: Tensor) -> Tensor:
    """One where `sample_at` finds the image itself, and zero where it finds the mirror."""
    source = torch.arange(side, device=offset_px.device) + offset_px[..., None]
    down, across = (torch.minimum(source, side - 1 - source) + 1).clamp(0, 1).chunk(2, dim=-2)
    return down[..., :, None] * across[..., None, :]


def inside_margin(images: Tensor, margin_px: int) -> Tensor:
    side = images.shape[-1] - 2 * margin_px
    return functional.pad(images.new_ones(side, side), (margin_px,) * 4).expand_as(images)


def fovea_mask(side: int, gaze_px: Tensor, radius_px: float | Tensor, edge_px: float | Tensor = 1) -> Tensor:
    """A half at the radius, falling from one to zero across `edge_px`. Gaze is from the image's centre."""
    axis = torch.arange(side, device=gaze_px.device) - (side - 1) / 2
    down, across = (axis - gaze_px[..., None]).square().chunk(2, dim=-2)
    distance_px = (down[..., :, None] + across[..., None, :]).sqrt()
    inside = (0.5 + (radius_px - distance_px) / edge_px).clamp(0, 1)
    smooth: Tensor = inside.square() * (3 - 2 * inside)
    return smooth


def foveate(opponent: Tensor, fovea: Tensor, blur_px: float) -> Tensor:
    """Outside the fovea there is no colour, and luminance is blurred."""
    luminance = luminance_of(opponent)
    return torch.cat([colour_of(opponent) * fovea, blur(luminance, blur_px).lerp(luminance, fovea)], -3)


def mismatch_volume(
    reference: Tensor, view: Tensor, reference_mask: Tensor, view_mask: Tensor, reach_px: int
) -> Tensor:
    """Mean of (reference(x + shift) - view(x))² where both masks hold, for every shift within reach."""
    padded = (view.shape[-1] + reach_px,) * 2
    squares = [reference_mask, reference_mask * reference, reference_mask * reference.square()]
    r0, r1, r2 = torch.fft.rfft2(torch.stack(squares), padded)
    v0, v1, v2 = torch.fft.rfft2(
        torch.stack([view_mask, view_mask * view, view_mask * view.square()]), padded
    ).conj()
    sums = torch.fft.irfft2(torch.stack([r2 * v0 - 2 * r1 * v1 + r0 * v2, r0 * v0]), padded)
    total, overlap = sums.roll((reach_px, reach_px), (-2, -1))[..., : 2 * reach_px + 1, : 2 * reach_px + 1]
    volume: Tensor = total.relu() / overlap.clamp(min=1)
    return volume
