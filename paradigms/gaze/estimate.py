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
# One view cannot tell slower noise from drift. The session's measured noise may be slower.
LONGEST_MEMORY_S: Final = 0.035
LONGEST_MEMORY_IN_VIEWS: Final = 0.035


class EyeEstimate(NamedTuple):
    path_deg: Floats
    unseen_deg2: float
    """The variance of the eye's motion that the path lacks, less that of the noise it keeps; both axes summed."""


def estimate_eye_path(note: ViewNote, gaze: Floats) -> Floats:
    """Denoised, drift-corrected eye position on the view's grid; NaN where the eye was lost."""
    return estimate_eye(note, gaze).path_deg


def estimate_eye(note: ViewNote, gaze: Floats) -> EyeEstimate:
    time_s, position_deg = _tracked(note, gaze)
    cuts = np.searchsorted(time_s, np.ravel(note.saccades_s))
    # Stretches alternate between fixation and saccade. A saccade is far above the noise and is kept as it is.
    stretches = np.split(position_deg, np.maximum.accumulate(cuts) if len(cuts) else cuts)
    fixations = [stretch for stretch in stretches[::2] if len(stretch) >= FEWEST_SAMPLES_TO_FIT]
    unseen_deg2 = 0.0
    if fixations and time_s[-1] > time_s[0]:
        rate_hz = (len(time_s) - 1) / (time_s[-1] - time_s[0])
        unseen_deg2 = _denoise(note, fixations, rate_hz, len(time_s))
    return EyeEstimate(_on_grid(note, time_s, position_deg - note.tracker_offset_deg), unseen_deg2)


def true_eye_path(note: ViewNote, true_eye: Floats) -> Floats:
    """The simulated eye's own path on the view's grid."""
    return _on_grid(note, *_tracked(note, true_eye))


def _tracked(note: ViewNote, rows: Floats) -> tuple[Floats, Floats]:
    rows = between(rows, note.gaze_span_s)
    rows = rows[np.isfinite(rows[:, tables.POSITION]).all(axis=1)]
    return rows[:, tables.TIME], rows[:, tables.POSITION]


def _denoise(note: ViewNote, fixations: list[Floats], rate_hz: float, samples: int) -> float:
    """Filters the fixations in place, and returns the unseen variance over all the view's samples."""
    transforms = [fft.dct(fixation - fixation[0], axis=0, norm="ortho") for fixation in fixations]
    spectrum = Spectrum(transforms)
    if spectrum.is_silent:
        return 0.0
    longest = max(map(len, fixations))
    mixture = spectrum.fit(
        min(LONGEST_MEMORY_S * rate_hz, LONGEST_MEMORY_IN_VIEWS * longest), _expected(note, rate_hz)
    )
    unseen_deg2 = -(samples - sum(map(len, fixations))) * (mixture.white_deg2 + mixture.lingering_deg2)
    for fixation, transform in zip(fixations, transforms, strict=True):
        radians = radians_of(len(fixation))
        walk, noise = mixture.walk_power(radians), mixture.noise_power(radians)
        kept = walk / (walk + noise)
        transform[1:] *= kept[:, None]
        fixation[:] = fixation[0] + fft.idct(transform, axis=0, norm="ortho")
        unseen_deg2 += float((kept * noise).sum())
    return 2 * unseen_deg2 / samples


def _expected(note: ViewNote, rate_hz: float) -> Mixture | None:
    return note.noise.mixture(rate_hz) if note.noise and note.noise.correlated_deg else None


def _on_grid(note: ViewNote, time_s: Floats, position_deg: Floats) -> Floats:
    grid_s = note.grid_s
    if len(time_s) == 0:
        return np.full((len(grid_s), 2), np.nan)
    path_deg = np.column_stack([np.interp(grid_s, time_s, axis) for axis in position_deg.T])
    edges_s = np.r_[grid_s[0] - GRID_S, time_s, grid_s[-1] + GRID_S]
    gap_s = np.diff(edges_s)[np.searchsorted(time_s, grid_s)]
    path_deg[gap_s > LONGEST_BRIDGED_GAP_S] = np.nan
    return path_deg
