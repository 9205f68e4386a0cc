"""Proximal policy optimization for an eye whose steps are Gaussian with a fixed SD."""

from typing import Final

import torch
from torch import Tensor

CLIP: Final = 0.2


def log_probability(step: Tensor, mean_step: Tensor, sd: float) -> Tensor:
    """Up to a constant, which cancels in a ratio."""
    return -((step - mean_step) / sd).square().sum(-1) / 2


def clipped_gain(log_ratio: Tensor, advantage: Tensor) -> Tensor:
    ratio, advantage = log_ratio.clamp(max=5).exp(), advantage.detach()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
