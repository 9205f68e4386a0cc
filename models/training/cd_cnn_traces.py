"""Synthetic trials for cd-cnn's lockstep tasks, drawn directly as the traces that it takes in.

They vary much more than the paradigms' defaults do, so that other settings and noise levels work too.
"""

import math
from collections.abc import Sequence
from typing import Final

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazelock.models.cd_cnn import AGES, COLUMNS_POOLED, PICTURE_PX, TRACE_STEPS, BarComparer, PictureNamer
from gazelock.models.cd_cnn_network import shifted
from gazelock.models.retina import sample_layer
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.images.generated import SHAPES, shape_picture
from gazelock.paradigms.saccadic_shift import PEAK_IN_RMS, SIDE
from gazelock.paradigms.scene import Layer, Texture
from gazelock.paradigms.vernier import HEIGHT_JITTER_ARCMIN, REFERENCE_X_DEG
from gazelock.paradigms.view import GRID_S

# What the receptors catch of a lit reference dot: its peak, and its SD.
DOT_PEAK, DOT_SD_ARCMIN = 0.15, 2.4
SACCADES_A_SECOND: Final = 0.7
# The RMS that the receptors catch of a picture, and of the noise around it, at the default contrast.
PICTURE_RMS, FRAME_RMS = 0.1, 0.04


def _log_uniform(rng: np.random.Generator, lowest: float, highest: float, count: int) -> Floats:
    return np.exp(rng.uniform(math.log(lowest), math.log(highest), count))


