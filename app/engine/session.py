"""A session: instructions, trials in lockstep, breaks and pauses."""

import gc
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from gazelock.app.engine.memory import Memory, Past
from gazelock.app.engine.ports import Display, World
from gazelock.app.engine.stage import Stage
from gazelock.app.engine.trial import TrialRun
from gazelock.app.plan import Plan
from gazelock.paradigms.catalog import blame_file
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.phases import Moment, Phase
from gazelock.paradigms.schedule import Planned

CONTINUE_KEY: Final = "space"
PRESS_TO_GO_ON: Final = "\n\nPress SPACE to go on."
LOCKSTEP_WAIT_S: Final = 2.0
RIG_WAIT_S: Final = 300.0
PERSON_WAIT_S: Final = 3600.0
INVALID_BEFORE_PAUSE: Final = 8


class _Stopped(Exception):
    pass


@dataclass
class _When:
    condition: Callable[[], bool]
    timeout_s: float
    failure: str = ""

    def met(self, now: Moment) -> bool:
        return self.condition()


class Session:
    def __init__(self, plan: Plan, display: Display, world: World, past: Past) -> None:
        self._plan, self._world = plan, world
        self._stage = Stage(display, world)
        self._schedule = plan.schedule()
        self._schedule.restore(past.rows)
        self._memory = Memory(past)
        self._number = past.last_trial
        self._interval_from_s = display.now_s()
        self._trials_since_rest = 0
        self._invalid_in_a_row = 0

    def run(self) -> bool:
        """Returns whether every trial was run."""
        previous: Planned | None = None
        try:
            while planned := self._schedule.upcoming:
                self._rest(previous, planned)
                with blame_file(self._plan.protocol.paradigm):
                    self._run_trial(planned)
                previous = planned
        except _Stopped:
            self._stage.say("Stopped")
            return False
        self._stage.stop_requested = False
        self._show("interval", "", self._world.observers_are_done, LOCKSTEP_WAIT_S, stoppable=False)
        return True

    def _run_trial(self, planned: Planned) -> None:
        stage, plan = self._stage, self._plan
        self._number += 1
        run = TrialRun(stage, plan, planned, self._number, self._memory)
        self._world.prepare(self._number, run.trial.textures.values())
        stage.display.load(run.trial.textures.values())
        stage.forget_latch()
        self._wait_in_lockstep(planned.paradigm.iti_s)
        self._record_gaze_events()
        stage.presses.clear()
        gc.disable()
        try:
            row, answer = run.run()
        finally:
            gc.enable()
        self._interval_from_s = row["end_s"]
        self._memory.rows.append({**row, "response": answer["response"]})
        if run.path:
            self._memory.paths.append(run.path)
            self._world.keep_path(run.path)
        self._record_gaze_events()
        try:
            self._schedule.record(self._memory.rows[-1])
        # Planning the next block may fail, and must not take this trial with it.
        finally:
            if not math.isnan(self._schedule.latest_threshold):
                row["threshold"] = self._schedule.latest_threshold
            self._world.finish_trial(row, answer, self._schedule.finished, self._schedule.total)
        self._trials_since_rest += 1
        self._invalid_in_a_row = 0 if row["valid"] else self._invalid_in_a_row + 1

    def _record_gaze_events(self) -> None:
        for event in self._stage.gaze.events:
            self._world.mark(
                "gaze_event", {name: value for name, value in event._asdict().items() if value == value}
            )
        self._stage.gaze.events.clear()

    def _wait_in_lockstep(self, iti_s: float) -> None:
        stage, world = self._stage, self._world

        def is_ready() -> bool:
            waited_s = stage.display.now_s() - self._interval_from_s
            return waited_s >= iti_s and (
                waited_s >= LOCKSTEP_WAIT_S or (world.is_saved() and world.observers_are_done())
            )

        self._show("interval", "", is_ready, iti_s + LOCKSTEP_WAIT_S)
        while True:
            if not world.is_saved():
                self._wait_for_rig("the recorder", world.is_saved, "Check that the disk has room")
            elif stage.gaze.silent:
                self._wait_for_rig("the tracker", lambda: not stage.gaze.silent, "Check its power and cable")
            elif stage.pause_requested:
                self._wait_for_person("pause", "Paused.")
            else:
                return
            self._show("interval", "", lambda: False, iti_s)

    def _rest(self, previous: Planned | None, planned: Planned) -> None:
        if not self._plan.by_person:
            return
        progress = f"{self._schedule.finished} of {self._schedule.total} trials are done."
        if previous is None:
            practice = "\n\nThe first trials are for practice." if planned.block == 0 else ""
            self._wait_for_person("instructions", planned.paradigm.briefing() + practice)
        elif previous.block != planned.block:
            self._wait_for_person(
                "break", "That was the practice." if previous.block == 0 else f"End of the block. {progress}"
            )
        elif self._invalid_in_a_row >= INVALID_BEFORE_PAUSE and not self._stage.pause_requested:
            self._wait_for_person(
                "pause", "Several trials in a row were invalid.\nPlease call the experimenter."
            )
        elif self._trials_since_rest >= planned.paradigm.break_every:
            self._wait_for_person("break", f"Take a break. {progress}")

    def _wait_for_person(self, name: str, text: str) -> None:
        stage = self._stage
        stage.say(f"{name}: {text.splitlines()[0]}")
        stage.presses.clear()
        if not self._show(
            name,
            text + PRESS_TO_GO_ON,
            lambda: any(key == CONTINUE_KEY for key, _ in stage.presses),
            PERSON_WAIT_S,
        ):
            raise GazelockError("Nobody pressed SPACE for an hour, so the session was stopped.")
        stage.pause_requested = False
        self._trials_since_rest = self._invalid_in_a_row = 0
        self._interval_from_s = stage.display.now_s()

    def _wait_for_rig(self, part: str, is_back: Callable[[], bool], remedy: str) -> None:
        self._stage.say(f"pause: waiting for {part}")
        if not self._show("pause", f"One moment, please: waiting for {part}.", is_back, RIG_WAIT_S):
            raise GazelockError(f"The session stopped after waiting {RIG_WAIT_S:.0f} s for {part}. {remedy}.")

    def _show(
        self, name: str, text: str, condition: Callable[[], bool], limit_s: float, stoppable: bool = True
    ) -> bool:
        stage = self._stage
        for _ in stage.frames(
            Phase(name, self._plan.protocol.base.scene(text=text), _When(condition, limit_s))
        ):
            if stage.stop_requested and stoppable:
                raise _Stopped
        return condition()
