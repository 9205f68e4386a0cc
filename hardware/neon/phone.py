"""The Companion phone: finding it, its clock, its state, and its own recording."""

import asyncio
import os
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Final, TypeVar

import aiohttp
from pupil_labs.realtime_api import DeviceError, discover_devices
from pupil_labs.realtime_api.time_echo import TimeOffsetEstimator

from gazelock.hardware.clock import Clock
from gazelock.hardware.neon.clocks import ClockFit, Echo
from gazelock.paradigms.errors import GazelockError

DISCOVERY_S: Final = 4.0
REPLY_S: Final = 4.0
RETRY_S: Final = 0.25
ECHOES_PER_ROUND: Final = 16
KEPT_EVENTS: Final = 10_000
TRIES: Final = 3
# A reply that is not what the client expects surfaces as one of the last three.
FAULTS: Final = (
    OSError,
    asyncio.TimeoutError,
    aiohttp.ClientError,
    DeviceError,
    ValueError,
    LookupError,
    TypeError,
)

T = TypeVar("T")


async def ask(request: Awaitable[T]) -> T:
    return await asyncio.wait_for(request, REPLY_S)


def reason(error: BaseException) -> str:
    if isinstance(error, DeviceError):
        return f"the phone says '{error.args[-1]}'"
    if isinstance(error, asyncio.TimeoutError):
        return "it does not answer"
    if isinstance(error, aiohttp.ClientConnectionError):
        return "there is no connection"
    return str(error) if isinstance(error, OSError) else "its reply is not a Neon's"


async def find_phone(address: str | None, port: int) -> tuple[str, int]:
    if address is None:
        phones = {found.name: found async for found in discover_devices(DISCOVERY_S) if found.addresses}
        if not phones:
            raise GazelockError(
                "No Neon answered on this network. Open the Companion app on a phone on the same network, "
                "or set the tracker's 'address' to the one that the app shows under Stream."
            )
        if len(phones) > 1:
            names = ", ".join(
                f"{name.split(':')[1]} at {found.addresses[0]}" for name, found in phones.items()
            )
            raise GazelockError(f"Several Neons answered: {names}. Set the tracker's 'address' to yours.")
        (found,) = phones.values()
        address, port = found.addresses[0], found.port
    # The client's own resolver knows no `.local` names.
    entries = await ask(asyncio.get_running_loop().getaddrinfo(address, port, family=socket.AF_INET))
    ip = str(entries[0][4][0])
    # Its websocket would go through a campus proxy, which cannot reach the phone.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if ip not in exempt.split(",") and exempt != "*":
        os.environ["no_proxy"] = f"{exempt},{ip}".lstrip(",")
    return ip, port


async def echo_round(phone: Any, clock: Clock) -> list[Echo]:
    """Timed here, since the client rounds its own clock to a millisecond."""
    reader, writer = await asyncio.open_connection(phone.ip, phone.time_echo_port)
    echoes = []
    with closing(writer):
        for token_ms in range(ECHOES_PER_ROUND):
            sent_s = clock.now_s()
            echo = await TimeOffsetEstimator.request_time_echo(token_ms.__int__, reader, writer)
            echoes.append(Echo(sent_s, (token_ms - echo.time_offset_ms) / 1000, clock.now_s()))
    return echoes


def supply_warnings(phone: Any) -> dict[str, str]:
    """By a key that changes only when the state does."""
    warnings = {}
    if phone.battery_state != "OK":
        warnings[f"battery {phone.battery_state}"] = (
            f"The Neon phone's battery is {phone.battery_state.lower()}, at {phone.battery_level}%. "
            "Charge it."
        )
    if phone.memory_state != "OK":
        warnings[f"storage {phone.memory_state}"] = (
            f"The Neon phone's storage is {phone.memory_state.lower()}, with {phone.memory / 1e9:.1f} GB "
            "free. Export and delete old recordings."
        )
    return warnings


class PhoneRecording:
    """The ids that this session started are listed in a file, so that a restarted tracker knows its own."""

    def __init__(self, listing: Path, say: Callable[[str], None]) -> None:
        self._listing, self._say = listing, say
        self._own = listing.read_text("utf-8", "replace").split() if listing.is_file() else []
        self._running: str | None = None
        self._events: deque[tuple[str, float]] = deque(maxlen=KEPT_EVENTS)
        self.ids = list(self._own)
        self.events_noted = self.events_sent = 0

    @property
    def has_events(self) -> bool:
        return bool(self._events)

    def note(self, text: str, time_s: float) -> None:
        self._events.append((text, time_s))
        self.events_noted += 1

    async def start(self, device: Any, state: Any) -> None:
        if state and state.action == "START":
            self._running = state.id
            if state.id not in self.ids:
                self.ids.append(state.id)
                self._say(
                    "The Neon phone was already recording. This session's events go into that recording, "
                    "which is left running: stop it on the phone."
                )
            return
        self._running = started = await ask(device.recording_start())
        self._own.append(started)
        self.ids.append(started)
        # The facts hold the id too, so a folder that cannot be written need not stop the session.
        with suppress(OSError), self._listing.open("a", encoding="utf-8") as listing:
            listing.write(f"{started}\n")

    def update(self, state: Any) -> None:
        if state.id != self._running or state.action == "START":
            return
        if state.action != "ERROR":
            self._running = None
        what = f"failed ({state.message})" if state.action == "ERROR" else "was stopped"
        self._say(f"The Neon phone's own recording {what}. Gaze is still recorded here. Check the phone.")

    async def send_events(self, device: Any, clock_fit: ClockFit) -> None:
        """In order. One that the phone cannot be reached for is kept, and one that it refuses is not."""
        while self._events:
            text, time_s = self._events[0]
            for _ in range(TRIES):
                with suppress(DeviceError):
                    await ask(device.send_event(text, round(clock_fit.to_phone_s(time_s) * 1e9)))
                    self.events_sent += 1
                    break
                await asyncio.sleep(RETRY_S)
            self._events.popleft()

    async def stop(self, device: Any) -> None:
        if self._running not in self._own:
            return
        self._running = None
        for _ in range(TRIES):
            try:
                await ask(device.recording_stop_and_save())
                return
            except FAULTS as error:
                cause = reason(error)
                if isinstance(error, asyncio.TimeoutError):
                    break
                await asyncio.sleep(RETRY_S)
        self._say(f"The Neon phone's recording could not be stopped: {cause}. Stop and save it on the phone.")
