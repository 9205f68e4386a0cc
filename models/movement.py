"""An observer's sense of its own eye's movement, on one trial."""

import math

import numpy as np

from gazelock.models.observer import Description
from gazelock.models.retina import step_means
from gazelock.paradigms.gaze.noise import leaky_sum
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.view import GRID_S


class MovementSense:
    def __init__(self, about: Description, grid_steps: int, rng: np.random.Generator) -> None:
        movement = about.movement
        self._step = about.lattice.step_of(grid_steps)
        self._delay_s = movement.delay_s
        self._gain = rng.normal(movement.gain, movement.gain_sd)
        self._lag_s = movement.lag_s * rng.lognormal(0, movement.lag_log_sd)
        step_sd_deg = movement.noise_deg_per_root_s * about.lattice.step_s**0.5
        self._error_deg = np.cumsum(step_sd_deg * rng.standard_normal((self._step[-1] + 1, 2)), axis=0)

    def felt_in_step_deg(self, eye_deg: Floats, index: int, part: slice) -> Floats:
        """One row of `felt_deg`, for an eye that is never lost. `part` is that step's share of the grid."""
        if self._delay_s or self._lag_s:
            felt_deg: Floats = self.felt_deg(eye_deg)[index]
        else:
            [moved_deg] = step_means(eye_deg[part] - eye_deg[0], self._step[part] - index)
            felt_deg = self._gain * moved_deg + self._error_deg[index]
        return felt_deg

    def felt_deg(self, eye_deg: Floats) -> Floats:
        """In each time step, from where the path starts. It is bridged where the eye was lost."""
        known = np.flatnonzero(np.isfinite(eye_deg).all(axis=1))
        if len(known) == 0:
            return self._error_deg
        felt_at = np.arange(len(eye_deg)) - self._delay_s / GRID_S
        moved_deg = np.column_stack(
            [np.interp(felt_at, known, axis[known] - axis[known[0]]) for axis in eye_deg.T]
        )
        if self._lag_s:
            kept = math.exp(-GRID_S / self._lag_s)
            moved_deg = leaky_sum((1 - kept) * moved_deg, kept)
        felt_deg: Floats = self._gain * step_means(moved_deg, self._step) + self._error_deg
        return felt_deg
