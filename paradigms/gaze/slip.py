"""The slip audit: the retinal motion of the stimulus that remained during a view.

Where the stimulus was drawn is known exactly, tracker noise and all. Only the eye's path is uncertain. The
estimate's error is independent of every sample, and so of the drawing. The expected squared slip is thus
the squared slip against the estimate plus the variance of that error.
"""

import math
from collections import defaultdict

import numpy as np

from gazelock.paradigms.gaze.estimate import EyeEstimate, estimate_eye
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.scene import Gain
from gazelock.paradigms.view import View


def audit_slip(view: View, gaze: Floats, own_gaze_deg: Floats | None = None) -> dict[str, float]:
    """RMS motion about its mean, over both axes; NaN if the eye was never tracked.

    `slip_arcmin` takes the layers' gain. `tracking_error_arcmin` takes a gain of 1, so it means the same in
    every condition. A playback trial is drawn for a borrowed gaze, so it needs `own_gaze_deg`: on the view's
    grid, the gaze for which it would otherwise have been drawn.
    """
    return slip_against(view, estimate_eye(view.note, gaze), own_gaze_deg)


def slip_against(view: View, eye: EyeEstimate, own_gaze_deg: Floats | None = None) -> dict[str, float]:
    eye_deg = eye.path_deg if eye.likeliest_deg is None else eye.likeliest_deg
    tracked = np.isfinite(eye_deg[:, 0])
    scenes_of_gain: dict[Gain, list[int]] = defaultdict(list)
    for scene_id, scene in view.scenes.items():
        if scene.layers:
            # Where layers differ, the stimulus is the one that follows the gaze most, not a fixed marker.
            gains = (layer.gain for layer in scene.layers)
            scenes_of_gain[max(gains, key=lambda gain: math.hypot(*gain[0], *gain[1]))].append(scene_id)
    on_retina_deg = [
        (view.drawn_for_deg @ np.transpose(gain) - eye_deg)[tracked & np.isin(view.scene_ids, scene_ids)]
        for gain, scene_ids in scenes_of_gain.items()
    ]
    followed_deg = view.drawn_for_deg if own_gaze_deg is None else own_gaze_deg
    return {
        "slip_arcmin": _rms_arcmin(on_retina_deg, eye.unseen_deg2),
        "tracking_error_arcmin": _rms_arcmin([(followed_deg - eye_deg)[tracked]], eye.unseen_deg2),
    }


def _rms_arcmin(paths_deg: list[Floats], unseen_deg2: float) -> float:
    steps = sum(map(len, paths_deg))
    if not steps:
        return math.nan
    seen_deg2 = (
        sum(len(path) * (path[:, 0].var() + path[:, 1].var()) for path in paths_deg if len(path)) / steps
    )
    return math.sqrt(max(0.0, seen_deg2 + unseen_deg2)) / ARCMIN_DEG
