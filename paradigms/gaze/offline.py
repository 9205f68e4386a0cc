"""Saccades and blinks in a whole recording.

Saccades are peaks of speed above a median-based estimate of the noise, after Engbert & Kliegl (2003), here
local in time and with pursuit removed. Each ends where the eye stops advancing along its direction, which
leaves out the oscillation that follows. The constants are tuned as docs/detection.md describes.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gazelock.paradigms.gaze.online import FARTHEST_DEG, HOLD_S, LID_STILL_S, GazeEvent
from gazelock.paradigms.geometry import Floats

Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

FINEST_STEP_S = 0.002  # faster recordings are averaged down to this
LONGEST_STEP_S = 0.05  # a longer pause between samples cuts the recording
FEWEST_SAMPLES = 5
PURSUIT_S = 0.3
NOISE_S = 0.75
MEDIAN_STRIDE_S = 0.006  # smoothed neighbours add little to a median but cost

PEAK_BLUR_S, PEAK_BLUR_SAMPLES = 0.004, 1.3
PEAK_MEDIANS = 5.0
PEAK_FLOOR_DEG_S = 2.0

EDGE_BLUR_S = 0.0015
EDGE_MEDIANS = 1.7
ONSET_SHARE = 0.25  # of the peak speed
OFFSET_SHARE = 0.05
EDGE_CEILING_DEG_S = 35.0
REACH_S = 0.12  # from a peak to either edge
SHORTEST_S = 0.007
REST_S, REST_SAMPLES = 0.006, 3  # averaged on each side for the amplitude

WOBBLE_S = 0.07  # a slower peak this soon after a saccade is its oscillation
LEAD_IN_S = 0.015  # and one this soon before it is not a saccade of its own
LID_S, LID_SHARE = 0.04, 0.35  # losing this share of such a window means that the lid moved
LID_MEDIANS = 3.0
LID_REACH_S = 0.2


class _Motion(NamedTuple):
    """Velocities on an even grid, 2 x N and without pursuit, and the running medians of their speeds."""

    step_s: float
    coarse_deg_s: Floats
    fine_deg_s: Floats
    speed_deg_s: Floats
    noise_deg_s: Floats
    fine_noise_deg_s: Floats


def detect_events(time_s: Floats, position_deg: Floats) -> list[GazeEvent]:
    """The saccades and blinks in N x 2 positions, NaN where missing, in the order recorded.

    Onsets and offsets are sample times. No event spans a pause in the samples or a step back in time.
    """
    time_s, position_deg = np.asarray(time_s, float), np.asarray(position_deg, float)
    if time_s.ndim != 1 or position_deg.shape != (len(time_s), 2):
        raise ValueError(f"expected N times and N x 2 positions, not {time_s.shape} and {position_deg.shape}")
    timed = np.isfinite(time_s)
    if not timed.all():
        time_s, position_deg = time_s[timed], position_deg[timed]
    steps_s = np.diff(time_s)
    step_s = max(FINEST_STEP_S, float(np.median(steps_s[steps_s > 0])) if (steps_s > 0).any() else 0)
    cuts = 1 + np.flatnonzero((steps_s < 0) | (steps_s > max(LONGEST_STEP_S, 3.5 * step_s)))
    return [
        event
        for block_s, block_deg in zip(np.split(time_s, cuts), np.split(position_deg, cuts), strict=True)
        for event in _detect_in_block(block_s, block_deg, step_s)
    ]


def runs(mask: Mask) -> Indices:
    """One row for each run of True: its first index, and one past its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _detect_in_block(time_s: Floats, position_deg: Floats, step_s: float) -> list[GazeEvent]:
    seen = (np.abs(position_deg[:, 0]) < FARTHEST_DEG) & (np.abs(position_deg[:, 1]) < FARTHEST_DEG)
    if seen.sum() < FEWEST_SAMPLES or time_s[-1] - time_s[0] < FEWEST_SAMPLES * step_s:
        return _blink_events(time_s, ~seen)
    grid_s = np.linspace(time_s[0], time_s[-1], round((time_s[-1] - time_s[0]) / step_s) + 1)
    nearest = _nearest(time_s, grid_s)
    lost = ~seen[nearest]
    if lost.all():
        return _blink_events(time_s, ~seen)
    grid_deg = _resample(time_s, position_deg, seen, grid_s)
    motion = _measure(grid_deg, lost, step_s)
    lids = _find_lids(motion, lost)
    first, last = _find_saccades(motion, lids)
    saccades = [
        GazeEvent("saccade", onset_s, offset_s, amplitude_deg)
        for onset_s, offset_s, amplitude_deg in zip(
            time_s[nearest[first]].tolist(),
            time_s[nearest[last]].tolist(),
            _amplitudes_deg(grid_deg, first, last, step_s).tolist(),
            strict=True,
        )
    ]
    blinks = _blink_events(time_s, ~seen | lids[_nearest(grid_s, time_s)])
    return sorted(saccades + blinks, key=lambda event: event.onset_s)


