"""Our window with a stopwatch in it. Importing this module needs a display."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from pyglet import gl

from gazelock.app.bench.loops import FOLDER_VARIABLE, TIMES_FILE
from gazelock.hardware.display.window import WindowDisplay
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.scene import Scene


class TimedDisplay(WindowDisplay):
    """Leaves a row of `loops.TIMES` for each frame in the benchmark's folder."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._folder = Path(os.environ[FOLDER_VARIABLE])
        self._times: list[tuple[float, ...]] = []
        self._sample_s = self._called_s = self._issued_s = math.nan
        draw_call = gl.glRectf

        def timed_draw_call(*corners: float) -> None:
            self._called_s = self.now_s()
            draw_call(*corners)

        gl.glRectf = timed_draw_call

    def present(self, scene: Scene, gaze_deg: Point) -> tuple[float, int, float]:
        shown = super().present(scene, gaze_deg)
        spans_s = (self._called_s - self._latched_s, self._issued_s - self._latched_s)
        self._times.append((shown[0], *spans_s, self._sample_s))
        self._called_s = math.nan
        return shown

    def close(self) -> None:
        np.save(self._folder / TIMES_FILE, self._times)
        super().close()

    def _flip(self) -> tuple[float, float]:
        self._issued_s = self.now_s()
        return super()._flip()
