"""What every source of gaze offers."""

from typing import Protocol

import numpy as np

from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats


class Tracker(Protocol):
    rate_hz: float

    def read(self, now_s: float) -> Floats:
        """Every sample that has arrived since the last call, as rows of the gaze table. Never waits."""

    def next_due_s(self, now_s: float) -> float:
        """When to call `read` again."""


def gaze_rows(first: int, time_s: Floats, position_deg: Floats, device_time_s: Floats) -> Floats:
    """Rows for a source with one position and no pupil, counted from `first`."""
    rows = np.full((len(time_s), len(tables.GAZE)), np.nan)
    rows[:, tables.COUNTER] = first + np.arange(len(time_s))
    rows[:, tables.TIME], rows[:, tables.POSITION], rows[:, -1] = time_s, position_deg, device_time_s
    return rows


class ScheduledTracker:
    """A source whose samples are known ahead of time, and released once their delay has passed."""

    def __init__(self, rate_hz: float, delay_s: float) -> None:
        self.rate_hz, self._delay_s = rate_hz, delay_s
        self._rows: Floats = np.empty((0, len(tables.GAZE)))
        self._time_s: Floats = np.empty(0)
        self._released = 0

    def _more_rows(self) -> Floats:
        raise NotImplementedError

    def read(self, now_s: float) -> Floats:
        until_s = now_s - self._delay_s
        while not len(self._time_s) or self._time_s[-1] <= until_s:
            self._rows = np.concatenate([self._rows[self._released :], self._more_rows()])
            self._time_s = self._rows[:, tables.TIME].copy()
            self._released = 0
        first = self._released
        self._released = max(first, int(self._time_s.searchsorted(until_s, "right")))
        return self._rows[first : self._released]

    def next_due_s(self, now_s: float) -> float:
        return float(self._time_s[self._released]) + self._delay_s
