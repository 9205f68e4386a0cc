"""The simulated eye as a tracker reports it: at a rate, with noise, late."""

import numpy as np

from gazelock.hardware.eye import SimulatedEye
from gazelock.hardware.rig import Rig
from gazelock.hardware.trackers.base import ScheduledTracker, gaze_rows
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats


class SimulatedTracker(ScheduledTracker):
    def __init__(self, rig: Rig, seed: int, start_s: float) -> None:
        super().__init__(rig.tracker.rate_hz, rig.tracker.delay_s)
        eye_rng, self._noise_rng = np.random.default_rng(seed).spawn(2)
        self.eye = SimulatedEye(rig.eye, eye_rng, start_s)
        self._noise_deg = rig.tracker.noise_arcmin * ARCMIN_DEG
        self._start_s = start_s
        self._samples_made = 0
        self._last_true_row: Floats = np.empty((0, 4))
        self._true_rows: list[Floats] = []

    def take_true_eye(self) -> list[Floats]:
        """Blocks of the true_eye table made since the last call. Only the simulated observer may see them."""
        blocks, self._true_rows = self._true_rows, []
        return blocks

    def _more_rows(self) -> Floats:
        eye_time_s, eye_deg = self.eye.advance()
        block = np.column_stack(
            [self.eye.step_at(eye_time_s[0]) + np.arange(len(eye_time_s)), eye_time_s, eye_deg]
        )
        self._true_rows.append(block)
        _, known_s, *known_deg = np.concatenate([self._last_true_row, block]).T
        self._last_true_row = block[-1:]
        samples = int((eye_time_s[-1] - self._start_s) * self.rate_hz + 1e-6) + 1
        first, self._samples_made = self._samples_made, samples
        device_time_s = np.arange(first, samples) / self.rate_hz
        time_s = self._start_s + device_time_s
        position_deg = np.column_stack([np.interp(time_s, known_s, axis) for axis in known_deg])
        position_deg += self._noise_deg * self._noise_rng.standard_normal(position_deg.shape)
        return gaze_rows(first, time_s, position_deg, device_time_s)