def _blink_events(time_s: Floats, blinking: Mask) -> list[GazeEvent]:
    spans_s = time_s[np.minimum(runs(blinking), len(time_s) - 1)]
    return [GazeEvent("blink", onset_s, offset_s, math.nan) for onset_s, offset_s in spans_s.tolist()]


def _nearest(time_s: Floats, wanted_s: Floats) -> Indices:
    nearest: Indices = np.rint(np.interp(wanted_s, time_s, np.arange(len(time_s)))).astype(np.intp)
    return nearest


def _resample(time_s: Floats, position_deg: Floats, seen: Mask, grid_s: Floats) -> Floats:
    """2 x N positions on the grid, with straight lines across missing samples."""
    seen_s, (x_deg, y_deg) = time_s[seen], position_deg[seen].T
    # A mouse repeats its position between reports; the staircase would read as many saccades.
    fresh = np.concatenate([[True], (np.diff(x_deg) != 0) | (np.diff(y_deg) != 0)])
    held_s = np.diff(seen_s[fresh], append=math.inf)
    keep = fresh | (held_s > HOLD_S)[np.cumsum(fresh) - 1]
    width = max(1, round(len(time_s) / len(grid_s)))
    filled_deg = (np.interp(time_s, seen_s[keep], axis_deg[keep]) for axis_deg in (x_deg, y_deg))
    return np.stack([np.interp(grid_s, time_s, ndimage.uniform_filter1d(a, width)) for a in filled_deg])


def _measure(grid_deg: Floats, lost: Mask, step_s: float) -> _Motion:
    stride = max(1, round(MEDIAN_STRIDE_S / step_s))
    used = np.flatnonzero(~lost)[::stride]

    def running_median(values: Floats, window_s: float) -> Floats:
        size = min(max(round(window_s / step_s / stride), FEWEST_SAMPLES), len(used) - 1) | 1
        median: Floats = np.interp(np.arange(len(values)), used, ndimage.median_filter(values[used], size))
        return median

    def velocity_deg_s(blur_s: float) -> Floats:
        blurred_deg = ndimage.gaussian_filter1d(grid_deg, blur_s / step_s)
        velocity: Floats = np.gradient(blurred_deg, step_s, axis=1)
        return velocity

    coarse = velocity_deg_s(max(PEAK_BLUR_S, PEAK_BLUR_SAMPLES * step_s))
    fine = velocity_deg_s(EDGE_BLUR_S)
    for axis in range(2):
        pursuit = running_median(coarse[axis], PURSUIT_S)
        coarse[axis] -= pursuit
        fine[axis] -= pursuit
    speed = np.hypot(*coarse)
    return _Motion(
        step_s, coarse, fine, speed, running_median(speed, NOISE_S), running_median(np.hypot(*fine), NOISE_S)
    )


