"""Where the eye will be while a frame is on screen.

A Kalman filter follows position, velocity and the tracker's lingering noise. In fixation it averages as long
as the measured noise warrants. A run of surprising samples opens it, so it does not lag a saccade. The
velocity is carried forward only as far as the newest raw samples bear it out.
"""

import math
from collections import deque
from typing import Final

from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.gaze.online import FARTHEST_DEG
from gazelock.paradigms.geometry import ARCMIN_DEG, Point

# The eye. These and the lead's constants are fitted to the tuning half of the prediction benchmark.
WALK_DEG2_PER_S: Final = 2 * 14 * ARCMIN_DEG**2
GLIDE_DEG_S, GLIDE_MEMORY_S = 0.035, 0.17
SPEED_CHANGE_PER_S: Final = 44.0

# Surprise is a running mean of the filter's misses. Its square counts beyond a multiple of its own median.
SURPRISE_S, SURPRISE_MEDIANS, MEDIAN_ADAPTS_S = 0.0022, 13.0, 0.1
SURPRISE_TO_POSITION_PER_S, SURPRISE_TO_VELOCITY_PER_S3 = 100.0, 2e10

# A saccade keeps its velocity for less time than drift does, and less still once it is slowing.
FAST_PERSISTS_S, SLOW_PERSISTS_S, SLOW_DEG_S = 0.0073, 0.034, 2.8
RECENT_SPEED_S, RECENT_SPEED_WEIGHT = 0.019, 0.3
SPAN_S, SPAN_SDS, MOST_SPEED_UP = 0.002, 1.5, 4.0
LONGEST_LEAD_DEG: Final = 3.0
FASTEST_EYE_DEG_S: Final = 900.0
STALE_S: Final = 0.1

SPIKE_DEG, SPIKE_SDS, HARDEST_DEG_S2 = 0.1, 6.0, 1e5
LONGEST_STEP_S: Final = 0.03
LID_OPENS_S: Final = 0.1
LEAST_NOISE_DEG2: Final = (0.01 * ARCMIN_DEG) ** 2
# The median of x² + y² for unit variance on each axis.
MEDIAN_SQUARE: Final = math.log(4)
STEP_MEDIAN_FACTOR: Final = 1.15
LONGEST_BATCH: Final = 64

_Sample = tuple[float, float, float]


