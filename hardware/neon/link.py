"""The connection to the phone, kept up on an event loop of its own."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from pupil_labs.realtime_api import Device, RTSPGazeStreamer, models
from websockets.exceptions import WebSocketException

from gazelock.hardware.neon.clocks import ClockFit
from gazelock.hardware.neon.gaze import GazeStream
from gazelock.hardware.neon.mapping import Lens
from gazelock.hardware.neon.markers import marker_corners_cm
from gazelock.hardware.neon.notices import Notices
from gazelock.hardware.neon.packets import cancel, packets
from gazelock.hardware.neon.phone import (
    FAULTS,
    RETRY_S,
    PhoneRecording,
    ask,
    echo_round,
    find_phone,
    reason,
    supply_warnings,
)
from gazelock.hardware.neon.watcher import SceneWatcher
from gazelock.hardware.trackers.base import Surroundings
from gazelock.paradigms.errors import GazelockError

if TYPE_CHECKING:
    from gazelock.hardware.trackers.neon import NeonSettings

ECHO_EVERY_S: Final = 1.0
FIRST_ROUNDS: Final = 5
GOOD_ENOUGH_S: Final = 0.0005
CHORES_EVERY_S: Final = 0.1
FIRST_DATA_S: Final = 20.0
TELL_NO_ECHO_S: Final = 30.0
TELL_UNCERTAIN_S: Final = 0.005
UDP_REMEDY: Final = 'Let Python receive UDP through the firewall, or set the tracker\'s transport = "tcp".'


class Link:
    def __init__(self, settings: "NeonSettings", surroundings: Surroundings) -> None:
        self._settings, self._clock, self._say = settings, surroundings.clock, surroundings.say
        screen = surroundings.rig.screen
        self._scene = SceneWatcher(screen, marker_corners_cm(settings, screen), self._say)
        self._clock_fit = ClockFit()
        self.gaze = GazeStream(settings, surroundings, self._clock_fit, self._scene.map)
        self.recording = PhoneRecording(surroundings.recording.with_suffix(".neon.txt"), self._say)
        self._device: Any = None
        self._status: Any = None
        self._lens: Lens
        self._notices = Notices(self._say)
        self._losses = 0
        self._is_open = self._is_lost = False

    @property
    def facts(self) -> dict[str, Any]:
        phone, hardware, fit = self._status.phone, self._status.hardware, self._clock_fit
        return {
            "model": "Pupil Labs Neon",
            "client_version": version("pupil-labs-realtime-api"),
            "phone": phone.device_name,
            "phone_id": phone.device_id,
            "module_serial": hardware.module_serial,
            "hardware_version": hardware.version,
            "battery_percent": phone.battery_level,
            "connections_lost": self._losses,
            "recording_ids": list(self.recording.ids),
            "events_sent": self.recording.events_sent,
            "events_not_sent": self.recording.events_noted - self.recording.events_sent,
            "clock": {
                "phone_at_zero_s": fit.to_phone_s(0),
                "drift_ppm": fit.drift_ppm,
                "uncertainty_s": fit.uncertainty_s,
                "rounds": fit.rounds,
                "steps": fit.steps,
            },
            "scene_camera": {
                "matrix": self._lens.matrix.tolist(),
                "distortion": self._lens.distortion.tolist(),
            },
            "mapping": self._scene.facts,
            **self.gaze.facts,
        }

    async def run(self, opened: Callable[[], None], should_stop: Callable[[], bool]) -> None:
        """Raises `GazelockError` if it cannot start. From `opened` on, it rides out every fault."""
        tasks: list[asyncio.Task[None]] = []
        try:
            await self._connect()
            jobs = (
                self._keep_streaming,
                self._keep_time,
                self._follow_status,
                self._send_events,
                self._do_chores,
            )
            tasks = [asyncio.create_task(job()) for job in jobs]
            await self._await_data(tasks)
            await self._start_recording()
            opened()
            self._is_open = True
            while not should_stop():
                await self._supervise(tasks)
            with suppress(asyncio.TimeoutError):
                await ask(self._await_events())
        finally:
            await cancel(tasks)
            if self._device:
                await self.recording.stop(self._device)
                await self._device.close()
            self._scene.close()

    async def _connect(self) -> None:
        address, port = self._settings.address, self._settings.port
        try:
            self._device = Device(*await find_phone(address, port))
            await self._refresh()
            for _ in range(FIRST_ROUNDS):
                await self._echo()
                if self._clock_fit.uncertainty_s < GOOD_ENOUGH_S:
                    break
            if not self._clock_fit.rounds:
                raise ConnectionError("its clock is erratic")
        except FAULTS as error:
            where = f" at {address}:{port}" if address else ""
            raise GazelockError(
                f"Cannot reach the Neon{where}: {reason(error)}. Open the Companion app, plug in the "
                "glasses, and check the address that the app shows under Stream."
            ) from None
        if address is None:
            self._say(f"Found the Neon '{self._status.phone.device_name}' at {self._device.address}.")

    async def _refresh(self) -> None:
        status = await ask(self._device.get_status())
        if self._status and status.phone.device_id != self._status.phone.device_id:
            raise ConnectionError("another phone now has its address")
        if status.phone.time_echo_port is None:
            raise ConnectionError("its Companion app is too old to share its clock, and needs updating")
        if not (status.direct_gaze_sensor().connected and status.direct_world_sensor().connected):
            raise ConnectionError("the glasses are not connected to the phone")
        calibration = await ask(self._device.get_calibration())
        lens = Lens(
            np.array(calibration.scene_camera_matrix), np.array(calibration.scene_distortion_coefficients)
        )
        if not (np.isfinite([*lens.matrix.flat, *lens.distortion]).all() and lens.matrix[0, 0] > 0):
            raise ConnectionError("its scene camera's calibration is damaged")
        self._status, self._lens = status, lens

    async def _await_data(self, tasks: list["asyncio.Task[None]"]) -> None:
        deadline_s = self._clock.now_s() + FIRST_DATA_S
        while not (self.gaze.rate_hz and self._scene.frames):
            if self._clock.now_s() > deadline_s:
                remedy = UDP_REMEDY if self._settings.transport == "udp" else "Restart the Companion app."
                missing = "scene video" if self.gaze.rate_hz else "gaze"
                raise GazelockError(f"The Neon phone answers, but no {missing} arrives from it. {remedy}")
            await self._supervise(tasks)

    async def _supervise(self, tasks: list["asyncio.Task[None]"]) -> None:
        """The jobs never end, so one that has is a fault of ours, and must not pass in silence."""
        for ended in (await asyncio.wait(tasks, timeout=0.02, return_when=asyncio.FIRST_COMPLETED))[0]:
            ended.result()

    async def _start_recording(self) -> None:
        try:
            if self._settings.record:
                await self.recording.start(self._device, self._status.recording)
        except FAULTS as error:
            problem = f"The Neon phone cannot start its recording: {reason(error)}."
            if not self._is_open:
                raise GazelockError(
                    f"{problem} Put that right in the Companion app, or set the tracker's record = false."
                ) from None
            self._say(f"{problem} Gaze is still recorded here. Check the phone.")

    async def _keep_streaming(self) -> None:
        while True:
            try:
                await self._stream()
            except FAULTS as error:
                if self._is_open and not self._is_lost:
                    self._is_lost, self._losses = True, self._losses + 1
                    self._say(
                        f"Neon is lost: {reason(error)}. Check its cable and the network. Reconnecting."
                    )
            while not await self._try_again():
                pass

    async def _try_again(self) -> bool:
        await asyncio.sleep(RETRY_S)
        try:
            await self._refresh()
            await self._echo()
        except FAULTS:
            return False
        if self._is_open:
            await self._start_recording()
        return True

    async def _stream(self) -> None:
        url = self._url(self._status.direct_gaze_sensor())
        if url is None:
            raise ConnectionError("the glasses are not connected to the phone")
        self.gaze.begin(self._lens)
        async with RTSPGazeStreamer(url) as streamer, aclosing(packets(streamer.reader)) as stream:
            async for packet in stream:
                self.gaze.take(packet)
                if self._is_lost:
                    self._is_lost = False
                    self._say("Neon is connected again.")

    def _url(self, sensor: Any) -> str | None:
        url: str | None = (
            sensor._replace(protocol="rtspt") if self._settings.transport == "tcp" else sensor
        ).url
        return url

    async def _echo(self) -> None:
        self._clock_fit.add(await ask(echo_round(self._status.phone, self._clock)))

    async def _keep_time(self) -> None:
        echoed_s = self._clock.now_s()
        while True:
            await asyncio.sleep(ECHO_EVERY_S)
            with suppress(*FAULTS):
                await self._echo()
                echoed_s = self._clock.now_s()
            if self._clock.now_s() - echoed_s > TELL_NO_ECHO_S and not self._is_lost:
                self._notices.once(
                    "echo", "Neon no longer shares its clock, so its times may drift. Restart its app."
                )
            if (
                self._clock_fit.rounds > 5
                and (uncertainty_s := self._clock_fit.uncertainty_s) > TELL_UNCERTAIN_S
            ):
                self._notices.once(
                    "slow",
                    f"Neon's times are known only to {uncertainty_s * 1000:.0f} ms. Connect it by Ethernet.",
                )

    async def _follow_status(self) -> None:
        while True:
            # The client raises NameError if the first thing it hears is of a kind that it does not know.
            with suppress(*FAULTS, WebSocketException, NameError):
                async for component in self._device.status_updates():
                    if isinstance(component, models.Recording):
                        self.recording.update(component)
                    if not isinstance(component, models.Phone) or (
                        component.device_id == self._status.phone.device_id
                    ):
                        self._status.update(component)
            await asyncio.sleep(RETRY_S)

    async def _send_events(self) -> None:
        while True:
            with suppress(*FAULTS):
                # The phone discards events unless it is recording, which after a loss it may not yet be.
                if not self._is_lost:
                    await self.recording.send_events(self._device, self._clock_fit)
            await asyncio.sleep(CHORES_EVERY_S)

    async def _await_events(self) -> None:
        while self.recording.has_events and not self._is_lost:
            await asyncio.sleep(0.01)

    async def _do_chores(self) -> None:
        while True:
            if url := self._url(self._status.direct_world_sensor()):
                await asyncio.to_thread(self._scene.watch, url, self._lens)
            if self._is_open and not self._is_lost:
                self._scene.advise()
            for topic, text in supply_warnings(self._status.phone).items():
                self._notices.once(topic, text)
            await asyncio.sleep(CHORES_EVERY_S)
