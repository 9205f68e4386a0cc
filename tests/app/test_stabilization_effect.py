"""The effect has to emerge from the eye, the rig and the retina."""

import pytest

from gazelock.app import api


def accuracy(path, **options):
    with api.open_recording(api.simulate("stabilization", path, **options)) as recording:
        trials = recording.trials().query("valid == 1")
    path.unlink()
    return trials.groupby(["observer", "gaze_mode", "sf_cpd", "condition"])["correct"].mean()


def loss(correct):
    return correct["normal"] - correct["stabilized"]


@pytest.fixture(scope="module")
def defaults(tmp_path_factory):
    return accuracy(tmp_path_factory.mktemp("defaults") / "a.h5")


def test_stabilizing_costs_the_observer_fine_detail_only(defaults):
    observer = defaults["simulated", "own"]
    assert loss(observer[11]) >= 0.10
    assert loss(observer[4]) < loss(observer[11]) / 2
    assert observer.max() < 0.95


@pytest.mark.parametrize("gaze_mode", ["yoked", "own"])
def test_stabilizing_costs_femnet_fine_detail(defaults, gaze_mode):
    assert loss(defaults["femnet", gaze_mode, 11]) >= 0.15
    assert defaults["femnet", "yoked", 11].max() < 0.95


def test_a_late_rig_hides_the_effect(defaults, tmp_path):
    late = accuracy(tmp_path / "a.h5", models=[], settings={"rig.tracker.delay_s": 0.031})
    assert loss(late["simulated", "own", 11]) <= loss(defaults["simulated", "own", 11]) / 2


def test_a_trackers_noise_on_a_motionless_eye_does_not_help_femnet(defaults, tmp_path):
    still = {f"rig.eye.{name}": 0 for name in ("drift_arcmin2_per_s", "microsaccades_per_s", "tremor_arcsec")}
    settings = {**still, "frequencies": "high", "conditions": "normal", "saccade": False}
    motionless = accuracy(tmp_path / "a.h5", rig="sim-eyelink-144", trials=360, settings=settings)
    sampling_error = 0.05
    assert (
        motionless["femnet", "yoked", 11, "normal"]
        <= defaults["femnet", "yoked", 11, "stabilized"] + sampling_error
    )
    assert motionless["femnet", "yoked", 11, "normal"] <= 0.5 + sampling_error
