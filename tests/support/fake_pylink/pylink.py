"""Stands in for SR Research's pylink, whose link protocol is closed. It talks to eyelink_emulator."""

import json
import os
import select
import socket
import time
from collections import deque
from pathlib import Path
from types import SimpleNamespace

__version__ = "fake"

SAMPLE_TYPE, LOSTDATAEVENT, MISSING_DATA = 200, 0x3F, -32768
ESC_KEY, ENTER_KEY = 0x1B, 0x0D
CURS_UP, CURS_DOWN, CURS_LEFT, CURS_RIGHT, PAGE_UP, PAGE_DOWN = 0x4800, 0x5000, 0x4B00, 0x4D00, 0x4900, 0x5100
TARGET_S = 0.05

_displays = []

print("Pylink fake")


class KeyInput:
    def __init__(self, key, mod=0, state=0):
        self.__key__ = key


class EyeLinkCustomDisplay:
    pass


def openGraphicsEx(eyeCustomDisplay):
    if _displays or not isinstance(eyeCustomDisplay, EyeLinkCustomDisplay):
        raise RuntimeError("one custom display at a time")
    _displays.append(eyeCustomDisplay)


def closeGraphics():
    _displays.clear()


def _eye(values):
    return values and SimpleNamespace(getGaze=lambda: tuple(values[:2]), getPupilSize=lambda: values[2])


class EyeLink:
    def __init__(self, trackeraddress):
        assert trackeraddress == "127.0.0.1", "tests stay on loopback"
        self._queue, self._replies, self._partial = deque(), deque(), b""
        try:
            self._socket = socket.create_connection((trackeraddress, int(os.environ["FAKE_EYELINK_PORT"])), 5)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._clock = self._ask("hello")
        except (OSError, RuntimeError):
            raise RuntimeError(f"Could not connect to tracker at {trackeraddress}") from None

    def _receive(self, wait_s=0.0):
        while self._socket and select.select([self._socket], [], [], wait_s)[0]:
            try:
                data = self._socket.recv(1 << 20)
            except OSError:
                data = b""
            if not data:
                self.close()
            *lines, self._partial = (self._partial + data).split(b"\n")
            for item in map(json.loads, lines):
                (self._replies if isinstance(item, dict) else self._queue).append(item)
            wait_s = 0.0

    def _ask(self, *request):
        try:
            if self._socket:
                self._socket.sendall(json.dumps(request).encode() + b"\n")
        except OSError:
            self.close()
        deadline_s = time.monotonic() + 10
        while self._socket and not self._replies and time.monotonic() < deadline_s:
            self._receive(0.1)
        if not self._replies:
            raise RuntimeError("link terminated")
        if "error" in (reply := self._replies.popleft()):
            raise RuntimeError(reply["error"])
        return reply["value"]

    def close(self):
        if self._socket:
            self._socket.close()
        self._socket = None

    def isConnected(self):
        return int(self._socket is not None)

    def getTrackerVersionString(self):
        return "EYELINK CL 5.50"

    def trackerTimeUsec(self):
        return 1e6 * (time.perf_counter() * self._clock["speed"] + self._clock["offset_s"])

    def sendCommand(self, command_text):
        return self._ask("command", command_text)

    def sendMessage(self, message_text, offset=0):
        return self._ask("message", message_text)

    def openDataFile(self, name):
        return self._ask("open_file", name)

    def closeDataFile(self):
        return self._ask("close_file")

    def receiveDataFile(self, src, dest):
        size, text = self._ask("fetch", src)
        Path(dest).write_bytes(text.encode())
        self.progressUpdate(src, size, len(text))
        return size

    def setOfflineMode(self):
        self._ask("stop")

    stopRecording = setOfflineMode

    def startRecording(self, file_samples, file_events, link_samples, link_events):
        self._queue.clear()
        return self._ask("record", file_samples, link_samples)

    def waitForBlockStart(self, maxwait, samples, events):
        return 1

    def eyeAvailable(self):
        return self._ask("eyes_code")

    def getSampleRate(self):
        return self._ask("rate")

    def getDataCount(self, samples, events):
        self._receive()
        return sum(item[0] == SAMPLE_TYPE for item in self._queue)

    def getNextData(self):
        if not self._queue:
            self._receive()
        self._item = self._queue.popleft() if self._queue else [0]
        return self._item[0]

    def getFloatData(self):
        _, time_ms, flags, left, right = self._item
        return SimpleNamespace(
            getTime=lambda: time_ms,
            getFlags=lambda: flags,
            getLeftEye=lambda: _eye(left),
            getRightEye=lambda: _eye(right),
        )

    def exitCalibration(self):
        self._in_setup = False

    def doTrackerSetup(self):
        """C or V shows targets, of which the first waits for Space or Return. O or Escape leaves."""
        [display], self._in_setup, self._keys = _displays, True, deque()
        display.setup_cal_display()
        # The real one also throws away keys until none comes.
        assert any(not display.get_input_key() for _ in range(100)), "pylink would hang here"
        while (key := self._next_key(display)) not in (ESC_KEY, ord("o")):
            if key in (ord("c"), ord("v")):
                self._show_targets(display)
        display.exit_cal_display()
        self._ask("stop")
        if key == ESC_KEY:
            raise RuntimeError("Escape key pressed")

    def _show_targets(self, display):
        for number, target_px in enumerate(self._ask("targets")):
            display.draw_cal_target(*target_px)
            display.play_beep(1)
            key = 0 if number == 0 else ENTER_KEY
            while key not in (ord(" "), ENTER_KEY, ESC_KEY):
                key = self._next_key(display)
            time.sleep(TARGET_S)
            display.erase_cal_target()
            if key == ESC_KEY:
                break
        else:
            self._ask("message", "!CAL CALIBRATION GOOD")
        display.clear_cal_display()

    def _next_key(self, display):
        while self._in_setup and self._socket and not self._keys:
            self._keys.extend(key.__key__ for key in display.get_input_key() or ())
            self._receive()
        return self._keys.popleft() if self._in_setup and self._keys else ESC_KEY
