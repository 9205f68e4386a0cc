"""Neon's mapping, clocks, payloads and markers, off the wire and so off the wall clock."""

import json
import re

import cv2
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gazelock.hardware.neon.clocks import ClockFit, Echo, Timeline
from gazelock.hardware.neon.locator import Locator
from gazelock.hardware.neon.mapping import Lens, MotionFit, ScreenMap
from gazelock.hardware.neon.markers import CORNERS, FAMILY, marker_corners_cm, screen_markers
from gazelock.hardware.neon.samples import parse, sample_row
from gazelock.hardware.neon.sheet import sheet_pages, write_marker_sheet
from gazelock.hardware.neon.watcher import SceneWatcher
from gazelock.hardware.rig import Rig
from gazelock.hardware.trackers.catalog import tracker_settings
from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Screen
from support.neon_emulator import gaze_payload
from support.neon_scene import DISTORTION, MATRIX, Head, drawn_tags, printed_tag, render

SCREEN = Screen(width_px=1920, height_px=1080, width_cm=52.8, height_cm=29.7, distance_cm=65, refresh_hz=60)
LENS = Lens(MATRIX, DISTORTION)
CENTRES_CM = [[-29, 12], [0, 17.5], [29, 12], [29, -12], [0, -17.5], [-29, -12]]
BEZEL = {"markers": "bezel", "marker_size_cm": 3.5, "marker_centres_cm": CENTRES_CM}
PRINTED = [printed_tag(number, centre_cm, 3.5) for number, centre_cm in enumerate(CENTRES_CM)]
TARGETS_DEG = np.array([(x, y) for x in (-20, 0, 20) for y in (-11, 0, 11)], float)
TARGETS_CM = 65 * np.tan(np.radians(TARGETS_DEG))
SCREEN_CORNERS_CM = CORNERS * (52.8, 29.7)


def neon(**table):
    return tracker_settings({"kind": "neon", **table}, "The tracker")


def error_deg(screen_map, head, time_s, lens=LENS, as_of_s=None):
    rays = lens.rays(head.pixels(TARGETS_CM, time_s))
    mapped_deg = screen_map.to_deg(rays, time_s if as_of_s is None else as_of_s)
    return np.nan if mapped_deg is None else np.hypot(*(mapped_deg - TARGETS_DEG).T).max()


def watch(tags, settings, head, frames, lens=LENS):
    """Yields the map, and the time of the newest frame in it."""
    locator, fit, screen_map = (
        Locator(lens, marker_corners_cm(settings, SCREEN)),
        MotionFit(),
        ScreenMap(SCREEN),
    )
    for time_s in np.arange(frames) / 30:
        pose = locator.locate(render(tags, head, time_s))
        if pose and (motion := fit.add(time_s, pose.rays(SCREEN_CORNERS_CM))):
            screen_map.add(motion)
            yield screen_map, time_s


def test_gaze_is_mapped_to_where_the_head_has_got_to_since_the_frame():
    head, tags = Head(65, sway_deg=1.5), drawn_tags(screen_markers(neon(), SCREEN), SCREEN)
    errors_deg = [
        [error_deg(screen_map, head, time_s + 0.1, as_of_s=as_of_s) for as_of_s in (None, time_s)]
        for screen_map, time_s in watch(tags, neon(), head, 47)
    ]
    carried_deg, held_deg = np.max(errors_deg, axis=0)
    print(f"Worst of {len(errors_deg)} frames: {carried_deg=:.3f} {held_deg=:.3f}")
    assert len(errors_deg) == 45 and carried_deg < 0.2 < held_deg


def test_the_rendered_lens_is_too_strong_to_ignore():
    head, pinhole = Head(65, sway_deg=0), Lens(MATRIX, np.zeros(8))
    corners_px = head.pixels(SCREEN_CORNERS_CM, 0)
    fit, screen_map = MotionFit(), ScreenMap(SCREEN)
    screen_map.add([fit.add(frame / 30, pinhole.rays(corners_px)) for frame in range(3)][-1])
    assert error_deg(screen_map, head, 0.1, pinhole) > 1


