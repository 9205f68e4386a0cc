"""A driver's samples as the session gets them: calibrated, on a clock that only runs forward."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Final

import numpy as np

from gazelock.hardware.calibration import EYE_COLUMNS, Correction
from gazelock.hardware.trackers import simulated
from gazelock.hardware.trackers.base import Tracker
from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats

# Anything beyond is an error code. One given in pixels or screen widths comes to just under 90°.
FARTHEST_DEG: Final = 70.0
# A clock fit can put a sample a little in the future, and a stalled link can deliver late.
EARLIEST_S, LATEST_S = 0.02, 10.0
WARN_EVERY_S: Final = 30.0


class Feed:
    def __init__(
        self, tracker: Tracker, hidden_delay_s: float | None, mark: Callable[[str, Mapping[str, Any]], None]
    ) -> None:
        """`hidden_delay_s` is a real tracker's, from the eye to its timestamp. Others' are trusted."""
        self.tracker, self._hidden_delay_s, self._mark = tracker, hidden_delay_s, mark
        self._matrices: dict[str, Floats] = {}
        self._new_correction: Correction | None = None
        self._last_time_s = self._warned_s = -math.inf

    def obey(self, kind: str, fields: Mapping[str, Any]) -> None:
        if kind == "correct":
            self._new_correction = fields["correction"]
        elif kind == "note":
            self.tracker.note(fields["text"], fields["time_s"])
        elif kind == "look_at" and isinstance(self.tracker, simulated.SimulatedTracker):
            self.tracker.eye.look_at(**fields)

    def read(self, now_s: float) -> Floats:
        rows = self.tracker.read(now_s)
        if not len(rows):
            return rows
        if self._hidden_delay_s is not None:
            rows = self._made_sane(rows.copy(), now_s, self._hidden_delay_s)
        if self._new_correction is not None:
            self._adopt(self._new_correction, float(rows[0, tables.TIME]))
        if self._matrices:
            rows = rows.copy()
            for eye, matrix in self._matrices.items():
                rows[:, EYE_COLUMNS[eye]] = rows[:, EYE_COLUMNS[eye]] @ matrix[:2] + matrix[2]
        return rows

    def _adopt(self, correction: Correction, time_s: float) -> None:
        for eye in sorted(self._matrices.keys() | correction.keys()):
            names = [f"{axis}_{term}" for axis in "xy" for term in ("x", "y", "offset_deg")]
            terms = np.ravel(correction.get(eye, np.eye(2, 3))).tolist()
            self._mark("calibration", {"time_s": time_s, "eye": eye, **dict(zip(names, terms, strict=True))})
        self._matrices = {eye: np.array(matrix).T for eye, matrix in correction.items()}
        self._new_correction = None

    def _made_sane(self, rows: Floats, now_s: float, delay_s: float) -> Floats:
        """A sample whose time cannot be true keeps its own stamp and each eye, but drives nothing."""
        if not np.abs(np.nan_to_num(rows[:, 2:-1], posinf=1e9, neginf=1e9)).max() < FARTHEST_DEG:
            for columns in EYE_COLUMNS.values():
                rows[(np.abs(rows[:, columns]) >= FARTHEST_DEG).any(axis=1), columns] = np.nan
        time_s = rows[:, tables.TIME] - delay_s
        possible = (time_s < now_s + EARLIEST_S) & (time_s > now_s - LATEST_S)
        floor_s = max(self._last_time_s, now_s - LATEST_S)
        forward_s = np.maximum.accumulate(np.maximum(np.where(possible, time_s, -np.inf), floor_s))
        wrong = ~possible | (time_s < forward_s - EARLIEST_S)
        rows[:, tables.TIME], self._last_time_s = forward_s, forward_s[-1]
        if wrong.any():
            rows[wrong, tables.POSITION] = np.nan
            if now_s > self._warned_s + WARN_EVERY_S:
                self._warned_s = now_s
                text = (
                    "The tracker's clock has jumped, so its gaze counts as lost. If that lasts, restart it."
                )
                self._mark("message", {"time_s": now_s, "text": text})
        return rows
