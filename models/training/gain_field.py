"""Recipes for lockstep: the maps learn position, then a few weights learn how far to trust it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from gazelock.models.gain_field import Evidence, GainField, describe, either, logistic_log_density, observe
from gazelock.models.training.gain_field_maps import errors_percent, fit_maps
from gazelock.models.training.trainer import Trained, TrainingRun, fit
from gazelock.paradigms import displacement, vernier
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import ARCMIN_DEG
from gazelock.paradigms.seeds import derive_seed

MAP_ROUNDS: Final = 700
TRUST_ROUNDS: Final = 600
TRIALS: Final = 300
TEST_TRIALS: Final = 450
# Real objects have a size, so they reach the maps wider than a point does.
WIDEST_SPOT: Final = 1.4
# Multiples of the default receptor noise, which is later fitted to a participant.
NOISE_FACTORS: Final = (0, 0.5, 1, 1.5, 2, 3, 4, 6, 10)
PARADIGMS: Final = {"vernier": vernier.Vernier, "displacement": displacement.Displacement}
TEST_SETTINGS: Final = {"vernier": {"conditions": ("dark", "lit", "slit")}, "displacement": {}}


def _true_move_deg(kind: str, row: Mapping[str, Any]) -> float:
    if kind == "vernier":
        return float(row["screen_offset_arcmin"] * ARCMIN_DEG)
    return float(np.sign(row["jump_deg"]) * displacement.DIRECTION[row["truth"]] * row["step_deg"])


@torch.no_grad()
def _gather(run: TrainingRun, network: GainField, kind: str) -> tuple[Evidence, Tensor]:
    """The evidence from simulated trials, each at every level of noise, and the true movements."""
    about, rng = describe(kind), run.rng("noise")
    noise_sds = np.multiply(NOISE_FACTORS, about.lattice.noise_sd)[:, None, None, None]
    quiet = about.model_copy(update={"lattice": about.lattice.model_copy(update={"noise_sd": 0})})
    tensor = partial(torch.as_tensor, dtype=torch.float32, device=run.device)
    found, moves_deg = [], []
    for seen, row in run.examples(kind, run.scaled(TRIALS, 6), derive_seed(run.seed, "trust"), quiet):
        noise = tensor(noise_sds) * tensor(rng.standard_normal(seen.luminance.shape, np.float32))
        movement_deg = tensor(seen.movement_deg).expand(len(noise), -1, -1)
        found.append(network.evidence(tensor(seen.luminance) + noise, movement_deg))
        moves_deg += [_true_move_deg(kind, row)] * len(noise)
    return Evidence(*map(torch.cat, zip(*found, strict=True))), tensor(moves_deg)


def _fit_trust(run: TrainingRun, network: GainField, kind: str) -> None:
    evidence, true_deg = _gather(run, network, kind)
    optimizer = torch.optim.Adam(network.trust.parameters(), 0.05)
    # Two patches of noise lie anywhere on the retina.
    stray_deg = network.field_deg[network.senses.axis] / 2

    def losses(_: int, rng: np.random.Generator) -> Iterator[tuple[Optimizer, Tensor]]:
        moved_deg, scale_deg, found = network(evidence)
        near = logistic_log_density(moved_deg - true_deg, scale_deg)
        yield optimizer, -either(found, near, logistic_log_density(moved_deg, stray_deg)).mean()

    fit(run, network, [optimizer], run.scaled(TRUST_ROUNDS), losses, clip_norm=1, stage="trust")


def _accuracies(run: TrainingRun, network: GainField, kind: str) -> dict[str, float]:
    task = PARADIGMS[kind]().task()
    observer, rng = observe(network, task, run.device), run.rng("answers")
    trials, seed = run.scaled(TEST_TRIALS, 6), derive_seed(run.seed, "test")
    correct = defaultdict(list)
    for seen, row in run.examples(kind, trials, seed, observer.description, TEST_SETTINGS[kind]):
        correct[row["condition"]].append(task.responses[observer.decide(seen, rng).choice] == row["truth"])
    return {f"accuracy_{name}": round(float(np.mean(each)), 3) for name, each in sorted(correct.items())}


def _train(kind: str, run: TrainingRun) -> Trained:
    if run.options:
        raise GazelockError(f"gain-field has no option '{next(iter(run.options))}'. Leave out --set.")
    if run.gaze_deg:
        raise GazelockError(
            "gain-field learns from still eye positions over its whole range, not from movements. "
            "Leave out --gaze."
        )
    if run.data:
        raise GazelockError("gain-field generates its own examples. Leave out --data.")
    run.rng("weights")
    network = GainField(kind).to(run.device)
    fit_maps(run, network.maps, run.scaled(MAP_ROUNDS), "maps", WIDEST_SPOT)
    _fit_trust(run, network, kind)
    error_percent = float(errors_percent(run, network.maps, WIDEST_SPOT).square().mean().sqrt())
    card = {
        "task": kind,
        "data": f"Generated Gaussian spots at random eye positions, then simulated {kind} trials",
        "test_scores": {
            "rms_error_percent_of_range": round(error_percent, 3),
            **_accuracies(run, network, kind),
        },
    }
    return Trained(network, card)


RECIPES: Final[dict[str, Callable[[TrainingRun], Trained]]] = {
    kind: partial(_train, kind) for kind in PARADIGMS
}
