"""Training and scoring the glimpse network and its baselines, all by the same loop."""

from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from gazelock.models.devices import half_precision
from gazelock.models.femnet_glimpse import (
    FREE,
    JITTER_SD_PX,
    Episodes,
    GlimpseNet,
    Retina,
    StillNet,
    Viewing,
)
from gazelock.models.training.femnet_pictures import Pictures, jostled
from gazelock.models.training.femnet_ppo import clipped_gain, log_probability
from gazelock.models.training.trainer import TrainingRun, fit

EPISODES_A_ROUND: Final = 256
UPDATES_A_ROUND: Final = 2
POLICY_WEIGHT: Final = 0.1
# At the full rate one update moves the aim by more than the jitter, and the eye ends up stuck in a corner.
POLICY_RATE_SHARE: Final = 0.05

Network = TypeVar("Network", GlimpseNet, StillNet)


class Schedule(NamedTuple):
    rounds: int
    rate: float = 2e-3
    smoothing: float = 0.0
    jostles: bool = False


def episode_loss(
    network: GlimpseNet, episodes: Episodes, label: Tensor, smoothing: float = 0.0, steers: bool = True
) -> Tensor:
    """Cross-entropy for the answer, and PPO with a reward of 1 for a right one. Both reach every layer."""
    logits, states = network(episodes.glimpses, episodes.felt_px)
    loss = functional.cross_entropy(logits, label, label_smoothing=smoothing)
    if not steers:
        return loss
    states = states[:, :-1]
    surprise = (logits.argmax(1) == label).float()[:, None] - network.value(states.detach())[..., 0]
    now, then = (
        log_probability(episodes.drawn_px, aimed_px, JITTER_SD_PX)
        for aimed_px in (network.aim_px(states), episodes.aimed_px)
    )
    steering_loss: Tensor = (surprise.square() - POLICY_WEIGHT * clipped_gain(now - then, surprise)).mean()
    return loss + steering_loss


def adam(network: GlimpseNet | StillNet, rate: float) -> Optimizer:
    slow = [*network.policy.parameters()] if isinstance(network, GlimpseNet) else []
    rest = [values for name, values in network.named_parameters() if not name.startswith("policy.")]
    groups: list[dict[str, Any]] = [{"params": rest}, {"params": slow, "lr": rate * POLICY_RATE_SHARE}]
    return torch.optim.AdamW(groups, rate, (0.9, 0.98), weight_decay=0.05, fused=True)


def train(
    run: TrainingRun,
    stage: str,
    build: Callable[[], Network],
    pictures: Pictures,
    schedule: Schedule,
    viewing: Viewing = FREE,
) -> Network:
    run.rng(stage, "network")
    network = build().to(run.device)
    optimizer = adam(network, schedule.rate)
    fixed = None if schedule.jostles else Retina(pictures.light, network.design)

    def losses(done: int, rng: np.random.Generator) -> Iterator[tuple[Optimizer, Tensor]]:
        which = torch.randint(len(pictures.label), (EPISODES_A_ROUND,), device=run.device)
        labels = pictures.label[which].chunk(UPDATES_A_ROUND)
        retina = fixed
        if retina is None:
            retina = Retina(jostled(pictures.light[which]), network.design)
            which = torch.arange(len(which), device=run.device)
        if isinstance(network, StillNet):
            for some, label in zip(which.chunk(UPDATES_A_ROUND), labels, strict=True):
                with half_precision(run.device):
                    logits = network(retina, some)
                    loss = functional.cross_entropy(logits, label, label_smoothing=schedule.smoothing)
                yield optimizer, loss
        else:
            with half_precision(run.device):
                episodes = network.look(retina, which, viewing)
            for label, *parts in zip(
                labels, *(part.chunk(UPDATES_A_ROUND) for part in episodes), strict=True
            ):
                with half_precision(run.device):
                    loss = episode_loss(network, Episodes(*parts), label, schedule.smoothing, viewing is FREE)
                yield optimizer, loss

    fit(run, network, [optimizer], run.scaled(schedule.rounds), losses, clip_norm=1.0, stage=stage)
    return network


def watch(network: GlimpseNet, pictures: Pictures, viewing: Viewing = FREE) -> Episodes:
    which = torch.arange(len(pictures.label), device=pictures.label.device)
    return network.look(Retina(pictures.light, network.design), which, viewing)


@torch.no_grad()
def percent_correct(network: GlimpseNet | StillNet, pictures: Pictures, viewing: Viewing = FREE) -> float:
    if isinstance(network, StillNet):
        which = torch.arange(len(pictures.label), device=pictures.label.device)
        logits = network(Retina(pictures.light, network.design), which)
    else:
        episodes = watch(network, pictures, viewing)
        logits = network(episodes.glimpses, episodes.felt_px)[0]
    return 100 * float((logits.argmax(1) == pictures.label).float().mean())
