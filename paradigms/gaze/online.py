"""Causal detection of saccades and blinks, one sample at a time, for any tracker.

A saccade pulls a quick running mean of position away from a slow one. The threshold on that lead is a
multiple of its own running median, so it follows the source's noise.
"""

import math
from collections import deque
from itertools import islice
from typing import Literal, NamedTuple

# Slow trackers are also the noisy ones, so the means span at least a number of samples.
QUICK_S, QUICK_SAMPLES = 0.002, 1.5
SLOW_S, SLOW_SAMPLES = 0.012, 6
LEAD_MEDIANS = 5.0
LEAD_FLOOR_DEG = 0.18  # far above drift, and below the lead of a 0.5 deg saccade
SPIKE_SHARE = 0.5  # of the threshold, which the sample before must pass too
ADAPT_S = 0.25
FIRST_NOISE_DEG = 0.1
LEAST_NOISE_DEG = 0.005

STILL_S = 0.004
STILL_DEG_S = 15.0
STILL_SDS = 3.0
AMPLITUDE_ERROR = 0.035  # a small saccade in noise is watched until it is known this well...
AVERAGE_S = 0.03  # ...but no longer than this
RISE_S = 0.025  # noise can hide this much of a saccade's start
WOBBLE_S = 0.12  # the eye oscillates after landing, so the threshold is raised, fading over this time,
WOBBLE_SHARE = 0.2  # by a share of the amplitude
WOBBLE_DEG = 0.7  # or at most this
HOLD_S = 0.025  # a mouse repeats its position between reports
LONGEST_FLIGHT_S = 0.25
LONGEST_STEP_S = 0.1  # a longer pause between samples starts afresh
LID_GAP_S = 0.02  # shorter losses are dropouts, without lid artefacts
LID_STILL_S = 0.03
HISTORY_S = 0.08
FARTHEST_DEG = 1e6  # anything beyond is an error code, and would overflow the means

_Sample = tuple[float, float, float]


class GazeEvent(NamedTuple):
    """A blink is any run of missing samples, with its lid artefacts; its amplitude is NaN."""

    kind: Literal["saccade", "blink"]
    onset_s: float
    offset_s: float
    amplitude_deg: float


def saccade_duration_s(amplitude_deg: float) -> float:
    return 0.021 + 0.0022 * amplitude_deg


