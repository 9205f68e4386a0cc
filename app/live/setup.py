"""What the supervisor tells each process that it starts."""

from typing import Any, Final, Literal, TypeAlias

from gazelock.app.plan import Plan
from gazelock.paradigms.errors import Settings
from gazelock.paradigms.paradigm import Task

RECORDER: Final = "recorder"
TRACKER: Final = "tracker"
DISPLAY: Final = "display"
# Any other name is an observer's.
CORE: Final = (RECORDER, TRACKER, DISPLAY)
# The display's copy of a view's gaze, in case the tracker's process dies before the recorder has it.
SPARE_GAZE: Final = "spare_gaze"
# For a tracker to hand over its own files.
DEVICE_CLOSE_LIMIT_S: Final = 300.0

Purpose: TypeAlias = Literal["trials", "rig", "frames"]
"""For `check`, rig shows its measurements in place of trials, and frames runs trials that nobody answers."""


class Setup(Settings):
    plan: Plan
    task: Task
    run: str
    clock_origin_s: float
    out: str
    """The recording, as an absolute path."""
    observers: tuple[dict[str, Any], ...]
    """The descriptions that a resumed recording holds."""
    purpose: Purpose = "trials"
    usual_loop: bool = False
    """For the benchmark: draw as PsychoPy scripts usually do."""


def answer_stream(network: str) -> str:
    return f"answers-{network}"
