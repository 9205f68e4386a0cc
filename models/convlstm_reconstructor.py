"""One scene from foveated views (after Cohen-Duwek, Clark & Ezra Tsur 2025).

Each view arrives placed by the corollary discharge, and so is out by the saccade's landing error. The
predictive networks estimate that error from what they expected to see, and undo it.
"""

from typing import Final, Literal, NamedTuple

import torch
from torch import Tensor, nn

from gazelock.models.convlstm_errors import CONTRAST_GAIN, CorrelationErrors, DifferenceErrors
from gazelock.models.convlstm_images import blur, colour_of, foveate, in_frame, luminance_of, sample_at
from gazelock.models.convlstm_unet import Memory, RecurrentUNet
from gazelock.models.devices import half_precision
from gazelock.paradigms.errors import Settings

# Widths from fine to coarse, and the fold. The study's text gives no widths, so `paper` has U-Net's own.
SIZES: Final = {"small": ((16, 32, 32), 2), "paper": ((64, 128, 256, 512), 1)}
# Gains that bring the faint detail of a blurred periphery to about one.
SURROUND_GAINS: Final = (40.0, 200.0)


class Design(Settings):
    """The defaults are the improved network. The published ones have no canvas, and no correlation."""

    size: Literal["small", "paper"] = "small"
    errors: Literal["correlation", "difference", "none"] = "correlation"
    canvas: bool = True
    """Keep the last reconstruction and gate each view into it, rather than draw it anew from the LSTMs."""


class Reconstruction(NamedTuple):
    scenes: Tensor
    """(batch, views, 3, side, side), in opponent colour: the scene after each view."""
    errors_px: Tensor
    """(batch, views, 2). The first view sets the frame, so its error is zero."""


class Reconstructor(nn.Module):
    def __init__(self, design: Design, periphery_blur_px: float, margin_px: int = 0) -> None:
        super().__init__()
        self.design, self.periphery_blur_px = design, periphery_blur_px
        widths, fold = SIZES[design.size]
        channels = (4, 6, 6) if design.canvas else (1, 2, 3)
        self.unet = RecurrentUNet(*channels, widths, fold)
        self.skip_gain = None if design.canvas else nn.Parameter(torch.tensor(0.0))
        self.errors: nn.Module | None = None
        if design.errors == "difference":
            self.errors = DifferenceErrors(widths[0])
        elif design.errors == "correlation":
            self.errors = CorrelationErrors(margin_px)

    def landing_error_px(self, scene: Tensor, view: Tensor, fovea: Tensor) -> Tensor:
        if self.errors is None:
            return view.new_zeros(len(view), 2)
        error_px: Tensor = self.errors(foveate(scene.detach(), fovea, self.periphery_blur_px), view)
        return error_px

    def forward(self, views: Tensor, foveae: Tensor) -> Reconstruction:
        """`foveae`, (batch, views, 1, side, side), is where the corollary discharge puts the fovea."""
        scene, visited = views[:, 0], torch.zeros_like(foveae[:, 0])
        scenes: list[Tensor] = []
        errors_px = []
        memories: list[Memory] | None = None
        for view, fovea in zip(views.unbind(1), foveae.unbind(1), strict=True):
            error_px = view.new_zeros(len(view), 2)
            if scenes and self.errors is not None:
                error_px = self.landing_error_px(scene, view, fovea)
                view, fovea = sample_at(torch.cat([view, fovea], 1), -error_px).tensor_split([3], 1)
            if self.skip_gain is None:
                real = in_frame(view.shape[-1], -error_px.detach())
                fovea = fovea.detach() * real
                output, memories = self._unet(*_canvas_inputs(view, scene, fovea, visited), memories)
                # A gate starts half open in the fovea and shut outside it.
                gate = real * torch.sigmoid(4 * (output[:, 3:] + fovea - 1))
                scene = scene.lerp(view, gate) + output[:, :3] / 16
                visited = torch.maximum(visited, fovea)
            else:
                scaled = CONTRAST_GAIN * view
                output, memories = self._unet(luminance_of(scaled), colour_of(scaled), memories)
                output = output / CONTRAST_GAIN
                skip = self.skip_gain * luminance_of(view)
                scene = torch.cat([colour_of(output).tanh(), skip + luminance_of(output)], 1)
            scenes.append(scene)
            errors_px.append(error_px)
        return Reconstruction(torch.stack(scenes, 1), torch.stack(errors_px, 1))

    def _unet(
        self, intensity: Tensor, others: Tensor, memories: list[Memory] | None
    ) -> tuple[Tensor, list[Memory]]:
        with half_precision(others.device, self.training):
            output, kept = self.unet(intensity, others, memories)
        return output, kept


def _canvas_inputs(view: Tensor, scene: Tensor, fovea: Tensor, visited: Tensor) -> tuple[Tensor, Tensor]:
    view, scene = view.detach(), scene.detach()
    detail = luminance_of(view)
    intensity = [CONTRAST_GAIN * detail, 2 * CONTRAST_GAIN * (luminance_of(scene) - detail)]
    for gain in SURROUND_GAINS:
        detail = detail - blur(detail, 1.0)
        intensity.append(torch.tanh(gain * detail))
    others = [CONTRAST_GAIN * colour_of(view), CONTRAST_GAIN * colour_of(scene), fovea, visited]
    return torch.cat(intensity, 1), torch.cat(others, 1)
