"""Finding the one stream that a rig names, among those of other programs."""

import socket
import time
from typing import Any, Final

import psutil
import pylsl

from gazelock.hardware.lsl.choice import StreamChoice
from gazelock.hardware.lsl.streams import SOURCE_PREFIX
from gazelock.paradigms.errors import GazelockError

# Each search runs to its end, since the first stream to answer may not be the only one that matches.
SEARCH_S: Final = 1.0


def find_stream(choice: StreamChoice, limit_s: float) -> Any:
    """Its pylsl description. gazelock's own streams never match, or a run could read itself."""
    # liblsl tells a stream's host name but not its address, so `host` can only rule out this machine.
    ruled_out = socket.gethostname() if choice.host and _is_another_machine(choice.host) else None
    deadline_s = time.monotonic() + limit_s
    wanted = " and ".join(f"{key} '{value}'" for key, value in choice.wanted.items())
    while True:
        seen = [
            info for info in pylsl.resolve_streams(SEARCH_S) if not info.source_id().startswith(SOURCE_PREFIX)
        ]
        matching = [
            info
            for info in seen
            if all(getattr(info, key)() == value for key, value in choice.wanted.items())
            and info.hostname() != ruled_out
        ]
        if len(matching) == 1:
            return matching[0]
        if matching:
            raise GazelockError(
                f"{len(matching)} LSL streams have {wanted}: {_listed(matching)}. "
                "Stop the others, or add 'name' or 'source_id' to choose one."
            )
        if time.monotonic() >= deadline_s:
            remedy = (
                "let it through both firewalls" if choice.host else "give 'host' if it is on another machine"
            )
            raise GazelockError(
                f"No LSL stream has {wanted}{f' on {choice.host}' if choice.host else ''}. "
                f"Start the program that sends it, and {remedy}. Found: {_listed(seen) or 'none'}."
            )


def _is_another_machine(host: str) -> bool:
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError):
        raise GazelockError(f"No machine is called '{host}'. Give its IPv4 address as 'host'.") from None
    own = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    return address not in own and not address.startswith("127.")


def _listed(infos: list[Any]) -> str:
    return ", ".join(
        sorted(
            f"'{info.name()}' (type '{info.type()}', source_id '{info.source_id()}', on {info.hostname()})"
            for info in infos
        )
    )
