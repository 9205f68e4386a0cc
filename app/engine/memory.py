"""What the engine carries from one trial to the next."""

from collections import deque
from typing import Any, Final

import numpy as np
from pydantic import Field

from gazelock.paradigms.errors import Settings
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.phases import GazePath

REMEMBERED_PATHS: Final = 20
FEWEST_FIXATIONS: Final = 5


class Past(Settings):
    """What a session that starts, resumes or is restarted knows of the trials before."""

    rows: list[dict[str, Any]] = Field(
        default_factory=list, description="Each with the participant's response"
    )
    paths: list[GazePath] = Field(default_factory=list)
    last_trial: int = 0


class Memory:
    def __init__(self, past: Past) -> None:
        self.rows = list(map(dict, past.rows))
        self.paths = deque(past.paths, maxlen=REMEMBERED_PATHS)
        self._misses_deg: deque[Point] = deque(maxlen=15)

    def add_fixation(self, target_deg: Point, gaze_deg: Point) -> None:
        self._misses_deg.append((gaze_deg[0] - target_deg[0], gaze_deg[1] - target_deg[1]))

    def forget_fixations(self) -> None:
        self._misses_deg.clear()

    def tracker_offset_deg(self) -> Point:
        """The tracker's slow error: the median miss of recent fixations, as one may be the eye's."""
        if len(self._misses_deg) < FEWEST_FIXATIONS:
            return 0.0, 0.0
        x_deg, y_deg = np.median(self._misses_deg, axis=0).tolist()
        return x_deg, y_deg
