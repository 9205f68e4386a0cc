"""When movement is needed at all: sweeps over pooling, and over frequency with the spacing frozen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Final

import torch
from matplotlib.figure import Figure

from gazelock.app.reproduce.femnet_figures import bars, curves
from gazelock.app.reproduce.femnet_gratings import training_set, unseen_set
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.catalog import TRAINED
from gazelock.models.femnet import FemNet
from gazelock.models.femnet_glimpse import GRATINGS, STABILIZED, GlimpseNet, StillNet
from gazelock.models.training.femnet import SCORED_CONTRASTS, yoked_percent_correct
from gazelock.models.training.femnet_glimpse import Schedule, percent_correct, train
from gazelock.models.training.femnet_pictures import LOW_CYCLES, NYQUIST_CYCLES, PUBLISHED_HIGH_CYCLES
from gazelock.models.training.gratings import FREQUENCY_WEIGHTS, GratingWorld
from gazelock.models.training.trainer import TrainingRun
from gazelock.models.weights import load_weights

# Kernel and stride. The study finds that the last four defeat a still network, and the last three FEMNet too.
POOLINGS_PX: Final = ((2, 2), (2, 3), (2, 4), (3, 1), (3, 2), (3, 3))
POOLING_SCHEDULE: Final = Schedule(rounds=50)
SWEEP_SCHEDULE: Final = Schedule(rounds=450)
SWEPT_CYCLES: Final = (LOW_CYCLES, 3.5, 4.5, 5.2, 5.5, NYQUIST_CYCLES, 5.8, 6.1, PUBLISHED_HIGH_CYCLES, 8.0)


def reproduce(study: Study, runs: Sequence[TrainingRun]) -> Iterator[Finding]:
    study.say("Gratings: sweeps over pooling and frequency.")
    yield from _poolings(study, runs)
    figure = Figure((9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, at, unit, scores, nyquist, title in (
        (
            left,
            SWEPT_CYCLES,
            "cycles",
            _frequencies(study, runs),
            NYQUIST_CYCLES,
            "Scanning network, 2/4 pooling",
        ),
        (right, list(FREQUENCY_WEIGHTS), "c/deg", _shipped(study.run), 11, "Shipped network, yoked"),
    ):
        for name, by_frequency in scores.items():
            for frequency, values in zip(at, by_frequency, strict=True):
                yield Finding(f"{title}, {frequency:.3g} {unit}, {name} (%)", "", values)
        curves(axes, at, scores)
        axes.axvline(nyquist, color="grey", linewidth=0.7)
        axes.set(xlabel=f"Frequency ({unit}); the line marks Nyquist", title=title)
    study.save(figure, "femnet-frequency")


def _poolings(study: Study, runs: Sequence[TrainingRun]) -> Iterator[Finding]:
    """At the study's own frequencies."""
    training = training_set(study.run, (PUBLISHED_HIGH_CYCLES, LOW_CYCLES))
    tests = {"high": unseen_set(study.run, PUBLISHED_HIGH_CYCLES), "low": unseen_set(study.run, LOW_CYCLES)}
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for index, (kernel_px, stride_px) in enumerate(POOLINGS_PX):
        design, pooling = (
            GRATINGS._replace(kernel_px=kernel_px, stride_px=stride_px),
            f"{kernel_px}/{stride_px}",
        )
        published = {"Still, high": "falls (plot only)" if index >= 2 else "", "Still, low": "over 80"}
        if kernel_px == 3:
            published["FEMNet, high"] = "chance"
        for run in runs:
            still = train(run, f"still {index}", partial(StillNet, design, False), training, POOLING_SCHEDULE)
            for band, test in tests.items():
                scores[f"Still, {band}"][pooling].append(percent_correct(still, test))
            if kernel_px == 3:
                moving = train(
                    run, f"moving {index}", partial(GlimpseNet, design), training, POOLING_SCHEDULE
                )
                scores["FEMNet, high"][pooling].append(percent_correct(moving, tests["high"]))
        for name, figure_text in published.items():
            yield Finding(f"Pooling {pooling}: {name} frequency (%)", figure_text, scores[name][pooling])
    figure = Figure((9, 3), layout="constrained")
    figure.suptitle(f"Pooling (kernel/stride) of gratings of {PUBLISHED_HIGH_CYCLES} and {LOW_CYCLES} cycles")
    for axes, (name, by_pooling) in zip(figure.subplots(1, 3), scores.items(), strict=True):
        bars(axes, by_pooling, f"{name} frequency")
    study.save(figure, "femnet-pooling")


def _frequencies(study: Study, runs: Sequence[TrainingRun]) -> dict[str, list[list[float]]]:
    """Each network is trained on all the frequencies together."""
    training = training_set(study.run, SWEPT_CYCLES)
    scanning = GRATINGS._replace(scans=True)
    moving = [train(run, "sweep", partial(GlimpseNet, scanning), training, SWEEP_SCHEDULE) for run in runs]
    still = [
        train(run, "still sweep", partial(StillNet, GRATINGS, False), training, SWEEP_SCHEDULE)
        for run in runs
    ]
    scores = defaultdict(list)
    for cycles in SWEPT_CYCLES:
        test = unseen_set(study.run, cycles)
        scores["free"].append([percent_correct(network, test) for network in moving])
        scores["image stabilized"].append([percent_correct(network, test, STABILIZED) for network in moving])
        scores["feed-forward, still"].append([percent_correct(network, test) for network in still])
    return scores


@torch.no_grad()
def _shipped(run: TrainingRun) -> dict[str, list[list[float]]]:
    """The lockstep network on random walks, with stabilization that has no delay."""
    rng, network = run.rng("shipped"), FemNet()
    load_weights(network, TRAINED / "femnet.safetensors")
    network.to(run.device).eval()
    world, scores = GratingWorld(rng, min(200, run.scaled(200)), run.device), defaultdict(list)
    for sf_cpd in FREQUENCY_WEIGHTS:
        episodes = world.draw(rng, min(1000, run.scaled(1000)), SCORED_CONTRASTS, sf_cpd)
        for name, stabilized in (("free", False), ("image stabilized", True)):
            scores[name].append([yoked_percent_correct(network, world, episodes, rng, stabilized)])
    return scores
