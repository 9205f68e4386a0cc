"""PsychoPy's ioHub server, run by its own script, with four changes that its settings do not offer.

It listens on loopback alone. MouseGaze samples at the benchmark's rate, where its settings stop at 100 Hz.
MouseGaze follows a made-up pointer, so nothing hooks the desktop's mouse or keyboard. And once the datastore
is closed the process ends, as an orphaned one otherwise never does.
"""

import os
import random
import runpy
import sys
from itertools import cycle
from typing import Any

from psychopy.iohub.devices import Computer


class _Pointer:
    """A fixating eye, in pixels, at next to no cost to the server."""

    def __init__(self) -> None:
        rng = random.Random(0)
        self.getPosition = cycle([(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(1009)]).__next__
        self.getCurrentButtonStates = lambda: (False, False, False)


def main() -> None:
    rate_hz, sys.argv = float(sys.argv[1]), sys.argv[2:]
    # The devices read this as they load.
    Computer.is_iohub_process = True
    from psychopy.iohub import server
    from psychopy.iohub.devices.eyetracker.hw.mouse.eyetracker import EyeTracker

    def connect(tracker: Any) -> None:
        EyeTracker._ioMouse, EyeTracker._ISI = _Pointer(), 1 / rate_hz

    def leave(hub: Any) -> None:
        shut_down(hub)
        os._exit(0)

    listen, shut_down = server.udpServer.__init__, server.ioServer.shutdown
    EyeTracker._connectMouse, server.ioServer.shutdown = connect, leave
    server.udpServer.__init__ = lambda self, hub, port: listen(self, hub, f"127.0.0.1{port}")
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
