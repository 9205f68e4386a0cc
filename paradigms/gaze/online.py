"""Causal detection of saccades and blinks, one sample at a time, for any tracker."""

import math
from collections import deque
from typing import Literal, NamedTuple

# A saccade pulls a quick running mean of position away from a slow one. The threshold on their distance
# is a multiple of its own running median, so it follows the source's noise.
QUICK_S = 0.002
SLOW_S = 0.012
MEDIANS = 4.5
FLOOR_DEG = 0.17
ADAPT_S = 0.15
FIRST_NOISE_DEG = 0.15
LEAST_NOISE_DEG = 0.01

STILL_S = 0.006
STILL_DEG_S = 15.0
STILL_MEDIANS = 2.5
WOBBLE_S = 0.04  # the eye oscillates this long after landing...
WOBBLE_DEG = 0.8  # ...by up to this much
HOLD_S = 0.025  # a mouse repeats its position between reports
LONGEST_FLIGHT_S = 0.25
LONGEST_STEP_S = 0.1  # a longer pause between samples starts afresh
LID_GAP_S = 0.02  # shorter losses are dropouts, without lid artefacts
LID_STILL_S = 0.03
HISTORY_S = 0.08

_Sample = tuple[float, float, float]


class GazeEvent(NamedTuple):
    """A blink is any run of missing samples, with its lid artefacts; its amplitude is NaN."""

    kind: Literal["saccade", "blink"]
    onset_s: float
    offset_s: float
    amplitude_deg: float


