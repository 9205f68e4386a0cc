"""The retinal motion of the stimulus that remained during a view."""

import math

import numpy as np

from gazelock.paradigms.gaze.estimate import estimate_eye_path
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.view import View


def audit_slip(view: View, gaze: Floats) -> dict[str, float]:
    error_deg = view.drawn_for_deg - estimate_eye_path(view.note, gaze)
    error_deg = error_deg[np.isfinite(error_deg[:, 0])]
    error_arcmin = math.sqrt(error_deg.var(axis=0).sum()) / ARCMIN_DEG if len(error_deg) else math.nan
    return {"slip_arcmin": error_arcmin, "tracking_error_arcmin": error_arcmin}