def _eye_moves(rng: np.random.Generator, count: int, gaze_deg: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The time between the bars, and the eye's movement in it in arcmin."""
    elapsed_s = _log_uniform(rng, 0.04, 5, count)
    if not gaze_deg:
        variance = 2 * _log_uniform(rng, 8, 50, count) * np.minimum(elapsed_s, 2)
        variance += 6**2 * rng.poisson(SACCADES_A_SECOND * np.minimum(elapsed_s, 1))
        return elapsed_s, np.sqrt(variance)[:, None] * rng.standard_normal((count, 2))
    moved_deg = np.empty((count, 2))
    for index, which in enumerate(rng.integers(len(gaze_deg), size=count)):
        path = gaze_deg[which]
        lag = min(round(elapsed_s[index] / GRID_S), len(path) - 1)
        start = rng.integers(len(path) - lag)
        elapsed_s[index], moved_deg[index] = lag * GRID_S, path[start + lag] - path[start]
    # The paradigm rejects a trial with a larger movement.
    return elapsed_s, np.clip(moved_deg / ARCMIN_DEG, -30, 30)


def vernier_batch(
    rng: np.random.Generator, count: int, gaze_deg: Sequence[Floats], device: torch.device
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Traces, the felt rise of the eye, the time between the bars, and their true offset in arcmin."""
    lattice, sense = BarComparer.lattice, BarComparer.movement
    elapsed_s, moved = _eye_moves(rng, count, gaze_deg)
    felt = rng.normal(sense.gain, sense.gain_sd, count) * moved[:, 1]
    felt += sense.noise_deg_per_root_s / ARCMIN_DEG * np.sqrt(elapsed_s) * rng.standard_normal(count)
    offset = np.where(rng.random(count) < 0.8, rng.normal(0, 9, count), rng.uniform(-36, 36, count))
    eye = rng.normal(0, 11, (count, 1, 2)) + np.arange(2)[:, None] * moved[:, None]
    height = HEIGHT_JITTER_ARCMIN * rng.uniform(-1, 1, (count, 1)) + np.arange(2) * offset[:, None]
    length = np.where(rng.random(count) < 0.6, 28, rng.uniform(5, 30, count))
    thickness_sd = _log_uniform(rng, 0.8, 5, count) / 2.355
    sd = np.sqrt(thickness_sd**2 + (lattice.blur_deg / ARCMIN_DEG) ** 2 + rng.exponential(0.4, count))
    peak = np.sqrt(_log_uniform(rng, 0.1, 1, count)) * thickness_sd / sd
    noise_sd = lattice.noise_sd * np.where(rng.random(count) < 0.15, 0, _log_uniform(rng, 0.3, 4, count))

    def tensor(values: Floats) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=device)

    def each(values: Floats) -> Tensor:
        return tensor(values).reshape(count, -1, 1)

    def bump(distance: Tensor, sd: Tensor | float) -> Tensor:
        # Clamped, because denormal numbers are slow.
        return (-(distance / sd).square().clamp(max=40) / 2).exp()

    x = tensor(lattice.x_deg / ARCMIN_DEG) + each(eye[..., 0])
    y = tensor(lattice.y_deg / ARCMIN_DEG) + each(eye[..., 1])
    from_middle = x - each(length[:, None] * (-0.5, 0.5))
    along = torch.sigmoid((each(length) / 2 - from_middle.abs()).clamp(min=-20) / 1.2)
    dots = bump(x.abs() - REFERENCE_X_DEG / ARCMIN_DEG, DOT_SD_ARCMIN)
    down = [each(peak) * bump(y - each(height), each(sd)), DOT_PEAK * bump(y, DOT_SD_ARCMIN)]
    across = [along, each(np.where(rng.random(count) < 0.5, 1.0, 0.0)) * dots]
    traces = sum(
        rows[..., None] * functional.avg_pool1d(columns, COLUMNS_POOLED)[:, :, None]
        for rows, columns in zip(down, across, strict=True)
    )
    assert isinstance(traces, Tensor)
    traces += each(noise_sd / math.sqrt(TRACE_STEPS * COLUMNS_POOLED))[..., None] * torch.randn_like(traces)
    return traces, tensor(felt), tensor(elapsed_s), tensor(offset)


def shapes_as_seen(rng: np.random.Generator, each: int, device: torch.device) -> Tensor:
    """(classes, each, rows, columns): generated pictures through the receptors, anywhere between two."""
    axis = np.arange(PICTURE_PX) - (PICTURE_PX - 1) / 2
    seen = np.empty((len(SHAPES), each, PICTURE_PX, PICTURE_PX), np.float32)
    for label, name in enumerate(SHAPES):
        for index, (right, up) in enumerate(rng.uniform(-0.5, 0.5, (each, 2))):
            grey = shape_picture(name, SIDE, rng)[..., 0]
            texels = np.clip((grey - grey.mean()) / grey.std(), -PEAK_IN_RMS, PEAK_IN_RMS)
            layer = Layer(Texture(texels, (PICTURE_PX, PICTURE_PX)))
            seen[label, index] = sample_layer(layer, axis - right, -axis - up, 1 / 3)
    return torch.as_tensor(seen, device=device)


def naming_batch(
    rng: np.random.Generator, count: int, pictures: Tensor, namer: PictureNamer, ease: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Traces, felt movement and labels. Half are saccades and half jumps; `ease` divides the noise."""
    lattice, sense = namer.lattice, namer.movement

    def tensor(values: Floats) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=pictures.device)

    label, index = (
        torch.as_tensor(rng.integers(n, size=count), device=pictures.device) for n in pictures.shape[:2]
    )
    angle = rng.uniform(0, 2 * math.pi, count)
    length_px = namer.network.design.reach_px * rng.normal(0.96, 0.11, count)
    shift_px = length_px[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    # The eye does not start exactly on the dot, and does not know that.
    place_px = np.round(shift_px + rng.normal(0, 1, (count, 2)))
    felt_gain = rng.normal(sense.gain, sense.gain_sd, (count, 1)) * (rng.random((count, 1)) < 0.5)
    felt_deg = felt_gain * shift_px[:, ::-1] * (-1, 1) * lattice.spacing_deg
    felt_deg += rng.normal(0, sense.noise_deg_per_root_s * math.sqrt(0.3), (count, 2))

    margin = (lattice.rows - PICTURE_PX) // 2
    inner = slice(margin, margin + PICTURE_PX)
    frame = FRAME_RMS * torch.randn(count, 1, *lattice.shape, device=pictures.device)
    frame[:, 0, inner, inner] = PICTURE_RMS * pictures[label, index]
    ages = np.array(AGES)
    exposure = np.maximum(1, _log_uniform(rng, 1.2, 20, count).round())[:, None]
    lit = tensor(np.clip(exposure - ages[:-1], 0, np.diff(ages)) / np.sqrt(np.diff(ages)))
    noise_sd = (
        lattice.noise_sd / ease * np.where(rng.random(count) < 0.1, 0.1, _log_uniform(rng, 0.3, 1.5, count))
    )
    # The noise frame that was there before the picture counts as more receptor noise.
    before = (np.diff(ages) - np.clip(exposure - ages[:-1], 0, np.diff(ages))) ** 2 / np.diff(ages)
    sd = tensor(np.sqrt(noise_sd[:, None] ** 2 + FRAME_RMS**2 * before))
    traces = torch.randn(count, len(AGES) - 1, *lattice.shape, device=pictures.device) * sd[..., None, None]
    traces.addcmul_(lit[..., None, None], shifted(frame, tensor(place_px).long()))
    return traces, tensor(felt_deg), label
