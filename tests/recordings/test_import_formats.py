"""Each importer on made-up files whose gaze is known."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from gazelock.app.bench.importing import write_asc
from gazelock.app.cli import app
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers import streams
from gazelock.recordings.importing import read_gaze
from support import gaze_files
from support.gaze_files import ASC_START, DEGREES, FORMATS, SCREEN, imported, tsv, write

XY = ["x_deg", "y_deg"]
SIZES = {"screen_cm": (100, 50), "distance_cm": 25}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_gaze(tmp_path, name):
    make, options = FORMATS[name]
    got = imported(make(tmp_path), tmp_path, **options)
    expected_deg = np.array(DEGREES)
    if name == "neon_native":
        expected_deg[2, 1] = np.degrees(np.arctan(2**-0.5))
    assert (got.source["format"], got.source["truncated"]) == (name, False)
    assert got.about.gaze_frame == ("head" if name in ("neon_native", "pupil_core") else "screen")
    np.testing.assert_allclose(got.gaze["time_s"], [0.01, 0.02, 0.03], atol=1e-6)
    np.testing.assert_allclose(got.gaze[XY], expected_deg, atol=1e-9)
    if name not in ("tobii_sdk", "table"):
        assert [at_s for at_s, text in got.messages if text == "go"] == [pytest.approx(0.03, abs=1e-6)]
    pupils = {"eyelink_asc": [900, np.nan, 900], "pupil_core": [31, np.nan, 33], "bids": [1, np.nan, 1]}
    if name in pupils:
        np.testing.assert_array_equal(got.gaze["left_pupil"], pupils[name])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("eyelink_asc", {}, "Give --screen-cm and --distance-cm"),
        ("eyelink_asc", SCREEN | {"screen_px": (1920, 1080)}, "recorded at 1000 × 500"),
        ("eyelink_asc", SIZES | {"select": "1"}, "no use for --select"),
        ("gazepoint", {"distance_cm": 50}, "Give --screen-px and --screen-cm"),
        ("iohub", SCREEN, "--unit"),
        ("xdf", SCREEN, "channels are x, y"),
        ("pupil_core", SCREEN, "head-worn camera, not on a screen"),
        ("pupil_core", SCREEN | {"columns": {"time_s": "1", "x_frac": "3", "y_frac": "4"}}, "head-worn"),
        ("table", SCREEN | {"origin": "top left"}, "Did you mean 'top-left'"),
        ("table", SCREEN | {"lost": "blink"}, "--lost cannot be"),
    ],
)
def test_what_a_file_does_not_say_is_asked_for(tmp_path, name, options, message):
    with pytest.raises(GazelockError, match=message):
        imported(FORMATS[name][0](tmp_path), tmp_path, **options)
    assert not list(tmp_path.glob("out*"))


def test_folders_and_choices(tmp_path):
    gaze_files.bids(tmp_path)
    assert imported(tmp_path / "set", tmp_path).about.participant == "07"
    gaze_files.pupil_core(tmp_path)
    assert len(imported(tmp_path / "core", tmp_path, **FORMATS["pupil_core"][1]).gaze) == 3
    source = gaze_files.tobii_pro_lab(tmp_path, ("one", "two"), unit="")
    with pytest.raises(GazelockError, match="--select: one, two"):
        imported(source, tmp_path, **SIZES)
    got = imported(source, tmp_path, select="two", **SIZES)
    assert (got.gaze["time_s"].tolist(), got.gaze["left_pupil"][0]) == ([0.01, 0.02, 0.03], 3.125)


def test_invisible_from_pupil_cloud_is_undistorted_with_its_camera(tmp_path):
    rows = [(t * 10**6, x, y, ok) for t, x, y, ok in gaze_files.each_sample(7)]
    write(tmp_path / "gaze.csv", tsv(("timestamp [ns]", "gaze x [px]", "gaze y [px]", "worn"), *rows))
    lens = {"camera_matrix": [[250, 0, 500], [0, 250, 250], [0, 0, 1]], "dist_coefs": [[0] * 8]}
    write(tmp_path / "scene_camera.json", json.dumps(lens))
    got = imported(tmp_path, tmp_path)
    np.testing.assert_allclose(got.gaze["x_deg"], [0, np.nan, 45])
    assert got.about.gaze_frame == "head"


def test_bids_eyes_are_matched_across_blocks_repeats_and_missing_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 200)
    left = gaze_files.bids(tmp_path)
    rows = [(n // 2, 500, 250, n + 1) for n in range(200)]
    write(left, tsv(*rows))
    write(left.with_name(left.name.replace("eye1", "eye2")), tsv(*rows[:50], *rows[120:190]))
    gaze = imported(left, tmp_path).gaze
    assert gaze["left_pupil"].tolist() == list(range(1, 201))
    assert gaze["right_pupil"].dropna().equals(gaze["left_pupil"][[*range(50), *range(120, 190)]])


def test_head_worn_gaze_is_never_screen_gaze(tmp_path):
    with pytest.raises(GazelockError, match="head-worn"):
        imported(gaze_files.xdf(tmp_path, "a_Neon Gaze"), tmp_path, **FORMATS["xdf"][1])
    header = ["Recording timestamp [ms]", "Sensor", *(f"Gaze point 3D {axis} [HUCS mm]" for axis in "XYZ")]
    rows = [(0, "Eye Tracker", -9, 0, 9), (5, "Gyroscope", "", "", ""), (10, "Eye Tracker", 0, 9, 9)]
    got = imported(write(tmp_path / "glasses.tsv", tsv(header, *rows)), tmp_path)
    np.testing.assert_allclose(got.gaze[XY], [[45, 0], [0, 45]], atol=1e-12)
    with pytest.raises(GazelockError, match="relative to the head"):
        read_gaze(tmp_path / "out0.h5")


@pytest.mark.parametrize(
    ("origin", "point"), [("bottom-left", (750, 500)), ("center", (250, 250)), ("centre-y-down", (250, -250))]
)
def test_origins_and_a_code_of_ones_own(tmp_path, origin, point):
    source = write(tmp_path / "t.tsv", tsv(("time_s", "x_px", "y_px"), (0, *point), (0.01, 7, 7)))
    got = imported(source, tmp_path, origin=origin, lost=7, **SCREEN)
    np.testing.assert_allclose(got.gaze[XY], DEGREES[:0:-1])


def test_lost_none_keeps_every_number(tmp_path):
    assert imported(gaze_files.table(tmp_path), tmp_path, lost="none", **SCREEN).gaze["x_deg"].notna().all()


def test_asc_quirks(tmp_path):
    """2 kHz in whole milliseconds, a message of several lines, another eye, spaces, and centred pixels."""
    text = ASC_START.format("LEFT") + tsv(*((t, 750, 0, 9) for t in (10, 11, 11, 12, 12)))
    text += "MSG\t12 caf\xe9\n12 more\nEND\t13\n"
    text += ASC_START.format("RIGHT").replace("0.00 0.00 999.00 499.00", "-500 250 500 -250")
    text += "PRESCALER\t10\n90  2500  2500  8 ...\nEND\t91\n"
    got = imported(write(tmp_path / "a.asc", text.replace("\n", "\r\n").encode("latin-1")), tmp_path, **SIZES)
    np.testing.assert_allclose(got.gaze["time_s"] * 1000, [10.5, 11, 11.5, 12, 12.5, 90])
    np.testing.assert_allclose(got.gaze["device_time_s"] * 1000, [10, 11, 11, 12, 12, 90])
    np.testing.assert_allclose(got.gaze[XY], 45)
    assert got.gaze["right_x_deg"].notna().tolist() == [False] * 5 + [True]
    assert (0.012, "caf\\xe9\n12 more") in got.messages


def test_a_damaged_sample_is_named(tmp_path):
    text = ASC_START.format("LEFT") + tsv((10, 1, 2, 3), (11, "1?", 2, 3)) + "END\t12\n"
    with pytest.raises(GazelockError, match=r"line 5: left_x_px is '1\?'"):
        imported(write(tmp_path / "a.asc", text), tmp_path, **SIZES)


def test_a_truncated_asc_gives_what_it_holds_whatever_the_block_size(tmp_path, monkeypatch):
    assert write_asc(tmp_path / "a.asc", 20, 500, 2) == 10_000
    whole, stored = imported(tmp_path / "a.asc", tmp_path, **SIZES).gaze, (tmp_path / "a.asc").read_bytes()
    monkeypatch.setattr(streams, "BLOCK_BYTES", 30_001)
    end = stored.index(b"\t.....", 400_000)
    counts = []
    for cut in (
        stored[: end - 3],
        stored[: end + 2],
        stored[:end] + bytes(99),
        gzip.compress(stored)[:40_000],
    ):
        got = imported(write(tmp_path / "cut.asc", cut), tmp_path, **SIZES)
        assert got.source["truncated"]
        assert got.gaze.equals(whole[: len(got.gaze)])
        counts.append(len(got.gaze))
    complete = stored[:end].count(b"\t.....")
    assert counts[:3] == [complete, complete + 1, complete]


@pytest.mark.parametrize(
    ("name", "bytes_cut", "count"), [("xdf", 50, 2), ("neon_native", 1, 2), ("bids", 8, 3)]
)
def test_other_truncated_files(tmp_path, name, bytes_cut, count):
    make, options = FORMATS[name]
    source = make(tmp_path)
    source.write_bytes(source.read_bytes()[:-bytes_cut])
    got = imported(source, tmp_path, **options)
    assert (len(got.gaze), got.source["truncated"]) == (count, True)


def test_the_command_says_that_a_file_is_truncated(tmp_path):
    source = write(tmp_path / "a.asc", ASC_START.format("LEFT") + "10\t1\t2\t3\t...\n11\t1")
    command = ["import", str(source), "--out", str(tmp_path / "a.h5"), "--screen-cm", "100x50"]
    said = CliRunner().invoke(app, [*command, "--distance-cm", "25"]).output
    assert "a.asc is truncated" in said
    assert "Imported 1 samples" in said


PIECES = st.sampled_from(
    [b"", b"\n", b"\t", b",", b'"', b"\0", b"\xff", b"-", b".", b"9e999", b"99999999999"]
)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=False), st.lists(PIECES | st.binary(max_size=3), max_size=3))
def test_a_damaged_source_gives_a_recording_or_a_reason(tmp_path_factory, name, random, pieces):
    folder, (make, options) = tmp_path_factory.mktemp("damaged"), FORMATS[name]
    source = make(folder)
    victim = random.choice([source, *sorted(path for path in folder.rglob("*") if path.is_file())])
    data = gzip.decompress(victim.read_bytes()) if victim.suffix == ".gz" else victim.read_bytes()
    for piece in pieces:
        at = random.randint(0, len(data))
        data = data[:at] + piece + data[at + random.randint(0, 3) :]
    write(victim, data)
    if not pieces:
        victim.write_bytes(victim.read_bytes()[: random.randint(0, len(data))])
    try:
        time_s = imported(source, folder, **options).gaze["time_s"]
    except GazelockError:
        assert not list(folder.glob("out*"))
    else:
        assert time_s.is_monotonic_increasing
        assert np.isfinite(time_s).all()
