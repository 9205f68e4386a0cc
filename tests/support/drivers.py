"""Opening a tracker's driver in the test's own process."""

import os
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from gazelock.hardware.clock import Clock
from gazelock.hardware.rig import load_rig
from gazelock.hardware.trackers.base import Surroundings
from gazelock.paradigms import tables

SCREEN_KEYS = {"width_px": 1920, "height_px": 1080, "width_cm": 53.3, "height_cm": 30, "distance_cm": 65}


def rig_with(tracker=None, **overrides):
    values = {f"screen.{key}": value for key, value in SCREEN_KEYS.items()}
    return load_rig("sim-neon-60", values | {"tracker": tracker or {}} | overrides)


SCREEN = rig_with().screen


class Reader:
    """Reads as the tracker's process does, and keeps everything."""

    def __init__(self, tracker, clock, said):
        self.tracker, self.clock, self.said = tracker, clock, said
        self.rows = np.empty((0, len(tables.GAZE)))

    def read(self):
        self.rows = np.concatenate([self.rows, rows := self.tracker.read(self.clock.now_s())])
        return rows

    def until(self, condition, limit_s=30):
        deadline_s = time.monotonic() + limit_s
        self.read()
        while not condition():
            assert time.monotonic() < deadline_s, f"waited too long; it said {self.said}"
            self.tracker.wait(self.clock, 0.02)
            self.read()

    def fresh(self, count=20, after_s=0.02):
        """The next samples of the eye as it is from now on."""
        start_s = self.clock.now_s() + after_s
        self.until(lambda: (self.rows[:, tables.TIME] > start_s).sum() >= count)
        return self.rows[self.rows[:, tables.TIME] > start_s]

    def has_said(self, words):
        return any(words in text for text in self.said)


@contextmanager
def environment_of(device):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in device.environment.items():
            patch.setenv(name, value)
        patch.setattr(sys, "path", [*device.environment.get("PYTHONPATH", "").split(os.pathsep), *sys.path])
        known = "pylink" in sys.modules
        try:
            yield
        finally:
            if not known:
                sys.modules.pop("pylink", None)


@contextmanager
def opened(device, recording, **overrides):
    """`overrides` are dotted keys of the rig."""
    rig, clock, said = rig_with(device.settings, **overrides), Clock(time.perf_counter() - 7), []
    surroundings = Surroundings(rig, clock, recording, say=said.append)
    with environment_of(device), closing(rig.tracker.open(surroundings)) as tracker:
        yield Reader(tracker, clock, said)