@pytest.mark.parametrize(
    "tags",
    [
        PRINTED,
        PRINTED[0:6:2],
        [printed_tag(0, (-27.5, 12), 3.5), *PRINTED[1:]],
        [printed_tag(0, (-27.5, 12), 3.5), PRINTED[2], PRINTED[3], PRINTED[5]],
        [*PRINTED, printed_tag(2, (10, 0), 3.5), printed_tag(99, (-10, 0), 3.5)],
    ],
    ids=["all", "half hidden", "one misplaced", "one of four misplaced", "a double and a stranger"],
)
def test_printed_markers_outvote_a_wrong_one(tags):
    head = Head(65)
    *_, (screen_map, time_s) = watch(tags, neon(**BEZEL), head, 4)
    assert error_deg(screen_map, head, time_s + 0.03) < 0.1


def test_there_is_no_gaze_unless_the_screen_is_known():
    head, settings = Head(65, sway_deg=0), neon(**BEZEL)
    shuffled = [
        printed_tag(number, CENTRES_CM[place], 3.5) for number, place in enumerate([2, 0, 4, 1, 5, 3])
    ]
    assert not list(watch(PRINTED[:2], settings, head, 3)) and not list(watch(shuffled, settings, head, 3))
    assert np.isnan(error_deg(ScreenMap(SCREEN), head, 0))
    *_, (screen_map, time_s) = watch(PRINTED, settings, head, 8)
    assert error_deg(screen_map, head, time_s + 0.2) < 0.1
    assert np.isnan(error_deg(screen_map, head, time_s + 0.51))
    assert np.isnan(screen_map.to_deg(np.array([[-50.0, 0]]), time_s)).all()


def test_the_operator_hears_once_of_a_wrong_distance_and_a_stray_marker():
    said = []
    watcher = SceneWatcher(SCREEN, marker_corners_cm(neon(), SCREEN), said.append)
    motion = [0, np.zeros((2, 8)).tolist(), np.zeros((3, 8)).tolist()]
    report = {"seen": [0, 1, 2, 3], "used": [0, 1, 3], "misfit_deg": 0, "distance_cm": 80, "motion": motion}
    for _ in range(2):
        watcher._listen([f"{json.dumps(report)}\n".encode()] * 100)
        watcher.advise()
    distance, stray = said
    assert "80 cm from the screen" in distance and "ignores marker 2" in stray


def test_a_jerk_of_the_head_gives_no_gaze_rather_than_wrong_gaze():
    fit, screen_map = MotionFit(), ScreenMap(SCREEN)
    for time_s in np.arange(8) / 30:
        motion = fit.add(time_s, SCREEN_CORNERS_CM / (65, -65) + np.radians(100) * time_s**2 / 2)
    screen_map.add(motion)
    assert screen_map.to_deg(np.zeros((1, 2)), time_s + 0.1) is None


@pytest.mark.parametrize("seed", range(3))
def test_the_clock_is_followed_over_slow_wifi_as_it_drifts_and_is_set(seed):
    rng, fit, errors_s = np.random.default_rng(seed), ClockFit(), []
    drift = rng.uniform(-1e-4, 1e-4)
    for second in range(600):
        zero_s = 1.75e9 + 0.4 * (second >= 300)
        sent_s = second + 0.03 * np.arange(16)
        # The way out is the slower, which would bias a mean by 3 ms.
        there_s = sent_s + 0.001 + rng.exponential(0.008, 16)
        back_s = there_s + 0.001 + rng.exponential(0.002, 16)
        stamps_s = np.floor((zero_s + there_s * (1 + drift)) * 1000) / 1000
        fit.add(list(map(Echo, sent_s, stamps_s, back_s)))
        phone_s = zero_s + (second + 1.5) * (1 + drift)
        errors_s.append(fit.to_session_s(phone_s) - (second + 1.5))
    assert np.abs(errors_s).max() < 0.002
    assert fit.drift_ppm == pytest.approx(drift * 1e6, abs=5) and fit.steps == 1
    assert fit.to_phone_s(fit.to_session_s(phone_s)) == pytest.approx(phone_s, abs=1e-6)


