"""What the campaign found, where that can be tested without a session."""

import signal
from types import SimpleNamespace

import numpy as np
import pytest

from faults.trackers import restamping
from gazelock.app.engine.gaze_watch import GazeWatch
from gazelock.app.live.ctrl_c import first_ctrl_c_calls
from gazelock.paradigms import tables
from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.scene import Texture
from gazelock.recordings.writer import RecordingWriter
from support import eyelink_emulator
from support.drivers import SCREEN, opened


@pytest.mark.parametrize(
    "write",
    [
        lambda writer: writer.add_texture(Texture(np.zeros((50, 50)), (1, 1))),
        lambda writer: writer.append("gaze", {"x_deg": np.ones(100)}),
    ],
)
def test_a_failed_write_raises_even_if_there_is_room_again_by_the_end(tmp_path, write):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with RecordingWriter(tmp_path / "a.h5") as writer, pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            write(writer)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_gaze_is_stale_while_its_clock_is_set_back():
    def read_gaze(now_s):
        return np.array([[0, now_s - (0.4 if 2 <= now_s < 3 else 0.1), 0, 0]])

    gaze = GazeWatch(
        SimpleNamespace(gaze_rate_hz=100, read_gaze=read_gaze), TrackerNoise(white_deg=0.01), False
    )
    for now_s in np.arange(400) / 100:
        gaze.update(now_s, now_s)
        assert gaze.stale == (2 <= now_s < 3)


def test_an_eyelink_gets_over_a_wild_timestamp(tmp_path):
    with eyelink_emulator.emulate(SCREEN) as host, opened(host, tmp_path / "a.h5") as reader:
        with restamping(host, 1000):
            reader.until(lambda: (reader.rows[:, tables.TIME] > reader.clock.now_s() + 900).any())
        reader.until(lambda: abs(reader.rows[-1, tables.TIME] - reader.clock.now_s()) < 1, 5)


def test_the_first_ctrl_c_asks_and_the_second_insists():
    asked, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), first_ctrl_c_calls(lambda: asked.append(True)):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)
    assert asked == [True]
