"""Ctrl-C, which a terminal sends to every process of a session at once."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def first_ctrl_c_calls(ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """An exception could fall between a letter and its delivery, or on the last trial's way to the disk."""
    usual = signal.default_int_handler
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) != usual:
        yield
        return

    def hear(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        ask_to_stop()

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def children_born_deaf() -> Iterator[None]:
    """Otherwise a process that has not yet reached its first line dies of Ctrl-C, with a traceback."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
