"""A program on this machine sends each sample by UDP: x and y in degrees, and its `time.perf_counter()`."""

import socket

import numpy as np

from gazelock.hardware.trackers.base import Tracker, gaze_rows
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms.errors import GazelockError


class UdpSettings(TrackerSettings):
    title = "Gaze over UDP"

    port: int = 5005

    def open(self, surroundings):
        return UdpTracker(self, surroundings.clock)


class UdpTracker(Tracker):
    def __init__(self, settings, clock):
        self.rate_hz, self.origin_s = settings.rate_hz, clock.origin_s
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.setblocking(False)
        try:
            self.socket.bind(("127.0.0.1", settings.port))
        except OSError:
            self.socket.close()
            raise GazelockError(f"Port {settings.port} is in use. Choose another 'port'.") from None

    def read(self, now_s):
        samples = []
        try:
            while True:
                samples.append(self.socket.recv(256).split())
        except BlockingIOError:
            x_deg, y_deg, stamp_s = np.array(samples, float).reshape(-1, 3).T
        return gaze_rows(stamp_s - self.origin_s, np.column_stack([x_deg, y_deg]), stamp_s)

    def close(self):
        self.socket.close()
