"""The session clock: the machine's monotonic clock, which every process shares, from a common origin."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Clock:
    origin_s: float

    def now_s(self) -> float:
        return time.perf_counter() - self.origin_s

    def sleep_until(self, time_s: float) -> None:
        if (left_s := time_s - self.now_s()) > 0:
            time.sleep(left_s)


def set_urgency(urgent: bool) -> None:
    """Put this process, and the threads it starts, ahead of or behind the rest, where that is allowed."""
    if sys.platform == "win32":
        priority = psutil.HIGH_PRIORITY_CLASS if urgent else psutil.BELOW_NORMAL_PRIORITY_CLASS
    else:
        priority = -15 if urgent else 15
    with suppress(psutil.AccessDenied):
        psutil.Process().nice(priority)
