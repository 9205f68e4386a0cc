"""Publishing a stream so that none of it is lost.

Rows go out over LSL once, which is all that other clients see. They are kept until the recorder has them on
disk; any that it has not acknowledged in time go to it again through the supervisor.
"""

import json
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, Final, NamedTuple

import numpy as np

from gazelock.app.live.channel import Channel
from gazelock.hardware.clock import Clock
from gazelock.hardware.lsl.streams import Outlet
from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats

OVERDUE_S: Final = 0.5
ITEMS_A_RESEND: Final = 20_000


class _Unsaved(NamedTuple):
    last_counter: int
    sent_s: float
    item: Any


class Publisher:
    def __init__(self, stream: str, life: int, outlet: Outlet | None, channel: Channel, clock: Clock) -> None:
        self.stream, self._outlet, self._channel, self._clock = stream, outlet, channel, clock
        self._first = self.next_counter = self.saved_until = life * tables.ROWS_PER_LIFE
        self._unsaved: deque[_Unsaved] = deque()
        self._resent_s = 0.0

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    def push_rows(self, rows: Floats) -> None:
        if len(rows):
            rows = rows.copy()
            rows[:, tables.COUNTER] = self.next_counter + np.arange(len(rows))
            if self._outlet:
                self._outlet.push_rows(rows)
            self._keep(rows, len(rows))

    def push_message(self, kind: str, body: Mapping[str, Any]) -> dict[str, Any]:
        message = {"counter": self.next_counter, "kind": kind, "body": body}
        if self._outlet:
            # A phase is stamped with its flip, so that other programs can use it as an event marker.
            self._outlet.push_message(message, body["onset_s"] if kind == "phase" else self._clock.now_s())
        self._keep(message, 1)
        return message

    def acknowledge(self, saved_until: Mapping[str, Mapping[str, int]]) -> None:
        life = str(self._first // tables.ROWS_PER_LIFE)
        self.saved_until = saved_until.get(self.stream, {}).get(life, self.saved_until)
        while self._unsaved and self._unsaved[0].last_counter < self.saved_until:
            self._unsaved.popleft()

    def resend_overdue(self) -> None:
        due_s = self._clock.now_s() - OVERDUE_S
        if not self._unsaved or self._unsaved[0].sent_s > due_s or self._resent_s > due_s:
            return
        self._resent_s = self._clock.now_s()
        items = [unsaved.item for unsaved in islice(self._unsaved, ITEMS_A_RESEND)]
        payload = (
            np.concatenate(items).tobytes() if self.stream in tables.SAMPLED else json.dumps(items).encode()
        )
        self._channel.send("resend", payload, stream=self.stream)

    def _keep(self, item: Any, count: int) -> None:
        self.next_counter += count
        self._unsaved.append(_Unsaved(self.next_counter - 1, self._clock.now_s(), item))
