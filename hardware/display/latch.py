"""When to read the gaze: as late before the next refresh as recent frames show to be safe."""

from collections import deque
from typing import Final

import numpy as np

REMEMBERED_FRAMES: Final = 1024
RELEARN_EVERY: Final = 32
COVERED_PERCENTILE: Final = 99.5
# Long frames are few, so each miss is a larger share of them and is worth more spare time.
LEAST_SPARE_S, LEAST_SPARE_IN_PERIODS = 0.0005, 0.06
# A driver or compositor may need the frame earlier than its drawing shows. Misses reveal by how much.
SPARE_PER_MISS_S: Final = 0.0002
FRAMES_TO_FORGIVE_A_MISS: Final = 500


class LatchMargin:
    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._needed_s: deque[float] = deque(maxlen=REMEMBERED_FRAMES)
        self._usual_s = period_s / 2
        self._spare_s = self._least_spare_s = max(LEAST_SPARE_S, LEAST_SPARE_IN_PERIODS * period_s)
        self._frames = 0

    @property
    def margin_s(self) -> float:
        return min(self._usual_s + self._spare_s, self._period_s)

    def learn(self, needed_s: float, missed: bool) -> None:
        """`needed_s` runs from the planned wake-up until the frame was drawn."""
        if missed and needed_s < self.margin_s:
            self._spare_s = min(self._spare_s + SPARE_PER_MISS_S, self._period_s)
        else:
            self._spare_s = max(
                self._spare_s - SPARE_PER_MISS_S / FRAMES_TO_FORGIVE_A_MISS, self._least_spare_s
            )
        self._needed_s.append(needed_s)
        self._frames += 1
        if self._frames % RELEARN_EVERY == 0:
            self._usual_s = float(
                np.percentile(np.fromiter(self._needed_s, float), COVERED_PERCENTILE, method="lower")
            )
