"""Teaching the gain-field maps head-centred position, as in the study."""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from gazelock.models.gain_field_maps import RANGE_FIELDS, SPOT_SD_UNITS, GainFieldMaps, spots
from gazelock.models.training.trainer import TrainingRun, fit

BATCH: Final = 32
STEPS_A_ROUND: Final = 20
LEARNING_RATE: Final = 0.01
SHARE_WITHOUT_OBJECT: Final = 0.2
TEST_EXAMPLES: Final = 2000


def examples(
    rng: np.random.Generator, count: int, device: torch.device, widest: float, share_empty: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Retinal images, eye positions and head-centred positions. Spots are up to `widest` times the usual."""
    at, eye, width, shown = (
        torch.as_tensor(values, dtype=torch.float32, device=device)
        for values in (
            *rng.uniform(-1, 1, (2, count, 2)),
            rng.uniform(1, widest, (count, 2, 1)),
            rng.random((count, 1)) >= share_empty,
        )
    )
    return spots(at, SPOT_SD_UNITS * width) * shown[..., None], eye, eye + at * shown


def fit_maps(run: TrainingRun, maps: GainFieldMaps, rounds: int, stage: str, widest: float = 1.0) -> None:
    hidden = [*maps.visual.parameters(), *maps.eye.parameters(), maps.output.bias]
    # An output unit sums over a thousand inputs, so its weights take smaller steps.
    groups: list[dict[str, Any]] = [
        {"params": hidden},
        {"params": [maps.output.weight], "lr": LEARNING_RATE / 10},
    ]
    optimizer = torch.optim.Adam(groups, LEARNING_RATE, betas=(0.9, 0.99))

    def losses(_: int, rng: np.random.Generator) -> Iterator[tuple[Optimizer, Tensor]]:
        drawn = examples(rng, BATCH * STEPS_A_ROUND, run.device, widest, SHARE_WITHOUT_OBJECT)
        for retina, eye, position in zip(*(part.chunk(STEPS_A_ROUND) for part in drawn), strict=True):
            yield optimizer, (maps(retina, eye) - position).square().mean()

    fit(run, maps, [optimizer], rounds, losses, stage=stage)


@torch.no_grad()
def errors_percent(run: TrainingRun, maps: GainFieldMaps, widest: float = 1.0, empty: bool = False) -> Tensor:
    """Distances from the true position on test examples, in percent of its range along one axis."""
    retina, eye, position = examples(run.rng("test"), TEST_EXAMPLES, run.device, widest, float(empty))
    return 100 * torch.hypot(*(maps(retina, eye) - position).T) / RANGE_FIELDS