class OnlineDetector:
    """Flags a saccade while it is in flight, and reports each event once it has ended."""

    def __init__(self, rate_hz: float) -> None:
        if not 0 < rate_hz < math.inf:
            raise ValueError(f"the sampling rate must be positive, not {rate_hz} Hz")
        self.moving_since_s: float | None = None
        self.lost_since_s: float | None = None
        self._rate_hz = rate_hz
        self._quick = 1 - math.exp(-1 / (rate_hz * QUICK_S))
        self._slow = 1 - math.exp(-1 / (rate_hz * SLOW_S))
        self._span = max(1, round(STILL_S * rate_hz))
        self._longest_step_s = max(LONGEST_STEP_S, 3 / rate_hz)
        self._history: deque[_Sample] = deque(maxlen=max(6, round(HISTORY_S * rate_hz)))
        self._time_s = -math.inf
        self._quick_x = self._quick_y = self._slow_x = self._slow_y = 0.0
        self._noise_deg2 = FIRST_NOISE_DEG**2
        self._gain = 1.0
        self._least_gain = min(0.05, 1 / (rate_hz * ADAPT_S))
        self._busy = False
        self._origin = (0.0, 0.0)
        self._samples_left = 0
        self._wobble_until_s = -math.inf
        self._blink_onset_s: float | None = None
        self._blink_offset_s = 0.0

    def push(self, time_s: float, x_deg: float, y_deg: float) -> GazeEvent | None:
        """Take the next sample, NaN where it is missing. Returns an event if one has just ended."""
        previous_s, self._time_s = self._time_s, time_s
        if not -1e6 < x_deg + y_deg < 1e6:
            return self._lose(time_s)
        if self.lost_since_s is not None:
            return self._regain(time_s, x_deg, y_deg)
        if not 0 <= time_s - previous_s <= self._longest_step_s:
            return self._jump(time_s, x_deg, y_deg)
        self._history.append((time_s, x_deg, y_deg))
        self._quick_x = quick_x = self._quick_x + self._quick * (x_deg - self._quick_x)
        self._quick_y = quick_y = self._quick_y + self._quick * (y_deg - self._quick_y)
        self._slow_x = slow_x = self._slow_x + self._slow * (x_deg - self._slow_x)
        self._slow_y = slow_y = self._slow_y + self._slow * (y_deg - self._slow_y)
        lead_deg2 = (quick_x - slow_x) * (quick_x - slow_x) + (quick_y - slow_y) * (quick_y - slow_y)
        noise_deg2, gain = self._noise_deg2, self._gain
        if lead_deg2 > noise_deg2:
            self._noise_deg2 = noise_deg2 * (1 + gain)
        elif noise_deg2 > LEAST_NOISE_DEG * LEAST_NOISE_DEG:
            self._noise_deg2 = noise_deg2 / (1 + gain)
        if gain > self._least_gain:
            self._gain = gain / (1 + gain / 3)
        if self._busy:
            return self._fly(time_s) if self._blink_onset_s is None else self._reopen(time_s)
        if (
            lead_deg2 > FLOOR_DEG * FLOOR_DEG
            and lead_deg2 > MEDIANS * MEDIANS * noise_deg2
            and (time_s > self._wobble_until_s or lead_deg2 > WOBBLE_DEG * WOBBLE_DEG)
        ):
            self._take_off()
        return None

    def _is_still(self, index: int) -> bool:
        """Over the span that ends at this negative index of the history."""
        history = self._history
        _, x0, y0 = history[max(index - self._span, -len(history))]
        _, x1, y1 = history[index]
        limit_deg = max(STILL_DEG_S * self._span / self._rate_hz, STILL_MEDIANS * math.sqrt(self._noise_deg2))
        return math.hypot(x1 - x0, y1 - y0) < limit_deg

    def _take_off(self) -> None:
        samples = list(self._history)
        index = -2
        while index > -len(samples) and not self._is_still(index):
            index -= 1
        self.moving_since_s = max(samples[index][0], self._wobble_until_s - WOBBLE_S)
        before = samples[: max(1, len(samples) + index - self._span + 1)]
        self._origin = _mean(before[-2 * self._span :])
        self._samples_left = math.ceil(LONGEST_FLIGHT_S * self._rate_hz)
        self._busy = True

    def _fly(self, time_s: float) -> GazeEvent | None:
        self._samples_left -= 1
        if self._samples_left > 0 and not self._is_still(-1):
            return None
        return self._land()

    def _land(self) -> GazeEvent | None:
        onset_s = self.moving_since_s
        if onset_s is None:
            return None
        landed = list(self._history)[-self._span - 1 :]
        x_deg, y_deg = _mean(landed[1:] or landed)
        offset_s = max(onset_s, landed[0][0])
        self._rest_at(x_deg, y_deg)
        self._wobble_until_s = offset_s + WOBBLE_S
        return GazeEvent("saccade", onset_s, offset_s, math.dist((x_deg, y_deg), self._origin))

    def _rest_at(self, x_deg: float, y_deg: float) -> None:
        self._quick_x = self._slow_x = x_deg
        self._quick_y = self._slow_y = y_deg
        self.moving_since_s = self._blink_onset_s = None
        self._busy = False

    def _jump(self, time_s: float, x_deg: float, y_deg: float) -> GazeEvent | None:
        event = self._land() if self._blink_onset_s is None else self._end_blink()
        self._history.clear()
        self._history.append((time_s, x_deg, y_deg))
        self._rest_at(x_deg, y_deg)
        self._wobble_until_s = -math.inf
        return event

    def _lose(self, time_s: float) -> GazeEvent | None:
        if self.lost_since_s is None:
            self.lost_since_s = time_s
            if self._blink_onset_s is None:
                self._blink_onset_s = time_s if self.moving_since_s is None else self.moving_since_s
            self.moving_since_s = None
        return None

    def _regain(self, time_s: float, x_deg: float, y_deg: float) -> GazeEvent | None:
        self.lost_since_s = None
        self._blink_offset_s = time_s
        self._history.clear()
        self._history.append((time_s, x_deg, y_deg))
        self._samples_left = math.ceil(LONGEST_FLIGHT_S * self._rate_hz)
        self._quick_x = self._slow_x = x_deg
        self._quick_y = self._slow_y = y_deg
        self._busy = True
        return None

    def _reopen(self, time_s: float) -> GazeEvent | None:
        self._samples_left -= 1
        if not self._is_still(-1):
            self._blink_offset_s = time_s
        if self._samples_left > 0 and time_s - self._blink_offset_s < LID_STILL_S:
            return None
        return self._end_blink()

    def _end_blink(self) -> GazeEvent | None:
        onset_s = self._blink_onset_s
        if onset_s is None:
            return None
        self._rest_at(self._quick_x, self._quick_y)
        return GazeEvent("blink", onset_s, max(onset_s, self._blink_offset_s), math.nan)


def _mean(samples: list[_Sample]) -> tuple[float, float]:
    return sum(s[1] for s in samples) / len(samples), sum(s[2] for s in samples) / len(samples)
