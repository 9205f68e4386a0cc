"""Training the ConvLSTM for lockstep. It learns only to reconstruct, and never sees a choice of copies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Final, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gazelock.models.convlstm import BLUR_PX, FOVEA_PX, PICTURE_PX, CopyPicker, describe, expected_fovea
from gazelock.models.convlstm_images import (
    OPPONENT_OF_RGB,
    blur,
    fovea_mask,
    foveate,
    in_frame,
    sample_at,
    to_opponent,
)
from gazelock.models.convlstm_reconstructor import Design
from gazelock.models.training.convlstm_fit import OUR_WEIGHTS, Explored, LossWeights, fit_reconstructor
from gazelock.models.training.convlstm_lpips import fetch_lpips
from gazelock.models.training.trainer import Trained, TrainingRun
from gazelock.paradigms.errors import validated
from gazelock.paradigms.foveated_viewing import FoveatedViewing
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.images.generated import leaves_picture
from gazelock.paradigms.images.sources import list_pictures, load_picture

ROUNDS: Final = 1200
BATCH: Final = 4
PICTURES: Final = 2000
VALIDATION_TRIALS: Final = 96
TEST_TRIALS: Final = 200
ERROR_SD_PX: Final = 2.0
# In the mean image of one fixation.
LARGEST_NOISE_SD: Final = 0.5
# Copies differ in hue alone.
LOCKSTEP_WEIGHTS: Final = OUR_WEIGHTS._replace(colour=500)
DEFAULTS: Final = FoveatedViewing()


class Options(Design):
    losses: Literal["ours", "paper"] = "ours"
    """`paper` is the study's whole objective, with LPIPS and the PatchGAN."""


def _pictures(run: TrainingRun) -> Tensor:
    rng, count = run.rng("pictures"), run.scaled(PICTURES)
    if run.data is None:
        rgb = [leaves_picture(PICTURE_PX, rng) for _ in range(count)]
    else:
        listed = [picture for group in list_pictures(str(run.data)).values() for picture in group]
        rgb = [load_picture(listed[index], PICTURE_PX) for index in rng.permutation(len(listed))[:count]]
    pictures = torch.as_tensor(np.stack(rgb), dtype=torch.float32, device=run.device)
    return pictures.permute(0, 3, 1, 2)


def gaze_px(paths_deg: Sequence[Floats], views: int, rng: np.random.Generator) -> Floats:
    """Where each view is aimed: anywhere, or where a recorded eye was at evenly spaced times."""
    if not paths_deg:
        return PICTURE_PX * rng.uniform(-0.38, 0.38, (BATCH, views, 2)) * (np.arange(views) > 0)[:, None]
    paths = (paths_deg[index] for index in rng.integers(len(paths_deg), size=BATCH))
    at_deg = np.stack([path[np.linspace(0, len(path) - 1, views).astype(int)] for path in paths])
    at_px: Floats = PICTURE_PX * np.clip(at_deg[..., ::-1] * (-1, 1) / DEFAULTS.size_deg, -0.5, 0.5)
    return at_px


