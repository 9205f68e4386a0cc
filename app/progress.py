"""Progress of long work, and notices: on the terminal's error stream, or in a folder for another program.

If `GAZELOCK_JOB` names a folder, a command keeps its progress in `progress.json` there, as `title`, `done`
and `total`. A file called `cancel` in that folder then acts as Ctrl-C, which no signal does on every system.
"""

import _thread
import json
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

JOB_VARIABLE: Final = "GAZELOCK_JOB"
PROGRESS_FILE: Final = "progress.json"
CANCEL_FILE: Final = "cancel"
JOB_PERIOD_S: Final = 0.1

_job_folder: Path | None = None


def answer_to_job_folder() -> None:
    """For the main thread. The variable is removed, so that the command's own children do not answer too."""
    global _job_folder
    if folder := os.environ.pop(JOB_VARIABLE, ""):
        _job_folder = Path(folder)
        # A program started in the background inherits a deaf ear.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=_await_cancel, args=(_job_folder / CANCEL_FILE,), daemon=True).start()


def _await_cancel(path: Path) -> None:
    while not path.exists():
        time.sleep(2 * JOB_PERIOD_S)
    _thread.interrupt_main()


def notice(text: str) -> None:
    # The log may be on the very disk whose being full is the news.
    with suppress(OSError):
        Console(stderr=True).print(text, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the steps done and their total. Silent unless someone watches."""
    if _job_folder:
        yield _progress_file(_job_folder / PROGRESS_FILE, title)
        return
    console = Console(stderr=True)
    columns = (TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=2
    ) as bar:
        task = bar.add_task(title, total=None, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)


def _progress_file(path: Path, title: str) -> Callable[[int, int], None]:
    due_s = 0.0

    def write(done: int, total: int) -> None:
        nonlocal due_s
        if done >= total or time.monotonic() >= due_s:
            due_s = time.monotonic() + JOB_PERIOD_S
            with suppress(OSError):
                partial = path.with_suffix(".partial")
                partial.write_text(json.dumps({"title": title, "done": int(done), "total": int(total)}))
                partial.replace(path)

    return write
