"""Training femnet: answers by cross-entropy, the eye's policy by PPO. It never sees a stabilized trial."""

from collections.abc import Callable
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazelock.models.femnet import LATTICE, MOVEMENT, REACH_DEG, STEP_SD_DEG, FemNet, with_step_before
from gazelock.models.training.gratings import Episodes, GratingWorld
from gazelock.models.weights import save_weights
from gazelock.paradigms.geometry import Floats

GLIMPSES: Final = 25
ROUNDS: Final = 1500
YOKED_A_ROUND: Final = 384
OWN_A_ROUND: Final = 128
UPDATES_A_ROUND: Final = 4
PPO_CLIP: Final = 0.2
POLICY_WEIGHT: Final = 0.05
CONTRASTS: Final = (0.018, 0.1)
SCORED_CONTRASTS: Final = (0.025, 0.036)


class Experience(NamedTuple):
    luminance: Tensor
    movement_deg: Tensor
    label: Tensor
    is_own: Tensor
    step_deg: Tensor
    log_probability: Tensor


def _felt_error_deg(rng: np.random.Generator, count: int) -> Floats:
    step_sd_deg = MOVEMENT.noise_deg_per_root_s * LATTICE.step_s**0.5
    return np.cumsum(step_sd_deg * rng.standard_normal((count, GLIMPSES, 2)), axis=1)


def _log_probability(network: FemNet, states: Tensor, step_deg: Tensor) -> Tensor:
    return -(((step_deg - network.mean_step_deg(states)) / STEP_SD_DEG) ** 2).sum(-1) / 2


def _yoked(world: GratingWorld, episodes: Episodes, rng: np.random.Generator) -> Experience:
    count = len(episodes.label)
    moved_deg = world.drift_deg(count, GLIMPSES)
    felt_deg = MOVEMENT.gain * moved_deg.mean(axis=2) + _felt_error_deg(rng, count)
    return Experience(
        torch.as_tensor(world.see(episodes, moved_deg)),
        torch.as_tensor(felt_deg).float(),
        torch.as_tensor(episodes.label),
        torch.zeros(count),
        torch.zeros(count, GLIMPSES, 2),
        torch.zeros(count, GLIMPSES),
    )


@torch.no_grad()
def _own(network: FemNet, world: GratingWorld, episodes: Episodes, rng: np.random.Generator) -> Experience:
    count = len(episodes.label)
    luminance = torch.empty(count, GLIMPSES, LATTICE.rows, LATTICE.columns)
    felt_deg = torch.as_tensor(_felt_error_deg(rng, count)).float()
    steps_deg, log_probability = torch.empty(count, GLIMPSES, 2), torch.empty(count, GLIMPSES)
    moved_deg, state = torch.zeros(count, 2), None
    for step in range(GLIMPSES):
        luminance[:, step] = torch.as_tensor(world.see(episodes, moved_deg.numpy()[:, None, None]))[:, 0]
        felt_deg[:, step] += MOVEMENT.gain * moved_deg
        pair = [max(step - 1, 0), step]
        state = network(luminance[:, pair], felt_deg[:, pair], state).transpose(0, 1)
        steps_deg[:, step] = network.mean_step_deg(state[0]) + STEP_SD_DEG * torch.randn(count, 2)
        log_probability[:, step] = _log_probability(network, state[0], steps_deg[:, step])
        moved_deg = (moved_deg + steps_deg[:, step]).clamp(-REACH_DEG, REACH_DEG)
    return Experience(
        luminance, felt_deg, torch.as_tensor(episodes.label), torch.ones(count), steps_deg, log_probability
    )


def _states(network: FemNet, batch: Experience) -> Tensor:
    states: Tensor = network(with_step_before(batch.luminance), with_step_before(batch.movement_deg))
    return states


def _loss(network: FemNet, batch: Experience) -> Tensor:
    states = _states(network, batch)
    logits = network.answer(states)
    # Every step is scored, so that a shorter stimulus works too.
    answer_loss = functional.cross_entropy(logits.transpose(1, 2), batch.label[:, None].expand(-1, GLIMPSES))
    reward = (logits[:, -1].argmax(1) == batch.label).float()[:, None]
    surprise = reward - network.value(states.detach())[..., 0]
    ratio = (_log_probability(network, states, batch.step_deg) - batch.log_probability).exp()
    gain = torch.minimum(
        ratio * surprise.detach(), ratio.clamp(1 - PPO_CLIP, 1 + PPO_CLIP) * surprise.detach()
    )
    own_loss = (batch.is_own[:, None] * (surprise**2 - POLICY_WEIGHT * GLIMPSES * gain)).mean()
    loss: Tensor = answer_loss + own_loss
    return loss


@torch.no_grad()
def _scores(network: FemNet, rng: np.random.Generator) -> dict[str, float]:
    """On noise patches and paths that training never drew."""
    world, scores = GratingWorld(rng, noise_patches=200), {}
    for sf_cpd in (11, 4):
        episodes = world.draw(2000, SCORED_CONTRASTS, sf_cpd)
        for mode, batch in (
            ("yoked", _yoked(world, episodes, rng)),
            ("own", _own(network, world, episodes, rng)),
        ):
            correct = network.answer(_states(network, batch)[:, -1]).argmax(1) == batch.label
            scores[f"{mode}_{sf_cpd}_cpd"] = round(float(correct.float().mean()), 3)
    return scores


def train_femnet(
    out: Path, seed: int, rounds: int | None, progress: Callable[[int, int], None]
) -> dict[str, float]:
    rounds = rounds or ROUNDS
    torch.manual_seed(seed)
    rng, test_rng = np.random.default_rng(seed).spawn(2)
    world, network = GratingWorld(rng, noise_patches=1000), FemNet()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, total_steps=rounds * UPDATES_A_ROUND, pct_start=0.1
    )
    for done in range(rounds):
        # Strong gratings first: at threshold, the link between movement and change is too faint to find.
        ease = 4 ** max(0.0, 1 - 3 * done / rounds)
        contrasts = (CONTRASTS[0] * ease, CONTRASTS[1] * ease**0.5)
        yoked = _yoked(world, world.draw(YOKED_A_ROUND, contrasts), rng)
        own = _own(network, world, world.draw(OWN_A_ROUND, contrasts), rng)
        pool = [torch.cat(pair) for pair in zip(yoked, own, strict=True)]
        for indices in torch.randperm(len(pool[0])).chunk(UPDATES_A_ROUND):
            optimizer.zero_grad()
            torch.autograd.backward(_loss(network, Experience(*(values[indices] for values in pool))))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            rates.step()
        progress(done + 1, rounds)
    scores = _scores(network, test_rng)
    card = {
        "data": "Generated gratings of 2 to 13 c/deg in noise, on random walks and the policy's own paths",
        "command": f"gazelock train femnet --seed {seed} --rounds {rounds} --out {out.name}",
        "seed": seed,
        "test_accuracy": scores,
    }
    save_weights(network, card, out)
    return scores
