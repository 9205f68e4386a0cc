"""The study's analyses of layers, as findings and figures."""

from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np
from matplotlib.figure import Figure

from gazelock.app.reproduce import benucci_analyses as analyses
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.cd_cnn_network import CdCnn
from gazelock.models.training import cd_cnn_cifar as cifar
from gazelock.models.training.cd_cnn_cifar import Condition, Pictures
from gazelock.paradigms.palette import COLOURS

LAYERS: Final = 3
FIELDS_SHOWN: Final = 10
PCA_DECODING: Final = (
    ("2 PCs, no signal", Condition(), 2, ("14", "18", "19")),
    ("20 PCs, congruent", Condition("congruent"), 20, ("", "", "above incongruent")),
    ("20 PCs, incongruent", Condition("incongruent"), 20, ("", "", "")),
)


def _by_layer(measure: str, published: Sequence[str], seeds: Sequence[Sequence[float]]) -> Iterator[Finding]:
    for layer, (theirs, ours) in enumerate(zip(published, zip(*seeds, strict=True), strict=True), 1):
        yield Finding(f"Layer {layer}, {measure}", theirs, ours)


def analyse_unshifted(study: Study, networks: Sequence[CdCnn]) -> Iterator[Finding]:
    """The networks have seen a handful of gratings among unshifted pictures."""
    study.run.rng("unshifted analyses")
    shown = analyses.gratings(60 if study.quick else 600, study.run.device)
    named = [cifar.accuracy(network, shown, Condition(shifted=False)) for network in networks]
    yield Finding("Gratings named by the network (%)", "poor", named)
    decoded = [analyses.orientation_decoding(network, shown) for network in networks]
    yield from _by_layer("orientation decoded (%)", ["near 100"] * LAYERS, decoded)

    fields = analyses.receptive_fields(networks[0], FIELDS_SHOWN, 2 if study.quick else 40)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for layer, axes in enumerate(figure.subplots(LAYERS)):
        # A central unit's field is 3, 8 and 18 px wide.
        middle = slice(*((18, 25), (16, 26), (12, 32))[layer])
        cut = fields[layer][:, middle, middle]
        cut = cut / np.abs(cut).max((1, 2), keepdims=True)
        axes.imshow(
            np.hstack(list(np.pad(cut, ((0, 0), (0, 0), (0, 1)), constant_values=1))), "gray", vmin=-1, vmax=1
        )
        axes.set(ylabel=f"Layer {layer + 1}", xticks=[], yticks=[])
    figure.suptitle("The pattern that drives each of the first channels most")
    study.save(figure, "receptive-fields")


def analyse_congruent(study: Study, networks: Sequence[CdCnn], test: Pictures) -> Iterator[Finding]:
    study.run.rng("congruent analyses")
    pictures = test.take(slice(1000))
    count = len(pictures.label)
    decoded = [analyses.direction_decoding(network, count, study.run.device) for network in networks]
    yield from _by_layer("saccade direction decoded (%)", ("above 33", "above 80", "above 80"), decoded)
    points, decoded_from_points = zip(
        *(analyses.embedded_classes(n, pictures) for n in networks), strict=True
    )
    yield from _by_layer("class by SVM on t-SNE (%)", ("13", "18", "19"), decoded_from_points)
    for name, condition, components, published in PCA_DECODING:
        decoded = [analyses.class_decoding(network, pictures, condition, components) for network in networks]
        yield from _by_layer(f"class by SVM on {name} (%)", published, decoded)
    angles_deg = [analyses.mode_angles_deg(network, pictures) for network in networks]
    yield from _by_layer("angle between visual and motor modes (deg)", ("", "", "38"), angles_deg)

    modulations = [analyses.saccadic_modulation(network, pictures) for network in networks]
    for index, kind in enumerate(("suppressed", "enhanced", "with gain")):
        shares = [[layer.shares()[index] for layer in seed] for seed in modulations]
        yield from _by_layer(f"channels {kind} (%)", ["some"] * LAYERS, shares)
    spread = [[layer.variability() for layer in seed] for seed in modulations]
    yield from _by_layer("SD of modulation (mean responses)", ("largest", "", "smallest"), spread)

    figure = Figure(figsize=(10, 6), layout="constrained")
    for layer, (embedding, change) in enumerate(figure.subplots(2, LAYERS).T):
        embedding.scatter(*points[0][layer].T, s=5, c=pictures.label.cpu().numpy(), cmap="tab10")
        embedding.set(title=f"Layer {layer + 1}: t-SNE, by class", xticks=[], yticks=[])
        for channel in modulations[0][layer].change.mean(1).T:
            change.plot(
                range(1, len(channel) + 1), channel, color=COLOURS[int(channel.sum() > 0)], linewidth=0.7
            )
        change.set(xlabel="Saccade size (group)", ylabel="Change (mean responses)")
    study.save(figure, "layers")
