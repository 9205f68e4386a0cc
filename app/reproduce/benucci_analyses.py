"""What the study reads out of a trained network's layers. Each function gives one result a layer."""

import math
from typing import Final, NamedTuple

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import TSNE
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor

from gazelock.models.cd_cnn_network import CdCnn
from gazelock.models.training import cd_cnn_cifar as cifar
from gazelock.models.training.cd_cnn_cifar import CLASSES, CORE, REACH_PX, SIDE, Condition, Pictures
from gazelock.paradigms.geometry import Floats

ORIENTATIONS: Final = 6
# The study gives no period.
GRATING_PERIOD_PX: Final = 8
SIZE_GROUPS, MOVEMENTS_A_GROUP = 6, 20
SQUARE_PX: Final = 5
# A channel is modulated if a saccade changes its response by this share of the layer's mean response.
MODULATED_SHARE: Final = 0.1
CONGRUENT: Final = Condition("congruent")


def gratings(count: int, device: torch.device) -> Pictures:
    """Their labels follow CIFAR-10's."""
    label = torch.arange(count, device=device) % ORIENTATIONS
    angle, axis = (label * math.pi / ORIENTATIONS)[:, None, None], torch.arange(CORE, device=device)
    cycles = (axis * angle.cos() + axis[:, None] * angle.sin()) / GRATING_PERIOD_PX
    return Pictures((1 + (2 * math.pi * (cycles + torch.rand_like(angle))).sin()) / 2, CLASSES + label)


@torch.no_grad()
def _channel_means(network: CdCnn, image: Tensor, signal: Tensor) -> list[Floats]:
    parts = [
        [maps.mean((2, 3)) for maps in network.activations(some, their_signal)]
        for some, their_signal in zip(
            torch.split(image, 128), torch.split(signal.expand_as(image), 128), strict=True
        )
    ]
    return [torch.cat(layer).cpu().double().numpy() for layer in zip(*parts, strict=True)]


def _movement_alone(network: CdCnn, shift_px: Tensor) -> list[Floats]:
    signal = cifar.signal_for(network, shift_px, CONGRUENT)
    return _channel_means(network, torch.zeros_like(signal), signal)


def _decoded(responses: Floats, label: Tensor, *steps: BaseEstimator) -> float:
    """Percent, in five folds with every class weighted alike. A silent layer tells nothing."""
    classes = label.cpu().numpy()
    if not np.ptp(responses, axis=0).any():
        return 100 / len(set(classes))
    return 100 * float(
        cross_val_score(make_pipeline(*steps), responses, classes, scoring="balanced_accuracy").mean()
    )


def _pca(responses: Floats, components: int) -> BaseEstimator:
    return PCA(min(components, responses.shape[1]), svd_solver="full")


def _linear_svm() -> BaseEstimator:
    return SVC(kernel="linear", class_weight="balanced")