def _find_lids(motion: _Motion, lost: Mask) -> Mask:
    """Losses too dense to be dropouts, with the unbroken movement on either side."""

    def width(duration_s: float) -> int:
        return round(duration_s / motion.step_s) | 1

    closed = lost & (ndimage.uniform_filter1d(lost, width(LID_S), output=float) > LID_SHARE)
    moving = lost | (motion.speed_deg_s > np.maximum(LID_MEDIANS * motion.noise_deg_s, PEAK_FLOOR_DEG_S))
    moving = ndimage.minimum_filter1d(
        ndimage.maximum_filter1d(moving, width(LID_STILL_S)), width(LID_STILL_S)
    )
    stretch, count = ndimage.label(moving & ndimage.maximum_filter1d(closed, width(2 * LID_REACH_S)))
    is_blink = np.zeros(count + 1, bool)
    is_blink[stretch[closed]] = True
    lids: Mask = is_blink[stretch]
    return lids


def _find_saccades(motion: _Motion, lids: Mask) -> tuple[Indices, Indices]:
    """The first and the last grid index of each."""
    speed = motion.speed_deg_s
    fast = (speed > np.maximum(PEAK_MEDIANS * motion.noise_deg_s, PEAK_FLOOR_DEG_S)) & ~lids
    peaks = 1 + np.flatnonzero(fast[1:-1] & (speed[1:-1] > speed[:-2]) & (speed[1:-1] >= speed[2:]))
    firsts = _walk_to_edge(motion, peaks, -1, ONSET_SHARE)
    lasts = _walk_to_edge(motion, peaks, 1, OFFSET_SHARE)
    whole = ((lasts - firsts) * motion.step_s >= SHORTEST_S) & ~lids[firsts] & ~lids[lasts]

    kept: list[tuple[int, int]] = []
    kept_deg_s = 0.0
    for first, last, peak_deg_s in zip(
        firsts[whole].tolist(), lasts[whole].tolist(), speed[peaks[whole]].tolist(), strict=True
    ):
        if kept and (first - kept[-1][1]) * motion.step_s < WOBBLE_S and peak_deg_s <= kept_deg_s:
            continue
        while kept and (first - kept[-1][1]) * motion.step_s < LEAD_IN_S:
            kept.pop()
        kept.append((first, last))
        kept_deg_s = peak_deg_s
    spans = np.array(kept, np.intp).reshape(-1, 2)
    return spans[:, 0], spans[:, 1]


def _walk_to_edge(motion: _Motion, peaks: Indices, sign: int, share: float) -> Indices:
    """From all peaks at once, to where the speed along the saccade's direction gives out."""
    peak_deg_s = motion.speed_deg_s[peaks]
    direction = motion.coarse_deg_s[:, peaks] / peak_deg_s
    limit_deg_s = np.hypot(
        EDGE_MEDIANS * motion.fine_noise_deg_s[peaks], np.minimum(share * peak_deg_s, EDGE_CEILING_DEG_S)
    )
    edges, walking = peaks.copy(), np.arange(len(peaks))
    for _ in range(math.ceil(REACH_S / motion.step_s)):
        if not len(walking):
            break
        edges[walking] = np.clip(edges[walking] + sign, 0, len(motion.speed_deg_s) - 1)
        along_deg_s = (motion.fine_deg_s[:, edges[walking]] * direction[:, walking]).sum(axis=0)
        walking = walking[along_deg_s >= limit_deg_s[walking]]
    return edges


def _amplitudes_deg(grid_deg: Floats, first: Indices, last: Indices, step_s: float) -> Floats:
    rest = np.arange(max(REST_SAMPLES, round(REST_S / step_s)))
    before_deg = grid_deg.take(first[:, None] - rest, axis=1, mode="clip").mean(axis=2)
    after_deg = grid_deg.take(last[:, None] + rest, axis=1, mode="clip").mean(axis=2)
    amplitudes_deg: Floats = np.hypot(*(after_deg - before_deg))
    return amplitudes_deg
