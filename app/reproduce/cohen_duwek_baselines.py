"""Reconstructions that learn nothing: the study's averaging, and classical registration."""

from typing import Final

import torch
from torch import Tensor

from gazelock.app.reproduce.cohen_duwek_views import BLUR_PX, MARGIN_PX
from gazelock.models.convlstm_errors import REACH_PX
from gazelock.models.convlstm_images import (
    LANCZOS_LOBES,
    blur,
    colour_of,
    gaussian_matrix,
    in_frame,
    inside_margin,
    luminance_of,
    mismatch_volume,
    sample_at,
)
from gazelock.models.convlstm_reconstructor import Reconstruction

REFINEMENTS: Final = 3
COLOUR_SPREAD_PX: Final = (3.0, 12.0)


def averaging(views: Tensor, foveae: Tensor) -> Reconstruction:
    counts = torch.arange(1, views.shape[1] + 1, device=views.device)[:, None, None, None]
    return Reconstruction(views.cumsum(1) / counts, views.new_zeros(*views.shape[:2], 2))


def register(views: Tensor, foveae: Tensor) -> Tensor:
    """Each view's shift from the first: the best whole-pixel match, then Gauss-Newton steps.

    Only places that are peripheral in both are compared, since those are blurred alike.
    """
    side = views.shape[-1]
    light = luminance_of(views)
    periphery = (blur(foveae, 1.0) < 0.01) * inside_margin(foveae, MARGIN_PX)
    first, first_periphery = light[:, :1], periphery[:, :1]
    best = mismatch_volume(first, light, first_periphery, periphery, REACH_PX).flatten(2).argmin(2)
    shift_px = torch.stack([best // (2 * REACH_PX + 1), best % (2 * REACH_PX + 1)], 2).float() - REACH_PX
    slopes = torch.cat(torch.gradient(first, dim=(3, 4)), 2)
    for _ in range(REFINEMENTS):
        moved, usable = sample_at(torch.cat([light, periphery], 2), -shift_px).chunk(2, 2)
        weighted = (slopes * first_periphery * (usable > 0.99) * in_frame(side, -shift_px)).flatten(3)
        normal = weighted @ slopes.flatten(3).mT + 1e-6 * torch.eye(2, device=views.device)
        shift_px += (normal.inverse() @ weighted @ (moved - first).flatten(3).mT)[..., 0].clamp(-1, 1)
    shift_px[:, 0] = 0
    return shift_px


def registration(views: Tensor, foveae: Tensor, deblurring_steps: int = 0) -> Reconstruction:
    """Registered foveae are pasted over the mean of the registered peripheries.

    With `deblurring_steps` it goes beyond registration: it is told the periphery's exact blur and inverts
    it, and it spreads the foveae's colours outwards.
    """
    errors_px = register(views, foveae)
    views, foveae = sample_at(torch.cat([views, foveae], 2), -errors_px).tensor_split([3], 2)
    real, foveae = in_frame(views.shape[-1], -errors_px), foveae.clamp(0, 1)

    def running_mean(weights: Tensor, margin_px: int) -> tuple[Tensor, Tensor]:
        # Resampling makes the black strip ring, so the edges come from the first view alone.
        weights[:, 1:] *= inside_margin(weights[:, 1:], margin_px)
        total = weights.cumsum(1)
        return (weights * views).cumsum(1) / total.clamp(min=1e-6), total.clamp(max=1)

    sharp, visited = running_mean(real * foveae**8, LANCZOS_LOBES)
    blurred, known = running_mean(real * (1 - foveae) ** 8, MARGIN_PX + LANCZOS_LOBES)
    scenes = blurred.lerp(sharp, visited / (visited + (1 - visited) * known).clamp(min=1e-6))
    if deblurring_steps:
        light = _deblurred(luminance_of(scenes), luminance_of(blurred), visited, known, deblurring_steps)
        scenes = torch.cat([_spread(colour_of(sharp), visited), light], 2)
    return Reconstruction(scenes, errors_px)


def _deblurred(start: Tensor, blurred: Tensor, visited: Tensor, known: Tensor, steps: int) -> Tensor:
    """Least squares by Nesterov's method, with the foveae held. Stopping early regularizes it."""
    matrix = gaussian_matrix(start.shape[-1], BLUR_PX, start.device)
    free, known = (visited < 0.95).float(), (known > 0.95).float()
    light = ahead = start
    for step in range(steps):
        miss = known * (matrix @ ahead @ matrix.T - blurred)
        light, before = ahead - free * (matrix.T @ miss @ matrix), light
        ahead = light + step / (step + 3) * (light - before)
    return light


def _spread(colour: Tensor, visited: Tensor) -> Tensor:
    """Normalized convolution, near colours first, fading to grey far from any fovea."""
    filled = torch.zeros_like(colour)
    for sd_px in reversed(COLOUR_SPREAD_PX):
        filled = (blur(colour * visited, sd_px) + 0.01 * filled) / (blur(visited, sd_px) + 0.01)
    return filled.lerp(colour, visited)