class OnlineDetector:
    """Flags a saccade while it is in flight, and reports each event once it has ended.

    `moving_since_s` is the estimated onset of the saccade in flight and `lost_since_s` the onset of the
    current run of missing samples. Each is None otherwise, and at most one is set.
    """

    def __init__(self, rate_hz: float) -> None:
        if not 0 < rate_hz < math.inf:
            raise ValueError(f"the sampling rate must be positive, not {rate_hz} Hz")
        self.moving_since_s: float | None = None
        self.lost_since_s: float | None = None
        self._rate_hz = rate_hz
        self._quick = quick = 1 - math.exp(-1 / max(rate_hz * QUICK_S, QUICK_SAMPLES))
        self._slow = slow = 1 - math.exp(-1 / max(rate_hz * SLOW_S, SLOW_SAMPLES))
        # The median squared lead under white noise of unit variance on each axis.
        self._white_lead = math.log(4) * (
            quick / (2 - quick) + slow / (2 - slow) - 2 * quick * slow / (quick + slow - quick * slow)
        )
        self._span = self._samples(STILL_S)
        self._longest_step_s = max(LONGEST_STEP_S, 3 / rate_hz)
        self._history: deque[_Sample] = deque(maxlen=max(8, self._samples(HISTORY_S)))  # newest first
        self._time_s = -math.inf
        self._means = (0.0, 0.0, 0.0, 0.0)
        self._median_deg2 = FIRST_NOISE_DEG**2
        self._gain = 1.0
        self._least_gain = min(0.03, 1 / (rate_hz * ADAPT_S))
        self._origin_deg = (0.0, 0.0)
        self._samples_left = 0  # counted, not timed, so that a stopped clock cannot hold a state
        self._still_samples = 0
        self._landed_s = -math.inf
        self._wobble_deg = 0.0
        self._interrupted_s: float | None = None  # onset of a saccade that ran into missing samples
        self._blink_onset_s: float | None = None

    @property
    def blink_since_s(self) -> float | None:
        """The onset of a blink not yet reported: the eye is lost, or its lid is still opening."""
        return self.lost_since_s if self._blink_onset_s is None else self._blink_onset_s

    def push(self, time_s: float, x_deg: float, y_deg: float) -> GazeEvent | None:
        """Take the next sample, NaN where it is missing. Returns an event if one has just ended."""
        step_s = time_s - self._time_s
        self._time_s = time_s
        if not abs(x_deg) + abs(y_deg) < FARTHEST_DEG:
            if self.lost_since_s is None:
                self.lost_since_s = time_s
                self._interrupted_s, self.moving_since_s = self.moving_since_s, None
            return None
        if self.lost_since_s is not None:
            return self._regain((time_s, x_deg, y_deg), self.lost_since_s)
        if not 0 <= step_s <= self._longest_step_s:
            return self._jump((time_s, x_deg, y_deg))

        # The hot path is written out, because a call costs as much as the arithmetic.
        self._history.appendleft((time_s, x_deg, y_deg))
        quick_x, quick_y, slow_x, slow_y = self._means
        quick_x += self._quick * (x_deg - quick_x)
        quick_y += self._quick * (y_deg - quick_y)
        slow_x += self._slow * (x_deg - slow_x)
        slow_y += self._slow * (y_deg - slow_y)
        self._means = quick_x, quick_y, slow_x, slow_y
        lead_deg2 = (quick_x - slow_x) * (quick_x - slow_x) + (quick_y - slow_y) * (quick_y - slow_y)
        median_deg2, gain = self._median_deg2, self._gain
        if lead_deg2 > median_deg2:
            self._median_deg2 = median_deg2 * (1.0 + gain)
        elif median_deg2 > LEAST_NOISE_DEG * LEAST_NOISE_DEG:
            self._median_deg2 = median_deg2 / (1.0 + gain)
        if gain > self._least_gain:
            self._gain = gain / (1 + gain / 3)

        if self._blink_onset_s is not None:
            return self._reopen(self._blink_onset_s)
        if self.moving_since_s is not None:
            return self._fly(self.moving_since_s)
        if lead_deg2 > LEAD_FLOOR_DEG * LEAD_FLOOR_DEG and self._is_leaving():
            self._take_off()
        return None

    def _samples(self, duration_s: float) -> int:
        return max(1, round(duration_s * self._rate_hz))

    def _time_at(self, age: int) -> float:
        return self._history[min(age, len(self._history) - 1)][0]

    def _mean_deg(self, age: int, count: int) -> tuple[float, float]:
        """Of `count` samples, the newest of them `age` samples old."""
        age = min(age, len(self._history) - 1)
        _, xs_deg, ys_deg = zip(*islice(self._history, age, age + count), strict=True)
        return sum(xs_deg) / len(xs_deg), sum(ys_deg) / len(ys_deg)

    def _is_still(self, age: int) -> bool:
        span = self._span
        moved_deg = math.dist(self._mean_deg(age, span), self._mean_deg(age + span, span))
        error_deg = math.sqrt(2 * self._median_deg2 / self._white_lead / span)
        return moved_deg < max(STILL_DEG_S * span / self._rate_hz, STILL_SDS * error_deg)

    def _is_held(self) -> bool:
        """Whether the last change was a lone step between exact repeats, so that more may follow."""
        recent = [sample[1:] for sample in islice(self._history, self._samples(HOLD_S) + 2)]
        for age in range(1, len(recent) - 1):
            if recent[age] != recent[0]:
                return recent[age] == recent[age + 1]
        return False

    def _is_leaving(self) -> bool:
        quick_x, quick_y, slow_x, slow_y = self._means
        lead_x, lead_y = quick_x - slow_x, quick_y - slow_y
        lead_deg = math.hypot(lead_x, lead_y)
        wobble_deg = self._wobble_deg * max(0.0, 1 - abs(self._time_s - self._landed_s) / WOBBLE_S)
        limit_deg = max(LEAD_FLOOR_DEG, LEAD_MEDIANS * math.sqrt(self._median_deg2)) + wobble_deg
        # Where samples are quick enough to wait for, two must agree: a lone spike is not a saccade.
        return lead_deg > limit_deg and all(
            ((x_deg - slow_x) * lead_x + (y_deg - slow_y) * lead_y) / lead_deg > SPIKE_SHARE * limit_deg
            for _, x_deg, y_deg in islice(self._history, min(2, self._span))
        )

    def _take_off(self) -> None:
        age = 1
        while age < len(self._history) - 1 and not self._is_still(age):
            age += 1
        self.moving_since_s = self._time_at(age)
        self._origin_deg = self._mean_deg(max(age, self._samples(RISE_S)), self._samples(AVERAGE_S))
        self._samples_left = self._samples(LONGEST_FLIGHT_S)
        self._still_samples = 0

    def _fly(self, onset_s: float) -> GazeEvent | None:
        self._samples_left -= 1
        self._still_samples = self._still_samples + 1 if self._is_still(0) else 0
        if self._samples_left <= 0:
            return self._land(onset_s)
        if not self._still_samples or self._is_held():
            return None
        if self._still_samples < self._samples(AVERAGE_S):
            count = self._still_samples + self._span - 1
            amplitude_deg = math.dist(self._mean_deg(0, count), self._origin_deg)
            if self._median_deg2 / self._white_lead / count > (AMPLITUDE_ERROR * amplitude_deg) ** 2:
                return None
        return self._land(onset_s)

    def _land(self, onset_s: float) -> GazeEvent:
        count = max(1, self._still_samples + self._span - 1)
        end_deg = self._mean_deg(0, count)
        amplitude_deg = math.dist(end_deg, self._origin_deg)
        self._landed_s = max(onset_s, self._time_at(count - 1))
        self._wobble_deg = min(WOBBLE_DEG, WOBBLE_SHARE * amplitude_deg)
        self._rest((self._time_s, *end_deg))
        return GazeEvent("saccade", onset_s, self._landed_s, amplitude_deg)

    def _rest(self, sample: _Sample) -> None:
        """Forget the past, so that the next saccade is measured from here."""
        self._history.clear()
        self._history.append(sample)
        self._means = sample[1:] * 2
        self.moving_since_s = self._blink_onset_s = None
        self._still_samples = 0

    def _jump(self, sample: _Sample) -> GazeEvent | None:
        event = None
        if self._blink_onset_s is not None:
            event = self._end_blink(self._blink_onset_s)
        elif self.moving_since_s is not None:
            event = self._land(self.moving_since_s)
        self._rest(sample)
        return event

    def _regain(self, sample: _Sample, lost_s: float) -> GazeEvent | None:
        self.lost_since_s = None
        onset_s = self._blink_onset_s
        if onset_s is None and self._history and 0 <= sample[0] - self._time_at(0) < LID_GAP_S:
            # A dropout must not hide the saccade it falls in.
            self._history.appendleft(sample)
            self._samples_left -= 1
            self.moving_since_s = self._interrupted_s if self._samples_left > 0 else None
            return GazeEvent("blink", lost_s, max(lost_s, sample[0]), math.nan)
        if onset_s is None:
            onset_s = lost_s if self._interrupted_s is None else self._interrupted_s
            self._samples_left = self._samples(LONGEST_FLIGHT_S)
        self._rest(sample)
        self._blink_onset_s = onset_s
        return None

    def _reopen(self, onset_s: float) -> GazeEvent | None:
        self._samples_left -= 1
        self._still_samples = self._still_samples + 1 if self._is_still(0) else 0
        if self._samples_left > 0 and self._still_samples < self._samples(LID_STILL_S):
            return None
        return self._end_blink(onset_s)

    def _end_blink(self, onset_s: float) -> GazeEvent:
        self._landed_s = max(onset_s, self._time_at(self._still_samples))
        self._wobble_deg = WOBBLE_DEG
        self._rest((self._time_s, *self._mean_deg(0, self._still_samples + 1)))
        return GazeEvent("blink", onset_s, self._landed_s, math.nan)
