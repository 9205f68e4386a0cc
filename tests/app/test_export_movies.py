"""The exports that need the retina: tensors, their data set, and video."""

import subprocess
import sys

import av
import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

from gazelock.app import api
from gazelock.app.export import video
from gazelock.app.trial_frames import GAZE_COLOUR, TrialFrames, draw_retina, draw_screen
from gazelock.models.dataset import RetinalMovies
from gazelock.models.loading import load_network
from gazelock.models.retina import sample_scene
from gazelock.models.spec import parse_model
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Geometry
from gazelock.paradigms.scene import Layer, Scene, Texture
from support.exports import made_up, two_eyes

SCREEN = Geometry(width_px=1280, height_px=720, width_cm=35.2, height_cm=19.8, distance_cm=100)


@pytest.fixture(scope="module")
def movies(short_simulation, tmp_path_factory):
    return api.export([short_simulation], tmp_path_factory.mktemp("movies"), format="tensors")[0].parent


def test_the_movies_are_the_very_input_that_the_network_had(short_simulation, movies):
    with api.open_recording(short_simulation) as recording:
        task, answers = recording.metadata.task, recording.table("answers")
    answers = answers.query("observer == 'femnet' and gaze_mode == 'yoked'").set_index("trial")
    data = RetinalMovies(movies, every_trial=True)
    batch = RetinalMovies.collate([data[index] for index in range(len(data))])
    logits = load_network(parse_model("femnet"), task).module(batch["luminance"], batch["movement_deg"])
    confidence, choice = logits.softmax(1).max(1)
    np.testing.assert_allclose(confidence, answers["confidence"][data.trials["trial"]], atol=1e-5)
    assert [data.responses[index] for index in choice] == list(data.trials["network_response"])
    assert [data.responses[index] for index in batch["label"]] == list(data.trials["truth"])
    np.testing.assert_allclose(batch["gaze_deg"][0, 0], batch["eye_path_deg"][0, :40].mean(0), rtol=1e-6)
    described = set(pd.read_csv(movies / "dictionary.csv")["column"])
    assert described >= {*data.trials, *batch} - {"index"}


def test_the_data_set_selects_trials_and_feeds_a_spawned_worker(movies):
    data = RetinalMovies(movies, "condition == 'normal'")
    assert len(data) == 12 and data.trials["valid"].all()
    loader = DataLoader(data, 8, num_workers=1, collate_fn=data.collate, multiprocessing_context="spawn")
    first, last = loader
    assert first["luminance"].shape == (8, 25, *data.lattice.shape)
    assert torch.equal(last["luminance"][-1], data[11]["luminance"]) and last["index"][-1] == 11


def test_views_of_unequal_length_are_padded(movies):
    item = RetinalMovies(movies)[0]
    shorter = item | {"luminance": item["luminance"][:20]}
    batch = RetinalMovies.collate([item, shorter])["luminance"]
    assert batch[1, :20].any() and not batch[1, 20:].any()


def test_a_network_that_was_not_there_gets_the_same_input(short_simulation, movies, tmp_path):
    alone = api.simulate("stabilization", tmp_path / "alone.h5", trials=2, seed=3, models=[])
    with pytest.raises(GazelockError, match="--model one of: femnet"):
        api.export([alone], tmp_path / "a", format="tensors")
    api.export([alone], tmp_path / "a", format="tensors", model="femnet", trials=[1])
    api.export([api.replay(alone, tmp_path / "r.h5", models=["femnet"])], tmp_path / "b", format="tensors")
    named, replayed = (RetinalMovies(tmp_path / name, every_trial=True) for name in "ab")
    assert len(named) == 1 and torch.equal(named[0]["luminance"], replayed[0]["luminance"])


def test_a_what_if_is_marked_and_reaches_the_movies(short_simulation, tmp_path):
    changes = {"gaze": "frozen", "movement_signal": "cut"}
    frozen = api.replay(short_simulation, tmp_path / "frozen.h5", what_if=changes)
    api.export([frozen], tmp_path / "movies", format="tensors", trials=[1])
    data = RetinalMovies(tmp_path / "movies", every_trial=True)
    assert not data[0]["movement_deg"].any() and not data[0]["gaze_deg"].diff(dim=0).any()
    assert "gaze=frozen" in data.trials["what_if"][0]
    trials = pd.read_csv(api.export([short_simulation, frozen], tmp_path / "tables")[0])
    assert trials.groupby("run", sort=False)["what_if"].count().gt(0).tolist() == [False, True]


