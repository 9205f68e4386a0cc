"""The EyeLink driver, against a fake pylink and an emulated Host PC."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError
from support.drivers import SCREEN, opened, rig_with
from support.eyelink_emulator import PUPIL, emulate
from support.live import wait_until


@pytest.fixture
def host():
    with emulate(SCREEN) as host:
        yield host


class Window:
    def __init__(self, *keys):
        self.shown, self._keys = [], [None, *keys]

    def show(self, target_deg=None, text=""):
        self.shown.append(target_deg or text)

    def keys(self):
        if self._keys and isinstance(self._keys[0], Exception):
            raise self._keys[0]
        key = self._keys.pop(0) if self._keys else None
        return [key] if key else []


def edf_texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def on_host(host):
    return ["\n".join(lines) for lines in host.files.values()]


def test_half_milliseconds_are_kept_and_a_drifting_clock_is_followed(tmp_path):
    # Twenty times a poor crystal's drift: uncorrected, it would pass the bound within the test.
    with (
        emulate(SCREEN, drift_ppm=1000) as host,
        opened(host, tmp_path / "a.h5", **{"tracker.commands": ["sample_rate = 2000"]}) as reader,
    ):
        reader.fresh(3000)
        assert reader.tracker.rate_hz == 2000
        assert reader.tracker.facts["clock_drift_ppm"] == pytest.approx(1000, rel=0.1)
    np.testing.assert_allclose(np.diff(reader.rows[:, -1]), 0.0005, atol=1e-9)
    true_s = (reader.rows[:, -1] - host.offset_s) / host.speed - reader.clock.origin_s
    assert np.percentile(np.abs(reader.rows[:, tables.TIME] - true_s), 90) < 0.0008


def test_each_eye_is_kept_and_the_driving_one_is_never_replaced(host, tmp_path):
    host.look_at(12, -7)
    with opened(host, tmp_path / "a.h5") as reader:
        np.testing.assert_allclose(reader.fresh()[-1, 2:10], [12, -7, *[12, -7, PUPIL] * 2])
        host.shut_eyes = {"right"}
        np.testing.assert_allclose(reader.fresh()[-1, 2:10], [np.nan, np.nan, 12, -7, PUPIL, *[np.nan] * 3])
        host.shut_eyes, host.eyes = set(), ("left",)
        reader.tracker.calibrate(Window("o"))
        assert reader.has_said("tracks only the left eye")
        assert np.isnan(reader.fresh()[:, tables.POSITION]).all()
    with pytest.raises(GazelockError, match="tracks only the left"), opened(host, tmp_path / "b.h5"):
        pass
    assert list(edf_texts(tmp_path)) == ["a.edf"]
    with opened(host, tmp_path / "b.h5", **{"room.driving_eye": "unknown"}) as reader:
        np.testing.assert_allclose(reader.fresh()[-1, 2:10], [12, -7, 12, -7, PUPIL, *[np.nan] * 3])


def test_lost_data_is_a_gap_and_is_said_and_messages_carry_their_age(host, tmp_path):
    with opened(host, tmp_path / "a.h5") as reader:
        reader.fresh()
        host.samples_to_lose = 30
        reader.until(lambda: reader.has_said("lost samples"))
        reader.fresh()
        assert np.diff(reader.rows[:, -1]).max() == pytest.approx(0.031)
        assert reader.tracker.facts["queue_overflows"] == 1
        onset_s = reader.clock.now_s() - 3
        reader.tracker.note("7 größer\nnext " + "x" * 200, onset_s)
    lines = (tmp_path / "a.edf").read_text().splitlines()
    assert lines[1].endswith("DISPLAY_COORDS 0 0 1919 1079")
    [(_, sent_ms, age_ms, text)] = [line.split(" ", 3) for line in lines if "next" in line]
    assert text.startswith(r"7 gr\xf6\xdfer next x")
    marked_s = ((float(sent_ms) - int(age_ms)) / 1000 - host.offset_s) / host.speed - reader.clock.origin_s
    assert marked_s == pytest.approx(onset_s, abs=0.5)


def test_its_own_calibration_is_drawn_in_our_window_and_always_ends(host, tmp_path):
    changes = {"calibration.area_fraction": 0.5, "calibration.points": 5}
    with opened(host, tmp_path / "a.h5", **changes) as reader:
        reader.tracker.calibrate(window := Window("lshift", "c", "space", "return", "o"))
        assert "C calibrates" in window.shown[0]
        x_deg, y_deg = SCREEN.to_deg((1920 / 4, 1080 / 4))
        np.testing.assert_allclose(
            [shown for shown in window.shown if isinstance(shown, tuple)],
            [(0, 0), (0, y_deg), (0, -y_deg), (-x_deg, 0), (x_deg, 0)],
        )
        assert host.commands["calibration_type"] == "HV5"
        reader.fresh()
        reader.tracker.calibrate(Window("c", "escape"))
        reader.fresh()
        reader.tracker.calibrate(SimpleNamespace(show=window.show, keys=lambda: ["escape"]))
        assert not reader.said
        with pytest.raises(EOFError):
            reader.tracker.calibrate(Window("c", EOFError()))
    with opened(host, tmp_path / "b.h5", **{"tracker.setup_limit_s": 0.05}) as reader:
        reader.tracker.calibrate(Window("c"))
        assert reader.has_said("ended after 0.05 s")
        reader.fresh()
    assert edf_texts(tmp_path)["a.edf"].count("!CAL") == 1


def test_every_part_is_fetched_after_an_exception_and_nothing_is_overwritten(host, tmp_path):
    (tmp_path / "a.edf").write_text("mine")
    with pytest.raises(KeyboardInterrupt), opened(host, tmp_path / "a.h5") as reader:
        reader.fresh()
        # Recording is stopped at the Host PC, with the link still up.
        host.is_recording = False
        reader.until(lambda: reader.has_said("is back"))
        reader.fresh()
        raise KeyboardInterrupt
    first, second = on_host(host)
    assert "SAMPLE" in first
    assert edf_texts(tmp_path) == {"a.edf": "mine", "a.2.edf": first, "a.3.edf": second}
    assert reader.tracker.facts["edf_files"] == dict(zip(host.files, ["a.2.edf", "a.3.edf"], strict=True))


KILLED = """
import pathlib, sys
from gazelock.hardware.clock import Clock
from gazelock.hardware.rig import Rig
from gazelock.hardware.trackers.base import Surroundings
rig = Rig.model_validate_json(sys.argv[1])
tracker = rig.tracker.open(Surroundings(rig, Clock(0), pathlib.Path(sys.argv[2])))
sys.stdin.read()
"""


def test_a_running_session_keeps_the_tracker_and_a_killed_ones_file_is_fetched_by_the_next(host, tmp_path):
    command = [sys.executable, "-c", KILLED, rig_with(host.settings).model_dump_json(), tmp_path / "a.h5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | host.environment) as session:
        wait_until(lambda: host.files and host.is_recording)
        with pytest.raises(GazelockError, match="Another session"), opened(host, tmp_path / "b.h5"):
            pass
        assert host.is_recording
        session.kill()
    with opened(host, tmp_path / "b.h5"):
        assert edf_texts(tmp_path) == {"a.edf": on_host(host)[0]}
    assert edf_texts(tmp_path) == dict(zip(["a.edf", "b.edf"], on_host(host), strict=True))


def test_a_file_that_cannot_be_fetched_is_named_and_tried_again(host, tmp_path):
    with opened(host, tmp_path / "a.h5") as reader:
        host.disconnect()
        reader.until(lambda: reader.has_said("stopped sending"))
    assert reader.has_said(f"{next(iter(host.files))} stays on the Host PC")
    with pytest.raises(GazelockError, match="check the cable"), opened(host, tmp_path / "b.h5"):
        pass
    host.reconnect()
    host.cuts_transfers = True
    with opened(host, tmp_path / "b.h5") as reader:
        assert reader.has_said("cut short")
        assert not edf_texts(tmp_path)
        host.cuts_transfers = False
    assert edf_texts(tmp_path) == dict(zip(["a.edf", "b.edf"], on_host(host), strict=True))


def test_wrong_settings_and_a_missing_library_are_explained(host, tmp_path, monkeypatch):
    with pytest.raises(GazelockError, match="'address' is missing"):
        rig_with({"kind": "eyelink"})
    wrong = {"tracker.commands": ["no_such_command"]}
    with pytest.raises(GazelockError, match="refused 'no_such"), opened(host, tmp_path / "a.h5", **wrong):
        pass
    assert not host.files
    monkeypatch.setitem(sys.modules, "pylink", None)
    with pytest.raises(GazelockError, match="extra 'eyelink'"), opened(host, tmp_path / "a.h5"):
        pass
