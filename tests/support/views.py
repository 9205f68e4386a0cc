import numpy as np

from gazelock.paradigms.view import View, ViewNote


def note(duration_s=1.0, **fields):
    return ViewNote(
        **{
            "trial": 1,
            "start_s": 0,
            "end_s": duration_s,
            "panel_delay_s": 0,
            "noise_seed": 0,
            "scenes": {},
            **fields,
        }
    )


def view_of(scene, drawn_for_deg):
    """One scene, drawn for the given gaze in each millisecond."""
    steps = len(drawn_for_deg)
    return View(
        note(steps / 1000), {scene.id: scene}, np.full(steps, scene.id), np.asarray(drawn_for_deg, float)
    )


def random_walk_deg(rng, steps=1000, arcmin2_per_s=20):
    return np.cumsum(rng.normal(0, (2 * arcmin2_per_s / 1000) ** 0.5 / 60, (steps, 2)), axis=0)
