"""Judging a grating's tilt from the energy of P-cell responses in two orientation channels."""

from typing import Final

import numpy as np
from scipy import fft, special

from gazelock.models.observer import Decision, Description, MovementSignal, RetinalInput
from gazelock.models.retina import Lattice
from gazelock.models.simulated import p_cell
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.paradigm import Task

BANDWIDTH_OCTAVES: Final = 0.3
BANDWIDTH_DEG: Final = 15.0
RESPONSE_TAIL_S: Final = 0.2
# Large enough that a band which holds the noise is all but ignored.
NOISE_DISTRUST: Final = 10.0
# d' grows as this power of contrast, which gives a psychometric slope like a person's (Weibull 3).
CONTRAST_EXPONENT: Final = 2.5
# The two fitted numbers. As with spike counts, the variance of the evidence grows with the whole response,
# and it doubles at MASKING_ENERGY. So drift, which lifts fine noise, does little for a coarse grating in it.
NOISE_ENERGY: Final = 5.0e-6
MASKING_ENERGY: Final = 3.0e-4


class TiltObserver:
    """Listens at each of the experiment's frequencies, as it is not told which one a trial has.

    A band counts for less the more energy it has at the horizontal and vertical, where only noise can be.
    """

    description = Description(
        name="simulated",
        kind="simulated",
        gaze_modes=("own",),
        lattice=Lattice(
            rows=48, columns=48, spacing_deg=1.75 * ARCMIN_DEG, blur_deg=0.5 * ARCMIN_DEG, step_s=0.005
        ),
        movement=MovementSignal(gain=0, noise_deg_per_root_s=0, delay_s=0),
    )

    def __init__(self, task: Task) -> None:
        lattice = self.description.lattice
        taper = np.hanning(lattice.rows + 2)[1:-1]
        self._taper = (np.outer(taper, taper) / np.sum(taper**2)).astype(np.float32)
        right_cpd = fft.rfftfreq(lattice.columns, lattice.spacing_deg)
        up_cpd = -fft.fftfreq(lattice.rows, lattice.spacing_deg)[:, None]
        sf_cpd = np.maximum(np.hypot(right_cpd, up_cpd), 1e-3)
        tilt_deg = -np.degrees(np.arctan2(up_cpd, right_cpd))
        octaves = np.log2(sf_cpd / np.reshape(task.hints["frequencies_cpd"], (-1, 1, 1, 1)))
        off_tilt_deg = (tilt_deg - np.reshape([-45, 45, 0, 90], (-1, 1, 1)) + 90) % 180 - 90
        # Power passed by each channel, by frequency and by tilt: left, right, vertical, horizontal.
        channels = np.exp(-((octaves / BANDWIDTH_OCTAVES) ** 2) - (off_tilt_deg / BANDWIDTH_DEG) ** 2)
        self._channels = channels.reshape(*channels.shape[:2], -1)
        # The half spectrum lists its first column twice.
        self._spatial_power = (p_cell.spatial_gain(sf_cpd) ** 2 * np.where(right_cpd == 0, 0.5, 1)).ravel()

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        response = self._response_energy(seen)
        noise_energy = NOISE_ENERGY * np.sqrt(1 + response.sum() / MASKING_ENERGY)
        signal = (self._channels @ response / noise_energy) ** (CONTRAST_EXPONENT / 2)
        evidence = signal[:, 1] - signal[:, 0] + rng.standard_normal(len(signal))
        weight = 1 / (1 + (NOISE_DISTRUST * signal[:, 2:].mean(axis=1)) ** 2)
        z = float(weight @ evidence / np.sqrt(weight.sum()))
        return Decision(int(z > 0), float(special.ndtr(abs(z))))

    def _response_energy(self, seen: RetinalInput) -> Floats:
        """At each spatial frequency, in squared contrast times seconds."""
        step_s = self.description.lattice.step_s
        contrast = seen.luminance / seen.luminance.mean(axis=(1, 2), keepdims=True) - 1
        spatial = fft.rfft2(contrast * self._taper).reshape(len(contrast), -1) / np.float32(
            self._taper.size**0.5
        )
        # Padding with the blank before and after keeps the onset response.
        steps = fft.next_fast_len(len(spatial) + round(RESPONSE_TAIL_S / step_s))
        gain = np.abs(p_cell.temporal_gain(fft.fftfreq(steps, step_s))) ** 2
        power = gain.astype(np.float32) @ np.abs(fft.fft(spatial, steps, axis=0)) ** 2 * step_s / steps
        energy: Floats = self._spatial_power * power
        return energy
