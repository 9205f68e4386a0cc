"""The supervisor's side of its consoles. One may attach at any time, and is first told what it missed."""

import time
from collections import deque
from typing import Final

from gazelock.app.live.channel import Channel, Letter

# Of these only the last matters.
STATES: Final = ("status", "progress", "textures", "closing", "ended")
HISTORY: Final = ("observer", "stored", "answered")
PASSING: Final = ("view",)
REMEMBERED_NOTICES: Final = 50
# A console that is this far behind is frozen. It is dropped, and can attach again.
MOST_UNSENT: Final = 50


class Consoles:
    def __init__(self, setup_json: bytes) -> None:
        self._setup_json = setup_json
        self._channels: list[Channel] = []
        self._history: list[tuple[str, dict[str, object]]] = []
        self._notices: deque[Letter] = deque(maxlen=REMEMBERED_NOTICES)
        self._states: dict[str, Letter] = {}
        self._viewed_s: dict[int, float] = {}

    def __contains__(self, channel: Channel) -> bool:
        return channel in self._channels

    def attach(self, channel: Channel) -> None:
        self._channels.append(channel)
        channel.send("setup", self._setup_json)
        channel.send("missed", letters=self._history + [letter[:2] for letter in self._notices])
        for letter in self._states.values():
            channel.send(letter.kind, letter.payload, **letter.fields)

    def detach(self, channel: Channel) -> None:
        self._channels.remove(channel)
        channel.drop()

    def tell(self, letter: Letter) -> None:
        if letter.kind == "view":
            self._viewed_s[letter.fields["trial"]] = time.monotonic()
        elif letter.kind == "answered" and letter.fields["trial"] in self._viewed_s:
            lag_s = time.monotonic() - self._viewed_s[letter.fields["trial"]]
            letter = Letter(letter.kind, {**letter.fields, "lag_s": lag_s})
        if letter.kind in STATES:
            self._states[letter.kind] = letter
        elif letter.kind in HISTORY:
            self._history.append(letter[:2])
        elif letter.kind == "notice":
            self._notices.append(letter)
        elif letter.kind not in PASSING:
            return
        for channel in list(self._channels):
            channel.send(letter.kind, letter.payload, **letter.fields)
            if channel.unsent > MOST_UNSENT:
                self.detach(channel)

    def close(self) -> None:
        for channel in list(self._channels):
            channel.finish()
            self.detach(channel)
