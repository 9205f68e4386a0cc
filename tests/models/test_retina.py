import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gazelock.models.retina import Lattice, render, sample_layer, sample_scene
from gazelock.paradigms import patterns
from gazelock.paradigms.scene import Layer, Scene
from support.views import random_walk_deg, view_of

LATTICE = Lattice(rows=12, columns=20, spacing_deg=2 / 60, blur_deg=0, step_s=0.01)
GRATING = Layer(patterns.gabor(11, 45, 0, 0.35), (0.1, -0.05), 0.4)


@given(seed=st.integers(0, 1000), gain=st.floats(-1, 1))
def test_the_fast_movie_is_the_mean_of_exact_millisecond_images(seed, gain):
    rng = np.random.default_rng(seed)
    eye_deg, drawn_for_deg = random_walk_deg(rng, 40, 400), random_walk_deg(rng, 40, 400)
    scene = Scene((GRATING.stabilized(gain, (0, 0)), Layer(patterns.dot(0.15), (0, 0), -0.1)))
    x_deg, y_deg = (np.arange(20) - 9.5) * 2 / 60, (5.5 - np.arange(12)) * 2 / 60
    exact = [
        sample_scene(scene, gaze, eye[0] + x_deg, eye[1] + y_deg)
        for eye, gaze in zip(eye_deg, drawn_for_deg, strict=True)
    ]
    movie = render(view_of(scene, drawn_for_deg), eye_deg, LATTICE)
    np.testing.assert_allclose(movie, np.reshape(exact, (4, 10, 12, 20, 3)).mean(axis=(1, 4)), atol=0.01)


def test_perfect_stabilization_freezes_the_image_and_normal_viewing_does_not():
    eye_deg = random_walk_deg(np.random.default_rng(0))
    frozen = render(view_of(Scene((GRATING.stabilized(1.0, (0, 0)),)), eye_deg), eye_deg, LATTICE)
    moving = render(view_of(Scene((GRATING,)), eye_deg), eye_deg, LATTICE)
    assert np.ptp(frozen, axis=0).max() < 1e-5
    assert np.ptp(moving, axis=0).max() > 0.5


def test_a_right_tilt_leans_right_and_has_the_stated_contrast_through_the_aperture():
    along = np.linspace(-0.1, 0.1, 41)
    for blur_deg in (0, 0.01):
        image = sample_layer(Layer(patterns.gabor(11, 45, 0, 0.7)), along, along[::-1], blur_deg)
        kept = np.exp(-2 * (np.pi * 11 * blur_deg) ** 2)
        # The bright bar through the centre runs from bottom left to top right.
        np.testing.assert_allclose(np.fliplr(image).diagonal().mean(), kept, rtol=0.03)
        assert image.diagonal().min() < -0.8 * kept


def test_a_shut_eye_and_a_distant_layer_give_the_background():
    view = view_of(Scene((GRATING,), background=0.3), np.zeros((20, 2)))
    for eye_deg in (np.nan, 30.0):
        np.testing.assert_allclose(render(view, np.full((20, 2), eye_deg), LATTICE), 0.3, rtol=1e-6)
