import torch
from torch.nn.functional import conv2d, interpolate, normalize
from transformers import ResNetBackbone

from gazelock.models.retina import Lattice


class ResNet(torch.nn.Module):
    def __init__(self, task):
        super().__init__()
        self.lattice = Lattice(rows=96, columns=96, spacing_deg=1 / 16, blur_deg=0.02, step_s=1 / 120)
        self.resnet = ResNetBackbone.from_pretrained("microsoft/resnet-50", out_indices=[2]).eval()
        studied = self.features(torch.tensor(task.templates)).detach()
        self.register_buffer("studied", normalize(studied - studied.mean(0), dim=(1, 2, 3)))

    def features(self, images):
        return self.resnet(interpolate(images[:, None], scale_factor=2).repeat(1, 3, 1, 1)).feature_maps[0]

    def forward(self, luminance, movement_deg):
        return conv2d(self.features((luminance[:, -2:].mean(1) - 0.5) / 0.1), self.studied).amax((2, 3))
