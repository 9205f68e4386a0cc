"""Telling the operator of a lasting condition without repeating it."""

from collections.abc import Callable


class Notices:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._told: set[str] = set()

    def once(self, topic: str, text: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            self._say(text)

    def forget(self, topic: str) -> None:
        self._told.discard(topic)
