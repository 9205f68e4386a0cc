import math
from dataclasses import replace

import numpy as np
import pytest

from gazelock.app.bench import slip as bench
from gazelock.paradigms.gaze.slip import audit_slip
from gazelock.paradigms.scene import Layer, Scene, Texture
from support.views import random_walk_deg, view_of

DOT = Layer(Texture([[1.0]], (1, 1)))
EYE_DEG = random_walk_deg(np.random.default_rng(0))
GAZE = np.column_stack([np.arange(1000), (np.arange(1000) + 0.5) / 1000, EYE_DEG])


def rms_arcmin(path_deg):
    return 60 * math.sqrt(path_deg.var(axis=0).sum())


@pytest.mark.parametrize(
    ("tracker", "refresh_hz", "delay_s"),
    [
        ("1000 Hz, 0.1′ white", 240, 0.001),
        ("1000 Hz, 2′ white", 144, 0.002),
        ("1000 Hz, 1′ white, 2′ for 4 ms", 60, 0.03),
    ],
)
def test_a_simulated_rigs_slip_is_recovered_trial_by_trial(tracker, refresh_hz, delay_s):
    trials = bench.audited_and_true(bench.rig_settings(bench.TRACKERS[tracker], refresh_hz, delay_s), 24, 3)
    assert set(trials["condition"]) == {"normal", "stabilized"}
    for measure in bench.MEASURES:
        error = (trials[measure] / trials[f"true_{measure}"] - 1).abs()
        assert error.median() < 0.1
        assert (error < 0.2).mean() > 0.9


@pytest.mark.parametrize("gain", [((0, 0), (0, 0)), ((0.5, 0), (0, 0.5)), ((0, 1), (0, 0)), ((1, 0), (0, 1))])
def test_slip_follows_the_gain_and_tracking_error_does_not(gain):
    late_deg = EYE_DEG[np.maximum(np.arange(1000) - 10, 0)]
    audit = audit_slip(view_of(Scene((DOT, DOT.stabilized(gain, (0, 0)))), late_deg), GAZE)
    on_screen_deg = np.array([replace(DOT, gain=gain).centre_deg(gaze_deg) for gaze_deg in late_deg])
    assert audit["slip_arcmin"] == pytest.approx(rms_arcmin(on_screen_deg - EYE_DEG), rel=0.02)
    assert audit["tracking_error_arcmin"] == pytest.approx(rms_arcmin(late_deg - EYE_DEG), rel=0.02)


def test_a_borrowed_gaze_counts_as_slip_but_not_as_tracking_error():
    borrowed_deg = random_walk_deg(np.random.default_rng(1))
    audit = audit_slip(view_of(Scene((DOT.stabilized(1.0, (0, 0)),)), borrowed_deg), GAZE, EYE_DEG)
    assert audit["slip_arcmin"] == pytest.approx(rms_arcmin(borrowed_deg - EYE_DEG), rel=0.02)
    assert audit["tracking_error_arcmin"] < 0.1


def test_a_blink_is_left_out_and_a_view_without_gaze_has_no_figure():
    view, gaze = view_of(Scene((DOT,)), EYE_DEG), GAZE.copy()
    gaze[700:, 2:] = np.nan
    assert audit_slip(view, gaze)["slip_arcmin"] == pytest.approx(rms_arcmin(EYE_DEG[:700]), rel=0.02)
    assert np.isnan(list(audit_slip(view, gaze[700:]).values())).all()
