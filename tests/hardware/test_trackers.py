import numpy as np
import pytest

from gazelock.hardware.rig import load_rig
from gazelock.hardware.trackers.recording import PlaybackTracker
from gazelock.hardware.trackers.simulated import SimulatedTracker
from gazelock.paradigms.errors import GazelockError

STILL = {
    "eye.drift_arcmin2_per_s": 0,
    "eye.microsaccades_per_s": 0,
    "eye.blinks_per_min": 0,
    "eye.tremor_arcsec": 0,
}


def tracker(rig="sim-dpi-240", **overrides):
    return SimulatedTracker(load_rig(rig, overrides), 0, 0.0)


@pytest.mark.parametrize("rate_hz", [200, 1000, 2000])
def test_rate_noise_and_delay_are_those_asked_for(rate_hz):
    source = tracker(
        **STILL, **{"tracker.rate_hz": rate_hz, "tracker.noise_arcmin": 2, "tracker.delay_s": 0.03}
    )
    rows = np.concatenate(
        [source.read(now_s) for now_s in np.arange(0, 20.001, 0.0137)] + [source.read(20.0001)]
    )
    np.testing.assert_array_equal(rows[:, 0], np.arange(len(rows)))
    np.testing.assert_allclose(np.diff(rows[:, 1]), 1 / rate_hz)
    assert rows[-1, 1] == pytest.approx(19.97)
    np.testing.assert_allclose(rows[:, 2:4].std(axis=0) * 60, 2, rtol=0.05)


def test_drift_has_the_stated_diffusion_constant():
    rows = tracker(**{**STILL, "eye.drift_arcmin2_per_s": 20, "tracker.noise_arcmin": 0}).read(200)
    steps_arcmin = np.diff(rows[::50, 2:4], axis=0) * 60
    assert steps_arcmin.var() / (2 * 0.05) == pytest.approx(20, rel=0.05)


def test_the_eye_goes_where_it_is_asked_after_a_latency_and_blinks():
    source = tracker(**{"eye.blinks_per_min": 0})
    source.read(1.0)
    source.eye.look_at((6, 0), 1.0)
    _, time_s, x_deg, *_ = source.read(2.0).T
    assert 1.12 < time_s[x_deg > 1][0] < 1.32
    assert x_deg[-1] == pytest.approx(6, abs=0.8)
    shut = np.isnan(tracker(**{"eye.blinks_per_min": 15}).read(400)[:, 2])
    assert np.count_nonzero(np.diff(shut.astype(int)) == 1) == pytest.approx(100, rel=0.3)


def test_playback_loops_and_turns_gaps_into_missing_samples():
    time_s = 50 + np.r_[np.arange(100), np.arange(150, 200)] / 100
    position_deg = np.column_stack([np.arange(150.0), np.zeros(150)])
    rows = PlaybackTracker(time_s, position_deg, 0, start_s=7).read(13)
    assert rows[0, 1] == 7
    assert 0 < np.diff(rows[:, 1]).min() <= np.diff(rows[:, 1]).max() < 0.011
    assert np.isnan(rows[100:150, 2]).all()
    played = rows[np.isfinite(rows[:, 2]), 2]
    np.testing.assert_array_equal(played[:300], np.tile(position_deg[:, 0] - 74.5, 2))
    assert np.nanmax(np.abs(np.diff(rows[:, 2]))) == 1


def test_a_rig_file_can_start_from_a_preset(tmp_path):
    (tmp_path / "late.toml").write_bytes(
        b'\xef\xbb\xbfpreset = "sim-dpi-240"\r\n[tracker]\r\ndelay_s = 0.031\r\n'
    )
    rig = load_rig(tmp_path / "late.toml", {"screen.refresh_hz": "120"})
    assert (rig.name, rig.tracker.delay_s, rig.tracker.noise_arcmin, rig.screen.refresh_hz) == (
        "late",
        0.031,
        0.1,
        120,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('preset = "sim-dpi"', "Did you mean 'sim-dpi-240'"),
        (
            'preset = "sim-dpi-240"\n[screen]\nrefresh = 60',
            "no setting 'screen.refresh'. Did you mean 'refresh_hz'",
        ),
        ('preset = "sim-dpi-240"\n[screen]\ndistance_cm = -1', "'screen.distance_cm' cannot be -1"),
        ('preset = "sim-dpi-240"\n[screen]\ndistance_cm = 57,5', "line 3"),
        ('[tracker]\nkind = "mouse"', "'screen' is missing"),
        ('preset = "sim-dpi-240"\n[tracker]\nkind = "recording"', "'path' is missing"),
    ],
)
def test_a_bad_rig_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(GazelockError, match=message):
        load_rig(tmp_path / "rig.toml")
