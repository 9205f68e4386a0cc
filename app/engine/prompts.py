"""Screens between trials, each of which waits, within a limit, for a person or a part of the rig."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from gazelock.app.engine.stage import Stage
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.phases import Moment, Phase
from gazelock.paradigms.scene import Layer, Scene

GO_ON: Final = {"space": "go_on"}
PRESS_TO_GO_ON: Final = "\n\nPress SPACE to go on."
RIG_WAIT_S: Final = 300.0
PERSON_WAIT_S: Final = 3600.0


class Stopped(Exception):
    pass


@dataclass
class _When:
    condition: Callable[[], bool]
    timeout_s: float
    failure: str = ""

    def met(self, now: Moment) -> bool:
        return self.condition()


class Prompts:
    def __init__(self, stage: Stage, background: float) -> None:
        self._stage, self.background = stage, background

    def show(
        self,
        name: str,
        condition: Callable[[], bool],
        limit_s: float,
        text: str = "",
        layers: Sequence[Layer] = (),
        lit: bool = False,
        stoppable: bool = True,
    ) -> bool:
        """Returns whether the condition was met in time. `lit` lights the photodiode's patch."""
        stage = self._stage
        phase = Phase(
            name, Scene(tuple(layers), self.background, text), _When(condition, limit_s), viewed=lit
        )
        for _ in stage.frames(phase):
            if stoppable and "stop" in stage.controls.asked:
                raise Stopped
        return condition()

    def wait_for_person(self, name: str, text: str, choices: Mapping[str, str] = GO_ON) -> str:
        """Returns the choice made, by its key or as a console's command of that name."""
        stage, controls = self._stage, self._stage.controls
        stage.say(f"{name}: {text.splitlines()[0]}")
        stage.world.show_status(name, text)
        controls.presses.clear()
        controls.asked -= {"go_on"}

        def chosen() -> str:
            press = controls.first_press(choices, 0.0)
            return press[0] if press else min(controls.asked.intersection(choices.values()), default="")

        if not self.show(name, lambda: bool(chosen()), PERSON_WAIT_S, text):
            raise GazelockError("Nobody pressed a key for an hour, so the session was stopped.")
        choice = chosen()
        controls.ask(choice)
        controls.asked -= {choice, "pause"}
        return choice

    def wait_for_rig(self, part: str, is_back: Callable[[], bool], remedy: str) -> None:
        self._stage.say(f"pause: waiting for {part}")
        self._stage.world.show_status("waiting", f"The session is waiting for {part}. {remedy}.")
        if not self.show("pause", is_back, RIG_WAIT_S, f"One moment, please: waiting for {part}."):
            raise GazelockError(f"The session stopped after waiting {RIG_WAIT_S:.0f} s for {part}. {remedy}.")

    def wait_for_tracker(self) -> None:
        gaze = self._stage.gaze
        if gaze.silent:
            self.wait_for_rig("the tracker", lambda: not gaze.silent, "Check its power and cable")
