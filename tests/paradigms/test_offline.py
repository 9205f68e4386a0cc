import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat

from gazelock.app.bench import detection
from gazelock.paradigms.gaze.offline import detect_events
from support import public_data

# Rate in Hz and white noise in arcmin.
SOURCES = [(60, 3), (200, 6), (500, 2), (1000, 0), (1000, 0.3), (2000, 2)]
# Onset in s and amplitude in deg.
SACCADES = [(0.5, 3), (0.8, 15), (1.3, 1.2), (1.6, 6)]


def duration_s(amplitude_deg):
    return 0.021 + 0.0022 * amplitude_deg


def eye(time_s, noise_arcmin, saccades=()):
    """Brownian drift with minimum-jerk saccades."""
    rng = np.random.default_rng(0)
    steps_arcmin = rng.normal(size=(len(time_s), 2)) * np.sqrt(2 * 20 * np.diff(time_s, prepend=0))[:, None]
    position_deg = (steps_arcmin.cumsum(axis=0) + rng.normal(0, noise_arcmin, steps_arcmin.shape)) / 60
    for onset_s, amplitude_deg in saccades:
        u = np.clip((time_s - onset_s) / duration_s(amplitude_deg), 0, 1)
        direction = math.cos(7 * onset_s), math.sin(7 * onset_s)
        position_deg += np.outer(amplitude_deg * u**3 * (10 - 15 * u + 6 * u**2), direction)
    return position_deg


def clock(rate_hz, length_s=2):
    return np.arange(length_s * rate_hz) / rate_hz


def assert_recovered(events, saccades, within_s=0.006, within_deg=0.1):
    assert [event.kind for event in events] == ["saccade"] * len(saccades)
    for event, (onset_s, amplitude_deg) in zip(events, saccades, strict=True):
        assert event.onset_s == pytest.approx(onset_s, abs=within_s)
        assert event.offset_s == pytest.approx(onset_s + duration_s(amplitude_deg), abs=within_s)
        assert event.amplitude_deg == pytest.approx(amplitude_deg, abs=within_deg)


@pytest.mark.parametrize(("rate_hz", "noise_arcmin"), SOURCES)
def test_saccades_are_recovered(rate_hz, noise_arcmin):
    time_s = clock(rate_hz)
    events = detect_events(time_s, eye(time_s, noise_arcmin, SACCADES))
    assert_recovered(events, SACCADES, max(0.006, 2 / rate_hz), 0.1 + 2 * noise_arcmin / 60)


@pytest.mark.parametrize(("rate_hz", "noise_arcmin"), SOURCES)
def test_drift_and_noise_rarely_pass_for_a_microsaccade(rate_hz, noise_arcmin):
    time_s = clock(rate_hz, 300)
    events = detect_events(time_s, eye(time_s, noise_arcmin))
    assert len(events) <= 2
    assert all(event.amplitude_deg < 0.1 + 3 * noise_arcmin / 60 for event in events)


def test_microsaccades_are_found_in_drift():
    time_s, microsaccades = clock(1000, 10), [(0.5 * i, 8 / 60) for i in range(1, 20)]
    assert_recovered(detect_events(time_s, eye(time_s, 0.3, microsaccades)), microsaccades, 0.008, 3 / 60)


def test_pursuit_is_not_a_saccade():
    time_s = clock(500)
    position_deg = eye(time_s, 1, SACCADES) + np.outer(time_s, (10, 0))
    assert_recovered(detect_events(time_s, position_deg), SACCADES, within_deg=0.5)


def test_the_oscillation_after_a_saccade_is_left_out():
    time_s = clock(1000)
    position_deg = eye(time_s, 0.3, [(0.9, 6)])
    since_s = np.maximum(0, time_s - 0.9 - duration_s(6))
    position_deg[:, 0] -= 0.5 * np.sin(2 * np.pi * 40 * since_s) * np.exp(-since_s / 0.015)
    assert_recovered(detect_events(time_s, position_deg), [(0.9, 6)], within_deg=0.3)


