"""The pictures of the FEMNet study: gratings in noise, and the road signs of GTSRB."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.images.generated import SHAPES, shape_picture
from gazelock.paradigms.images.sources import FILE_GAMMA, load_picture

GRATING_PX: Final = 64
# Frequencies are in cycles across the grating, which fills half the picture.
SPAN_PX: Final = GRATING_PX // 2
LOW_CYCLES: Final = 2.5
PUBLISHED_HIGH_CYCLES: Final = 6.7
# A period of 8 px along each axis, which is two receptors at a stride of 4.
NYQUIST_CYCLES: Final = SPAN_PX * math.sqrt(2) / 8
HIGH_FROM_CYCLES: Final = 4.0
NOISE_UNDER_HIGH_CYCLES: Final = (0.5, 2.5)
NOISE_OVER_LOW_CYCLES: Final = (5.0, 16.0)
NOISE_RMS: Final = 0.5

SIGN_PX: Final = 20
SIGN_CLASSES: Final = 43
VALIDATION_SHARE: Final = 0.1
GTSRB_LAYOUT: Final = (
    "--data must be the GTSRB folder as downloaded, with Final_Training/Images, Final_Test/Images "
    "and GT-final_test.csv."
)


class Pictures(NamedTuple):
    light: Tensor
    """(count, channels, side, side)"""
    label: Tensor


class Splits(NamedTuple):
    training: Pictures
    validation: Pictures
    test: Pictures


def gratings(rng: np.random.Generator, count: int, cycles: Sequence[float], device: torch.device) -> Pictures:
    """Amplitude 1 about a background of 0, in 1/f² noise from the other end of the spectrum.

    Label 0 leans left, and 1 right. Frequencies and labels are balanced.
    """
    label = np.arange(count) % 2
    frequency = np.asarray(cycles, np.float32)[np.arange(count) // 2 % len(cycles)]
    axis_px = np.arange(GRATING_PX, dtype=np.float32) - (GRATING_PX - 1) / 2
    across_rad = (2 * math.pi / SPAN_PX / math.sqrt(2) * frequency)[:, None] * axis_px
    down_rad = across_rad * (2 * label[:, None] - 1) + rng.uniform(0, 2 * math.pi, (count, 1))
    across, down = (torch.as_tensor(angle, dtype=torch.float32) for angle in (across_rad, down_rad))
    light = torch.stack([down.cos(), -down.sin()], 2) @ torch.stack([across.cos(), across.sin()], 1)

    radius = SPAN_PX * torch.hypot(torch.fft.fftfreq(GRATING_PX)[:, None], torch.fft.rfftfreq(GRATING_PX))
    is_high = torch.as_tensor(frequency > HIGH_FROM_CYCLES)
    for which, (lowest, highest) in ((is_high, NOISE_UNDER_HIGH_CYCLES), (~is_high, NOISE_OVER_LOW_CYCLES)):
        if which.any():
            band = (radius >= lowest) & (radius <= highest)
            parts = rng.standard_normal((int(which.sum()), int(band.sum()), 2), np.float32)
            spectrum = torch.zeros(len(parts), *radius.shape, dtype=torch.complex64)
            spectrum[:, band] = torch.view_as_complex(torch.as_tensor(parts)) / radius[band]
            noise = torch.fft.irfft2(spectrum)
            light[which] += noise.mul_(NOISE_RMS / noise.std((1, 2), keepdim=True))
    window = torch.exp(-((torch.as_tensor(axis_px) / (SPAN_PX / 4)) ** 2) / 2)
    light *= window[:, None] * window
    return Pictures(light[:, None].to(device), torch.as_tensor(label, device=device))


def jostled(light: Tensor) -> Tensor:
    """Each picture turned, scaled, shifted and tinted a little."""
    count, device = len(light), light.device
    spread = torch.tensor([[0.07, 0.07, 0.05], [0.07, 0.07, 0.05]], device=device)
    warp = torch.eye(2, 3, device=device) + spread * torch.randn(count, 2, 3, device=device)
    grid = functional.affine_grid(warp, list(light.shape), align_corners=False).clamp(-0.95, 0.95)
    tint = 1 + 0.05 * torch.randn(count, light.shape[1], 1, 1, device=device)
    return functional.grid_sample(light, grid, align_corners=False) * tint


def _pictures(light: Sequence[Floats], labels: Sequence[int], device: torch.device) -> Pictures:
    """In the files' own grey levels, not linear light."""
    planes = torch.as_tensor(np.stack(light), dtype=torch.float32).permute(0, 3, 1, 2) ** (1 / FILE_GAMMA)
    return Pictures(planes.contiguous().to(device), torch.tensor(labels, device=device))


def generated_signs(rng: np.random.Generator, count: int, device: torch.device) -> Splits:
    """Shapes, to stand in for GTSRB in a quick check."""
    names, labels = list(SHAPES), [index % len(SHAPES) for index in range(count)]
    return Splits(
        *(
            _pictures([shape_picture(names[label], SIGN_PX, rng) for label in labels], labels, device)
            for _ in Splits._fields
        )
    )


def gtsrb_files(folder: Path) -> tuple[list[tuple[Path, int]], ...]:
    """Training, validation and test files with their classes.

    A track is one sign filmed on approach, so its frames are near copies and must stay on one side.
    """
    root = folder / "GTSRB" if (folder / "GTSRB").is_dir() else folder
    training: list[tuple[Path, int]] = []
    validation: list[tuple[Path, int]] = []
    for label in range(SIGN_CLASSES):
        files = sorted((root / "Final_Training" / "Images" / f"{label:05d}").glob("[0-9]*_*.ppm"))
        tracks = sorted({path.name.partition("_")[0] for path in files})
        held_count = min(len(tracks) - 1, math.ceil(VALIDATION_SHARE * len(tracks)))
        held = {tracks[index] for index in np.random.default_rng(label).permutation(len(tracks))[:held_count]}
        for path in files:
            (validation if path.name.partition("_")[0] in held else training).append((path, label))
    if not validation:
        raise GazelockError(f"{folder} holds no class with two tracks of training pictures. {GTSRB_LAYOUT}")
    images = root / "Final_Test" / "Images"
    places = (place / "GT-final_test.csv" for place in (root, folder, root.parent, images))
    if not (answers := next((path for path in places if path.is_file()), None)):
        raise GazelockError(
            f"{folder} has no GT-final_test.csv, which is a download of its own. {GTSRB_LAYOUT}"
        )
    try:
        rows = csv.DictReader(answers.read_text(encoding="utf-8-sig").splitlines(), delimiter=";")
        test = [(images / row["Filename"], int(row["ClassId"])) for row in rows]
    except (KeyError, TypeError, ValueError, csv.Error):
        test = []
    if not test or not all(0 <= label < SIGN_CLASSES for _, label in test):
        raise GazelockError(
            f"{answers} must give a Filename and a ClassId from 0 to {SIGN_CLASSES - 1} on each line. "
            "Download GTSRB's extended test annotations again."
        )
    return training, validation, test


def gtsrb(folder: Path, device: torch.device) -> Splits:
    return Splits(
        *(
            _pictures(
                [load_picture(path, SIGN_PX) for path, _ in files], [label for _, label in files], device
            )
            for files in gtsrb_files(folder)
        )
    )
