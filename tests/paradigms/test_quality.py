import numpy as np
import pandas as pd
import pytest

from gazelock.paradigms.gaze.quality import fixation_quality
from gazelock.paradigms.geometry import Geometry
from support import public_data

SCREEN = Geometry(width_px=1920, height_px=1080, width_cm=52.8, height_cm=29.7, distance_cm=65)


def test_it_agrees_with_etdqualitizer_on_real_validations():
    import ETDQualitizer as oracle

    files = sorted(public_data("gaze/validation").glob("*.tsv"))
    assert len(files) == 4
    for file in files:
        gaze = pd.read_csv(file, sep="\t")
        theirs = oracle.compute_data_quality_from_validation(
            gaze, "pixels", oracle.ScreenConfiguration(528, 297, 1920, 1080, 650), include_data_loss=True
        )
        for (eye, target), expected in theirs.iterrows():
            rows = gaze[gaze["target_id"] == target]
            target_deg = SCREEN.to_deg(rows[["tar_x", "tar_y"]].iloc[0])
            ours = fixation_quality(SCREEN.to_deg(rows[[f"{eye}_x", f"{eye}_y"]]), target_deg, len(rows))
            wanted = [*expected[["accuracy", "rms_s2s", "std", "bcea"]], expected["data_loss"] / 100]
            np.testing.assert_allclose(ours, wanted, rtol=1e-6, atol=1e-12)


def test_skipped_samples_count_as_lost_and_a_lost_eye_has_no_accuracy():
    gaze = np.random.default_rng(0).normal((1, 0), 0.01, (300, 2))
    found = fixation_quality(gaze, (0, 0), 400)
    assert (found.accuracy_deg, found.data_loss) == pytest.approx((1, 0.25), abs=0.01)
    for lost in (gaze * np.nan, gaze[:0]):
        found = fixation_quality(lost, (0, 0), 400)
        assert np.isnan(found.accuracy_deg)
        assert found.data_loss == 1
