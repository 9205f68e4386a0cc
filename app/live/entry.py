"""Where each of the session's processes begins. Its arguments are its name and its life."""

import importlib
import os
import signal
import sys
import traceback


def main() -> None:
    # Ctrl-C is the supervisor's to handle, so that the session ends in order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Exit without waiting for liblsl's and the keyboard's threads, which need not end.
    os._exit(_serve(sys.argv[1], int(sys.argv[2])))


def _serve(name: str, life: int) -> int:
    from gazelock.app.live.setup import CORE, DISPLAY, TRACKER
    from gazelock.app.live.worker import Worker
    from gazelock.hardware.priority import go_first
    from gazelock.paradigms.errors import GazelockError

    if name in (DISPLAY, TRACKER):
        go_first()
    try:
        worker = Worker(name, life)
    except (OSError, EOFError):
        # The supervisor has gone already.
        return 1
    status = 0
    try:
        importlib.import_module(f"gazelock.app.live.{name if name in CORE else 'observer'}").serve(worker)
    except GazelockError as error:
        worker.channel.send("refused", text=str(error))
    except Exception:
        traceback.print_exc()
        status = 1
    worker.flush()
    if status == 0:
        worker.channel.send("done")
    worker.channel.finish()
    return status
