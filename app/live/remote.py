"""A console's link to a running session. It can give commands, and the session never waits for it.

Letters, by kind:
- `setup`: first; the payload is a `Setup` as JSON. With it, `Streams` opens the gaze, frames and markers.
- `status`: `state` and `text`. `running`, `calibrating`, `held` and `waiting` (for a part of the rig)
  pass by themselves. `calibration`, `instructions`, `break`, `pause` and `poor calibration` wait for `go_on`,
  which accepts a poor calibration.
- `progress`: `finished` and `total`.
- `textures`: those of the coming `trial`; see `texture_post`.
- `view`: a `ViewNote`, as a view ends.
- `stored`: a trial's `row` with the participant's `response`, once it is safe. A withdrawn trial comes again.
- `observer`: its `description`. `answered`: an `observer`'s `rows` for a `trial`, `lag_s` after its view.
- `notice`: `text` for the operator. `closing`: the tracker's own files are being fetched.
- `ended`: `complete`, and any `failure`. The recording is built once `RunFile.is_alive` is false.
- `CLOSED`: last. If `ended` did not come, attach again while the session is alive.
"""

import queue
import socket
import threading
from collections.abc import Iterator
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import Final

from gazelock.app.live.channel import CLOSED, LOOPBACK, Channel, Letter
from gazelock.app.live.run_file import RunFile

CONNECT_LIMIT_S: Final = 5.0


class Remote:
    """No method waits."""

    def __init__(self, run: RunFile) -> None:
        self.run = run
        self._inbox: queue.SimpleQueue[Letter] = queue.SimpleQueue()
        self._channel: Channel | None = None
        threading.Thread(target=self._connect, daemon=True).start()

    def letters(self) -> Iterator[Letter]:
        while not self._inbox.empty():
            letter = self._inbox.get()
            if letter.kind == "missed":
                yield from (Letter(kind, fields) for kind, fields in letter.fields["letters"])
            else:
                yield letter

    def command(self, name: str, text: str = "") -> None:
        """One of `controls.COMMANDS`; `note` takes `text`. Each is logged in the recording."""
        if self._channel:
            self._channel.send("command", name=name, text=text)

    def claim_keys(self, typing: bool) -> None:
        """Call it twice a second, and as `typing` changes. The window then ignores P and Esc, and while the
        operator types the session waits, since their keys would pass for the participant's."""
        if self._channel:
            self._channel.send("console", typing=typing)

    def close(self) -> None:
        if self._channel:
            self._channel.finish()
            self._channel.drop()

    def _connect(self) -> None:
        try:
            peer = socket.create_connection((LOOPBACK, self.run.port), CONNECT_LIMIT_S)
            peer.setblocking(True)
            connection = Connection(peer.detach())
            answer_challenge(connection, bytes.fromhex(self.run.key))
            deliver_challenge(connection, bytes.fromhex(self.run.key))
        except (AuthenticationError, OSError, EOFError):
            self._inbox.put(Letter(CLOSED, {}))
        else:
            channel = Channel(connection, lambda _, letter: self._inbox.put(letter))
            channel.send("attach")
            self._channel = channel
