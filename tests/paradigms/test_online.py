import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazelock.app.bench import detection
from gazelock.paradigms.gaze.online import OnlineDetector
from support import public_data

# Rate in Hz and white noise in arcmin.
SOURCES = {
    "clean": (1000, 0),
    "purkinje": (1000, 0.3),
    "eyelink500": (500, 2),
    "eyelink2000": (2000, 2),
    "neon_best": (200, 3),
    "neon_worst": (200, 6),
}
every_source = pytest.mark.parametrize(("rate_hz", "noise_arcmin"), SOURCES.values(), ids=SOURCES)
ONSET_S = 0.5


def landing_s(amplitude_deg):
    return ONSET_S + 0.021 + 0.0022 * amplitude_deg


def eye(rate_hz, noise_arcmin, amplitude_deg=0.0, duration_s=1.0, seed=0):
    """Brownian drift with one minimum-jerk saccade."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    drift_arcmin = rng.normal(0, math.sqrt(2 * 20 / rate_hz), (len(time_s), 2)).cumsum(axis=0)
    u = np.clip((time_s - ONSET_S) / (landing_s(amplitude_deg) - ONSET_S), 0, 1)
    saccade_deg = np.outer(amplitude_deg * u**3 * (10 - 15 * u + 6 * u**2), (math.cos(seed), math.sin(seed)))
    return time_s, saccade_deg + (drift_arcmin + rng.normal(0, noise_arcmin, drift_arcmin.shape)) / 60


def replay(rate_hz, time_s, position_deg, detector=None):
    """The events, and the times at which a saccade was in flight."""
    detector = detector or OnlineDetector(rate_hz)
    events, flying_s = [], []
    for now_s, (x_deg, y_deg) in zip(time_s.tolist(), position_deg.tolist(), strict=True):
        if event := detector.push(now_s, x_deg, y_deg):
            events.append(event)
        if detector.moving_since_s is not None:
            flying_s.append(now_s)
    return events, flying_s


@every_source
def test_drift_and_noise_are_not_flagged(rate_hz, noise_arcmin):
    assert replay(rate_hz, *eye(rate_hz, noise_arcmin, duration_s=30)) == ([], [])


@every_source
@pytest.mark.parametrize("amplitude_deg", [3, 15])
def test_a_saccade_is_flagged_early_and_released_on_landing(rate_hz, noise_arcmin, amplitude_deg):
    for seed in range(10):
        (event,), flying_s = replay(rate_hz, *eye(rate_hz, noise_arcmin, amplitude_deg, seed=seed))
        assert ONSET_S < flying_s[0] < ONSET_S + 0.016
        assert flying_s[-1] + 1 / rate_hz == pytest.approx(landing_s(amplitude_deg), abs=0.01)
        assert event.kind == "saccade"
        assert event.onset_s == pytest.approx(ONSET_S, abs=0.011)
        assert event.amplitude_deg == pytest.approx(amplitude_deg, abs=0.1 + 3 * noise_arcmin / 60)


@every_source
def test_amplitudes_support_a_half_degree_rule(rate_hz, noise_arcmin):
    def invalid_trials(amplitude_deg):
        trials = (replay(rate_hz, *eye(rate_hz, noise_arcmin, amplitude_deg, seed=s))[0] for s in range(20))
        return sum(any(event.amplitude_deg > 0.5 for event in events) for events in trials)

    margin_deg = 0.1 if noise_arcmin < 3 else 0.25
    assert invalid_trials(0.5 - margin_deg) == 0
    assert invalid_trials(0.5 + margin_deg) == 20


def test_it_adapts_when_the_noise_grows():
    time_s, position_deg = eye(500, 0.3, duration_s=10)
    position_deg[1000:] += np.random.default_rng(1).normal(0, 0.2, (4000, 2))
    _, flying_s = replay(500, time_s, position_deg)
    assert max(flying_s, default=0) < 4


def test_a_lone_spike_is_not_a_saccade():
    time_s, position_deg = eye(500, 0.3)
    position_deg[250] += 2
    assert replay(500, time_s, position_deg) == ([], [])


def test_a_blink_takes_in_its_lid_artefacts():
    time_s, position_deg = eye(1000, 0.3)
    position_deg[:, 1] += np.interp(time_s, (0.4, 0.42, 0.6, 0.65), (0, -5, -5, 0))
    position_deg[420:600] = np.nan
    detector = OnlineDetector(1000)
    assert replay(1000, time_s[:500], position_deg[:500], detector)[0] == []
    assert (detector.moving_since_s, detector.lost_since_s) == (None, 0.42)
    (blink,), flying_s = replay(1000, time_s[500:], position_deg[500:], detector)
    assert (blink.kind, flying_s, detector.lost_since_s) == ("blink", [], None)
    assert (blink.onset_s, blink.offset_s) == pytest.approx((0.4, 0.65), abs=0.01)
    assert math.isnan(blink.amplitude_deg)


def test_a_dropout_does_not_hide_a_saccade():
    time_s, position_deg = eye(1000, 0.3, 3)
    position_deg[514:516] = np.nan
    (dropout, saccade), _ = replay(1000, time_s, position_deg)
    assert dropout[:3] == ("blink", 0.514, 0.516)
    assert saccade.amplitude_deg == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(("rate_hz", "repeats"), [(60, 1), (1000, 8), (1000, 16)])
def test_a_mouse_sweep_is_one_saccade(rate_hz, repeats):
    time_s = np.arange(rate_hz) / rate_hz
    x_deg = np.interp(time_s[np.arange(rate_hz) // repeats * repeats], (0.5, 0.6), (0, 5))
    (event,), _ = replay(rate_hz, time_s, np.column_stack([x_deg, 0 * x_deg]))
    assert event.amplitude_deg == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize("clock_speed", [0, 1])
def test_endless_movement_does_not_stay_in_flight(clock_speed):
    time_s, position_deg = eye(1000, 0.3, duration_s=3)
    position_deg[500:, 0] += 200 * time_s[:2500]
    events, flying_s = replay(1000, clock_speed * time_s, position_deg)
    assert 0 < len(flying_s) <= 250 * len(events)


@pytest.mark.parametrize("jump_s", [-100, 100])
def test_a_time_jump_is_not_a_saccade_and_hides_none(jump_s):
    time_s, position_deg = eye(1000, 0.3, 3)
    time_s[300:] += jump_s
    position_deg[300:] += 10
    (event,), _ = replay(1000, time_s, position_deg)
    assert event.onset_s == pytest.approx(ONSET_S + jump_s, abs=0.01)


def test_memory_is_bounded():
    detector, samples = OnlineDetector(1000), eye(1000, 0.3, duration_s=20)
    tracemalloc.start()
    replay(1000, *samples, detector)
    kept_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept_bytes < 100_000


@pytest.mark.parametrize("rate_hz", [0, -1, math.nan, math.inf])
def test_a_bad_rate_is_refused(rate_hz):
    with pytest.raises(ValueError, match="sampling rate"):
        OnlineDetector(rate_hz)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([30, 200, 1000]),
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.001, 0.001, 0.005, 0.05, 3, -3]),
            st.floats(-20, 20) | st.sampled_from([math.nan, math.inf, 1e300]),
            st.integers(1, 30),
        ),
        max_size=20,
    ),
)
def test_any_input_gives_sound_events_and_the_detector_recovers(rate_hz, stretches):
    detector, now_s = OnlineDetector(rate_hz), 0.0
    for step_s, x_deg, count in [*stretches, (1 / rate_hz, 0.0, 3 * rate_hz)]:
        for _ in range(count):
            now_s += step_s
            if event := detector.push(now_s, x_deg, 0.0):
                assert event.onset_s <= event.offset_s
                assert math.isfinite(event.amplitude_deg) == (event.kind == "saccade")
            assert (detector.lost_since_s is None) == (abs(x_deg) <= 20)
            assert detector.moving_since_s is None or detector.lost_since_s is None
    assert detector.moving_since_s is None
    time_s, position_deg = eye(rate_hz, 0, 5)
    events, _ = replay(rate_hz, now_s + time_s, position_deg, detector)
    assert [event.amplitude_deg for event in events] == pytest.approx([5], abs=0.2)


def test_held_out_latency_and_false_alarms():
    lund = public_data("labelled/lund2013")
    score = detection.online_score(
        [r for k in ("img", "dots") for r in detection.load_lund(lund / k, "test")]
    )
    assert score.saccades > 100
    assert score.median_latency_ms <= 6
    assert score.p95_latency_ms <= 14
    assert score.before_landing >= 0.98
    assert score.false_alarms <= 0.02