def test_refusals(short_simulation, tmp_path):
    imported = made_up(tmp_path / "gaze.h5", {"gaze": two_eyes()})
    for message, path, options in [
        ("replay --paradigm", imported, {"format": "tensors"}),
        ("replay --paradigm", imported, {"format": "video"}),
        ("trial 999", short_simulation, {"format": "tensors", "trials": [999]}),
        ("trial 999", short_simulation, {"format": "video", "trials": [999]}),
        ("slowdown", short_simulation, {"format": "video", "slowdown": 0}),
    ]:
        with pytest.raises(GazelockError, match=message):
            api.export([path], tmp_path / "out", **options)
    with pytest.raises(GazelockError, match="--format tensors"):
        RetinalMovies(tmp_path)
    assert list(tmp_path.iterdir()) == [imported]


def test_the_video_shows_the_trial_in_real_time(short_simulation, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "FRAMES_A_SECOND", 10)
    film, index, dictionary = api.export([short_simulation], tmp_path, format="video", codes={"sim3": "../x"})
    [row] = pd.read_csv(index).to_dict("records")
    assert film.parent == tmp_path and film.name.startswith("x_") and row["participant"] == "../x"
    assert set(pd.read_csv(dictionary)["column"]) == set(row)
    with av.open(str(film)) as container:
        pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(pictures) / 10 == pytest.approx(row["end_s"] - row["start_s"], abs=0.1)
    with api.open_recording(short_simulation) as recording:
        trial = TrialFrames(recording, retina_px=video.RETINA_PX)
        frames = trial.frames(row["trial"])
        shown = max(index for index, frame in enumerate(frames) if frame.time_s <= 1.25)
        retina = trial.retina(row["trial"], shown)
    assert frames[shown].phase == "stimulus"
    assert np.corrcoef(pictures[12][: len(retina), -len(retina) :].ravel(), retina.ravel())[0, 1] > 0.98


def test_a_stabilized_image_stands_stiller_on_the_retina(short_simulation):
    slip_deg = {"normal": [], "stabilized": []}
    with api.open_recording(short_simulation) as recording:
        pictures = TrialFrames(recording)
        for row in recording.table("trials").query("valid == 1").itertuples():
            shown = [frame for frame in pictures.frames(row.trial) if frame.phase == "stimulus"]
            on_retina_deg = [np.subtract(f.scene.layers[0].centre_deg(f.gaze_deg), f.eye_deg) for f in shown]
            slip_deg[row.condition].append(np.std(on_retina_deg, axis=0).mean())
    assert np.median(slip_deg["stabilized"]) < np.median(slip_deg["normal"]) / 4


def test_a_bare_scene_is_drawn_as_the_retina_resolves_it():
    rng = np.random.default_rng(0)
    grey, colour = (Texture(rng.uniform(-0.2, 0.2, shape), (2, 2)) for shape in ((4, 4), (4, 4, 3)))
    scene = Scene((Layer(grey, (0.5, 1)), Layer(colour, (0, -0.3), gain=((1, 0), (0, 1)), spotlight_deg=0.6)))
    offset_deg = (np.arange(200) - 99.5) / 50
    expected = 255 * sample_scene(scene, (1, 0.5), 1 + offset_deg, 0.5 - offset_deg) ** (1 / 2.2)
    np.testing.assert_allclose(draw_retina(scene, (1, 0.5), 4, 200), expected, atol=1.5)
    assert np.ptp(draw_retina(scene, (1, 0.5), eye_deg=(np.nan, np.nan))) == 0

    ring_px = np.argwhere((draw_screen(scene, (3, 2), SCREEN) == GAZE_COLOUR).all(axis=2)).mean(axis=0)
    centred_px = 2 * (ring_px[1] - 319.5), 2 * (179.5 - ring_px[0])
    np.testing.assert_allclose(SCREEN.to_deg(centred_px), (3, 2), atol=0.03)
    assert np.ptp(draw_screen(Scene(), (np.nan, np.nan), SCREEN)) == 0
    assert np.ptp(draw_screen(Scene(text="Rest"), (np.nan, np.nan), SCREEN)) > 100


def test_drawing_needs_no_heavy_library():
    code = "import sys, gazelock.app.trial_frames; sys.exit(bool({'torch', 'cv2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
