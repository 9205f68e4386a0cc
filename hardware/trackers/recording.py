"""Recorded gaze played in real time. It loops, and its gaps arrive as missing samples."""

from pathlib import Path
from typing import Final

import numpy as np
from pydantic import Field

from gazelock.hardware.trackers.base import ScheduledTracker, Surroundings, Tracker, gaze_rows
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms.gaze.sampling import GAP_IN_STEPS, usual_step_s
from gazelock.paradigms.geometry import Floats

BLOCK_SAMPLES: Final = 64
LONGEST_PLAYED_GAP_S: Final = 1.0
# The jump from the last sample to the first is not an eye movement, so it is hidden in a gap.
SEAM_S: Final = 0.05


class PlaybackSettings(TrackerSettings):
    title = "Recorded gaze, played back"
    is_real = False
    calibration = "none"

    path: str = Field(min_length=1, description="The gaze file or recording, relative to the rig file")

    def open(self, surroundings: Surroundings) -> Tracker:
        time_s, position_deg = surroundings.read_gaze(Path(self.path))
        return PlaybackTracker(time_s, position_deg, self.delay_s, surroundings.clock.now_s())


class PlaybackTracker(ScheduledTracker):
    """Positions are centred on their median: the recording stands for fixation of the screen's centre."""

    def __init__(self, time_s: Floats, position_deg: Floats, delay_s: float, start_s: float) -> None:
        super().__init__(1 / usual_step_s(time_s), delay_s)
        step_s = 1 / self.rate_hz
        until_next_s = np.minimum(
            np.r_[np.diff(time_s), SEAM_S + GAP_IN_STEPS * step_s], LONGEST_PLAYED_GAP_S
        )
        slots = np.where(until_next_s > GAP_IN_STEPS * step_s, np.round(until_next_s / step_s), 1).astype(int)
        played_s = np.cumsum(np.r_[0, np.repeat(until_next_s / slots, slots)])
        self._loop_s, self._played_s = played_s[-1], played_s[:-1]
        self._samples = np.full((slots.sum(), 3), np.nan)
        centred_deg = position_deg - np.nanmedian(position_deg, axis=0)
        self._samples[np.cumsum(slots) - slots] = np.column_stack([time_s, centred_deg])
        self._start_s = start_s

    def _more_rows(self) -> Floats:
        loop, index = np.divmod(self._samples_made + np.arange(BLOCK_SAMPLES), len(self._samples))
        time_s = self._start_s + loop * self._loop_s + self._played_s[index]
        return gaze_rows(time_s, self._samples[index, 1:], self._samples[index, 0])
