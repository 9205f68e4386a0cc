"""Observers get light and a movement signal, and nothing else."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest

from gazelock.app import api
from gazelock.models.catalog import TRAINED, load_stand_in
from gazelock.models.loading import load_network
from gazelock.models.lockstep import answer_view, retinal_input
from gazelock.models.spec import parse_model
from gazelock.paradigms import patterns
from gazelock.paradigms.scene import Layer, Scene, Texture
from gazelock.paradigms.stabilization import Stabilization
from support.views import random_walk_deg, view_of

TASK = Stabilization().task()


def load_observer(name, task):
    return load_stand_in(task) if name == "simulated" else load_network(parse_model(name), task)


@pytest.mark.parametrize("name", ["simulated", "femnet"])
def test_the_same_light_gives_the_same_answer_whatever_the_scene_says(name):
    observer, eye_deg = load_observer(name, TASK), random_walk_deg(np.random.default_rng(0))
    left, right = (patterns.gabor(11, tilt, 0, 0.35) for tilt in (-45, 45))
    normal = view_of(Scene((Layer(right, amplitude=0.02),)), eye_deg)
    # It claims to be stabilized and to hold the other tilt, but is drawn for a gaze that never moves.
    disguised = Texture(-right.texels, right.size_deg)
    layers = (Layer(left, amplitude=0.0), Layer(disguised, amplitude=-0.02))
    mislabelled = view_of(Scene(tuple(layer.stabilized(1.0, (0, 0)) for layer in layers)), 0 * eye_deg)
    assert (
        answer_view(observer, TASK, normal, eye_deg)[0]
        == answer_view(observer, TASK, mislabelled, eye_deg)[0]
    )


def test_the_movement_signal_is_the_eyes_and_does_not_give_the_condition_away():
    about, eye_deg = load_observer("femnet", TASK).description, random_walk_deg(np.random.default_rng(0))
    layer = Layer(patterns.gabor(11, 45, 0, 0.35))
    normal, stabilized = (
        retinal_input(
            view_of(Scene((layer.stabilized(gain, (0, 0)),)), eye_deg),
            eye_deg,
            about,
            np.random.default_rng(1),
        )
        for gain in (0.0, 1.0)
    )
    assert normal._fields == ("luminance", "movement_deg")
    np.testing.assert_array_equal(normal.movement_deg, stabilized.movement_deg)
    true_deg = (eye_deg - eye_deg[0]).reshape(25, 40, 2).mean(axis=1)
    assert 0.002 < np.abs(normal.movement_deg - true_deg).max() < 0.05


def test_noise_is_seeded_by_trial():
    observer, eye_deg = load_observer("femnet", TASK), random_walk_deg(np.random.default_rng(0))
    view = view_of(Scene(), eye_deg)
    other = replace(view, note=view.note.model_copy(update={"noise_seed": 1}))
    first, again, different = (answer_view(observer, TASK, shown, eye_deg) for shown in (view, view, other))
    assert first == again != different


def test_without_a_grating_everyone_is_at_chance(tmp_path):
    settings = {
        "high_contrasts": 0,
        "low_contrasts": 0,
        "stimulus_s": 0.3,
        "saccade": False,
        "fixation_s": 0.05,
    }
    with api.open_recording(
        api.simulate("stabilization", tmp_path / "a.h5", trials=400, settings=settings)
    ) as recording:
        trials = recording.trials().query("valid == 1")
    assert trials.groupby(["observer", "gaze_mode", "condition"])["correct"].mean().between(0.4, 0.6).all()


def test_the_card_describes_the_shipped_weights():
    card = json.loads((TRAINED / "femnet.json").read_text())
    digest = hashlib.sha256((TRAINED / "femnet.safetensors").read_bytes()).hexdigest()
    assert card["sha256"] == digest == load_observer("femnet", TASK).description.weights_sha256
