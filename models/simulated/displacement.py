"""Judging whether a target stepped during a saccade.

The target's place is its retinal position plus the felt position of the eye. It is read before the saccade,
and again as soon as the target is seen at rest after it, since from then on the target is the landmark.
The felt position follows the eye sluggishly and not alike on every trial, so an early reading is a poor one.
Nothing here looks for a blank: a blank helps only by making the second reading later.
"""

from typing import Final

import numpy as np
from scipy import signal, special

from gazelock.models.observer import Decision, Description, MovementSignal, RetinalInput
from gazelock.models.retina import Lattice
from gazelock.paradigms.paradigm import Task

LATTICE: Final = Lattice(rows=10, columns=112, spacing_deg=0.25, blur_deg=0.2, step_s=0.01)
MOVEMENT: Final = MovementSignal(
    gain=0.9, noise_deg_per_root_s=0.05, delay_s=0, gain_sd=0.025, lag_s=0.07, lag_log_sd=0.4
)
POSITION_SD_DEG: Final = 0.03
POSITION_SD_PER_DEG: Final = 0.02
FAINTEST_TARGET: Final = 0.01
AT_REST_DEG: Final = 0.1
READING_STEPS: Final = 3


class DisplacementObserver:
    description = Description(
        name="simulated", kind="simulated", gaze_modes=("own",), lattice=LATTICE, movement=MOVEMENT
    )

    def __init__(self, task: Task) -> None:
        pass

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        light = seen.luminance
        profile = np.abs(light - np.median(light[:, :, ::8], axis=(1, 2), keepdims=True)).sum(axis=1)
        strength = profile.sum(axis=1)
        x_deg = np.where(
            strength > FAINTEST_TARGET, profile @ LATTICE.x_deg / np.maximum(strength, 1e-9), np.nan
        )
        felt_deg = seen.movement_deg[:, 0] / MOVEMENT.gain
        start = int(np.argmax(np.abs(felt_deg) > 0.1 * np.abs(felt_deg).max()))
        spread_deg = np.ptp(np.lib.stride_tricks.sliding_window_view(x_deg, READING_STEPS), axis=1)
        rests = np.flatnonzero((spread_deg < AT_REST_DEG) & (np.arange(len(spread_deg)) > start))
        if not len(rests) or np.isnan(x_deg[:READING_STEPS]).any():
            return Decision(int(rng.integers(2)), 0.5)

        before, after = slice(READING_STEPS), slice(rests[0], rests[0] + READING_STEPS)
        # It knows how sluggish its signal usually is and allows for that, so the error is noise, not bias.
        kept = np.exp(-LATTICE.step_s / MOVEMENT.lag_s)
        unlagged_deg = signal.lfilter([1, -kept], [1 - kept], felt_deg)
        seen_before_deg, seen_after_deg = x_deg[before].mean(), x_deg[after].mean()
        sd_deg = np.hypot(POSITION_SD_DEG, POSITION_SD_PER_DEG * np.hypot(seen_before_deg, seen_after_deg))
        moved_deg = unlagged_deg[after].mean() - felt_deg[before].mean()
        step_deg = seen_after_deg + moved_deg - seen_before_deg + sd_deg * rng.standard_normal()
        unsure_deg = np.hypot(2 * sd_deg, MOVEMENT.lag_log_sd * (unlagged_deg - felt_deg)[after].mean())
        is_forward = step_deg * seen_before_deg > 0
        return Decision(
            int(is_forward),
            float(special.ndtr(abs(step_deg) / unsure_deg)),
        )