def test_uneven_steps_and_repeated_times():
    time_s = np.random.default_rng(1).uniform(0.0002, 0.0018, 2000).cumsum()
    assert_recovered(detect_events(time_s.round(3), eye(time_s, 0.3, SACCADES)), SACCADES)


@pytest.mark.parametrize("jump_s", [-100, 1e9])
def test_a_time_jump_is_not_a_saccade(jump_s):
    time_s = clock(500)
    position_deg = eye(time_s, 1, SACCADES)
    position_deg[550:] += 5
    time_s[550:] += jump_s
    shifted = [(onset_s + jump_s * (onset_s > 1.1), amplitude_deg) for onset_s, amplitude_deg in SACCADES]
    assert_recovered(detect_events(time_s, position_deg), shifted)


def test_a_blink_takes_in_its_lid_artefacts():
    time_s = clock(1000)
    position_deg = eye(time_s, 0.3, [(1.5, 3)])
    position_deg[:, 1] += np.interp(time_s, (0.4, 0.42, 0.6, 0.65), (0, -5, -5, 0))
    position_deg[420:600] = np.nan
    blink, *saccades = detect_events(time_s, position_deg)
    assert blink.kind == "blink"
    assert (blink.onset_s, blink.offset_s) == pytest.approx((0.4, 0.65), abs=0.012)
    assert_recovered(saccades, [(1.5, 3)])


def test_a_dropout_does_not_hide_a_saccade():
    time_s = clock(1000)
    position_deg = eye(time_s, 0.3, [(0.5, 3)])
    position_deg[514:516] = np.nan
    saccade, dropout = detect_events(time_s, position_deg)
    assert dropout[:3] == ("blink", 0.514, 0.516)
    assert_recovered([saccade], [(0.5, 3)])


def test_a_mouse_sweep_is_one_saccade():
    time_s = clock(1000)
    x_deg = np.interp(time_s[np.arange(2000) // 16 * 16], (0.5, 0.6), (0, 5))
    (event,) = detect_events(time_s, np.column_stack([x_deg, 0 * x_deg]))
    assert event.amplitude_deg == pytest.approx(5, abs=0.1)


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="N x 2"):
        detect_events(np.zeros(5), np.zeros((2, 5)))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.0005, 0.002, 0.002, 0.016, 3]),
            st.floats(-20, 20) | st.sampled_from([math.nan, math.inf, 1e300]),
            st.integers(1, 60),
        ),
        max_size=15,
    )
)
def test_any_input_gives_ordered_events_that_cover_what_is_missing(stretches):
    steps_s, x_deg = np.array([s[:2] for s in stretches for _ in range(s[2])]).reshape(-1, 2).T
    time_s = steps_s.cumsum()
    events = detect_events(time_s, np.column_stack([x_deg, np.zeros_like(x_deg)]))
    assert [event.onset_s for event in events] == sorted(event.onset_s for event in events)
    covered = np.abs(x_deg) <= 20
    for event in events:
        assert time_s[0] <= event.onset_s <= event.offset_s <= time_s[-1]
        assert math.isfinite(event.amplitude_deg) == (event.kind == "saccade")
        if event.kind == "blink":
            covered |= (time_s >= event.onset_s) & (time_s <= event.offset_s)
    assert covered.all()


def test_retinal_imaging_gives_only_microsaccades():
    recording = loadmat(public_data("gaze/fixation_aoslo/aoslo_demo_pos.mat"))
    events = detect_events(recording["timeSec"].ravel(), recording["positionDeg"])
    amplitudes_deg = [event.amplitude_deg for event in events if event.kind == "saccade"]
    assert 5 < len(amplitudes_deg) < 60
    assert max(amplitudes_deg) < 0.25


@pytest.mark.parametrize(("stimulus", "target"), [("img", 0.85), ("dots", 0.80)])
def test_held_out_agreement_with_a_coder(stimulus, target):
    recordings = detection.load_lund(public_data("labelled/lund2013") / stimulus, "test")
    assert detection.saccade_kappa(recordings) >= target


def test_held_out_microsaccades():
    assert detection.event_f1(detection.load_uneye(public_data("labelled/uneye_dataset3"), "test")) >= 0.90
