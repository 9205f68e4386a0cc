"""What the engine carries from one trial to the next."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gazelock.app.engine.stage import Frame
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.phases import GazePath


class Memory:
    def __init__(self, rows: Sequence[Mapping[str, Any]]) -> None:
        self.rows = list(rows)
        self.paths: deque[GazePath] = deque(maxlen=20)
        self._misses_deg: deque[Point] = deque(maxlen=15)

    def add_path(self, trial: int, frames: Sequence[Frame]) -> None:
        start_s, (x_deg, y_deg) = frames[0].flip_s, frames[0].gaze_deg
        moved_deg = [(frame.gaze_deg[0] - x_deg, frame.gaze_deg[1] - y_deg) for frame in frames]
        self.paths.append(GazePath(trial, [frame.flip_s - start_s for frame in frames], moved_deg))

    def add_fixation(self, target_deg: Point, gaze_deg: Point) -> None:
        self._misses_deg.append((gaze_deg[0] - target_deg[0], gaze_deg[1] - target_deg[1]))

    def tracker_offset_deg(self) -> Point:
        """The tracker's slow error: the median miss of recent fixations, as one may be the eye's."""
        x_deg, y_deg = np.median(self._misses_deg or [(0.0, 0.0)], axis=0).tolist()
        return x_deg, y_deg
