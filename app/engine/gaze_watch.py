"""The engine's running knowledge of the gaze."""

import math
from typing import Final

from gazelock.app.engine.ports import World
from gazelock.paradigms.gaze.online import GazeEvent, OnlineDetector
from gazelock.paradigms.geometry import Point

SILENT_AFTER_S: Final = 0.15
# Some trackers skip lost samples rather than report them.
SKIPPED_AFTER_S: Final = 0.05


class GazeWatch:
    def __init__(self, world: World) -> None:
        self._world = world
        self._detector = OnlineDetector(world.gaze_rate_hz)
        self._skipped_after_s = max(SKIPPED_AFTER_S, 3 / world.gaze_rate_hz)
        self._arrived_s = -math.inf
        self.position_deg: Point = (0.0, 0.0)
        """The newest tracked position, held while the eye is lost."""
        self.position_time_s = math.nan
        self.newest_time_s = math.nan
        self.newest_counter = -1
        self.tracked = False
        self.silent = True
        self.events: list[GazeEvent] = []
        """Ended saccades and blinks. The engine clears it between trials."""

    @property
    def in_saccade(self) -> bool:
        return self._detector.moving_since_s is not None

    def update(self, now_s: float) -> None:
        rows = self._world.read_gaze(now_s)
        if len(rows):
            self._arrived_s = now_s
            push = self._detector.push
            for counter, time_s, x_deg, y_deg in rows[:, :4].tolist():  # noqa: B007
                if time_s - self.newest_time_s > self._skipped_after_s:
                    self.events.append(GazeEvent("blink", self.newest_time_s, time_s, math.nan))
                self.newest_time_s = time_s
                if event := push(time_s, x_deg, y_deg):
                    self.events.append(event)
                self.tracked = math.isfinite(x_deg + y_deg)
                if self.tracked:
                    self.position_deg, self.position_time_s = (x_deg, y_deg), time_s
            self.newest_counter = int(counter)
        self.silent = now_s - self._arrived_s > SILENT_AFTER_S

    def events_in(self, start_s: float, end_s: float) -> list[GazeEvent]:
        """Events that overlap a span. One still going on has no amplitude yet and ends at infinity."""
        events = list(self.events)
        if self._detector.blink_since_s is not None:
            events.append(GazeEvent("blink", self._detector.blink_since_s, math.inf, math.nan))
        if self._detector.moving_since_s is not None:
            events.append(GazeEvent("saccade", self._detector.moving_since_s, math.inf, math.nan))
        return [event for event in events if event.onset_s < end_s and event.offset_s > start_s]
