import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelock.app import api
from gazelock.hardware.calibration import CalibrationSettings, fit_correction, targets_deg
from gazelock.hardware.rig import load_rig
from gazelock.hardware.trackers.base import Tracker, gaze_rows
from gazelock.hardware.trackers.feed import Feed
from gazelock.paradigms.errors import GazelockError

TARGETS = targets_deg(load_rig("sim-dpi-240").screen, CalibrationSettings())


def fixations(places):
    return [gaze_rows(np.arange(50.0), np.tile(place, (50, 1)), np.arange(50.0)) for place in places]


@given(st.integers(0, 1000), st.integers(0, 8), st.sampled_from(["looked away", "lost"]))
def test_an_affine_error_is_undone_even_if_one_target_was_missed(seed, missed, how):
    rng = np.random.default_rng(seed)
    gain, offset = np.eye(2) + rng.uniform(-0.2, 0.2, (2, 2)), rng.uniform(-3, 3, 2)
    reported = TARGETS @ gain + offset
    seen = reported.copy()
    seen[missed] += (2.5, -2) if how == "looked away" else np.nan
    correction = fit_correction(TARGETS, fixations(seen))
    assert list(correction) == ["driving"]
    np.testing.assert_allclose(
        np.c_[reported, np.ones(9)] @ np.transpose(correction["driving"]), TARGETS, atol=1e-9
    )


def test_gaze_that_ignores_the_targets_gives_no_correction():
    assert fit_correction(TARGETS, fixations(np.zeros((9, 2)))) == {}
    assert fit_correction(TARGETS, fixations(np.multiply(TARGETS, (1, 0)))) == {}


def test_a_simulated_tracker_is_calibrated_checked_for_drift_and_its_raw_gaze_can_be_had_back(tmp_path):
    settings = {"rig.tracker.calibration_error_deg": 1.5, "rig.calibration.drift_check_every": 3}
    path = api.simulate(
        "vernier", tmp_path / "a.h5", trials=8, models=[], settings={**settings, "isi_s": 0.1}
    )
    with api.open_recording(path) as recording:
        both = recording.table("gaze").merge(
            recording.table("true_eye"), on="counter", suffixes=("", "_true")
        )
        [fit], checks = recording.table("calibrations").to_dict("records"), recording.table("validations")
        assert recording.table("trials")["valid"].sum() == 8
    gaze, true = both[["x_deg", "y_deg"]].to_numpy(), both[["x_deg_true", "y_deg_true"]].to_numpy()
    after, error = (both["time_s"] >= fit["time_s"]).to_numpy(), np.hypot(*(gaze - true).T)
    assert np.nanmean(error[~after]) > 1 > 0.25 > np.nanmean(error[after])
    matrix = [[fit["x_x"], fit["x_y"]], [fit["y_x"], fit["y_y"]]]
    raw = np.linalg.solve(matrix, (gaze[after][0] - (fit["x_offset_deg"], fit["y_offset_deg"])))
    assert np.hypot(*(raw - gaze[~after][-1])) < 0.05
    assert checks["kind"].value_counts()["validation"] == 9
    assert checks["kind"].value_counts()["drift_check"] >= 2


def test_nonsense_from_a_device_keeps_its_row_but_drives_nothing():
    class Broken(Tracker):
        def read(self, now_s):
            time_s = np.array([99.990, 99.991, 5000.0, 3.0, np.nan, 99.992, 99.993, 99.994])
            position = np.ones((8, 2))
            position[5:7, 0] = np.inf, -32768
            return gaze_rows(time_s, position, np.arange(8.0))

    said = []
    rows = Feed(Broken(), 0.002, lambda kind, body: said.append(body["text"])).read(100.0)
    assert rows[:, -1].tolist() == list(range(8))
    assert np.isfinite(rows[:, 2:4]).all(axis=1).tolist() == [True, True, *[False] * 5, True]
    assert (np.diff(rows[:, 1]) >= 0).all()
    assert rows[[0, -1], 1] == pytest.approx([99.988, 99.992])
    assert len(said) == 1


def test_gamma_and_black_level_come_from_photometer_readings(tmp_path):
    values = np.array([0, 32, 64, 128, 192, 255])

    def rig(readings, screen=""):
        table = f"pixel_values = {values.tolist()}\nluminance_cd_m2 = {readings.tolist()}"
        (tmp_path / "r.toml").write_text(f'preset = "sim-dpi-240"\n[screen]\n{screen}\n[photometer]\n{table}')
        return load_rig(tmp_path / "r.toml")

    readings = 0.3 + 120 * (values / 255) ** 2.41
    assert (rig(readings).screen.gamma, rig(readings).room.black_cd_m2) == (2.41, 0.3)
    with pytest.raises(GazelockError, match="Remove one"):
        rig(readings, "gamma = 2")
    with pytest.raises(GazelockError, match="off a power law"):
        rig(readings + 20 * (values == 128))
    with pytest.raises(GazelockError, match="order"):
        rig(readings[::-1])
