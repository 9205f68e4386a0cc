"""The frame loop: latch the gaze, decide whether the phase goes on, draw, flip, record."""

import math
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from gazelock.app.engine.gaze_watch import GazeWatch
from gazelock.app.engine.ports import Display, World
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.phases import Moment, Phase

STOP_KEY: Final = "escape"
PAUSE_KEY: Final = "p"


class Frame(NamedTuple):
    flip_s: float
    missed: int
    counter: int
    is_first: bool
    gaze_deg: Point


class Stage:
    def __init__(self, display: Display, world: World) -> None:
        self.display, self.world = display, world
        self.gaze = GazeWatch(world)
        self.now = Moment()
        self.presses: list[tuple[str, float]] = []
        self.stop_requested = False
        self.pause_requested = False
        self._expected_flip_s: float | None = None

    def frames(self, phase: Phase, trial: float = math.nan) -> Iterator[Frame]:
        """Show the phase, yielding after each flip, until it is met or times out.

        The gaze that ends a phase also places the next phase's first frame, so a change costs no refresh.
        """
        display, world, gaze, now, until = self.display, self.world, self.gaze, self.now, phase.until
        onset_s: float | None = None
        while True:
            if self._expected_flip_s is None:
                self._expected_flip_s = display.latch()
                gaze.update(display.now_s())
            if onset_s is not None:
                now.elapsed_s = self._expected_flip_s - onset_s + display.period_s / 2
                now.gaze_deg, now.tracked, now.in_saccade = gaze.position_deg, gaze.tracked, gaze.in_saccade
                if until.met(now) or now.elapsed_s > until.timeout_s:
                    return
            drawn_for_deg = gaze.position_deg
            if phase.playback:
                drawn_for_deg = phase.playback.at(0.0 if onset_s is None else now.elapsed_s)
            flip_s, missed, draw_s = display.present(phase.scene, drawn_for_deg)
            self._expected_flip_s = None
            row = (flip_s, trial, phase.scene.id, gaze.position_time_s, *drawn_for_deg, missed > 0, draw_s)
            frame = Frame(flip_s, missed, world.frame(row), onset_s is None, gaze.position_deg)
            if onset_s is None:
                onset_s = flip_s
                self._announce(phase, trial, flip_s)
            self._read_keys()
            yield frame

    def forget_latch(self) -> None:
        """After work between frames, when the latched gaze has gone stale."""
        self._expected_flip_s = None

    def first_press(self, keys: Mapping[str, str], since_s: float) -> tuple[str, float] | None:
        return next(
            ((keys[key], time_s) for key, time_s in self.presses if key in keys and time_s >= since_s), None
        )

    def say(self, text: str) -> None:
        """Put a message in the recording."""
        self.world.mark("message", {"time_s": self.display.now_s(), "text": text})

    def _announce(self, phase: Phase, trial: float, onset_s: float) -> None:
        scene = phase.scene
        body = {"name": phase.name, "onset_s": onset_s, "scene": scene.id, "scene_json": scene.json}
        self.world.mark("phase", body if math.isnan(trial) else {"trial": trial, **body})
        if phase.look_at_deg is not None:
            self.world.look_at(phase.look_at_deg, onset_s)

    def _read_keys(self) -> None:
        for press in self.display.key_presses():
            self.presses.append(press)
            self.stop_requested |= press[0] == STOP_KEY
            self.pause_requested |= press[0] == PAUSE_KEY
        self.stop_requested |= self.world.stop_requested