def _explore(pictures: Tensor, paths_deg: Sequence[Floats], rng: np.random.Generator) -> Explored:
    """Views like the paradigm's over its range of parameters, made without simulating a session."""
    tensor, count = pictures.new_tensor, int(rng.integers(3, 9))
    # Shuffled channels keep the network from preferring any hue.
    rgb = torch.stack(
        [pictures[i][rng.permutation(3).tolist()] for i in rng.integers(len(pictures), size=BATCH)]
    )
    saturation, contrast = rng.uniform(0.3, 1.4, (2, BATCH))
    scales = contrast[:, None] ** 0.5 * np.column_stack([saturation, saturation, np.ones(BATCH)])
    scene = blur(to_opponent(rgb), 0.4) * tensor(scales)[..., None, None]
    aimed_px = tensor(gaze_px(paths_deg, count, rng))
    errors_px = tensor(rng.normal(0, ERROR_SD_PX, (BATCH, count, 2)) * (np.arange(count) > 0)[:, None])
    radius_px = FOVEA_PX * np.where(rng.random(BATCH) < 0.1, 20, rng.lognormal(0, 0.3, BATCH))
    radius = tensor(radius_px)[:, None, None, None, None]
    moved = sample_at(scene[:, None], errors_px) * in_frame(PICTURE_PX, errors_px)
    views = foveate(moved, fovea_mask(PICTURE_PX, aimed_px, radius, radius), BLUR_PX * rng.lognormal(0, 0.5))
    noise_sd = LARGEST_NOISE_SD * rng.random((BATCH, 1)) ** 1.5 * rng.uniform(0.7, 1.3, (BATCH, count))
    noise = noise_sd[..., None, None] * rng.standard_normal((BATCH, count, 3, PICTURE_PX**2), np.float32)
    views += (OPPONENT_OF_RGB.to(views.device) @ tensor(noise)).reshape(views.shape)
    return Explored(scene, views, expected_fovea(aimed_px), errors_px)


@torch.no_grad()
def _answers(
    run: TrainingRun, picker: CopyPicker, purpose: str, trials: int
) -> tuple[Tensor, Tensor, Floats]:
    """Logits, truths and hue changes, on simulated trials of the paradigm's defaults."""
    seed, logits, rows = int(run.rng(purpose).integers(2**31)), [], []
    for seen, row in run.examples(DEFAULTS.name, run.scaled(trials), seed, describe(DEFAULTS.size_deg)):
        logits.append(picker(*(torch.as_tensor(part).float().to(run.device)[None] for part in seen)).cpu())
        rows.append((int(row["truth"]) - 1, row["hue_change_deg"]))
    truths, changes_deg = zip(*rows, strict=True)
    return torch.cat(logits), torch.tensor(truths), np.array(changes_deg)


def _calibrate(run: TrainingRun, picker: CopyPicker) -> None:
    logits, truths, _ = _answers(run, picker, "validation", VALIDATION_TRIALS)
    tried = torch.logspace(-0.5, 1.5, 41)
    surprise = torch.stack([functional.cross_entropy(sharpness * logits, truths) for sharpness in tried])
    picker.sharpness.fill_(float(tried[surprise.argmin()]))


def _test_scores(run: TrainingRun, picker: CopyPicker) -> Mapping[str, float]:
    logits, truths, changes_deg = _answers(run, picker, "test", TEST_TRIALS)
    correct = (logits.argmax(1) == truths).numpy()
    by_change = {f"accuracy_at_{c:g}_deg": correct[changes_deg == c].mean() for c in np.unique(changes_deg)}
    scores = {"accuracy": correct.mean(), **by_change}
    return {"trials": len(correct), **{name: round(float(score), 3) for name, score in scores.items()}}


def train_scenes(run: TrainingRun) -> Trained:
    options = validated(Options, run.options, "--set")
    design = Design(**options.model_dump(exclude={"losses"}))
    is_papers = options.losses == "paper"
    pictures, lpips = _pictures(run), fetch_lpips(run.device) if is_papers else None
    run.rng("network")
    picker = CopyPicker(design, DEFAULTS.size_deg, DEFAULTS.copies).to(run.device)
    fit_reconstructor(
        run,
        picker.reconstructor,
        run.scaled(ROUNDS),
        lambda done, rng: _explore(pictures, run.gaze_deg, rng),
        LossWeights() if is_papers else LOCKSTEP_WEIGHTS,
        lpips,
    )
    _calibrate(run, picker)
    source = f"pictures from {run.data.name}" if run.data else "generated pictures of overlapping discs"
    card = {
        "task": "matching",
        "design": design.model_dump(),
        "data": f"{len(pictures)} {source}, in 3 to 8 noisy foveated views with landing errors",
        "test_scores": _test_scores(run, picker),
    }
    return Trained(picker, card)


RECIPES: Final[dict[str, Callable[[TrainingRun], Trained]]] = {"scenes": train_scenes}
