"""The authenticated link between the supervisor and one process. It carries JSON and bytes, never pickles."""

import json
import os
import queue
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Final, NamedTuple

CLOSED: Final = "closed"
ADDRESS_VARIABLE: Final = "GAZELOCK_SUPERVISOR_PORT"
KEY_VARIABLE: Final = "GAZELOCK_SUPERVISOR_KEY"
LOOPBACK: Final = "127.0.0.1"


class Letter(NamedTuple):
    kind: str
    fields: dict[str, Any]
    payload: bytes = b""


class Channel:
    """Threads do the waiting, so a frozen peer blocks nobody. The last letter delivered is `CLOSED`."""

    def __init__(self, connection: Connection, deliver: Callable[["Channel", Letter], None]) -> None:
        self._connection, self._deliver = connection, deliver
        self._outbox: queue.SimpleQueue[Letter | None] = queue.SimpleQueue()
        with socket.socket(fileno=socket.dup(connection.fileno())) as copy:
            copy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()
        threading.Thread(target=self._receive_all, daemon=True).start()

    def send(self, kind: str, payload: bytes = b"", **fields: Any) -> None:
        self._outbox.put(Letter(kind, fields, payload))

    @property
    def unsent(self) -> int:
        return self._outbox.qsize()

    def drop(self) -> None:
        """End the link now, even if the peer has stopped reading."""
        with suppress(OSError), socket.socket(fileno=socket.dup(self._connection.fileno())) as copy:
            copy.shutdown(socket.SHUT_RDWR)

    def finish(self) -> None:
        """Give what is queued a moment to leave."""
        self._outbox.put(None)
        self._sender.join(2.0)

    def _send_all(self) -> None:
        with suppress(OSError):
            while letter := self._outbox.get():
                self._connection.send_bytes(json.dumps(letter[:2]).encode() + b"\n" + letter.payload)

    def _receive_all(self) -> None:
        with suppress(OSError, EOFError):
            while True:
                header, _, payload = self._connection.recv_bytes().partition(b"\n")
                kind, fields = json.loads(header)
                self._deliver(self, Letter(kind, fields, payload))
        self.finish()
        self._connection.close()
        self._deliver(self, Letter(CLOSED, {}))


def supervisor_address() -> tuple[tuple[str, int], bytes]:
    """From the environment, which other users cannot read as they can a command line."""
    return (LOOPBACK, int(os.environ[ADDRESS_VARIABLE])), bytes.fromhex(os.environ.pop(KEY_VARIABLE))
