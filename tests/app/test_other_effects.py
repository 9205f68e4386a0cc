"""What must emerge from the simulated observer in the other five paradigms."""

import json

import numpy as np
import pytest

from gazelock.app import api
from gazelock.app.bench.eye_statistics import compare_eyes
from gazelock.recordings.analysis.scoring import threshold_table
from support import CHECKOUT, public_data
from support.kills import check_replay


def trials_of(folder, paradigm, trials, models=(), **options):
    with api.open_recording(
        api.simulate(paradigm, folder / "a.h5", trials=trials, models=models, **options)
    ) as recording:
        return recording.trials()


def thresholds(folder, paradigm, trials=None, **settings):
    protocol = CHECKOUT / f"docs/examples/{paradigm}_thresholds.toml"
    with api.open_recording(
        api.simulate(protocol, folder / "a.h5", trials=trials, models=[], settings=settings)
    ) as recording:
        return threshold_table(recording)


def test_motion_across_the_bars_beats_motion_along_them(tmp_path):
    trials = trials_of(tmp_path, "partial-stabilization", 480).query("valid == 1")
    correct = trials.query("contrast > 0").groupby("condition")["correct"].mean()
    assert correct["orthogonal"] - correct["parallel"] >= 0.10
    assert 0.4 < trials.query("contrast == 0")["correct"].mean() < 0.6


def test_playback_moves_the_stimulus_as_on_its_source_trial_and_costs_nothing(tmp_path):
    settings = {"conditions": "stabilized,playback", "frequencies": "high"}
    trials = trials_of(tmp_path, "stabilization", 240, settings=settings).query("valid == 1")
    correct = trials.groupby("condition")["correct"].mean()
    assert correct["playback"] - correct["stabilized"] >= 0.10
    with api.open_recording(tmp_path / "a.h5") as recording:
        shown = recording.table("frames").merge(recording.table("phases").query("name == 'stimulus'"))
    paths = {trial: rows[["gaze_x_deg", "gaze_y_deg"]].to_numpy() for trial, rows in shown.groupby("trial")}
    stabilized = set(trials.query("condition == 'stabilized'")["trial"])
    borrowing = trials[trials["playback_of_trial"].isin(stabilized)]
    assert len(borrowing) > 20
    for row in borrowing.itertuples():
        np.testing.assert_allclose(
            paths[row.trial], paths[row.playback_of_trial] - paths[row.playback_of_trial][0]
        )


def test_vernier_threshold_grows_in_the_dark_and_is_lower_with_a_lit_reference(tmp_path):
    found = thresholds(tmp_path, "vernier", 800, isi_s="0.1,1", fixation_s=0.05).set_index(
        ["condition", "isi_s"]
    )["threshold"]
    assert found["dark", 1.0] > 1.5 * found["dark", 0.1]
    assert (found["lit"] < found["dark"]).all()
    assert found["lit", 1.0] < found["dark", 1.0] / 2


