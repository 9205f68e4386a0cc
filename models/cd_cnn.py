"""cd-cnn in lockstep. It is a single-frame network, so time reaches it as a few traces of the light."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Final

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazelock.models.cd_cnn_network import CdCnn, Design
from gazelock.models.network import NetworkObserver
from gazelock.models.observer import Description, MovementSignal
from gazelock.models.retina import Lattice
from gazelock.models.weights import load_weights
from gazelock.paradigms.geometry import ARCMIN_DEG
from gazelock.paradigms.images.generated import SHAPES
from gazelock.paradigms.paradigm import Task
from gazelock.paradigms.vernier import DIRECTION

VERNIER_LATTICE: Final = Lattice(
    rows=48, columns=64, spacing_deg=2.5 * ARCMIN_DEG, blur_deg=2 * ARCMIN_DEG, step_s=0.01, noise_sd=0.05
)
VERNIER_MOVEMENT: Final = MovementSignal(
    gain=0.8, noise_deg_per_root_s=2.5 * ARCMIN_DEG, delay_s=0, gain_sd=0.1
)
TRACE_STEPS: Final = 5
COLUMNS_POOLED: Final = 4
UNIT_ARCMIN: Final = 10.0

PICTURE_PX: Final = 16
MARGIN_PX: Final = 4
NAMING_STEP_S: Final = 1 / 120
NAMING_NOISE_SD: Final = 0.5
NAMING_MOVEMENT: Final = MovementSignal(gain=0.9, noise_deg_per_root_s=0.1, delay_s=0, gain_sd=0.08)
# It is not told the exposure, so it gets the light between each two of these ages, in steps.
AGES: Final = (0, 2, 4, 8, 16)


class BarComparer(nn.Module):
    """Holds a trace of the view's start until its end, and estimates how far the second bar rose."""

    lattice, movement = VERNIER_LATTICE, VERNIER_MOVEMENT
    expected_arcmin: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        shape = (4, self.lattice.rows, self.lattice.columns // COLUMNS_POOLED)
        self.network = CdCnn(Design(shape, outputs=2, hidden=64))
        expected = [
            [DIRECTION[name] * size for size in task.hints["offsets_arcmin"]] for name in task.responses
        ]
        self.register_buffer("expected_arcmin", torch.tensor(expected, dtype=torch.float32), persistent=False)

    def estimate(self, traces: Tensor, felt_arcmin: Tensor, elapsed_s: Tensor) -> tuple[Tensor, Tensor]:
        """The offset on the screen and its SD, in arcmin."""
        light = 4 * traces / traces.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)
        motor = torch.stack([felt_arcmin / UNIT_ARCMIN, elapsed_s.sqrt() / 2], 1)
        image = functional.pad(light, (0, 0, 0, 0, 0, 2))
        offset, spread = self.network(image, functional.pad(motor, (2, 0))[..., None, None]).unbind(1)
        return UNIT_ARCMIN * offset, UNIT_ARCMIN * (functional.softplus(spread) + 0.01)

    def forward(self, luminance: Tensor, movement_deg: Tensor) -> Tensor:
        steps = max(1, min(TRACE_STEPS, luminance.shape[1] // 2))
        traces = torch.stack([luminance[:, :steps].mean(1), luminance[:, -steps:].mean(1)], 1)
        felt_deg = movement_deg[:, -steps:, 1].mean(1) - movement_deg[:, :steps, 1].mean(1)
        elapsed_s = torch.full_like(felt_deg, (luminance.shape[1] - steps) * self.lattice.step_s)
        offset_arcmin, sd_arcmin = self.estimate(
            functional.avg_pool2d(traces, (1, COLUMNS_POOLED)), felt_deg / ARCMIN_DEG, elapsed_s
        )
        miss = (offset_arcmin[:, None, None] - self.expected_arcmin) / sd_arcmin[:, None, None]
        return (-miss.square() / 2).logsumexp(2)


class PictureNamer(nn.Module):
    """The improved network, on a lattice that is scaled to the picture and wide enough for the shift."""

    movement = NAMING_MOVEMENT

    def __init__(self, task: Task, classes: Sequence[str] = tuple(SHAPES)) -> None:
        super().__init__()
        spacing_deg = max(task.hints["size_deg"]) / PICTURE_PX
        reach_px = max(task.hints["shift_deg"]) / spacing_deg
        # In fours, so that a centred picture meets the pooling grid as it did in training.
        side = PICTURE_PX + 2 * MARGIN_PX + 8 * math.ceil(reach_px / 4)
        self.lattice = Lattice(
            rows=side,
            columns=side,
            spacing_deg=spacing_deg,
            blur_deg=spacing_deg / 3,
            step_s=NAMING_STEP_S,
            noise_sd=NAMING_NOISE_SD,
        )
        self.network = CdCnn(
            Design((len(AGES) - 1, side, side), len(classes), (16, 32, 48), reach_px=reach_px)
        )
        self._offered = [classes.index(name) for name in task.responses]

    def name(self, traces: Tensor, felt_deg: Tensor) -> Tensor:
        light = traces - traces.mean((2, 3), keepdim=True)
        light = light / light.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-6)
        # When the eye goes up and right, the picture goes down and left.
        felt_px = torch.stack([felt_deg[:, 1], -felt_deg[:, 0]], 1) / self.lattice.spacing_deg
        logits: Tensor = self.network(light, felt_px / self.movement.gain)
        return logits[:, self._offered]

    def forward(self, luminance: Tensor, movement_deg: Tensor) -> Tensor:
        newest_first = luminance[:, -AGES[-1] :].flip(1)
        # Divided so that the receptors' noise is the same in each trace.
        traces = [newest_first[:, young:old].sum(1) / math.sqrt(old - young) for young, old in pairwise(AGES)]
        return self.name(torch.stack(traces, 1), movement_deg[:, -1])


def describe(module: BarComparer | PictureNamer, weights_sha256: str = "") -> Description:
    return Description(
        name="cd-cnn",
        kind="network",
        gaze_modes=("yoked",),
        lattice=module.lattice,
        movement=module.movement,
        weights_sha256=weights_sha256,
    )


def load(task: Task, weights: Path, device: torch.device) -> NetworkObserver:
    module = BarComparer(task) if task.kind == "vernier" else PictureNamer(task)
    return NetworkObserver(module, describe(module, load_weights(module, weights)), device)
