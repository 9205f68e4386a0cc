"""Images a second in training the published cd-cnn: our way, and as plain float32 PyTorch."""

import time
from collections.abc import Callable
from typing import Final

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelock.models.devices import half_precision
from gazelock.models.training import cd_cnn_cifar as cifar
from gazelock.models.training.cd_cnn_steps import momentum_sgd

TURNS: Final = 5


def plain_network() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(64 * (cifar.SIDE // 4) ** 2, cifar.CLASSES),
    )


def measure(seconds: float) -> dict[str, float]:
    """Both draw their batches with the same code, and they take turns so that other load hits both."""
    cpu = torch.device("cpu")
    pictures = cifar.generated_pictures(np.random.default_rng(0), cifar.BATCH, cpu)
    ours, plain = cifar.published_network(), plain_network()

    def our_loss(image: Tensor, signal: Tensor) -> Tensor:
        with half_precision(cpu):
            return functional.cross_entropy(ours(image, signal), pictures.label)

    def plain_loss(image: Tensor, signal: Tensor) -> Tensor:
        # With one plane the layout is ambiguous, and a reshape makes it PyTorch's default.
        return functional.cross_entropy((plain((image + signal).flatten().view(image.shape))), pictures.label)

    def stepper(network: nn.Module, loss: Callable[[Tensor, Tensor], Tensor]) -> Callable[[], None]:
        optimizer = momentum_sgd(network, cifar.PUBLISHED_RATE / 10)

        def step() -> None:
            optimizer.zero_grad()
            torch.autograd.backward(loss(*cifar.present(ours, pictures.grey, cifar.Condition("congruent"))))
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimizer.step()

        return step

    steps = {"ours": stepper(ours, our_loss), "plain": stepper(plain, plain_loss)}
    rates: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(TURNS):
        for name, step in steps.items():
            step()
            start_s, images = time.perf_counter(), 0
            while not images or time.perf_counter() - start_s < seconds / TURNS / len(steps):
                step()
                images += cifar.BATCH
            rates[name].append(images / (time.perf_counter() - start_s))
    return {name: float(np.median(values)) for name, values in rates.items()}
