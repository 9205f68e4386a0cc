"""The one estimate of where the eye pointed during a view.

A video tracker's noise is larger than the eye's drift and would pass for it. Between saccades the gaze is
modelled as a random walk plus white noise. The cosine transform makes those coefficients independent, so
the walk's share is fitted by maximum likelihood and the noise removed by a Wiener filter. Where the samples
give no evidence of a walk, the estimate stands still.
"""

from typing import Final

import numpy as np
from scipy import fft

from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.view import GRID_S, ViewNote, between

# Candidate ratios of the walk's variance per sample to the noise's.
WALK_TO_NOISE: Final = np.r_[0.0, np.logspace(-5, 3, 25)]
# Log-likelihood by which a walk must beat none: about one false walk in a thousand.
EVIDENCE_FOR_WALK: Final = 5.0
LONGEST_BRIDGED_GAP_S: Final = 0.02
FEWEST_SAMPLES_TO_FIT: Final = 8


def estimate_eye_path(note: ViewNote, gaze: Floats) -> Floats:
    """Denoised, drift-corrected eye position on the view's grid; NaN where the eye was lost."""
    time_s, position_deg = _tracked(note, gaze)
    cuts = np.searchsorted(time_s, np.ravel(note.saccades_s))
    stretches = np.split(position_deg, np.maximum.accumulate(cuts) if len(cuts) else cuts)
    # Stretches alternate between fixation and saccade. A saccade is far above the noise and is kept as it is.
    cleaned = [stretch if index % 2 else _denoise(stretch) for index, stretch in enumerate(stretches)]
    return _on_grid(note, time_s, np.concatenate(cleaned) - note.tracker_offset_deg)


def true_eye_path(note: ViewNote, true_eye: Floats) -> Floats:
    """The simulated eye's own path on the view's grid."""
    return _on_grid(note, *_tracked(note, true_eye))


def _tracked(note: ViewNote, rows: Floats) -> tuple[Floats, Floats]:
    rows = between(rows, note.gaze_span_s)
    rows = rows[np.isfinite(rows[:, tables.POSITION]).all(axis=1)]
    return rows[:, tables.TIME], rows[:, tables.POSITION]


def _denoise(position_deg: Floats) -> Floats:
    count = len(position_deg)
    if count < FEWEST_SAMPLES_TO_FIT:
        return position_deg
    coefficients = fft.dct(position_deg, axis=0, norm="ortho")
    power = (coefficients[1:] ** 2).sum(axis=1)
    if not power.any():
        return position_deg
    walk_spectrum = 1 / (4 * np.sin(np.pi * np.arange(1, count) / (2 * count)) ** 2)
    variance = 1 + WALK_TO_NOISE[:, None] * walk_spectrum
    # Both axes together, with the noise level profiled out.
    log_likelihood = -(count - 1) * np.log((power / variance).mean(axis=1)) - np.log(variance).sum(axis=1)
    log_likelihood[0] += EVIDENCE_FOR_WALK
    coefficients[1:] *= (1 - 1 / variance[np.argmax(log_likelihood)])[:, None]
    denoised_deg: Floats = fft.idct(coefficients, axis=0, norm="ortho")
    return denoised_deg


def _on_grid(note: ViewNote, time_s: Floats, position_deg: Floats) -> Floats:
    grid_s = note.grid_s
    if len(time_s) == 0:
        return np.full((len(grid_s), 2), np.nan)
    path_deg = np.column_stack([np.interp(grid_s, time_s, axis) for axis in position_deg.T])
    edges_s = np.r_[grid_s[0] - GRID_S, time_s, grid_s[-1] + GRID_S]
    gap_s = np.diff(edges_s)[np.searchsorted(time_s, grid_s)]
    path_deg[gap_s > LONGEST_BRIDGED_GAP_S] = np.nan
    return path_deg
