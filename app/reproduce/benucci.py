"""Benucci (2022): does a signal of the eye's movement help a CNN to classify what has shifted?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from gazelock.app.reproduce.benucci_analyses import ORIENTATIONS, gratings
from gazelock.app.reproduce.benucci_bars import reproduce_bars
from gazelock.app.reproduce.benucci_layers import analyse_congruent, analyse_unshifted
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.cd_cnn_network import CdCnn
from gazelock.models.training import cd_cnn_cifar as cifar
from gazelock.models.training.cd_cnn_cifar import Condition, Pictures, Splits
from gazelock.models.training.trainer import TrainingRun
from gazelock.paradigms.palette import COLOURS

BAR_SEEDS: Final = 5
# 75 rounds are one pass over CIFAR-10.
PUBLISHED_ROUNDS, IMPROVED_ROUNDS = 150, 300
GRATING_SHARE: Final = 0.0005
NOISE_SDS: Final = (0.05, 0.1, 0.2)
TABULATED_NOISE_SD: Final = 0.1
CURVE_POINTS: Final = 3
SHALLOW, DEEP = (16, 32), (16, 32, 64, 64, 64)
UNSHIFTED, CONGRUENT, INCONGRUENT = Condition(shifted=False), Condition("congruent"), Condition("incongruent")


class Variant(NamedTuple):
    published: str
    condition: Condition
    channels: tuple[int, ...] = (16, 32, 64)
    signal_layer: int = 0
    improved: bool = False
    seeds: int = 1
    also_tested: tuple[str, str, Condition] | None = None
    """Its name, the published figure and the condition."""


VARIANTS: Final = {
    "unshifted": Variant("58", UNSHIFTED, seeds=3, also_tested=("tested shifted", "12", Condition())),
    "no signal": Variant("48", Condition(), seeds=3),
    "congruent": Variant(
        "21; 24.7 at plateau", CONGRUENT, seeds=3, also_tested=("tested incongruent", "14", INCONGRUENT)
    ),
    "incongruent": Variant("17; 23 at plateau", INCONGRUENT, seeds=3),
    "improved, congruent": Variant(
        "", CONGRUENT, improved=True, seeds=2, also_tested=("tested incongruent", "", INCONGRUENT)
    ),
    "improved, no signal": Variant("", Condition(), improved=True, seeds=2),
    "weak incongruent": Variant("26", Condition("incongruent", amplitude=0.1)),
    "congruent before conv 2": Variant("10", CONGRUENT, signal_layer=1),
    "congruent before conv 3": Variant("10", CONGRUENT, signal_layer=2),
    "2 layers, unshifted": Variant("40", UNSHIFTED, SHALLOW),
    "2 layers, congruent": Variant("10", CONGRUENT, SHALLOW),
    "5 layers, unshifted": Variant("18 (AlexNet)", UNSHIFTED, DEEP),
    "5 layers, congruent": Variant("10 (AlexNet)", CONGRUENT, DEEP),
}
# These also get learning curves and tests in noise.
COMPARED: Final = ("no signal", "congruent", "incongruent", "improved, congruent", "improved, no signal")


class Result(NamedTuple):
    network: CdCnn
    correct: float
    curve: list[tuple[int, float]]
    """Images seen, and validation accuracy."""
    in_noise: list[float]


def _splits(study: Study) -> Splits | None:
    if study.quick:
        rng = study.run.rng("generated")
        return Splits(*(cifar.generated_pictures(rng, count, study.run.device) for count in (200, 20, 60)))
    return cifar.read_cifar(study.run.data, study.run.device) if study.run.data else None


@torch.no_grad()
def _layer_range(network: CdCnn, pictures: Pictures, layer: int) -> float:
    """The study scales a deep signal to the largest activation there in a trained network."""
    return float(
        network.activations(*cifar.present(network, pictures.grey[:200], Condition()))[layer - 1].max()
    )


def _train(study: Study, run: TrainingRun, name: str, splits: Splits, no_signal: CdCnn | None) -> Result:
    variant = VARIANTS[name]
    condition, outputs = variant.condition, cifar.CLASSES
    run.rng("data", name)
    if name == "unshifted":
        few = gratings(math.ceil(GRATING_SHARE * len(splits.train.label)), run.device)
        splits = splits._replace(train=Pictures(*map(torch.cat, zip(splits.train, few, strict=True))))
        outputs += ORIENTATIONS
    if variant.signal_layer and no_signal:
        scale = _layer_range(no_signal, splits.train, variant.signal_layer)
        condition = condition._replace(amplitude=condition.amplitude * scale)
    # A seed's variants start from the same weights where they can, and see the same pictures and shifts.
    run.rng("network")
    if variant.improved:
        network, rounds = cifar.improved_network(), IMPROVED_ROUNDS
    else:
        network, rounds = (
            cifar.published_network(variant.channels, variant.signal_layer, outputs),
            PUBLISHED_ROUNDS,
        )
    rounds, checks = 1 if study.quick else run.scaled(rounds), CURVE_POINTS * (name in COMPARED)
    curve = cifar.train_on_pictures(run, network, splits, condition, rounds, "pictures", checks)

    def tested(noise_sd: float) -> float:
        run.rng("test")
        return cifar.accuracy(network, splits.test, condition, noise_sd)

    return Result(network, tested(0), curve, [tested(sd) for sd in NOISE_SDS if name in COMPARED])


def _findings(name: str, seeds: Sequence[Result], test: Pictures) -> Iterator[Finding]:
    variant = VARIANTS[name]
    yield Finding(f"Pictures, {name} (%)", variant.published, [seed.correct for seed in seeds])
    if variant.also_tested:
        how, published, condition = variant.also_tested
        yield Finding(
            f"Pictures, {name}, {how} (%)",
            published,
            [cifar.accuracy(s.network, test, condition) for s in seeds],
        )
    if name in COMPARED:
        in_noise = [seed.in_noise[NOISE_SDS.index(TABULATED_NOISE_SD)] for seed in seeds]
        yield Finding(f"Pictures, {name}, in pixel noise of SD {TABULATED_NOISE_SD} (%)", "", in_noise)
        if seeds[0].curve:
            published = "above incongruent" if name == "congruent" else ""
            early = [float(np.mean([correct for _, correct in seed.curve])) for seed in seeds]
            yield Finding(f"Pictures, {name}, mean of early validation checks (%)", published, early)


def _plot(study: Study, results: Mapping[str, Sequence[Result]]) -> None:
    figure = Figure(figsize=(12, 4), layout="constrained")
    final, speed, noise = figure.subplots(1, 3)
    colours = dict(zip(COMPARED, COLOURS, strict=False))
    for row, (name, seeds) in enumerate(results.items()):
        correct = [seed.correct for seed in seeds]
        final.barh(name, np.mean(correct), color=colours.get(name, "silver"))
        final.plot(correct, [row] * len(seeds), "k|")
        if name in COMPARED:
            curve = np.reshape([seed.curve for seed in seeds], (len(seeds), -1, 2)).mean(0)
            speed.plot(curve[:, 0] / 1000, curve[:, 1], "o-", color=colours[name], label=name)
            in_noise = np.mean([[seed.correct, *seed.in_noise] for seed in seeds], 0)
            noise.plot((0, *NOISE_SDS), in_noise, "o-", color=colours[name])
    final.invert_yaxis()
    final.set(xlabel="Correct on test pictures (%)", title="Shifted, unless it says otherwise")
    speed.set(
        xlabel="Thousands of pictures seen",
        ylabel="Correct on validation (%)",
        title="First half of training",
    )
    speed.legend(fontsize="small", loc="lower right")
    noise.set(
        xlabel="SD of added pixel noise",
        ylabel="Correct on test pictures (%)",
        title="Noise it never trained on",
    )
    study.save(figure, "pictures")


def reproduce(study: Study) -> Iterator[Finding]:
    splits = _splits(study)
    yield from reproduce_bars(study, study.runs(BAR_SEEDS))
    if splits is None:
        study.say(
            "Skipping shifted CIFAR-10 and the analyses of layers. For them, give --data its binary version."
        )
        return
    results: dict[str, list[Result]] = {}
    for name in VARIANTS:
        study.say(f"Pictures: {name}.")
        results[name] = [
            _train(
                study,
                run,
                name,
                splits,
                results["no signal"][index].network if "no signal" in results else None,
            )
            for index, run in enumerate(study.runs(VARIANTS[name].seeds))
        ]
        yield from _findings(name, results[name], splits.test)
        networks = [result.network for result in results[name]]
        if name == "unshifted":
            yield from analyse_unshifted(study, networks)
        elif name == "congruent":
            yield from analyse_congruent(study, networks, splits.test)
    _plot(study, results)
