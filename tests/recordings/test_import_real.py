"""The importers on real trackers' files."""

import json
import shutil
from pathlib import Path

import eyelinkio
import numpy as np
import pandas as pd
import pytest

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.camera import Camera
from support import public_data
from support.gaze_files import imported

SIZES = {"screen_cm": (52.8, 29.7), "distance_cm": 65}
BIDS_RUN = "bids/eyetracking_binocular/sub-01/beh/sub-01_task-FreeView_run-01"
COUNTS = {
    "eyelink_asc/cili_mono500.asc": 1834,
    "eyelink_asc/cili_mono1000.asc": 3619,
    "eyelink_asc/cili_mono2000.asc": 8976,
    "eyelink_asc/cili_bino250.asc": 910,
    "eyelink_asc/cili_bino1000.asc": 3467,
    "eyelink_asc/cili_monoRemote250.asc": 5129,
    "eyelink_asc/cili_binoRemote250.asc": 5125,
    "eyelink_asc/eyelinker_monoRemote500.asc.gz": 41582,
    "eyelink_asc/mne_test_eyelink_HREF.asc": 1001,
    "eyelink_asc/pymovements_eyelink_binocular_example.asc": 368,
    "eyelink_asc/pymovements_eyelink_monocular_2khz_example.asc": 16,
    "eyelink_asc/pymovements_eyelink_monocular_example.asc": 16,
    "eyelink_asc/pymovements_eyelink_monocular_no_dummy_example.asc": 297,
    "eyelink_edf/eyelinkio_test_raw.edf": 66827,
    "neon_native/demo_recording": 1788,
    "neon_native/multi_part": 4200,
    "neon_cloud_csv": 6644,
    "pupil_core/tutorial10": 2054,
    "tobii_other/i2mc_p1_1.tsv": 651,
    "tobii_other/i2mc_p1_2.tsv": 1206,
    "gazepoint/User 1_all_gaze.csv": 1165,
    "gazepoint/pyopengaze_2017-04-27_21-24-36.tsv": 313,
    "iohub_hdf5/remote_data.hdf5": 8323,
    "validation/EyeLink_1000+_left_1000Hz.tsv": 20767,
    "validation/Tobii_Spectrum_120Hz.tsv": 2510,
}


@pytest.mark.parametrize(("name", "count"), COUNTS.items())
def test_every_sample_is_kept(tmp_path, name, count):
    states_pixels = not name.startswith(("tobii", "gazepoint", "validation"))
    options = SIZES | ({} if states_pixels else {"screen_px": (1920, 1080)})
    got = imported(public_data(f"gaze/{name}"), tmp_path, **options)
    assert len(got.gaze) == count
    assert (np.diff(got.gaze["time_s"]) > 0).all()
    assert got.gaze["x_deg"].notna().mean() > 0.7
    assert (got.about.gaze_frame == "head") == (name.startswith(("neon", "pupil")) or "HREF" in name)
    assert got.source["truncated"] == ("no_dummy" in name)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("xdf/test_pico_eeg.xdf", "3-D rays"),
        *((f"xdf/{name}.xdf", "no gaze in it") for name in ("minimal", "empty_streams", "clock_resets")),
        (f"{BIDS_RUN}_recording-eye1_physio.tsv.gz", "no gaze in it"),
        ("bids/eyetracking_binocular", "2 runs"),
        ("gazepoint/User 1_fixations.csv", "lists fixations"),
        ("neon_cloud_csv/fixations.csv", r"no gaze samples.*gaze\.csv"),
        ("neon_native/demo_recording/info.json", "no gaze samples"),
    ],
)
def test_a_file_without_gaze_is_refused_with_the_reason(tmp_path, name, reason):
    with pytest.raises(GazelockError, match=reason):
        imported(public_data(f"gaze/{name}"), tmp_path, **SIZES)


def test_asc_and_edf_of_one_recording_agree(tmp_path):
    asc, edf = (
        imported(public_data(f"gaze/eyelink_{kind}/syelink_left_eye.{kind}"), tmp_path, **SIZES)
        for kind in ("asc", "edf")
    )
    assert len(asc.gaze) == 70291
    pd.testing.assert_frame_equal(asc.gaze, edf.gaze, rtol=0, atol=1e-5)
    assert asc.messages == edf.messages


def test_a_binocular_edf_whole_and_truncated(tmp_path):
    source = Path(eyelinkio.__file__).parent / "tests/data/test_raw_binocular.edf"
    whole, theirs = imported(source, tmp_path, **SIZES), eyelinkio.read_edf(source)
    stored = dict(zip(theirs["info"]["sample_fields"], theirs["samples"], strict=True))
    screen = whole.source["geometry"]
    for eye in ("left", "right"):
        x_cm = (stored[f"xpos_{eye}"] / screen["width_px"] - 0.5) * 52.8
        np.testing.assert_allclose(whole.gaze[f"{eye}_x_deg"], np.degrees(np.arctan(x_cm / 65)), atol=1e-9)
    (tmp_path / "größe").write_bytes(source.read_bytes()[:500_001])
    cut = imported(tmp_path / "größe", tmp_path, **SIZES)
    assert cut.source["truncated"]
    assert len(cut.gaze) == pytest.approx(len(whole.gaze) * 500_001 / source.stat().st_size, rel=0.1)
    eyes = ["time_s", *(name for name in cut.gaze if name.startswith(("left", "right")))]
    # The cut falls inside a blink, of which only the whole file knows the extent.
    before = whole.gaze[eyes][: len(cut.gaze)]
    assert cut.gaze[eyes].where(before.notna()).equals(before)
    assert cut.gaze[eyes][:-500].equals(before[:-500])


def test_our_lens_model_gives_pupil_clouds_angles():
    folder = public_data("gaze/neon_cloud_csv")
    lens, rows = json.loads((folder / "scene_camera.json").read_text()), pd.read_csv(folder / "gaze.csv")
    camera = Camera(lens["camera_matrix"], lens["distortion_coefficients"], folder)
    angles_deg = camera.to_deg(rows["gaze x [px]"].to_numpy(), rows["gaze y [px]"].to_numpy())
    np.testing.assert_allclose(angles_deg, rows[["azimuth [deg]", "elevation [deg]"]].T, atol=0.02)


def test_a_short_part_of_a_neon_recording_shifts_no_later_sample(tmp_path):
    folder = tmp_path / "neon"
    folder.mkdir()
    for path in public_data("gaze/neon_native/multi_part").iterdir():
        if "200hz" not in path.name:
            shutil.copyfile(path, folder / path.name)
    whole = imported(folder, tmp_path).gaze.drop(columns="counter")
    (folder / "gaze ps1.raw").write_bytes((folder / "gaze ps1.raw").read_bytes()[:804])
    cut = imported(folder, tmp_path)
    assert cut.source["truncated"]
    np.testing.assert_array_equal(cut.gaze.drop(columns="counter"), whole.drop(index=range(100, 795)))


def test_validation_gaze_lands_on_its_targets(tmp_path):
    source = public_data("gaze/validation/Tobii_Spectrum_120Hz.tsv")
    gaze = imported(source, tmp_path, screen_px=(1920, 1080), **SIZES).gaze
    top_left = pd.read_csv(source, sep="\t").eval("tar_x == -480 and tar_y == -270")
    np.testing.assert_allclose(gaze[top_left][["x_deg", "y_deg"]].median(), [-11.5, 6.5], atol=0.5)