def receptive_fields(network: CdCnn, channels: int, steps: int) -> Floats:
    """(layers, channels, rows, columns): the small pattern that drives each central unit most."""
    device, layers = next(network.parameters()).device, len(network.convolutions)
    patterns = (0.01 * torch.randn(layers * channels, 1, SIDE, SIDE, device=device)).requires_grad_()
    for _ in range(steps):
        # The drive before the ReLU, so that a unit that starts silent still has a gradient.
        drives: list[Tensor] = []
        hooks = [
            norm.register_forward_hook(lambda _, __, out, to=drives: to.append(out)) for norm in network.norms
        ]
        network.activations(patterns, torch.zeros((), device=device))
        for hook in hooks:
            hook.remove()
        total = torch.stack(
            [
                drive[layer * channels :, :, drive.shape[2] // 2, drive.shape[3] // 2].diagonal()[:channels]
                for layer, drive in enumerate(drives)
            ]
        ).sum()
        slope = torch.autograd.grad(total, patterns)[0]
        patterns = (0.9 * patterns + 0.05 * slope / slope.abs().amax((2, 3), True).clamp(min=1e-9)).detach()
        patterns.requires_grad_()
    return patterns.detach().view(layers, channels, SIDE, SIDE).cpu().numpy()


def orientation_decoding(network: CdCnn, shown: Pictures) -> list[float]:
    layers = _channel_means(network, *cifar.present(network, shown.grey, Condition(shifted=False)))
    return [_decoded(layer, shown.label, _pca(layer, 3), LinearDiscriminantAnalysis()) for layer in layers]


def direction_decoding(network: CdCnn, count: int, device: torch.device) -> list[float]:
    """From the movement map alone: first quadrant, third, or either of the others."""
    group = torch.arange(count, device=device) % 3
    signs = torch.tensor([[1, 1], [-1, -1], [1, -1]], device=device)[group]
    layers = _movement_alone(network, signs * torch.randint(1, REACH_PX + 1, (count, 2), device=device))
    return [_decoded(layer, group, _pca(layer, 3), StandardScaler(), _linear_svm()) for layer in layers]


def embedded_classes(network: CdCnn, pictures: Pictures) -> tuple[list[Floats], list[float]]:
    """t-SNE of the responses to pictures alone, and a quadratic SVM's accuracy on it."""
    layers = _channel_means(network, *cifar.present(network, pictures.grey, Condition()))
    tsne = TSNE(perplexity=min(30, len(pictures.label) / 10), init="random", random_state=0)
    points = [tsne.fit_transform(layer) for layer in layers]
    svm = SVC(kernel="poly", degree=2, coef0=1)
    return points, [_decoded(layer, pictures.label, StandardScaler(), svm) for layer in points]


def class_decoding(network: CdCnn, pictures: Pictures, condition: Condition, components: int) -> list[float]:
    layers = _channel_means(network, *cifar.present(network, pictures.grey, condition))
    return [
        _decoded(layer, pictures.label, _pca(layer, components), StandardScaler(), _linear_svm())
        for layer in layers
    ]


def mode_angles_deg(network: CdCnn, pictures: Pictures) -> list[float]:
    """Between the channels' responses to a shifted picture alone and to its movement map alone."""
    shift_px = cifar.random_shifts_px(len(pictures.label), pictures.grey.device)
    visual = _channel_means(network, cifar.framed(pictures.grey, shift_px), shift_px.new_zeros(()))
    angles_deg = []
    for seen, felt in zip(visual, _movement_alone(network, shift_px), strict=True):
        lengths = np.maximum(np.linalg.norm(seen, axis=1) * np.linalg.norm(felt, axis=1), 1e-12)
        cosine = np.minimum(np.abs((seen * felt).sum(1)) / lengths, 1)
        angles_deg.append(float(np.degrees(np.arccos(cosine)).mean()))
    return angles_deg


class Modulation(NamedTuple):
    change: Floats
    """(saccade sizes, movements, channels): what a saccade adds, over the layer's mean response."""

    def shares(self) -> tuple[float, float, float]:
        """Percent of channels suppressed, enhanced, and modulated more by larger saccades."""
        overall, by_size = self.change.mean((0, 1)), np.abs(self.change.mean(1))
        growth = np.polyfit(np.linspace(0, 1, len(by_size)), by_size, 1)[0]
        suppressed, enhanced, gain = (
            100 * float(np.mean(x > MODULATED_SHARE)) for x in (-overall, overall, growth)
        )
        return suppressed, enhanced, gain

    def variability(self) -> float:
        return float(self.change.std(2).mean())


@torch.no_grad()
def saccadic_modulation(network: CdCnn, pictures: Pictures) -> list[Modulation]:
    """Of the units that cover a small square of median luminance, on black."""
    device = pictures.grey.device
    image, square = torch.full((1, 1, SIDE, SIDE), -0.5, device=device), (SIDE - SQUARE_PX) // 2
    image[..., square : square + SQUARE_PX, square : square + SQUARE_PX] += pictures.grey.median()
    every_px = torch.cartesian_prod(*[torch.arange(-REACH_PX, REACH_PX + 1, device=device)] * 2)
    length = every_px.square().sum(1).sqrt() / (REACH_PX * math.sqrt(2))
    group = (SIZE_GROUPS * length).long().clamp(max=SIZE_GROUPS - 1)
    picks = [(group == size).float().multinomial(MOVEMENTS_A_GROUP, True) for size in range(SIZE_GROUPS)]
    signal = cifar.signal_for(network, every_px[torch.cat(picks)], CONGRUENT)
    modulations = []
    for maps in network.activations(image, torch.cat([torch.zeros_like(image), signal])):
        stride = round(SIDE / maps.shape[2])
        cover = slice(square // stride, (square + SQUARE_PX - 1) // stride + 1)
        response = maps[..., cover, cover].mean((2, 3))
        change = (response[1:] - response[0]) / response[0].mean().clamp(min=1e-6)
        modulations.append(Modulation(change.view(SIZE_GROUPS, MOVEMENTS_A_GROUP, -1).cpu().numpy()))
    return modulations
