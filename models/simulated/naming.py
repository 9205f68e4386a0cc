"""Naming a briefly seen picture by matching what it has studied, at every place where it might be.

The movement signal says where the picture should have gone. Where it says nothing, all places must be tried.
"""

from typing import Final

import numpy as np
from scipy import fft, special

from gazelock.models.observer import Decision, Description, MovementSignal, RetinalInput
from gazelock.models.retina import Lattice
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.paradigm import Task

TEMPLATE_SIDE: Final = 16
# Fitted, to put the default exposures between chance and ceiling.
RECEPTOR_NOISE_SD: Final = 0.45
# It is not told the exposure, so it tries sums over this many of the last steps.
EXPOSURE_STEPS: Final = (2, 4, 8, 16)
PLACE_SD_DEG: Final = 0.3
MOVEMENT: Final = MovementSignal(gain=0.9, noise_deg_per_root_s=0.1, delay_s=0, gain_sd=0.08)


class NamingObserver:
    def __init__(self, task: Task) -> None:
        size_deg, self._shift_deg = max(task.hints["size_deg"]), max(task.hints["shift_deg"])
        spacing_deg = size_deg / TEMPLATE_SIDE
        side = TEMPLATE_SIDE + 2 * round((self._shift_deg + 2 * PLACE_SD_DEG) / spacing_deg)
        lattice = Lattice(
            rows=side,
            columns=side,
            spacing_deg=spacing_deg,
            blur_deg=spacing_deg / 3,
            step_s=1 / 120,
            noise_sd=RECEPTOR_NOISE_SD,
        )
        self.description = Description(
            name="simulated", kind="simulated", gaze_modes=("own",), lattice=lattice, movement=MOVEMENT
        )
        studied = np.array(task.templates)
        block = studied.shape[1] // TEMPLATE_SIDE
        templates = studied.reshape(-1, TEMPLATE_SIDE, block, TEMPLATE_SIDE, block).mean(axis=(2, 4))
        templates -= templates.mean(axis=(1, 2), keepdims=True)
        templates /= np.maximum(np.linalg.norm(templates, axis=(1, 2), keepdims=True), 1e-9)
        self._spectra = fft.rfft2(templates, (side, side)).conj()
        self._places = side - TEMPLATE_SIDE + 1
        self._place_deg = (np.arange(self._places) - (self._places - 1) / 2) * spacing_deg

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        sums = np.stack([seen.luminance[-steps:].mean(axis=0) for steps in EXPOSURE_STEPS])
        sums -= sums.mean(axis=(1, 2), keepdims=True)
        sums /= sums.std(axis=(1, 2), keepdims=True)
        match = fft.irfft2(fft.rfft2(sums)[:, None] * self._spectra, sums.shape[1:])[
            ..., : self._places, : self._places
        ]
        log_odds = np.maximum(match, 0) ** 2 / 2 + self._log_prior(seen.movement_deg[-1] / MOVEMENT.gain)
        return Decision.most_likely(special.logsumexp(log_odds, axis=(0, 2, 3)))

    def _log_prior(self, felt_deg: Floats) -> Floats:
        """The picture lies a saccade away: opposite the one that was felt, or else in any direction."""
        x_deg, y_deg = self._place_deg, -self._place_deg[:, None]
        if np.hypot(*felt_deg) > self._shift_deg / 2:
            miss_deg: Floats = np.hypot(x_deg + felt_deg[0], y_deg + felt_deg[1])
        else:
            miss_deg = np.hypot(x_deg, y_deg) - self._shift_deg
        return -((miss_deg / PLACE_SD_DEG) ** 2) / 2
