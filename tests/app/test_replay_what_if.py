"""What-if replays: what each change does to the eye and the layers, and what then emerges."""

import numpy as np
import pandas as pd
import pytest

from gazelock.app import api
from gazelock.app.api import GazelockError
from gazelock.recordings.views import stored_views

ANSWER = ["trial", "response", "confidence"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    settings = {"frequencies": "high", "high_contrasts": 0.05, "saccade": False, "stimulus_s": 0.6}
    settings["rig.predict"] = False
    settings |= {"conditions": "normal,stabilized,playback", "iti_s": 0, "fixation_s": 0.2, "mask_s": 0.05}
    path = tmp_path_factory.mktemp("what-if") / "source.h5"
    return api.simulate("stabilization", path, trials=48, seed=2, settings=settings)


@pytest.fixture
def changed(source, tmp_path):
    return lambda **what_if: api.replay(source, tmp_path / "changed.h5", what_if=what_if)


def yoked(path):
    with api.open_recording(path) as recording:
        return recording.trials().query("gaze_mode == 'yoked' and valid == 1").reset_index()


def paths(path):
    """For each valid trial: its condition, the eye's path, and the gaze that placed the layers."""
    conditions = yoked(path).set_index("trial")["condition"].to_dict()
    with api.open_recording(path) as recording:
        return {
            view.note.trial: (conditions[view.note.trial], eye_deg, view.drawn_for_deg)
            for view, eye_deg in stored_views(recording, conditions)
        }


def accuracy(path, condition):
    trials = yoked(path)
    return trials.loc[trials["condition"] == condition, "correct"].mean()


def test_no_change_repeats_the_answers(source, changed):
    assert yoked(changed(scale=1))[ANSWER].equals(yoked(source)[ANSWER])


def test_a_tiny_change_rewrites_every_table_and_still_repeats_them(source, changed):
    again = yoked(changed(scale=1 + 1e-12, delay_s=1e-9))
    pd.testing.assert_frame_equal(again[ANSWER], yoked(source)[ANSWER], atol=1e-3)


def test_frozen_gaze_hurts_at_11_cpd_and_is_no_answer_of_the_participant(source, changed, tmp_path):
    frozen = changed(gaze="frozen")
    assert accuracy(source, "normal") >= 0.9
    assert accuracy(frozen, "normal") <= 0.7
    before = paths(source)
    for trial, (condition, eye_deg, drawn_deg) in paths(frozen).items():
        assert not np.ptp(eye_deg, axis=0).any()
        if condition == "playback":
            assert np.array_equal(drawn_deg, before[trial][2])
        else:
            assert not np.ptp(drawn_deg, axis=0).any()
    with api.open_recording(frozen) as recording, api.open_recording(source) as original:
        assert set(map(tuple, recording.trials()[["observer", "gaze_mode"]].values)) == {("femnet", "yoked")}
        assert recording.metadata.replay["what_if"]["gaze"] == "frozen"
        assert (recording.metadata.mode, recording.rows("true_eye")) == ("replay", 0)
        assert recording.metadata.run != original.metadata.run
        assert (recording.table("gaze").groupby("trial")["x_deg"].nunique() <= 1).all()
        assert "saccade" not in set(recording.table("events")["kind"])
        assert "source_playback_of_trial" in recording.table("trials")
    api.export([frozen], tmp_path / "tables")
    assert set(pd.read_csv(tmp_path / "tables" / "trials.csv")["observer_kind"]) == {"network"}
    with pytest.raises(GazelockError, match="what-if already"):
        api.replay(frozen, tmp_path / "twice.h5", what_if={"scale": 2})


def test_scaling_scales_the_eye_and_the_slip(source, changed):
    before = paths(source)
    for trial, (condition, eye_deg, drawn_deg) in paths(changed(scale=-2)).items():
        _, old_eye_deg, old_drawn_deg = before[trial]
        np.testing.assert_allclose(eye_deg, old_eye_deg[0] - 2 * (old_eye_deg - old_eye_deg[0]), atol=1e-9)
        if condition != "playback":
            slip, old_slip = (
                np.diff(drawn_deg - eye_deg, axis=0),
                np.diff(old_drawn_deg - old_eye_deg, axis=0),
            )
            np.testing.assert_allclose(slip, -2 * old_slip, atol=1e-9)


def test_a_delay_longer_than_the_view_undoes_stabilization(source, changed):
    assert accuracy(source, "stabilized") <= 0.75
    assert accuracy(changed(delay_s=1), "stabilized") >= 0.85


def test_a_delay_lags_the_layers(source, changed):
    late, before = changed(delay_s=0.1), paths(source)
    for trial, (condition, eye_deg, drawn_deg) in paths(late).items():
        assert np.array_equal(eye_deg, before[trial][1])
        if condition == "stabilized":
            # Every sixth frame is latched just as a sample arrives, and may round to either.
            assert np.isclose(drawn_deg[100:], before[trial][2][:-100]).mean() > 0.75
    assert (
        yoked(late)
        .query("condition == 'normal'")[ANSWER]
        .equals(yoked(source).query("condition == 'normal'")[ANSWER])
    )
    slips = [
        yoked(path).query("condition == 'stabilized'")["slip_arcmin"].median() for path in (source, late)
    ]
    assert slips[1] > 3 * slips[0]


def test_each_trial_lends_its_gaze_once_and_stabilized_layers_follow_it(source, changed):
    swapped, before = changed(gaze="other-trial"), paths(source)
    lenders = yoked(swapped).set_index("trial")["gaze_of_trial"]
    assert sorted(lenders) == sorted(lenders.index)
    assert (lenders != lenders.index).all()
    for trial, (condition, eye_deg, drawn_deg) in paths(swapped).items():
        lent_deg = before[lenders[trial]][1]
        np.testing.assert_allclose(eye_deg - before[trial][1][0], lent_deg - lent_deg[0], atol=1e-9)
        if condition == "stabilized":
            assert np.median((drawn_deg - eye_deg).std(axis=0)) < eye_deg.std(axis=0).mean() / 2


def test_a_cut_movement_signal_stays_cut_in_a_later_replay(source, changed, tmp_path):
    cut = changed(movement_signal="cut")
    assert accuracy(cut, "normal") <= 0.7
    again = api.replay(cut, tmp_path / "again.h5")
    assert yoked(again)[ANSWER].equals(yoked(cut)[ANSWER])
    with api.open_recording(again) as recording:
        assert recording.metadata.observers[0]["movement"]["gain"] == 0
