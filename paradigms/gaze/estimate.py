"""The one estimate of where the eye pointed during a view.

A video tracker's noise is larger than the eye's drift and would pass for it. Between saccades the gaze is
modelled as a random walk plus noise, white and lingering. Their shares are fitted to the view's own samples
by maximum likelihood, and the noise is removed by a Wiener filter. Where the samples give no evidence of a
walk, the estimate stands still.
"""

from typing import Final, NamedTuple

import numpy as np
from scipy import fft

from gazelock.paradigms import tables
from gazelock.paradigms.gaze.spectrum import FEWEST_SAMPLES_TO_FIT, Mixture, Spectrum, radians_of
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.view import GRID_S, ViewNote, between

LONGEST_BRIDGED_GAP_S: Final = 0.02
# Of a fixation, or of a second. One view cannot tell slower noise from drift, unless the session measured it.
LONGEST_MEMORY_SHARE: Final = 0.035


class EyeEstimate(NamedTuple):
    path_deg: Floats
    unseen_deg2: float
    """The variance of the eye about the likeliest path, summed over both axes."""
    likeliest_deg: Floats | None = None
    """Given only if the path stands still for want of evidence; otherwise the path is the likeliest."""


def estimate_eye_path(note: ViewNote, gaze: Floats) -> Floats:
    """Denoised, drift-corrected eye position on the view's grid; NaN where the eye was lost."""
    return estimate_eye(note, gaze).path_deg


def estimate_eye(note: ViewNote, gaze: Floats) -> EyeEstimate:
    time_s, position_deg = _tracked(note, gaze)
    position_deg = position_deg - note.tracker_offset_deg
    fixations = _fixations(note, time_s)
    transforms = [
        fft.dct(position_deg[span] - position_deg[span.start], axis=0, norm="ortho") for span in fixations
    ]
    if not fixations or time_s[-1] <= time_s[0] or (spectrum := Spectrum(transforms)).is_silent:
        return EyeEstimate(_on_grid(note, time_s, position_deg), 0.0)

    def filtered(mixture: Mixture) -> tuple[Floats, float]:
        clean_deg = position_deg.copy()
        # A saccade is far above the noise and is kept as it is, so there the path moves more than the eye.
        in_saccades = len(time_s) - sum(map(len, transforms))
        unseen_deg2 = -in_saccades * (mixture.white_deg2 + mixture.lingering_deg2)
        for span, transform in zip(fixations, transforms, strict=True):
            radians = radians_of(len(transform))
            walk, noise = mixture.walk_power(radians), mixture.noise_power(radians)
            kept = np.concatenate([[1.0], walk / (walk + noise)])
            wiener_deg = fft.idct(kept[:, None] * transform, axis=0, norm="ortho")
            clean_deg[span] = position_deg[span.start] + wiener_deg
            unseen_deg2 += float((kept[1:] * noise).sum())
        return _on_grid(note, time_s, clean_deg), 2 * unseen_deg2 / len(time_s)

    rate_hz = (len(time_s) - 1) / (time_s[-1] - time_s[0])
    expected = note.noise.mixture(rate_hz) if note.noise and note.noise.correlated_deg else None
    longest_memory = LONGEST_MEMORY_SHARE * min(rate_hz, max(map(len, transforms)))
    mixture = spectrum.fit(longest_memory, expected)
    path_deg, unseen_deg2 = filtered(mixture)
    if mixture.walk_deg2:
        return EyeEstimate(path_deg, unseen_deg2)
    likeliest_deg, unseen_deg2 = filtered(spectrum.fit_walk(expected or mixture, evidence=0).mixture)
    return EyeEstimate(path_deg, unseen_deg2, likeliest_deg)


def true_eye_path(note: ViewNote, true_eye: Floats) -> Floats:
    """The simulated eye's own path on the view's grid."""
    return _on_grid(note, *_tracked(note, true_eye))


def _tracked(note: ViewNote, rows: Floats) -> tuple[Floats, Floats]:
    rows = between(rows, note.gaze_span_s)
    rows = rows[np.isfinite(rows[:, tables.POSITION]).all(axis=1)]
    return rows[:, tables.TIME], rows[:, tables.POSITION]


def _fixations(note: ViewNote, time_s: Floats) -> list[slice]:
    cuts = np.searchsorted(time_s, np.ravel(note.saccades_s))
    edges = np.maximum.accumulate([0, *cuts, len(time_s)]).reshape(-1, 2).tolist()
    return [slice(start, stop) for start, stop in edges if stop - start >= FEWEST_SAMPLES_TO_FIT]


def _on_grid(note: ViewNote, time_s: Floats, position_deg: Floats) -> Floats:
    grid_s = note.grid_s
    if len(time_s) == 0:
        return np.full((len(grid_s), 2), np.nan)
    path_deg = np.column_stack([np.interp(grid_s, time_s, axis) for axis in position_deg.T])
    edges_s = np.r_[grid_s[0] - GRID_S, time_s, grid_s[-1] + GRID_S]
    gap_s = np.diff(edges_s)[np.searchsorted(time_s, grid_s)]
    path_deg[gap_s > LONGEST_BRIDGED_GAP_S] = np.nan
    return path_deg
