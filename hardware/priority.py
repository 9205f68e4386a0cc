"""Who gets the processor first."""

import os
import sys
from contextlib import suppress

import psutil


def go_first() -> None:
    """Put this process, and the threads it starts from now on, ahead of the rest, where that is allowed."""
    with suppress(psutil.AccessDenied):
        if sys.platform == "win32":
            psutil.Process().nice(psutil.HIGH_PRIORITY_CLASS)
        else:
            psutil.Process().nice(-15)


def give_way() -> None:
    """Run only when the display does not need the core."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    elif sys.platform == "linux":
        # A merely nice task still finishes its time slice, which is long enough to cost a frame.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    else:
        os.nice(10)