def test_through_the_slit_only_the_eyes_movement_gives_the_answer(tmp_path):
    trials = trials_of(tmp_path, "vernier", 150, settings={"conditions": "slit"}).query("valid == 1")
    assert (trials["retinal_offset_arcmin"] == 0).all()
    assert ((trials["screen_offset_arcmin"] > 0) == (trials["truth"] == "above")).all()
    assert 0.6 < trials["correct"].mean() < 0.95
    assert "slit" in api.report([tmp_path / "a.h5"], tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_three_way_form_is_answered_three_ways(tmp_path):
    settings = {"form": "three-way", "conditions": "lit", "offsets_arcmin": 6}
    trials = trials_of(tmp_path, "vernier", 45, settings=settings).query("valid == 1")
    assert set(trials["response"]) == {"above", "same", "below"}
    assert trials["correct"].mean() > 0.9


def test_a_blank_at_least_halves_the_displacement_threshold(tmp_path):
    found = thresholds(tmp_path, "displacement").set_index("condition")["threshold"]
    assert found["blank"] <= found["no-blank"] / 2
    assert 0.3 < found["no-blank"] < 1.2


@pytest.mark.parametrize(("panel_delay_s", "is_in_time"), [(0, True), (0.03, False)])
def test_a_step_that_lights_the_screen_after_landing_is_invalid(tmp_path, panel_delay_s, is_in_time):
    trials = trials_of(tmp_path, "displacement", 10, settings={"rig.screen.panel_delay_s": panel_delay_s})
    assert trials["valid"].any() == is_in_time
    assert ("late_change" in set(trials["invalid_reason"])) != is_in_time
    with api.open_recording(tmp_path / "a.h5") as recording:
        eye, changes = (
            recording.table("true_eye"),
            recording.table("phases").query("name in ('blank', 'step')"),
        )
    speed = np.abs(np.gradient(eye["x_deg"], eye["time_s"]))
    lit_s = changes.groupby("trial")["onset_s"].first()[trials.query("valid == 1")["trial"]]
    assert (np.interp(lit_s, eye["time_s"], speed) > 50).all()


def test_a_jump_repeats_one_of_the_participants_own_saccades_and_exposure_matters(tmp_path):
    trials = trials_of(tmp_path, "saccadic-shift", 160).query("valid == 1").set_index("trial")
    jumps, shift = trials.query("condition == 'jump'"), ["shift_x_deg", "shift_y_deg"]
    sources = trials.loc[jumps["playback_of_trial"]]
    assert set(sources["condition"]) == {"saccade"}
    assert (sources.index < jumps.index).all()
    np.testing.assert_array_equal(sources[shift], jumps[shift])
    correct = trials.groupby("exposure_s")["correct"].mean()
    assert 0.2 < correct.iloc[0] < correct.iloc[-1] - 0.15


def test_a_larger_change_of_hue_is_easier_to_see_through_the_fovea(tmp_path):
    trials = trials_of(tmp_path, "foveated-viewing", 60, settings={"hue_changes_deg": "2,80"}).query(
        "valid == 1"
    )
    correct = trials.groupby("hue_change_deg")["correct"].mean()
    assert correct[2] < 0.75 < 0.9 < correct[80]


def test_the_example_protocol_runs_as_written(tmp_path):
    example = CHECKOUT / "docs/examples/threshold_then_test.toml"
    assert example.read_text() in (CHECKOUT / "docs/protocols.md").read_text(encoding="utf-8")
    trials = trials_of(tmp_path, example, 16, models=None, seed=1).query(
        "valid == 1 and observer == 'simulated'"
    )
    assert trials["block_name"].unique().tolist() == ["threshold", "long", "short"]
    assert set(trials.query("block > 1")["contrast"]) == {trials.query("block == 1")["threshold"].iloc[-1]}
    twice = trials.query("block_name == 'long'")
    with api.open_recording(tmp_path / "a.h5") as recording:
        scenes = (
            recording.table("phases")
            .query("name == 'stimulus'")
            .merge(recording.table("scenes"))
            .merge(twice)
        )
    textures = scenes["json"].map(
        lambda text: tuple(layer["texture"] for layer in json.loads(text)["layers"])
    )
    assert set(textures.value_counts()) == {2}
    check_replay(tmp_path / "a.h5")


def test_a_threshold_carries_over_to_a_later_day_for_that_participant_only(tmp_path):
    found = thresholds(tmp_path, "displacement", 20).set_index("condition")["threshold"]
    (tmp_path / "a.h5").rename(tmp_path / "sim0-day1.h5")
    text = 'paradigm = "displacement"\nblocks = [{ name = "main", levels_from = "%s-day1.h5" }]'
    (tmp_path / "day2.toml").write_text(text % "{participant}")
    trials = trials_of(tmp_path, tmp_path / "day2.toml", 4)
    assert trials.groupby("condition")["step_deg"].first().to_dict() == found.to_dict()
    (tmp_path / "day2.toml").write_text(text % "sim0")
    with pytest.raises(api.GazelockError, match="sim0's displacement, not sim1's"):
        api.simulate(tmp_path / "day2.toml", tmp_path / "b.h5", seed=1)


def test_an_unfinished_or_thin_threshold_is_not_passed_on(tmp_path):
    thresholds(tmp_path, "displacement", 6)
    (tmp_path / "day2.toml").write_text(
        'paradigm = "displacement"\nblocks = [{ name = "b", levels_from = "a.h5" }]'
    )
    with pytest.raises(api.GazelockError, match="under 10 valid trials"):
        api.simulate(tmp_path / "day2.toml", tmp_path / "b.h5")


def test_the_simulated_eye_is_within_the_range_of_real_ones():
    eyes = compare_eyes(public_data("gaze"))
    [simulated] = eyes.pop("simulated")
    real = np.array([fixation[:3] for source in eyes.values() for fixation in source])
    assert (real.min(axis=0) < simulated[:3]).all()
    assert (real.max(axis=0) > simulated[:3]).all()
