"""Picking the copy that matches a scene explored through the fovea.

The colours seen in each fixation are pasted into one remembered picture, at the felt position of the eye.
"""

from typing import Final

import numpy as np
from scipy import ndimage

from gazelock.models.observer import Decision, Description, MovementSignal, RetinalInput
from gazelock.models.retina import Lattice
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.paradigm import Task
from gazelock.paradigms.scene import spotlight

SIDE: Final = 32
MOVEMENT: Final = MovementSignal(gain=0.9, noise_deg_per_root_s=0.08, delay_s=0, gain_sd=0.04)
# Fitted, to put the default changes between chance and ceiling.
MEMORY_NOISE_SD: Final = 0.1
ATTENDED_RECEPTORS: Final = 4
AT_REST_DEG: Final = 0.15
# A picture fills the retina; the dot between pictures does not.
PICTURE_SHARE: Final = 0.05
# Two opponent channels, which ignore luminance.
OPPONENT: Final = np.array([[1, -1, 0], [1, 1, -2]], np.float32).T / np.sqrt([2, 6], dtype=np.float32)


class MatchingObserver:
    def __init__(self, task: Task) -> None:
        self._copies = len(task.responses)
        self._spacing_deg = max(task.hints["size_deg"]) / SIDE
        lattice = Lattice(
            rows=SIDE,
            columns=SIDE,
            spacing_deg=self._spacing_deg,
            blur_deg=self._spacing_deg / 2,
            step_s=0.05,
            colour=True,
        )
        self.description = Description(
            name="simulated", kind="simulated", gaze_modes=("own",), lattice=lattice, movement=MOVEMENT
        )
        self._attention = spotlight(
            np.hypot(lattice.x_deg, lattice.y_deg[:, None]) / self._spacing_deg / ATTENDED_RECEPTORS
        )

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        light, felt_deg = seen.luminance, seen.movement_deg / MOVEMENT.gain
        differs = np.abs(light - light[:, :1, :1]).max(axis=3) > 0.01
        stretch, count = ndimage.label(differs.mean(axis=(1, 2)) > PICTURE_SHARE)
        if count <= self._copies:
            return Decision(int(rng.integers(self._copies)), 1 / self._copies)
        # A blink cuts a stretch in two, so the copies are taken to be the longest after the first.
        lengths = np.bincount(stretch)[2:]
        copies = np.sort(np.argsort(-lengths, kind="stable")[: self._copies]) + 2
        colour = light @ OPPONENT
        at_rest = np.hypot(*np.gradient(felt_deg, axis=0).T) < AT_REST_DEG
        fixation, fixations = ndimage.label((stretch == 1) & at_rest)

        pasted, weight = np.zeros((SIDE, SIDE, 2)), np.zeros((SIDE, SIDE))
        for number in range(1, fixations + 1):
            steps = fixation == number
            pasted += self._placed(colour[steps].mean(axis=0) * self._attention[..., None], felt_deg[steps])
            weight += self._placed(self._attention, felt_deg[steps])
        remembered = pasted / np.maximum(weight, 1e-6)[..., None] + MEMORY_NOISE_SD * rng.standard_normal(
            pasted.shape
        )
        misfit = [
            np.minimum(weight, 1)[..., None]
            * (self._placed(colour[steps].mean(axis=0), felt_deg[steps]) - remembered) ** 2
            for steps in (stretch == number for number in copies)
        ]
        return Decision.most_likely(-np.sum(misfit, axis=(1, 2, 3)) / (2 * MEMORY_NOISE_SD**2))

    def _placed(self, image: Floats, felt_deg: Floats) -> Floats:
        x_deg, y_deg = felt_deg.mean(axis=0)
        placed: Floats = ndimage.shift(
            image, (-y_deg / self._spacing_deg, x_deg / self._spacing_deg, 0)[: image.ndim], order=1
        )
        return placed
