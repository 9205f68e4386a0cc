"""A parvocellular ganglion cell, with the parameters of Casile, Victor & Rucci (2019)."""

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.geometry import Floats


def spatial_gain(sf_cpd: Floats) -> Floats:
    """Centre minus surround, relative to the centre's peak."""

    def gaussian(strength: float, radius_deg: float) -> Floats:
        foveal_scale = 0.5
        gain: Floats = strength * radius_deg**2 * np.exp(-((np.pi * radius_deg * foveal_scale * sf_cpd) ** 2))
        return gain

    return (gaussian(353.2, 0.03) - gaussian(4.4, 0.18)) / (353.2 * 0.03**2)


def temporal_gain(tf_hz: Floats) -> NDArray[np.complex128]:
    """A delay, a partial high-pass stage that keeps some sustained response, and 38 low-pass stages."""
    w = 2j * np.pi * tf_hz / 1.6
    gain: NDArray[np.complex128] = (
        np.exp(-w * 3.5e-3) * (1 - 0.69 / (1 + w * 29.36e-3)) * (1 + w * 1.27e-3) ** -38
    )
    return gain
