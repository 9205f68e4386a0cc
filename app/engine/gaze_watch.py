"""The engine's running knowledge of the gaze."""

import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from gazelock.app.engine.ports import World
from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.gaze.online import GazeEvent, OnlineDetector
from gazelock.paradigms.gaze.predict import GazePredictor
from gazelock.paradigms.geometry import Floats, Point

SILENT_AFTER_S: Final = 0.15
# Some trackers skip lost samples rather than report them.
SKIPPED_AFTER_S: Final = 0.05
# A link that stalls and then catches up leaves no gap in the record, though the stimulus stood still.
STALE_AFTER_S: Final = 0.03
# Gaze that arrives this much older than usual is part of a backlog, or its clock was set back.
LATE_AFTER_S: Final = 0.05
ARRIVALS_FOR_USUAL_AGE: Final = 60


class GazeWatch:
    def __init__(self, world: World, noise: TrackerNoise, predict: bool) -> None:
        self._world = world
        self._detector = OnlineDetector(world.gaze_rate_hz)
        self._skipped_after_s = max(SKIPPED_AFTER_S, 3 / world.gaze_rate_hz)
        self._stale_after_s = max(STALE_AFTER_S, 3 / world.gaze_rate_hz)
        self.noise = noise
        self._predictor = GazePredictor(world.gaze_rate_hz, noise) if predict else None
        self._kept: list[Floats] | None = None
        self._arrived_s = -math.inf
        self._sample_deg: Point = (0.0, 0.0)
        self._first_ages_s: list[float] = []
        self._late_age_s, self._is_late = math.inf, False
        self.position_deg: Point = (0.0, 0.0)
        """Where the eye is expected while the next frame is lit, held while the eye is lost."""
        self.position_time_s = math.nan
        self.newest_time_s = math.nan
        self.newest_counter = -1
        self.tracked = False
        self.silent = self.stale = True
        self.events: list[GazeEvent] = []
        """Ended saccades and blinks. The engine clears it between trials."""

    @property
    def in_saccade(self) -> bool:
        return self._detector.moving_since_s is not None

    def tune(self, noise: TrackerNoise) -> None:
        self.noise = noise
        if self._predictor:
            self._predictor = GazePredictor(self._world.gaze_rate_hz, noise)
            self._predictor.push(self.position_time_s, *self.position_deg)

    @contextmanager
    def keeping(self) -> Iterator[list[Floats]]:
        """Collects the rows that arrive meanwhile."""
        self._kept = []
        try:
            yield self._kept
        finally:
            self._kept = None

    def take_samples(self, now_s: float) -> None:
        """Those that have arrived. Taking most of them early leaves `update` less to do."""
        rows = self._world.read_gaze(now_s)
        if len(rows):
            self._arrived_s = now_s
            if self._kept is not None:
                self._kept.append(rows)
            push, predictor = self._detector.push, self._predictor
            for counter, time_s, x_deg, y_deg in rows[:, :4].tolist():  # noqa: B007
                if time_s - self.newest_time_s > self._skipped_after_s:
                    self.events.append(GazeEvent("blink", self.newest_time_s, time_s, math.nan))
                self.newest_time_s = time_s
                if event := push(time_s, x_deg, y_deg):
                    self.events.append(event)
                if predictor:
                    predictor.push(time_s, x_deg, y_deg)
                self.tracked = math.isfinite(x_deg + y_deg)
                if self.tracked:
                    self._sample_deg, self.position_time_s = (x_deg, y_deg), time_s
            self.newest_counter = int(counter)
            self._judge_age(now_s - self.newest_time_s)

    def update(self, now_s: float, lit_s: float) -> None:
        self.take_samples(now_s)
        if not self._predictor:
            self.position_deg = self._sample_deg
        elif self.tracked:
            self.position_deg = self._predictor.at(lit_s)
        self.stale = self._is_late or now_s - self._arrived_s > self._stale_after_s
        self.silent = now_s - self._arrived_s > SILENT_AFTER_S

    def _judge_age(self, age_s: float) -> None:
        self._is_late = age_s > self._late_age_s
        if len(self._first_ages_s) < ARRIVALS_FOR_USUAL_AGE:
            self._first_ages_s.append(age_s)
            self._late_age_s = statistics.median(self._first_ages_s) + max(LATE_AFTER_S, self._stale_after_s)

    def events_in(self, start_s: float, end_s: float) -> list[GazeEvent]:
        """Events that overlap a span. One still going on has no amplitude yet and ends at infinity."""
        events = list(self.events)
        if self._detector.blink_since_s is not None:
            events.append(GazeEvent("blink", self._detector.blink_since_s, math.inf, math.nan))
        if self._detector.moving_since_s is not None:
            events.append(GazeEvent("saccade", self._detector.moving_since_s, math.inf, math.nan))
        return [event for event in events if event.onset_s < end_s and event.offset_s > start_s]
