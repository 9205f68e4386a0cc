"""The ConvLSTM in lockstep: it reconstructs the explored scene, and picks the copy nearest to that."""

import json
from pathlib import Path
from typing import Final

import torch
from torch import Tensor, nn

from gazelock.models.convlstm_images import blur, colour_of, fovea_mask, in_frame, sample_at, to_opponent
from gazelock.models.convlstm_reconstructor import Design, Reconstructor
from gazelock.models.convlstm_viewing import contrast_energy, find_fixations, find_stretches
from gazelock.models.network import NetworkObserver
from gazelock.models.observer import Description, MovementSignal
from gazelock.models.retina import Lattice
from gazelock.models.weights import load_weights
from gazelock.paradigms.errors import GazelockError, validated
from gazelock.paradigms.foveated_viewing import PICTURE_RANGE
from gazelock.paradigms.paradigm import Task

# A pixel is a receptor. The retina is wider than the picture, so that all of it stays in sight.
PICTURE_PX: Final = 48
RETINA_PX: Final = 80
STEP_S: Final = 0.05
NOISE_SD: Final = 0.5
# The fovea and blur that it expects. It is not told the session's, and trains on a range of both.
FOVEA_PX: Final = 9.0
BLUR_PX: Final = 0.75
PATCH_PX: Final = 3.0
MOVEMENT: Final = MovementSignal(gain=0.9, noise_deg_per_root_s=0.08, delay_s=0, gain_sd=0.04)


def describe(size_deg: float, weights_sha256: str = "") -> Description:
    spacing_deg = size_deg / PICTURE_PX
    lattice = Lattice(
        rows=RETINA_PX,
        columns=RETINA_PX,
        spacing_deg=spacing_deg,
        blur_deg=0.4 * spacing_deg,
        step_s=STEP_S,
        noise_sd=NOISE_SD,
        colour=True,
    )
    return Description(
        name="convlstm",
        kind="network",
        gaze_modes=("yoked",),
        lattice=lattice,
        movement=MOVEMENT,
        weights_sha256=weights_sha256,
    )


def expected_fovea(gaze_px: Tensor) -> Tensor:
    return fovea_mask(PICTURE_PX, gaze_px, FOVEA_PX, FOVEA_PX)


def hue_distance(scene: Tensor, copy: Tensor, weight: Tensor) -> Tensor:
    """One minus the cosine of the turn in hue from one to the other, patch by patch.

    Unlike a squared difference, it does not favour a copy for being seen longer, paler or less sharply.
    """
    (red, blue), (copy_red, copy_blue) = colour_of(scene), colour_of(copy)
    products = torch.stack([red * copy_red + blue * copy_blue, red * copy_blue - blue * copy_red])
    along, across = blur(weight * products, PATCH_PX)
    strength = torch.hypot(along, across)
    distance: Tensor = ((strength - along).sum() + 1e-9) / (strength.sum() + 1e-6)
    return distance


class CopyPicker(nn.Module):
    sharpness: Tensor
    """Turns distances into logits. It is fitted after training, so that confidence is calibrated."""

    def __init__(self, design: Design, size_deg: float, copies: int) -> None:
        super().__init__()
        self.reconstructor = Reconstructor(design, BLUR_PX)
        self.spacing_deg, self.copies = size_deg / PICTURE_PX, copies
        self.register_buffer("sharpness", torch.tensor(1.0))

    def forward(self, luminance: Tensor, movement_deg: Tensor) -> Tensor:
        felt_px = torch.stack([-movement_deg[..., 1], movement_deg[..., 0]], 2) / self.spacing_deg
        trials = zip(luminance.permute(0, 1, 4, 2, 3), felt_px, strict=True)
        return -self.sharpness * torch.stack([self._distances(*trial) for trial in trials]).log()

    def _distances(self, movie: Tensor, felt_px: Tensor) -> Tensor:
        stretches = find_stretches(contrast_energy(movie - 0.5), self.copies, STEP_S)
        if not stretches:
            return movie.new_ones(self.copies)
        explored, *copies = (_placed_views(movie, felt_px, steps) for steps in stretches)
        views, foveae, _ = explored
        made = self.reconstructor(views[None], foveae[None])
        scene = made.scenes[0, -1]
        visited = sample_at(foveae, -made.errors_px[0]).amax(0).clamp(0, 1)
        return torch.stack([hue_distance(scene, self._aligned(scene, *copy), visited) for copy in copies])

    def _aligned(self, scene: Tensor, views: Tensor, foveae: Tensor, shares: Tensor) -> Tensor:
        """The mean of the fixations on a copy, each with its landing error undone."""
        errors_px = self.reconstructor.landing_error_px(scene.expand_as(views), views, foveae)
        aligned = sample_at(views, -errors_px) * in_frame(PICTURE_PX, -errors_px)
        return (shares[:, None, None, None] * aligned).sum(0)


def _placed_views(movie: Tensor, felt_px: Tensor, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each fixation: its mean image, put where the eye was felt to be; its fovea; its share of time."""
    fixations = find_fixations(steps, felt_px)
    gaze_px = torch.stack([felt_px[run].mean(0) for run in fixations])
    images = to_opponent(torch.stack([movie[run].mean(0) for run in fixations])) / PICTURE_RANGE
    placed = sample_at(images, -gaze_px) * in_frame(RETINA_PX, -gaze_px)
    picture = slice((RETINA_PX - PICTURE_PX) // 2, (RETINA_PX + PICTURE_PX) // 2)
    shares = movie.new_tensor([len(run) / len(steps) for run in fixations])
    return placed[..., picture, picture], expected_fovea(gaze_px), shares


def load(task: Task, weights: Path, device: torch.device) -> NetworkObserver:
    if not task.hints.get("size_deg"):
        raise GazelockError("convlstm needs the picture's size. Give the task a hint named 'size_deg'.")
    card = weights.with_suffix(".json")
    design = validated(Design, json.loads(card.read_text(encoding="utf-8")).get("design", {}), str(card))
    size_deg = max(task.hints["size_deg"])
    picker = CopyPicker(design, size_deg, len(task.responses))
    return NetworkObserver(picker, describe(size_deg, load_weights(picker, weights)), device)
