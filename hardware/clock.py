"""The session clock: the machine's monotonic clock, which every process shares, from a common origin."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    origin_s: float

    def now_s(self) -> float:
        return time.perf_counter() - self.origin_s

    def sleep_until(self, time_s: float) -> None:
        if (left_s := time_s - self.now_s()) > 0:
            time.sleep(left_s)
