"""The gain-field network in lockstep: it places an object relative to the head twice, and compares."""

import math
from pathlib import Path
from typing import Final, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from gazelock.models.gain_field_attention import Attention, Sight
from gazelock.models.gain_field_maps import GainFieldMaps
from gazelock.models.network import NetworkObserver
from gazelock.models.observer import Description, MovementSignal
from gazelock.models.retina import Lattice
from gazelock.models.weights import load_weights
from gazelock.paradigms import displacement, vernier
from gazelock.paradigms.geometry import ARCMIN_DEG
from gazelock.paradigms.paradigm import Task


class Senses(NamedTuple):
    lattice: Lattice
    movement: MovementSignal
    axis: int
    """Of the judgement: 0 is horizontal."""
    unit_deg: float
    """A typical error, which scales what the network learns about its own."""
    polarity: int
    object_sd_deg: float = 0
    landmark_gap_deg: float = 0


SENSES: Final = {
    "vernier": Senses(
        Lattice(
            rows=48,
            columns=64,
            spacing_deg=3 * ARCMIN_DEG,
            blur_deg=2.2 * ARCMIN_DEG,
            step_s=0.02,
            noise_sd=0.03,
        ),
        MovementSignal(gain=0.7, noise_deg_per_root_s=2.5 * ARCMIN_DEG, delay_s=0),
        axis=1,
        unit_deg=ARCMIN_DEG,
        polarity=1,
        object_sd_deg=7 * ARCMIN_DEG,
        landmark_gap_deg=2 * vernier.REFERENCE_X_DEG,
    ),
    "displacement": Senses(
        Lattice(rows=20, columns=128, spacing_deg=0.25, blur_deg=0.2, step_s=0.02, noise_sd=0.02),
        MovementSignal(gain=1, gain_sd=0.06, noise_deg_per_root_s=0.1, delay_s=0),
        axis=0,
        unit_deg=0.2,
        polarity=-1,
    ),
}


class Evidence(NamedTuple):
    """Changes of head-centred position between the two glances, along the judged axis."""

    object_deg: Tensor
    landmark_deg: Tensor
    first_deg: Tensor
    """Where the object was at first, from the line of sight as the view began."""
    cues: Tensor
    """To how far each can be trusted: (batch, 3), their clarity and the time between the glances."""


class Estimate(NamedTuple):
    moved_deg: Tensor
    scale_deg: Tensor
    """Of its logistic error."""
    found: Tensor
    """The log odds that both glances found the object, and not a patch of noise."""


class GainField(nn.Module):
    field_deg: Tensor

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.senses = senses = SENSES[kind]
        self.attention = Attention(
            senses.lattice, senses.polarity, senses.object_sd_deg, senses.landmark_gap_deg
        )
        self.maps = GainFieldMaps()
        self.trust = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 3))
        field_deg = torch.tensor([senses.lattice.x_deg[-1], senses.lattice.y_deg[0]], dtype=torch.float32)
        self.register_buffer("field_deg", field_deg, persistent=False)

    def evidence(self, luminance: Tensor, movement_deg: Tensor) -> Evidence:
        seen, landmark, eye_deg = self.attention(luminance, movement_deg)

        def place_deg(sight: Sight) -> Tensor:
            place: Tensor = self.maps(sight.retina.flatten(0, 1), eye_deg.flatten(0, 1) / self.field_deg)
            return (place * self.field_deg)[:, self.senses.axis].reshape(-1, 2)

        (first_deg, second_deg), landmark_deg = place_deg(seen).T, torch.zeros_like(eye_deg[:, 0, 0])
        if self.senses.landmark_gap_deg:
            landmark_deg = place_deg(landmark).diff()[:, 0]
        duration_s = torch.full_like(first_deg, luminance.shape[1] * self.senses.lattice.step_s)
        # Noise alone has a clarity near 2.
        cues = torch.stack([seen.clarity.amin(1) - 2, landmark.clarity.amin(1) - 2, duration_s.log()], 1)
        return Evidence(second_deg - first_deg, landmark_deg, first_deg, cues)

    def forward(self, evidence: Evidence) -> Estimate:
        """A landmark that seems to move shows the movement signal's error. Belief in it is learned."""
        belief, log_scale, found = self.trust(evidence.cues).T
        moved_deg = evidence.object_deg - belief.sigmoid() * evidence.landmark_deg
        return Estimate(moved_deg, self.senses.unit_deg * log_scale.exp(), found)


def either(found: Tensor, if_found: Tensor, if_lost: Tensor | float) -> Tensor:
    """Mixes two log probabilities by the log odds `found`."""
    return torch.logaddexp(logsigmoid(found) + if_found, logsigmoid(-found) + if_lost)


def logistic_log_density(error: Tensor, scale: Tensor) -> Tensor:
    return logsigmoid(error / scale) + logsigmoid(-error / scale) - scale.log()


class _Answering(nn.Module):
    directions: Tensor
    sizes_deg: Tensor

    def __init__(self, network: GainField, task: Task) -> None:
        super().__init__()
        self.network = network
        self.is_along_jump, self.can_be_level = task.kind == "displacement", "same" in task.responses
        direction = displacement.DIRECTION if self.is_along_jump else vernier.DIRECTION
        self.register_buffer("directions", torch.tensor([float(direction[name]) for name in task.responses]))
        self.register_buffer("sizes_deg", torch.tensor(task.hints.get("offsets_arcmin", ())) * ARCMIN_DEG)

    def forward(self, luminance: Tensor, movement_deg: Tensor) -> Tensor:
        evidence = self.network.evidence(luminance, movement_deg)
        moved_deg, scale_deg, found = self.network(evidence)
        if self.is_along_jump:
            moved_deg = moved_deg * evidence.first_deg.sign()
        if self.can_be_level:
            error_deg = moved_deg[:, None, None] - self.directions[:, None] * self.sizes_deg
            fit = logistic_log_density(error_deg, scale_deg[:, None, None]).logsumexp(2).log_softmax(1)
        else:
            fit = logsigmoid((moved_deg / scale_deg)[:, None] * self.directions)
        # The floor keeps rounding from tying the responses when the object was surely lost.
        return either(found[:, None].clamp(min=-5), fit, -math.log(len(self.directions)))


def describe(kind: str, weights_sha256: str = "") -> Description:
    return Description(
        name="gain-field",
        kind="network",
        gaze_modes=("yoked",),
        lattice=SENSES[kind].lattice,
        movement=SENSES[kind].movement,
        weights_sha256=weights_sha256,
    )


def observe(network: GainField, task: Task, device: torch.device, sha256: str = "") -> NetworkObserver:
    return NetworkObserver(_Answering(network, task), describe(task.kind, sha256), device)


def load(task: Task, weights: Path, device: torch.device) -> NetworkObserver:
    network = GainField(task.kind)
    return observe(network, task, device, load_weights(network, weights))
