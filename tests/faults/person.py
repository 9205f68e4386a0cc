"""An emulated participant behind an emulated 2 kHz tracker that numbers its samples."""

import json
import random
import threading
from contextlib import contextmanager

import tomli

from gazelock.paradigms.geometry import Screen
from support.kills import MarkerListener
from support.live import SMALL_SCREEN, press
from support.lsl_emulator import Connector

SCREEN = Screen(**tomli.loads(SMALL_SCREEN)["screen"])
RATE_HZ = 2000
# As a share of the screen: about a third of an arcminute.
NOISE = 0.0005
TARGET_PHASES = ("calibration", "validation", "drift check", "fixate")
WAITING_PHASES = ("calibration", "instructions", "break", "pause")


class NumberedConnector(Connector):
    """Each sample's pupil is its number, from 1."""

    def __init__(self):
        self.flowing, self.nonsense, self._rng = threading.Event(), (), random.Random(0)
        self.flowing.set()
        super().__init__(SCREEN, rate_hz=RATE_HZ)

    @property
    def _eye(self):
        self.flowing.wait()
        *position, _, valid = self._looking
        if nonsense := self.nonsense:
            return [self._rng.choice(nonsense), self._rng.choice(nonsense), self.sent + 1, valid]
        return [*(self._rng.gauss(value, NOISE) for value in position), self.sent + 1, valid]

    @_eye.setter
    def _eye(self, values):
        self._looking = values


@contextmanager
def numbered_tracker():
    connector = NumberedConnector()
    thread = threading.Thread(target=connector.serve)
    thread.start()
    try:
        yield connector
    finally:
        connector.is_on = False
        connector.flowing.set()
        thread.join()


class Person(MarkerListener):
    """Looks at each target, goes on at each message, and answers with `key`.

    `on_phase` hears each phase first. If it returns true, the person presses no key in that one.
    """

    def __init__(self, device, key, on_phase=lambda body: False):
        super().__init__(self._react)
        self._device, self._key, self.on_phase = device, key, on_phase
        # The first message may have appeared before this connected.
        self.is_waiting = True
        self._hand = threading.Thread(target=self._go_on)

    def __enter__(self):
        self._hand.start()
        return super().__enter__()

    def __exit__(self, *exception):
        super().__exit__()
        self._hand.join()

    def _go_on(self):
        while not self._stopping.wait(0.4):
            if self.is_waiting and "gazelock-markers" in self.infos:
                press("space")

    def _react(self, message):
        if message["kind"] != "phase":
            return
        name, layers = message["body"]["name"], json.loads(message["body"]["scene_json"])["layers"]
        if name in TARGET_PHASES and layers:
            self._device.look_at(*layers[0]["at_deg"])
        self.is_waiting = False
        if not self.on_phase(message["body"]):
            self.is_waiting = name.endswith(WAITING_PHASES) and not layers
            if name == "answer":
                press(self._key)
