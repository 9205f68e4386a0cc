"""Training femnet: answers by cross-entropy, the eye's policy by PPO. It never sees a stabilized trial."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from gazelock.models.femnet import (
    DESCRIPTION,
    LATTICE,
    MOVEMENT,
    REACH_DEG,
    STEP_SD_DEG,
    FemNet,
    FemNetObserver,
    with_step_before,
)
from gazelock.models.training.femnet_ppo import clipped_gain, log_probability
from gazelock.models.training.gratings import GLIMPSES, Episodes, GratingWorld
from gazelock.models.training.trainer import Trained, TrainingRun, fit
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.seeds import derive_seed
from gazelock.paradigms.stabilization import Stabilization

ROUNDS: Final = 1500
YOKED_A_ROUND: Final = 384
OWN_A_ROUND: Final = 128
UPDATES_A_ROUND: Final = 4
# Eyes that do not move, so that the network learns all that a still image can tell.
STILL_SHARE: Final = 0.15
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


def _felt_error_deg(count: int, device: torch.device) -> Tensor:
    step_sd_deg: float = MOVEMENT.noise_deg_per_root_s * LATTICE.step_s**0.5
    return (step_sd_deg * torch.randn(count, GLIMPSES, 2, device=device)).cumsum(1)


def _yoked(
    world: GratingWorld, episodes: Episodes, rng: np.random.Generator, still_share: float = STILL_SHARE
) -> Experience:
    count = len(episodes.label)
    moved_deg = world.drift_deg(rng, count, still_share)
    felt_deg = MOVEMENT.gain * moved_deg.mean(2) + _felt_error_deg(count, world.device)
    none = torch.zeros_like(felt_deg)
    return Experience(
        world.see(episodes, moved_deg), felt_deg, episodes.label, none[:, 0, 0], none, none[..., 0]
    )


@torch.no_grad()
def _own(network: FemNet, world: GratingWorld, episodes: Episodes) -> Experience:
    count = len(episodes.label)
    felt_deg = _felt_error_deg(count, world.device)
    luminance = felt_deg.new_empty(count, GLIMPSES, *LATTICE.shape)
    means_deg, jitter_deg = torch.empty_like(felt_deg), STEP_SD_DEG * torch.randn_like(felt_deg)
    moved_deg, state = felt_deg.new_zeros(count, 2), None
    for step in range(GLIMPSES):
        luminance[:, step] = world.see(episodes, moved_deg[:, None, None])[:, 0]
        felt_deg[:, step] += MOVEMENT.gain * moved_deg
        pair = [max(step - 1, 0), step]
        state = network(luminance[:, pair], felt_deg[:, pair], state).transpose(0, 1)
        means_deg[:, step] = network.mean_step_deg(state[0])
        moved_deg = (moved_deg + means_deg[:, step] + jitter_deg[:, step]).clamp(-REACH_DEG, REACH_DEG)
    steps_deg = means_deg + jitter_deg
    likelihood = log_probability(steps_deg, means_deg, STEP_SD_DEG)
    return Experience(luminance, felt_deg, episodes.label, felt_deg.new_ones(count), steps_deg, likelihood)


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
    likelihood = log_probability(batch.step_deg, network.mean_step_deg(states), STEP_SD_DEG)
    gain = clipped_gain(likelihood - batch.log_probability, surprise)
    own_loss = (batch.is_own[:, None] * (surprise**2 - POLICY_WEIGHT * GLIMPSES * gain)).mean()
    loss: Tensor = answer_loss + own_loss
    return loss


def _share_correct(network: FemNet, batch: Experience) -> float:
    return float((network.answer(_states(network, batch)[:, -1]).argmax(1) == batch.label).float().mean())


@torch.no_grad()
def yoked_percent_correct(
    network: FemNet, world: GratingWorld, episodes: Episodes, rng: np.random.Generator, stabilized: bool
) -> float:
    batch = _yoked(world, episodes, rng, still_share=0)
    if stabilized:
        batch = batch._replace(luminance=world.see(episodes, 0 * batch.movement_deg[:, :, None]))
    return 100 * _share_correct(network, batch)


@torch.no_grad()
def _own_scores(run: TrainingRun, network: FemNet) -> dict[str, float]:
    """On noise patches that training never drew."""
    rng, scores = run.rng("test"), {}
    world = GratingWorld(rng, run.scaled(200), run.device)
    for sf_cpd in (11, 4):
        batch = _own(network, world, world.draw(rng, min(2000, run.scaled(2000)), SCORED_CONTRASTS, sf_cpd))
        scores[f"own_{sf_cpd}_cpd_normal"] = round(_share_correct(network, batch), 3)
    return scores


def _yoked_scores(run: TrainingRun, network: FemNet) -> dict[str, float]:
    """On simulated trials of the paradigm itself."""
    observer, responses = FemNetObserver(network, DESCRIPTION, run.device), Stabilization().task().responses
    trials, rng = min(720, run.scaled(720, least=12)), run.rng("test")
    correct = defaultdict(list)
    for seen, row in run.examples(
        "stabilization", trials, derive_seed(run.seed, "test") % 2**31, DESCRIPTION
    ):
        response = responses[observer.decide(seen, rng).choice]
        correct[f"yoked_{row['sf_cpd']:g}_cpd_{row['condition']}"].append(response == row["truth"])
    return {name: round(float(np.mean(correct[name])), 3) for name in sorted(correct)}


def train_tilt(run: TrainingRun) -> Trained:
    if run.options:
        raise GazelockError(
            f"femnet has no option '{next(iter(run.options))}', or any other. Leave --set out."
        )
    if run.data:
        raise GazelockError("femnet trains on gratings that it generates. Leave --data out.")
    world = GratingWorld(run.rng("world"), min(1000, run.scaled(1000)), run.device, run.gaze_deg)
    run.rng("network")
    network, rounds = FemNet().to(run.device), run.scaled(ROUNDS)
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.05, fused=True)

    def losses(done: int, rng: np.random.Generator) -> Iterator[tuple[Optimizer, Tensor]]:
        # Strong gratings first: at threshold, the link between movement and change is too faint to find.
        ease = 4 ** max(0.0, 1 - 3 * done / rounds)
        contrasts = (CONTRASTS[0] * ease, CONTRASTS[1] * ease**0.5)
        yoked = _yoked(world, world.draw(rng, YOKED_A_ROUND, contrasts), rng)
        own = _own(network, world, world.draw(rng, OWN_A_ROUND, contrasts))
        for parts in zip(*(values.chunk(UPDATES_A_ROUND) for values in (*yoked, *own)), strict=True):
            pairs = zip(parts[: len(yoked)], parts[len(yoked) :], strict=True)
            yield optimizer, _loss(network, Experience(*map(torch.cat, pairs)))

    fit(run, network, [optimizer], rounds, losses, clip_norm=1.0)
    paths = "recorded fixations" if run.gaze_deg else "random walks"
    card = {
        "task": "tilt",
        "data": f"Generated gratings of 2 to 13 c/deg in noise, on {paths} and the policy's own paths",
        "test_scores": _yoked_scores(run, network) | _own_scores(run, network),
    }
    return Trained(network, card)


RECIPES: Final[dict[str, Callable[[TrainingRun], Trained]]] = {"tilt": train_tilt}
