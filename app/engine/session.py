"""A session: instructions, trials in lockstep, breaks and pauses."""

import gc
import math
from typing import Any, Final

from gazelock.app.engine.calibrator import Calibrator
from gazelock.app.engine.memory import Memory, Past
from gazelock.app.engine.ports import Display, World
from gazelock.app.engine.prompts import GO_ON, PERSON_WAIT_S, PRESS_TO_GO_ON, Prompts, Stopped
from gazelock.app.engine.stage import Stage
from gazelock.app.engine.trial import TrialRun
from gazelock.app.plan import Plan
from gazelock.paradigms.catalog import blame_file
from gazelock.paradigms.schedule import WITHDRAWN, Planned
from gazelock.paradigms.seeds import derive_seed

LOCKSTEP_WAIT_S: Final = 2.0
INVALID_BEFORE_PAUSE: Final = 8
WHILE_RESTING: Final = {"c": "recalibrate", "r": "repeat"}


class Session:
    def __init__(self, plan: Plan, display: Display, world: World, past: Past) -> None:
        self._plan, self._world = plan, world
        self._stage = Stage(display, world, plan.rig)
        self._controls = self._stage.controls
        self._prompts = Prompts(self._stage, plan.protocol.base.background)
        self._memory = Memory(past)
        self._calibrator = Calibrator(
            self._stage,
            self._prompts,
            plan.rig,
            self._memory,
            derive_seed(plan.seed, "targets", past.last_trial),
        )
        self._restore_schedule()
        self._number = past.last_trial
        self._interval_from_s = display.now_s()
        self._trials_since_rest = self._invalid_in_a_row = 0
        self._trials_since_check = 0.0
        self._block: int | None = None
        """Of the last trial of this sitting."""

    def run(self) -> bool:
        """Returns whether every trial was run."""
        try:
            self._prompts.show("interval", lambda: not self._stage.gaze.silent, LOCKSTEP_WAIT_S)
            if self._plan.rig.calibrates:
                self._calibrate()
            while planned := self._schedule.upcoming:
                self._rest(planned)
                if self._clear_the_way() and planned is self._schedule.upcoming:
                    with blame_file(self._plan.protocol.paradigm):
                        self._run_trial(planned)
        except Stopped:
            self._stage.say("Stopped")
            return False
        self._prompts.show("interval", self._world.observers_are_done, LOCKSTEP_WAIT_S, stoppable=False)
        return True

    def _restore_schedule(self) -> None:
        self._schedule = self._plan.schedule()
        self._schedule.restore(self._memory.rows)

    def _run_trial(self, planned: Planned) -> None:
        """Unless something comes up while it is being prepared."""
        stage, number = self._stage, self._number + 1
        run = TrialRun(stage, self._plan, planned, number, self._memory)
        self._world.prepare(number, run.trial.textures.values())
        stage.display.load(run.trial.textures.values())
        stage.forget_latch()
        if not self._wait_in_lockstep(planned.paradigm.iti_s):
            return
        self._number, self._block = number, planned.block
        self._record_gaze_events()
        self._controls.presses.clear()
        gc.disable()
        try:
            row, answer = run.run()
        finally:
            gc.enable()
        self._interval_from_s = row["end_s"]
        if run.was_shown and self._controls.take("repeat"):
            row.update(WITHDRAWN)
            stage.say(f"Trial {number} will be repeated.")
        self._keep(run, row, answer)

    def _keep(self, run: TrialRun, row: dict[str, Any], answer: dict[str, Any]) -> None:
        self._memory.rows.append({**row, "response": answer["response"]})
        if run.path and row["valid"]:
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
        self._trials_since_check += 1
        self._invalid_in_a_row = 0 if row["valid"] else self._invalid_in_a_row + 1

    def _record_gaze_events(self) -> None:
        for event in self._stage.gaze.events:
            self._world.mark(
                "gaze_event", {name: value for name, value in event._asdict().items() if value == value}
            )
        self._stage.gaze.events.clear()

    def _wait_in_lockstep(self, iti_s: float) -> bool:
        """Returns whether the trial may start."""
        stage, world = self._stage, self._world
        world.show_status("running", "")

        def is_disturbed() -> bool:
            return stage.gaze.silent or self._controls.wants_a_halt

        def is_ready() -> bool:
            waited_s = stage.display.now_s() - self._interval_from_s
            return waited_s >= iti_s and (
                waited_s >= LOCKSTEP_WAIT_S or (world.is_saved() and world.observers_are_done())
            )

        self._prompts.show("interval", lambda: is_ready() or is_disturbed(), iti_s + LOCKSTEP_WAIT_S)
        if is_disturbed():
            return False
        if not world.is_saved():
            self._prompts.wait_for_rig("the recorder", world.is_saved, "Check that the disk has room")
            self._interval_from_s = stage.display.now_s()
            return False
        return True

    def _clear_the_way(self) -> bool:
        """Deal with one thing that stands before the next trial. Returns whether there was none."""
        controls, rig = self._controls, self._plan.rig
        if self._stage.gaze.silent:
            self._prompts.wait_for_tracker()
            self._trials_since_check = math.inf
        elif controls.take("repeat"):
            self._withdraw_last_trial()
        elif controls.take("recalibrate"):
            self._calibrate()
        elif controls.is_held:
            self._world.show_status("held", "The session waits while you type.")
            self._prompts.show("pause", lambda: not controls.is_held, PERSON_WAIT_S, "One moment, please.")
        elif "pause" in controls.asked:
            self._wait_for_person("pause", "Paused.")
        elif rig.calibrates and 0 < rig.calibration.drift_check_every <= self._trials_since_check:
            self._calibrator.check_drift()
            self._trials_since_check = 0
        else:
            return True
        self._interval_from_s = self._stage.display.now_s()
        return False

    def _calibrate(self) -> None:
        self._calibrator.calibrate()
        self._trials_since_check = self._invalid_in_a_row = 0

    def _withdraw_last_trial(self) -> None:
        """Building the schedule again from the rows takes the trial out of its staircase too."""
        rows = self._memory.rows
        last = next((row for row in reversed(rows) if row["valid"] or row["response"]), None)
        if last and last["valid"]:
            last.update(WITHDRAWN)
            self._world.mark("withdrawn", {"trial": last["trial"]})
            self._restore_schedule()
            self._stage.say(f"Trial {last['trial']} will be repeated.")
        else:
            self._stage.say("The last answered trial is already invalid, so there is none to repeat.")

    def _rest(self, planned: Planned) -> None:
        if not self._plan.by_person:
            return
        progress = f"{self._schedule.finished} of {self._schedule.total} trials are done."
        if self._block is None:
            practice = "\n\nThe first trials are for practice." if planned.block == 0 else ""
            self._wait_for_person("instructions", planned.paradigm.briefing() + practice, may_move=False)
        elif self._block < planned.block:
            self._wait_for_person(
                "break", "That was the practice." if self._block == 0 else f"End of the block. {progress}"
            )
        elif self._invalid_in_a_row >= INVALID_BEFORE_PAUSE and "pause" not in self._controls.asked:
            self._wait_for_person(
                "pause", "Several trials in a row were invalid.\nPlease call the experimenter."
            )
        elif self._trials_since_rest >= planned.paradigm.break_every:
            self._wait_for_person("break", f"Take a break. {progress}")
        self._block = planned.block

    def _wait_for_person(self, name: str, text: str, may_move: bool = True) -> None:
        # A participant's late key must not withdraw their own trial.
        answers = self._plan.protocol.base.response_keys()
        keys = GO_ON | {key: command for key, command in WHILE_RESTING.items() if key not in answers}
        while (choice := self._prompts.wait_for_person(name, text + PRESS_TO_GO_ON, keys)) != "go_on":
            self._calibrate() if choice == "recalibrate" else self._withdraw_last_trial()
            may_move &= choice != "recalibrate"
        self._trials_since_rest = self._invalid_in_a_row = 0
        self._trials_since_check = math.inf if may_move else self._trials_since_check
        self._interval_from_s = self._stage.display.now_s()
