import tempfile

import pytest
from typer.testing import CliRunner

from gazelock.app import api
from gazelock.app.cli import app
from gazelock.app.planning import main_effect
from gazelock.paradigms.catalog import BUILT_IN
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.protocol import load_protocol
from support import CHECKOUT
from support.sessions import scoring, write_session


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_paradigms_main_effect_is_its_first(name):
    protocol = load_protocol(name, {"conditions": "foveated,full"} if name == "foveated-viewing" else {})
    assert main_effect(protocol) == protocol.base.effects()[0]


def test_the_main_effect_follows_the_parameters():
    changed = main_effect(load_protocol("stabilization", {"high_sf_cpd": 9, "gain": "0.5,0.9"}))
    assert (changed.test, changed.published) == ({"condition": "stabilized", "gain": 0.9, "sf_cpd": 9}, "")
    assert main_effect(load_protocol("stabilization", {"frequencies": "low"})).test["sf_cpd"] == 4
    assert main_effect(load_protocol(CHECKOUT / "docs/examples/amplified_drift.py")).test == {"motion": 1}


def test_the_simulated_observer_runs_only_the_effects_trials_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    settings = {"blank_s": "0,0.1,0.25", "steps_deg": 0.33, "fixation_s": 0.05, "iti_s": 0, "target_s": 0.2}
    size = api.plan_study("displacement", settings=settings, trials=160)
    assert size.effect.name == "blank of 0.25 s against none"
    assert "simulated observer on sim-dpi-240, in 160 trials" in size.source
    assert size.ci_low > 0
    assert size.table["participants"].is_monotonic_decreasing
    assert not list(tmp_path.iterdir())


def test_pilot_data_give_the_effect_and_the_spread(tmp_path):
    paths = [
        str(write_session(tmp_path / f"{kept}.h5", f"p{kept}", scoring(90, kept), pilot=True))
        for kept in (50, 55, 60, 85, 90)
    ]
    size = api.plan_study("stabilization", pilot_data=paths)
    assert size.points == pytest.approx(-22)
    assert size.assumptions.spread_points == pytest.approx(17.5, abs=0.3)
    given = api.plan_study("stabilization", pilot_data=paths, spread_points=0)
    assert given.assumptions.power(180, 5) > size.assumptions.power(180, 5)
    command = [
        "plan",
        "stabilization",
        "--rig",
        "sim-neon-60",
        "--effect-points",
        "10",
        "--pilot-data",
        *paths,
    ]
    said = " ".join(CliRunner().invoke(app, command).output.split())
    for words in (
        "pilot data from 5 participants on lab",
        "not sim-neon-60",
        "10.0 points, as you gave",
        "80% power",
    ):
        assert words in said


def test_no_size_follows_from_no_effect(tmp_path):
    size = api.plan_study("stabilization", pilot_data=write_session(tmp_path / "a.h5", "p", scoring(80, 78)))
    assert size.table.empty
    assert "includes zero" in str(size)


@pytest.mark.parametrize(
    ("paradigm", "options", "cause"),
    [
        ("foveated-viewing", {}, "one condition"),
        ("stabilization", {"power": 80}, "--power"),
        ("stabilization", {"trials": 0}, "--trials"),
        ("stabilization", {"spread_points": float("nan")}, "--spread-points"),
        (CHECKOUT / "docs/examples/vernier_thresholds.toml", {}, "adaptive"),
    ],
)
def test_what_cannot_be_planned_is_refused(paradigm, options, cause):
    with pytest.raises(GazelockError, match=cause):
        api.plan_study(paradigm, **options)


def test_cells_that_share_no_level_are_no_effect():
    with pytest.raises(api.GazelockError, match="one condition"):
        api.plan_study("stabilization", settings={"conditions": "normal"})