class GazePredictor:
    """Push every sample, and ask once a frame. Before the first tracked sample the gaze is at the centre."""

    def __init__(self, rate_hz: float, noise: TrackerNoise) -> None:
        if not 0 < rate_hz < math.inf:
            raise ValueError(f"the sampling rate must be positive, not {rate_hz} Hz")
        self._period_s = period_s = 1 / rate_hz
        self._white_deg2 = noise.white_deg**2 + LEAST_NOISE_DEG2
        self._lingering_deg2 = noise.correlated_deg**2
        noise_kept = math.exp(-period_s / noise.memory_s)
        fresh_deg2 = self._lingering_deg2 * (1 - noise_kept**2)
        glide_kept = math.exp(-period_s / GLIDE_MEMORY_S)
        surprise_gain = 1 - math.exp(-period_s / SURPRISE_S)
        spike_deg = SPIKE_DEG + HARDEST_DEG_S2 * period_s**2
        self._constants = (
            max(LONGEST_STEP_S, 3 * period_s),
            (spike_deg + SPIKE_SDS * math.sqrt(self._white_deg2 + fresh_deg2)) ** 2,
            noise_kept,
            fresh_deg2,
            glide_kept,
            GLIDE_DEG_S**2 * (1 - glide_kept**2),
            surprise_gain,
            1 + period_s / MEDIAN_ADAPTS_S,
            1 - math.exp(-period_s / RECENT_SPEED_S),
        )
        self._unwhite_step_deg2 = fresh_deg2 + WALK_DEG2_PER_S * period_s
        self._step_deg2 = 2 * self._white_deg2 + self._unwhite_step_deg2
        miss_deg2 = self._white_deg2 + self._unwhite_step_deg2
        self._usual_surprise_deg2 = MEDIAN_SQUARE * miss_deg2 * surprise_gain / (2 - surprise_gain)
        self._span = max(1, round(SPAN_S * rate_hz))
        self._span_noise_deg2_s2 = 2 * self._white_deg2 * (SPAN_SDS * rate_hz / self._span) ** 2
        self._history: deque[_Sample] = deque(maxlen=2 * self._span + 1)
        self._waiting: list[_Sample] = []
        self._time_s = self._leads_from_s = -math.inf
        self._state = self._covariance = (0.0,) * 6
        self._surprise_and_speed = (0.0, 0.0, 0.0)
        self._is_lost = True
        self._was_far = False

    def push(self, time_s: float, x_deg: float, y_deg: float) -> None:
        """Take the next sample, NaN where it is missing."""
        self._waiting.append((time_s, x_deg, y_deg))
        if len(self._waiting) >= LONGEST_BATCH:
            self._filter()

    def at(self, time_s: float) -> Point:
        """The best estimate of the gaze at `time_s`, the middle of a frame's time on screen."""
        if self._waiting:
            self._filter()
        x_deg, y_deg, vx_deg_s, vy_deg_s, _, _ = self._state
        lead_s = self._lead_s(time_s - self._time_s, vx_deg_s, vy_deg_s)
        return x_deg + lead_s * vx_deg_s, y_deg + lead_s * vy_deg_s

    def _lead_s(self, ahead_s: float, vx: float, vy: float) -> float:
        """For how long to carry the velocity forward."""
        speed, history, span = math.hypot(vx, vy), self._history, self._span
        if self._is_lost or self._time_s < self._leads_from_s or len(history) <= 2 * span:
            return 0.0
        if not (0 < ahead_s < STALE_S and 1e-6 < speed < FASTEST_EYE_DEG_S):
            return 0.0
        # Two spans must agree: a spike, a mouse's step and a landed saccade each fail one.
        (t0, x0, y0), (t1, x1, y1), (t2, x2, y2) = history[0], history[span], history[-1]
        newer = ((x2 - x1) * vx + (y2 - y1) * vy) / max(t2 - t1, span * self._period_s)
        older = ((x1 - x0) * vx + (y1 - y0) * vy) / max(t1 - t0, span * self._period_s)
        # An open filter's velocity is as noisy as the samples, and then they must bear it out beyond chance.
        chance = speed * math.sqrt(min(self._covariance[3], self._span_noise_deg2_s2))
        borne_out = min(speed * speed, newer - chance, MOST_SPEED_UP * (older - chance))
        if borne_out <= 0:
            return 0.0
        borne_out *= min(1.0, (newer + chance) / older)
        doubt = speed * speed / (speed * speed + self._usual_surprise_deg2 / (SURPRISE_S * SURPRISE_S))
        share = doubt * borne_out / (speed * speed + RECENT_SPEED_WEIGHT * self._surprise_and_speed[2])
        persists_s = FAST_PERSISTS_S + (SLOW_PERSISTS_S - FAST_PERSISTS_S) * SLOW_DEG_S / (SLOW_DEG_S + speed)
        # A slow tracker's velocity is that of some time ago, and has faded since.
        share *= math.exp(min(0.0, SPAN_S - self._period_s) / (2 * persists_s))
        return min(share * persists_s * (1 - math.exp(-ahead_s / persists_s)), LONGEST_LEAD_DEG / speed)

    def _white_now_deg2(self) -> float:
        """The measured white noise, unless the latest steps show it to be much more or much less."""
        if len(self._history) > 1:
            (_, x0, y0), (_, x1, y1) = self._history[-2], self._history[-1]
            if (x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0) > MEDIAN_SQUARE * self._step_deg2:
                self._step_deg2 *= STEP_MEDIAN_FACTOR
            elif self._step_deg2 > LEAST_NOISE_DEG2:
                self._step_deg2 /= STEP_MEDIAN_FACTOR
        return max(min(self._white_deg2, self._step_deg2), self._step_deg2 / 3 - self._unwhite_step_deg2)

    def _filter(self) -> None:
        """Runs on a batch with the state in local names, because this is most of a frame's arithmetic.

        Both axes share one covariance, of position (p), velocity (v) and lingering noise (n).
        """
        longest_step_s, spike_deg2, kept, fresh, glide_kept, glide, gain, adapt, forget = self._constants
        x, y, vx, vy, nx, ny = self._state
        pp, pv, pn, vv, vn, nn = self._covariance
        surprise_x, surprise_y, recent_speed2 = self._surprise_and_speed
        last_s, period_s, usual, was_far = (
            self._time_s,
            self._period_s,
            self._usual_surprise_deg2,
            self._was_far,
        )
        white, history, is_lost = self._white_now_deg2(), self._history, False
        kept2, glide_kept2, both_kept = kept * kept, glide_kept * glide_kept, kept * glide_kept
        for sample in self._waiting:
            time_s, seen_x, seen_y = sample
            step_s = time_s - last_s
            miss_x, miss_y = seen_x - x - kept * nx, seen_y - y - kept * ny
            if not (step_s >= -period_s and step_s <= longest_step_s):
                if is_lost := not abs(seen_x) + abs(seen_y) < FARTHEST_DEG:
                    continue
                x, y, last_s, was_far = seen_x, seen_y, time_s, False
                vx = vy = nx = ny = pv = vn = surprise_x = surprise_y = recent_speed2 = 0.0
                nn, vv = self._lingering_deg2, GLIDE_DEG_S**2
                pp, pn = white + nn, -nn
                self._leads_from_s = time_s + LID_OPENS_S
                history.clear()
                history.append(sample)
                continue
            if step_s < period_s:
                step_s = period_s
            moved_x, moved_y = vx * step_s, vy * step_s
            miss_x -= moved_x
            miss_y -= moved_y
            if miss_x * miss_x + miss_y * miss_y < spike_deg2:
                is_lost = was_far = False
            else:
                # No eye gets this far in one step, so it takes a second sample to be believed.
                is_lost = not was_far or not abs(seen_x) + abs(seen_y) < FARTHEST_DEG
                was_far = abs(seen_x) + abs(seen_y) < FARTHEST_DEG
                if is_lost:
                    continue
            last_s = time_s
            history.append(sample)

            surprise_x += gain * (miss_x - surprise_x)
            surprise_y += gain * (miss_y - surprise_y)
            surprise = surprise_x * surprise_x + surprise_y * surprise_y
            speed2 = vx * vx + vy * vy
            recent_speed2 += forget * (speed2 - recent_speed2)

            moved_pv = pv + step_s * vv
            pp += step_s * (pv + moved_pv + WALK_DEG2_PER_S)
            pv = glide_kept * moved_pv
            pn = kept * (pn + step_s * vn)
            vv = glide_kept2 * vv + glide + SPEED_CHANGE_PER_S * speed2 * step_s
            vn *= both_kept
            nn = kept2 * nn + fresh
            if surprise > usual:
                usual *= adapt
                if (excess := surprise - SURPRISE_MEDIANS * usual) > 0.0:
                    pp += SURPRISE_TO_POSITION_PER_S * excess * step_s
                    vv += SURPRISE_TO_VELOCITY_PER_S3 * excess * step_s
            elif usual > LEAST_NOISE_DEG2:
                usual /= adapt

            seen_p, seen_v, seen_n = pp + pn, pv + vn, pn + nn
            total = seen_p + seen_n + white
            to_p, to_v, to_n = seen_p / total, seen_v / total, seen_n / total
            x += moved_x + to_p * miss_x
            y += moved_y + to_p * miss_y
            vx = glide_kept * vx + to_v * miss_x
            vy = glide_kept * vy + to_v * miss_y
            nx = kept * nx + to_n * miss_x
            ny = kept * ny + to_n * miss_y
            pp -= to_p * seen_p
            pv -= to_p * seen_v
            pn -= to_p * seen_n
            vv -= to_v * seen_v
            vn -= to_v * seen_n
            nn -= to_n * seen_n
        self._waiting.clear()
        self._state, self._covariance = (x, y, vx, vy, nx, ny), (pp, pv, pn, vv, vn, nn)
        self._surprise_and_speed = surprise_x, surprise_y, recent_speed2
        self._time_s, self._usual_surprise_deg2, self._was_far, self._is_lost = (
            last_s,
            usual,
            was_far,
            is_lost,
        )
