"""A session's LSL streams. Each describes itself, and none carries the participant's identity."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
import pylsl

from gazelock.hardware.clock import Clock
from gazelock.hardware.lsl.privacy import bind_sockets_to_loopback
from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats

SOURCE_PREFIX: Final = "gazelock:"
STREAM_TYPES: Final = {"gaze": "Gaze", "true_eye": "SimulatedEye", "frames": "Frames"}
UNITS: Final = {"s": "seconds", "deg": "degrees"}
MESSAGE_CHANNEL: Final = {"json": "One object with counter, kind and body"}
BUFFERED_S: Final = 60
# Long enough to reach the second wave of queries. The first, to the shared port, finds only one local outlet.
RESOLVE_S: Final = 3.0
PULL_ROWS: Final = 4096
NO_ROWS: Final = np.empty((0, 0))


@dataclass(frozen=True)
class Streams:
    """Opens the streams of one run. Streams of any other run are ignored, whatever their names."""

    run: str
    clock: Clock
    lan: bool

    def source_id(self, name: str) -> str:
        return f"{SOURCE_PREFIX}{self.run}:{name}"

    def outlet(self, name: str, rate_hz: float = 0.0) -> "Outlet":
        """A sampled table's name gives a stream of its rows; any other, a stream of JSON messages."""
        channels = tables.SAMPLED.get(name, MESSAGE_CHANNEL)
        value_format = "double64" if name in tables.SAMPLED else "string"
        kind = STREAM_TYPES.get(name, "Markers")
        info = pylsl.StreamInfo(
            f"gazelock-{name}", kind, len(channels), rate_hz, value_format, self.source_id(name)
        )
        listed = info.desc().append_child("channels")
        for label, description in channels.items():
            channel = listed.append_child("channel")
            for field, value in {
                "label": label,
                "description": description,
                **_channel_fields(label),
            }.items():
                channel.append_child_value(field, value)
        lsl_origin_s = pylsl.local_clock() - self.clock.now_s()
        acquisition = info.desc().append_child("acquisition")
        for field, value in {
            "manufacturer": "gazelock",
            "run": self.run,
            "session_clock_zero": repr(lsl_origin_s),
        }.items():
            acquisition.append_child_value(field, value)
        outlet = pylsl.StreamOutlet(info, max_buffered=BUFFERED_S)
        if not self.lan:
            bind_sockets_to_loopback(outlet)
        return Outlet(outlet, lsl_origin_s)

    def inlet(self, name: str) -> "Inlet":
        return Inlet(self.source_id(name))


def _channel_fields(label: str) -> dict[str, str]:
    """The fields of the XDF convention for gaze."""
    words = label.split("_")
    fields = {"unit": UNITS.get(words[-1], "none")}
    if words[-1] in ("deg", "pupil"):
        fields["eye"] = words[0] if words[0] in ("left", "right") else "both"
        fields["type"] = "Diameter" if words[-1] == "pupil" else f"Screen{words[-2].upper()}"
    return fields


class Outlet:
    def __init__(self, outlet: Any, lsl_origin_s: float) -> None:
        self._outlet, self._lsl_origin_s = outlet, lsl_origin_s

    def push_rows(self, rows: Floats) -> None:
        self._outlet.push_chunk(rows, (rows[:, tables.TIME] + self._lsl_origin_s).tolist())

    def push_message(self, message: Mapping[str, Any], time_s: float) -> None:
        self._outlet.push_sample([json.dumps(message)], time_s + self._lsl_origin_s)


class Inlet:
    """Never waits. It connects in the background, and again whenever its source is restarted."""

    def __init__(self, source_id: str) -> None:
        self._inlet: Any = None
        self._buffer = NO_ROWS
        threading.Thread(target=self._connect, args=(source_id,), daemon=True).start()

    @property
    def is_connected(self) -> bool:
        return self._inlet is not None

    def _connect(self, source_id: str) -> None:
        while not (found := pylsl.resolve_byprop("source_id", source_id, timeout=RESOLVE_S)):
            pass
        inlet = pylsl.StreamInlet(found[0], max_buflen=BUFFERED_S)
        inlet.open_stream()
        self._buffer = np.empty((PULL_ROWS, found[0].channel_count()))
        self._inlet = inlet

    def pull_rows(self) -> Floats:
        """Everything that has arrived."""
        parts = []
        while self._inlet is not None:
            rows, _ = self._inlet.pull_chunk(0.0, PULL_ROWS, self._buffer, as_numpy=True)
            parts.append(rows.copy())
            if len(rows) < PULL_ROWS:
                return parts[0] if len(parts) == 1 else np.concatenate(parts)
        return NO_ROWS

    def pull_messages(self) -> list[dict[str, Any]]:
        messages = []
        while self._inlet is not None and (sample := self._inlet.pull_sample(0.0)[0]):
            messages.append(json.loads(sample[0]))
        return messages
