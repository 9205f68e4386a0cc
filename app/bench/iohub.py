"""The peer's tracker and recorder: a real ioHub server, with its MouseGaze device and its datastore."""

import socket
import subprocess
import sys
import time
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Final
from unittest.mock import patch

from psychopy.iohub import client
from psychopy.iohub.devices import Computer
from psychopy.iohub.devices.eyetracker import MonocularEyeSampleEvent

# The quickest polling and the longest buffer that it allows.
MOUSE_GAZE: Final = {"name": "tracker", "device_timer": {"interval": 0.001}, "event_buffer_length": 8192}

time_and_place: Final = itemgetter(
    *map(MonocularEyeSampleEvent.CLASS_ATTRIBUTE_NAMES.index, ("time", "gaze_x", "gaze_y"))
)


def start_iohub(rate_hz: float, folder: Path) -> Any:
    """Returns the connection, with `devices.tracker` recording to a datastore in `folder`."""

    def start_server(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        ours = [sys.executable, "-m", "gazelock.app.bench.iohub_server", str(rate_hz), *command[1:]]
        # Not in ioHub's own folder, whose `client` and `net` would then be taken for libraries.
        return subprocess.Popen(ours, **{**options, "cwd": folder})

    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "udp_port": port,
        "monitor_devices": [
            {"Display": {"reporting_unit_type": "pix"}},
            {"Experiment": {}},
            {"eyetracker.hw.mouse.EyeTracker": dict(MOUSE_GAZE)},
        ],
        "data_store": {
            "enable": True,
            "filename": "iohub",
            "parent_dir": str(folder),
            "experiment_info": {"code": "bench"},
            "session_info": {"code": "1"},
        },
    }
    launcher = SimpleNamespace(**{**vars(subprocess), "Popen": start_server})
    # On macOS it would otherwise kill whatever holds its port.
    with (
        patch.object(client, "subprocess", launcher),
        patch.object(client.ioHubConnection, "_osxKillAndFreePort"),
    ):
        hub = client.ioHubConnection(settings)
    hub.devices.tracker.setRecordingState(True)
    return hub


def clock_origin_s() -> float:
    """The zero of ioHub's timestamps, by `perf_counter`."""
    readings = [(time.perf_counter(), Computer.getTime(), time.perf_counter()) for _ in range(100)]
    before_s, hub_s, after_s = min(readings, key=lambda reading: reading[2] - reading[0])
    return float((before_s + after_s) / 2 - hub_s)


if __name__ == "__main__":
    # A script that only records. The server leaves when this does.
    connection = start_iohub(float(sys.argv[1]), Path.cwd())
    Path("origin_s").write_text(repr(clock_origin_s()))
    sys.stdin.read()
    connection.quit()
