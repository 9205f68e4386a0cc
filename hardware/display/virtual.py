"""A display that draws nothing and never waits: the clock of a simulation."""

from collections.abc import Callable, Iterable, Sequence
from typing import Final

from gazelock.hardware.trackers.base import Marker
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.scene import Scene, Texture

# How long before the flip the gaze is read: the late latch on a fast graphics card.
LATCH_LEAD_S: Final = 0.001


class VirtualDisplay:
    def __init__(self, refresh_hz: float, start_s: float = 0.0, lead_s: float = LATCH_LEAD_S) -> None:
        self.markers: Sequence[Marker] = ()
        self.patch_is_lit = False
        self.before_latch: Callable[[], None] = lambda: None
        self._lead_s = lead_s
        self.period_s = 1 / refresh_hz
        self._start_s = self._now_s = start_s
        self._flips = 0

    def now_s(self) -> float:
        return self._now_s

    def load(self, textures: Iterable[Texture]) -> None:
        pass

    def latch(self) -> float:
        flip_s = self._start_s + (self._flips + 1) * self.period_s
        self._now_s = flip_s - self._lead_s
        return flip_s

    def present(self, scene: Scene, gaze_deg: Point) -> tuple[float, int, float]:
        self._flips += 1
        self._now_s = self._start_s + self._flips * self.period_s
        return self._now_s, 0, self._lead_s

    def key_presses(self) -> Sequence[tuple[str, float]]:
        return ()
