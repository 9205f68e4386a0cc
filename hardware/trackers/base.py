"""What every source of gaze offers, and what it is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Protocol

import numpy as np

from gazelock.hardware.clock import Clock
from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats, Point

if TYPE_CHECKING:
    from gazelock.hardware.rig import Rig

NO_SAMPLES: Final = np.empty((0, len(tables.GAZE)))


class Marker(NamedTuple):
    """A black and white pattern that stays on the screen. Pixels count from the top left."""

    left_px: int
    top_px: int
    cell_px: int
    cells: Sequence[Sequence[int]]
    """Rows from the top, 1 for white, with any margin that it needs."""


class SetupScreen(Protocol):
    """The participant's window, lent to a vendor's calibration. Call it at least once a second."""

    def show(self, target_deg: Point | None = None, text: str = "") -> None: ...

    def keys(self) -> list[str]:
        """Pressed since the last call, by PsychoPy's names. 'escape' repeats once the session is stopping."""


@dataclass(frozen=True)
class Surroundings:
    rig: "Rig"
    clock: Clock
    recording: Path
    """The session's file. A device's own files go beside it, and never over one another."""
    seed: int = 0
    say: Callable[[str], None] = lambda text: None
    """Tell the operator, and the recording, in a sentence with what to do. Any thread may call it."""
    read_gaze: Callable[[Path], tuple[Floats, Floats]] = field(
        default=lambda path: (np.empty(0), np.empty((0, 2)))
    )
    """The times and positions in a gaze file."""


class Tracker:
    """A source that loses its device says so, returns no samples, and keeps trying to reconnect."""

    rate_hz: float
    markers: Sequence[Marker] = ()

    @property
    def facts(self) -> Mapping[str, Any]:
        """Model, versions and clock fit, as JSON values. Stored as they stand at the end."""
        return {}

    def read(self, now_s: float) -> Floats:
        """Every sample that has arrived since the last call, in order, as rows of the gaze table.

        It never waits. Times are on the session clock, and a lost eye is NaN.
        """
        raise NotImplementedError

    def wait(self, clock: Clock, limit_s: float) -> None:
        """Return as soon as there may be a new sample, and within `limit_s`."""
        now_s = clock.now_s()
        clock.sleep_until(min((int(now_s * self.rate_hz) + 1) / self.rate_hz, now_s + limit_s))

    def note(self, text: str, time_s: float) -> None:
        """Put a message in the device's own recording. It never waits."""

    def calibrate(self, screen: SetupScreen) -> None:
        """Run the vendor's calibration, if the settings say `own`, and go back to giving samples."""
        raise NotImplementedError

    def close(self) -> None:
        """End the device's own recording and fetch its files. Called however the session ends."""


def gaze_rows(time_s: Floats, position_deg: Floats, device_time_s: Floats) -> Floats:
    """Rows for a source with one position and no pupil. The publisher fills in the counter."""
    rows = np.full((len(time_s), len(tables.GAZE)), np.nan)
    rows[:, tables.TIME], rows[:, tables.POSITION], rows[:, -1] = time_s, position_deg, device_time_s
    return rows


def eye_rows(time_s: Floats, eyes: Mapping[str, Floats], device_time_s: Floats, driving_eye: str) -> Floats:
    """Rows from x, y and pupil of `left`, `right` or both.

    Unless one is named, the gaze is their mean. It is missing while either is, since falling back on the
    other eye would move the stimulus by their disagreement.
    """
    driving = [eyes[driving_eye]] if driving_eye in eyes else list(eyes.values())
    rows = gaze_rows(time_s, np.mean(driving, axis=0)[:, :2], device_time_s)
    for name, values in eyes.items():
        rows[:, tables.EYE_AND_PUPIL[name]] = values
    return rows


class ScheduledTracker(Tracker):
    """A source whose samples are known ahead of time, and released once their delay has passed."""

    def __init__(self, rate_hz: float, delay_s: float) -> None:
        self.rate_hz, self._delay_s = rate_hz, delay_s
        self._rows: Floats = NO_SAMPLES
        self._time_s: Floats = np.empty(0)
        self._released = self._samples_made = 0

    def _more_rows(self) -> Floats:
        raise NotImplementedError

    def read(self, now_s: float) -> Floats:
        until_s = now_s - self._delay_s
        while not len(self._time_s) or self._time_s[-1] <= until_s:
            more = self._more_rows()
            more[:, tables.COUNTER] = self._samples_made + np.arange(len(more))
            self._samples_made += len(more)
            self._rows = np.concatenate([self._rows[self._released :], more])
            self._time_s = self._rows[:, tables.TIME].copy()
            self._released = 0
        first = self._released
        self._released = max(first, int(self._time_s.searchsorted(until_s, "right")))
        return self._rows[first : self._released]

    def wait(self, clock: Clock, limit_s: float) -> None:
        clock.sleep_until(min(float(self._time_s[self._released]) + self._delay_s, clock.now_s() + limit_s))
