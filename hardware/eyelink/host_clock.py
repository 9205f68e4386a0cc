"""The Host PC's clock, read between two readings of ours."""

import math
import statistics
from collections import deque
from collections.abc import Callable
from typing import Final

from gazelock.hardware.clock import Clock

EVERY_S: Final = 0.2
READINGS: Final = 5
# The median of these lags by 0.4 s, in which a clock that drifts by 100 ppm moves 0.04 ms.
KEPT: Final = 5


class HostClock:
    def __init__(self, host_time_us: Callable[[], float], clock: Clock) -> None:
        self._host_time_us, self._clock = host_time_us, clock
        self._offsets_s: deque[float] = deque(maxlen=KEPT)
        self._measured_s = -math.inf
        self._widest_s = 0.0
        self.offset_s = 0.0
        """Session time less the Host PC's."""
        self.follow(clock.now_s())
        self._first = self._measured_s, self.offset_s

    @property
    def facts(self) -> dict[str, float]:
        elapsed_s = self._measured_s - self._first[0]
        return {
            "clock_offset_s": self.offset_s,
            "clock_drift_ppm": 1e6 * (self._first[1] - self._offsets_s[-1]) / elapsed_s if elapsed_s else 0.0,
            "clock_bracket_s": self._widest_s,
        }

    def follow(self, now_s: float) -> None:
        if now_s < self._measured_s + EVERY_S:
            return
        if now_s > self._measured_s + KEPT * EVERY_S:
            self._offsets_s.clear()
        width_s, offset_s = min(self._bracket() for _ in range(READINGS))
        self._offsets_s.append(offset_s)
        self.offset_s = statistics.median(self._offsets_s)
        self._measured_s, self._widest_s = now_s, max(self._widest_s, width_s)

    def _bracket(self) -> tuple[float, float]:
        before_s, host_us, after_s = self._clock.now_s(), self._host_time_us(), self._clock.now_s()
        return after_s - before_s, (before_s + after_s) / 2 - host_us / 1e6
