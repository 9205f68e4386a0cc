"""Training episodes a second: femnet's batched loop against a plain one that cuts glimpses one at a time.

Both train the published network on the same gratings, with the same batches, loss and optimizer. The plain
loop is float32. Ours uses bfloat16 on a CPU that has it, and there most of the gain comes from that.
"""

import time
from typing import Final

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelock.app.training import simulated_examples
from gazelock.models.femnet_glimpse import GRATINGS, Design, Episodes, GlimpseNet
from gazelock.models.training.femnet_glimpse import (
    EPISODES_A_ROUND,
    UPDATES_A_ROUND,
    Schedule,
    adam,
    episode_loss,
    train,
)
from gazelock.models.training.femnet_pictures import LOW_CYCLES, NYQUIST_CYCLES, Pictures, gratings
from gazelock.models.training.trainer import TrainingRun

ROUNDS_A_TURN: Final = 30


class PlainRetina:
    """Crops each picture in turn, and pools the batch of crops."""

    def __init__(self, pictures: Tensor, design: Design) -> None:
        self._design, self._margin_px = design, pictures.shape[-1] - design.crop_px
        self._pictures = list(pictures)

    def glimpse(self, which: Tensor, at_px: Tensor) -> Tensor:
        design = self._design
        corners = (at_px.round().long() + self._margin_px // 2).clamp(0, self._margin_px).tolist()
        crops = [
            self._pictures[index][:, y : y + design.crop_px, x : x + design.crop_px]
            for index, (x, y) in zip(which.tolist(), corners, strict=True)
        ]
        return functional.avg_pool2d(torch.stack(crops), design.kernel_px, design.stride_px).flatten(1)


def _ours(run: TrainingRun, pictures: Pictures, rounds: int) -> None:
    train(run, "bench", lambda: GlimpseNet(GRATINGS), pictures, Schedule(rounds))


def _plain(run: TrainingRun, pictures: Pictures, rounds: int) -> None:
    network, retina = GlimpseNet(GRATINGS).to(run.device), PlainRetina(pictures.light, GRATINGS)
    optimizer = adam(network, Schedule(rounds).rate)
    for _ in range(rounds):
        which = torch.randint(len(pictures.label), (EPISODES_A_ROUND,), device=run.device)
        parts = (pictures.label[which], *network.look(retina, which))
        for label, *episodes in zip(*(part.chunk(UPDATES_A_ROUND) for part in parts), strict=True):
            optimizer.zero_grad()
            torch.autograd.backward(episode_loss(network, Episodes(*episodes), label))
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()


def measure(seconds: float) -> dict[str, float]:
    """The loops take turns for about `seconds`, so that a change in the machine's load falls on both."""
    run = TrainingRun(0, torch.device("cpu"), simulated_examples)
    pictures = gratings(run.rng("gratings"), 1024, (NYQUIST_CYCLES, LOW_CYCLES), run.device)
    loops = {"ours": _ours, "plain": _plain}
    for loop in loops.values():
        loop(run, pictures, 2)
    rounds, turns = min(ROUNDS_A_TURN, max(2, round(10 * seconds))), 0
    spent_s = dict.fromkeys(loops, 0.0)
    while not turns or sum(spent_s.values()) < seconds:
        for name, loop in loops.items():
            start_s = time.perf_counter()
            loop(run, pictures, rounds)
            spent_s[name] += time.perf_counter() - start_s
        turns += 1
    return {name: turns * rounds * EPISODES_A_ROUND / spent_s[name] for name in loops}
