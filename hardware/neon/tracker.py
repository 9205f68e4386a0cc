"""The Neon as a tracker: a thread keeps the link, and these methods only touch what it has left."""

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from gazelock.hardware.clock import Clock
from gazelock.hardware.neon.link import Link
from gazelock.hardware.neon.markers import screen_markers
from gazelock.hardware.neon.packets import run_quietly
from gazelock.hardware.trackers.base import NO_SAMPLES, Surroundings, Tracker
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats

if TYPE_CHECKING:
    from gazelock.hardware.trackers.neon import NeonSettings

# Each step within has a limit of its own, and these exceed their sums.
OPEN_S: Final = 60.0
CLOSE_S: Final = 20.0


class NeonTracker(Tracker):
    def __init__(self, settings: "NeonSettings", surroundings: Surroundings) -> None:
        self.markers = screen_markers(settings, surroundings.rig.screen)
        self._link = Link(settings, surroundings)
        self._settled, self._stopping = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._keep_link, name="neon", daemon=True)
        self._thread.start()
        try:
            if not self._settled.wait(OPEN_S):
                raise GazelockError("The Neon did not start in time. Restart the Companion app.")
            if self._failure:
                raise self._failure
        except BaseException:
            self.close()
            raise
        self.rate_hz = self._link.gaze.rate_hz

    @property
    def facts(self) -> Mapping[str, Any]:
        return self._link.facts

    def read(self, now_s: float) -> Floats:
        gaze = self._link.gaze
        gaze.arrived.clear()
        if self._failure and not gaze.rows:
            raise self._failure
        rows = [gaze.rows.popleft() for _ in range(len(gaze.rows))]
        return np.concatenate(rows) if rows else NO_SAMPLES

    def wait(self, clock: Clock, limit_s: float) -> None:
        self._link.gaze.arrived.wait(limit_s)

    def note(self, text: str, time_s: float) -> None:
        self._link.recording.note(text, time_s)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(CLOSE_S)

    def _keep_link(self) -> None:
        try:
            run_quietly(self._link.run(self._settled.set, self._stopping.is_set))
        except Exception as error:
            self._failure = error
        finally:
            self._settled.set()
