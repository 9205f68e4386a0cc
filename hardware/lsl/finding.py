"""Finding the one stream that a rig names, among those of other programs."""

import socket
import time
from typing import Any, Final
from xml.etree import ElementTree

import pylsl

from gazelock.hardware.lsl.choice import StreamChoice
from gazelock.hardware.lsl.streams import SOURCE_PREFIX
from gazelock.paradigms.errors import GazelockError

# Each search runs to its end, since the first stream to answer may not be the only one that matches.
SEARCH_S: Final = 1.0


def find_stream(choice: StreamChoice, limit_s: float) -> Any:
    """Its pylsl description. gazelock's own streams never match, or a run could read itself."""
    address, deadline_s = _address_of(choice.host), time.monotonic() + limit_s
    wanted = " and ".join(f"{key} '{value}'" for key, value in choice.wanted.items())
    while True:
        seen = [
            info for info in pylsl.resolve_streams(SEARCH_S) if not info.source_id().startswith(SOURCE_PREFIX)
        ]
        matching = [
            info
            for info in seen
            if all(getattr(info, key)() == value for key, value in choice.wanted.items())
            and address in (None, _answered_from(info))
        ]
        if len(matching) == 1:
            return matching[0]
        if matching:
            raise GazelockError(
                f"{len(matching)} LSL streams have {wanted}: {_listed(matching)}. "
                "Stop the others, or add 'source_id' or 'host' to choose one."
            )
        if time.monotonic() >= deadline_s:
            remedy = (
                "let it through both firewalls" if choice.host else "give 'host' if it is on another machine"
            )
            raise GazelockError(
                f"No LSL stream has {wanted}{f' on {choice.host}' if choice.host else ''}. "
                f"Start the program that sends it, and {remedy}. Found: {_listed(seen) or 'none'}."
            )


def _address_of(host: str | None) -> str | None:
    try:
        return socket.gethostbyname(host) if host else None
    except (OSError, UnicodeError):
        raise GazelockError(f"No machine is called '{host}'. Give its IPv4 address as 'host'.") from None


def _answered_from(info: Any) -> str:
    return ElementTree.fromstring(info.as_xml()).findtext("v4address") or info.hostname() or ""


def _listed(infos: list[Any]) -> str:
    return ", ".join(
        sorted(
            f"'{info.name()}' (type '{info.type()}', source_id '{info.source_id()}', "
            f"at {_answered_from(info)})"
            for info in infos
        )
    )
