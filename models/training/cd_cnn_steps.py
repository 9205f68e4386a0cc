"""What every cd-cnn is trained with: fresh batches, in half precision where the hardware has it."""

from collections.abc import Callable, Iterator
from typing import Final

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from gazelock.models.devices import half_precision
from gazelock.models.training.trainer import TrainingRun, fit

STEPS_A_ROUND: Final = 10


def adam(network: nn.Module, rate: float, decay: float = 0.05) -> Optimizer:
    return torch.optim.AdamW(network.parameters(), rate, (0.9, 0.98), weight_decay=decay, fused=True)


def momentum_sgd(network: nn.Module, rate: float) -> Optimizer:
    return torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=1e-4, fused=True)


def descend(
    run: TrainingRun,
    network: nn.Module,
    optimizer: Optimizer,
    rounds: int,
    loss: Callable[[int, np.random.Generator], Tensor],
    stage: str,
    before_round: Callable[[int], None] = lambda done: None,
) -> None:
    """`loss(step, rng)` draws a batch and scores it."""

    def losses(done: int, rng: np.random.Generator) -> Iterator[tuple[Optimizer, Tensor]]:
        before_round(done)
        network.train()
        for step in range(done * STEPS_A_ROUND, (done + 1) * STEPS_A_ROUND):
            with half_precision(run.device):
                value = loss(step, rng)
            yield optimizer, value

    fit(run, network, [optimizer], rounds, losses, clip_norm=2.0, stage=stage)
