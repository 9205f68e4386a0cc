import numpy as np
import pytest
from PIL import Image

from gazelock.app import api
from gazelock.paradigms.images.generated import shape_picture
from gazelock.paradigms.images.sources import draw_picture, list_pictures, load_picture
from gazelock.paradigms.paradigm import Trial
from support.datasets import unpack_cifar, unpack_gtsrb


def valid_trials(path, paradigm, trials, **settings):
    with api.open_recording(
        api.simulate(paradigm, path, trials=trials, models=[], settings=settings)
    ) as recording:
        return recording.trials().query("valid == 1")


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    for name, shape in (("wheels", "ring"), ("=signs", "cross")):
        (tmp_path / "pictures" / name).mkdir(parents=True)
        (tmp_path / "pictures" / name / "._0.png").write_text("what macOS leaves behind")
        for index in range(8):
            picture = Image.fromarray(np.uint8(255 * shape_picture(shape, 50, rng)))
            picture.save(tmp_path / "pictures" / name / f"{index}.{'JPG' if index % 2 else 'png'}")
    return tmp_path / "pictures"


def test_a_folders_classes_are_named_and_studied_pictures_are_never_shown(folder, tmp_path):
    trials = valid_trials(tmp_path / "a.h5", "saccadic-shift", 40, images=str(folder), exposures_s=0.13)
    assert trials["correct"].mean() > 0.85
    assert (trials["picture"].str.split("/").str[0] == trials["truth"]).all()
    assert not trials["picture"].str.contains("/[01]").any()
    assert (
        len(valid_trials(tmp_path / "b.h5", "foveated-viewing", 2, images=str(folder))["picture"].unique())
        == 2
    )


def test_cifar_and_gtsrb_are_read_as_they_are_downloaded(tmp_path):
    cifar = valid_trials(
        tmp_path / "a.h5", "saccadic-shift", 8, images=str(unpack_cifar(tmp_path, 200).parent)
    )
    assert set(cifar["truth"]) & {"airplane", "automobile", "bird", "cat", "deer", "dog"}
    gtsrb = str(unpack_gtsrb(tmp_path, every=20))
    with pytest.raises(api.GazelockError, match="2 to 10 classes"):
        valid_trials(tmp_path / "b.h5", "saccadic-shift", 8, images=gtsrb)
    signs = valid_trials(tmp_path / "b.h5", "saccadic-shift", 8, images=gtsrb, classes="00013,00014")
    assert set(signs["truth"]) == {"00013", "00014"}


def test_pickles_and_broken_pictures_are_refused(folder, tmp_path):
    (tmp_path / "cifar").mkdir()
    (tmp_path / "cifar/batches.meta").write_bytes(b"\x80\x02")
    with pytest.raises(api.GazelockError, match="binary version"):
        list_pictures(str(tmp_path / "cifar"))
    with pytest.raises(api.GazelockError, match="cannot be read"):
        load_picture(folder / "wheels/._0.png", 32)


@pytest.mark.parametrize("pixels", [np.full((9, 9), 186, np.uint8), np.full((9, 9), 186 * 257, np.uint16)])
def test_pictures_are_decoded_to_linear_light_at_any_depth(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "grey.png")
    np.testing.assert_allclose(load_picture(tmp_path / "grey.png", 4), np.full((4, 4, 3), 0.5), atol=0.01)


@pytest.mark.parametrize("paradigm", ["saccadic-shift", "foveated-viewing"])
def test_a_picture_cut_short_is_found_before_the_first_trial(folder, tmp_path, paradigm):
    (folder / "wheels/7.JPG").write_bytes((folder / "wheels/7.JPG").read_bytes()[:-200])
    with pytest.raises(api.GazelockError, match=r"7\.JPG cannot be read"):
        valid_trials(tmp_path / "a.h5", paradigm, 1, images=str(folder))
    assert not list(tmp_path.glob("a.h5*"))


def test_a_picture_that_breaks_later_is_passed_over_and_noted(folder):
    trials = [Trial({}, np.random.default_rng(seed)) for seed in range(4)]
    for trial in trials:
        draw_picture([folder / "wheels/gone.png", folder / "wheels/0.png"], 0, 8, trial)
    assert {trial.measures["picture"] for trial in trials} == {"wheels/0.png"}
    assert "wheels/gone.png" in {trial.measures.get("unreadable_picture") for trial in trials}
