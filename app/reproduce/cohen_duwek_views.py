"""The study's pictures, and the five foveated views that it takes of each."""

from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gazelock.models.convlstm_images import fovea_mask, foveate, in_frame, sample_at, to_opponent
from gazelock.models.training.convlstm_fit import Explored
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.images.generated import leaves_picture
from gazelock.paradigms.images.sources import FILE_GAMMA, list_pictures, load_picture

SIDE_PX: Final = 128
VIEWS: Final = 5
FOVEA_PX: Final = 32
BLUR_PX: Final = 2.0
LARGEST_ERROR_PX: Final = 10
# Clear of the black strip that the largest error leaves.
MARGIN_PX: Final = LARGEST_ERROR_PX + 2
TRAINING_SD_PX: Final = 5.0
# The study's 1,000 for training, 248 for validation and 498 for testing.
MOST_PICTURES: Final = 1746
FEWEST_PICTURES: Final = 10


class Pictures(NamedTuple):
    """Each (count, 3, side, side), in opponent colour."""

    training: Tensor
    validation: Tensor
    test: Tensor


def split_pictures(data: Path | None, generated: int, side_px: int, device: torch.device) -> Pictures:
    """The split is the same for every seed. Photos keep their files' gamma, as SSIM and VGG-16 expect."""
    rng = np.random.default_rng(0)
    if data is None:
        rgb = [leaves_picture(side_px, rng) for _ in range(generated)]
    else:
        listed = [picture for group in list_pictures(str(data)).values() for picture in group]
        if len(listed) < FEWEST_PICTURES:
            raise GazelockError(
                f"{data} holds {len(listed)} pictures. Give --data a folder of at least {FEWEST_PICTURES}."
            )
        chosen = rng.permutation(len(listed))[:MOST_PICTURES]
        rgb = [load_picture(listed[index], side_px) ** (1 / FILE_GAMMA) for index in chosen]
    pictures = to_opponent(torch.as_tensor(np.stack(rgb), dtype=torch.float32).permute(0, 3, 1, 2))
    return Pictures(*pictures.to(device).tensor_split([len(rgb) * 7 // 10, len(rgb) * 8 // 10]))


def explore(
    scenes: Tensor, sd_px: float, rng: np.random.Generator, crop_px: int | None = None, mirrored: bool = False
) -> Explored:
    """The first view lands without error. A crop is a cheaper sample of such views, for training.

    A landing error leaves a black strip along the frame, which gives it away, unless `mirrored` fills it.
    """
    count, side_px = len(scenes), scenes.shape[-1]
    # The fovea is aimed so that all of it falls on a picture of the study's size.
    gaze_px = side_px * rng.uniform(-0.25, 0.25, (count, VIEWS, 2))
    errors_px = np.clip(sd_px * rng.standard_normal(gaze_px.shape), -LARGEST_ERROR_PX, LARGEST_ERROR_PX)
    errors_px[:, 0] = 0
    if crop_px and crop_px < side_px:
        corners = rng.integers(side_px - crop_px + 1, size=(count, 2))
        crops = zip(scenes, corners, strict=True)
        scenes = torch.stack([s[:, top : top + crop_px, left : left + crop_px] for s, (top, left) in crops])
        gaze_px -= corners[:, None] + (crop_px - side_px) / 2
    gaze, errors = (scenes.new_tensor(values) for values in (gaze_px, errors_px))
    foveae = fovea_mask(scenes.shape[-1], gaze, FOVEA_PX * side_px / SIDE_PX)
    views = foveate(sample_at(scenes[:, None], errors), foveae, BLUR_PX)
    if not mirrored:
        views = to_opponent(scenes.new_zeros(3, 1, 1)).lerp(views, in_frame(scenes.shape[-1], errors))
    # Eight bits, like a picture file. A blur known to seven digits could be undone almost exactly.
    return Explored(scenes, (255 * views).round() / 255, foveae, errors)