def test_times_never_step_with_the_fit_and_recover_if_the_counter_does():
    true_s = np.arange(4000) / 200

    def errors_s(stream_s, fitted_s):
        timeline = Timeline()
        return np.array(list(map(timeline.time_s, stream_s, fitted_s, true_s + 0.03))) - true_s

    for set_by_s in -5, 0.025, 5:
        passing_s = set_by_s * ((true_s > 5) & (true_s < 9))
        assert abs(errors_s(true_s + 77, true_s + passing_s)).max() < 1e-9
        jumped = errors_s(true_s + set_by_s * (true_s > 5), true_s + passing_s)
        assert abs(jumped[true_s > 9]).max() < 1e-9
    for first_error_s in 0.004, 0.3:
        corrected = errors_s(true_s, true_s + first_error_s * (true_s < 1))
        assert abs(corrected[-1]) < 1e-9
        assert first_error_s > 0.02 or abs(np.diff(corrected)).max() < 1.1e-5


@pytest.mark.parametrize(
    ("length", "driving_eye", "apertures_mm", "x"),
    [
        (9, "left", (10, 10), 1),
        (17, "both", (10, 10), 4),
        (17, "right", (10, 10), 5),
        (25, "both", (10, 10), 1),
        (25, "left", (10, 10), 3),
        (65, "unknown", (10, 10), 1),
        (89, "both", (1, 10), np.nan),
        (89, "right", (1, 10), 1),
        (105, "right", (1, 10), 5),
        (105, "left", (1, 10), np.nan),
    ],
)
def test_the_driving_eye_is_taken_from_each_payload(length, driving_eye, apertures_mm, x):
    sample = parse(gaze_payload(length, [[1, 2], [3, 4], [5, 6]], apertures_mm=apertures_mm))
    (row,) = sample_row(sample, sample.pixels, 7.0, 8.0, driving_eye, 3)
    np.testing.assert_equal(row[tables.POSITION], [x, x + 1])
    right = [*([5, 6] if length in (17, 25, 105) else [np.nan] * 2), 4 if length >= 65 else np.nan]
    np.testing.assert_equal(row[tables.EYE_AND_PUPIL["right"]], right)


def test_the_sheet_holds_each_marker_upright_at_true_size(tmp_path):
    rig = Rig(name="lab", screen=SCREEN, tracker=neon(**BEZEL | {"marker_size_cm": 5}))
    found = {}
    for page in sheet_pages(rig):
        page.set_dpi(20 * 2.54)
        (canvas := FigureCanvasAgg(page)).draw()
        corners, numbers, _ = cv2.aruco.ArucoDetector(FAMILY).detectMarkers(
            np.asarray(canvas.buffer_rgba())[..., 0].copy()
        )
        found |= dict(zip(numbers.ravel().tolist(), np.reshape(corners, (-1, 4, 2)) / 20, strict=True))
    assert sorted(found) == list(range(6))
    for corners_cm in found.values():
        assert (corners_cm - corners_cm.mean(axis=0)) * (1, -1) == pytest.approx(5 * CORNERS, abs=0.06)
    written = write_marker_sheet(rig, tmp_path / "markers.pdf").read_bytes()
    points = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", written).groups()
    assert [float(side) / 72 * 2.54 for side in points] == pytest.approx([21, 27.9])
    with pytest.raises(GazelockError, match="Choose another name"):
        write_marker_sheet(rig, tmp_path / "markers.pdf")
    with pytest.raises(GazelockError, match="no printed markers"):
        write_marker_sheet(Rig(name="lab", screen=SCREEN, tracker=neon()), tmp_path / "other.pdf")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [written]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"address": "http://127.0.0.1:8080"}, "any port as 'port'"),
        ({"markers": "bezel"}, "4 or more"),
        ({"marker_centres_cm": CENTRES_CM}, "is for printed markers"),
        (BEZEL | {"marker_size_cm": None}, "need 'marker_size_cm'"),
        ({"marker_size_cm": 1}, "to 2.3 or more"),
        ({"marker_size_cm": 12}, "cover most of this screen"),
        (BEZEL | {"marker_centres_cm": [[0, 0], *CENTRES_CM]}, "Marker 0 would cover"),
        (BEZEL | {"marker_centres_cm": [*CENTRES_CM, [30, 13]]}, "Marker 6 overlaps"),
        (BEZEL | {"marker_centres_cm": [[x, 18] for x in (-20, -7, 7, 20)]}, "in a line"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(table, words):
    with pytest.raises(GazelockError, match=words):
        marker_corners_cm(neon(**table), SCREEN)
