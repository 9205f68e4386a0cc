"""Comparing the heights of two bars seen at different times.

Each is located on the retina. The eye's movement in between is taken from a light that stayed on, if there
was one, and otherwise from the movement signal, which knows only part of it.
"""

from typing import Final

import numpy as np
from scipy import special

from gazelock.models.observer import Decision, Description, MovementSignal, RetinalInput
from gazelock.models.retina import Lattice
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.paradigm import Task

LATTICE: Final = Lattice(
    rows=64, columns=72, spacing_deg=2.5 * ARCMIN_DEG, blur_deg=2 * ARCMIN_DEG, step_s=0.01
)
# Of each retinal position that is read off: about the acuity for separated bars.
POSITION_SD_DEG: Final = 0.4 * ARCMIN_DEG
FAINTEST_LIGHT: Final = 1e-3
# What it expects of its own errors, in the dark: the drift that it does not feel.
UNFELT_DEG_PER_ROOT_S: Final = 4 * ARCMIN_DEG


class VernierObserver:
    description = Description(
        name="simulated",
        kind="simulated",
        gaze_modes=("own",),
        lattice=LATTICE,
        movement=MovementSignal(gain=0.5, noise_deg_per_root_s=2.5 * ARCMIN_DEG, delay_s=0),
    )

    def __init__(self, task: Task) -> None:
        offsets_deg = np.array(task.hints["offsets_arcmin"]) * ARCMIN_DEG
        self._expected_deg = [
            {"below": -1, "same": 0, "above": 1}[name] * offsets_deg for name in task.responses
        ]

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        light = seen.luminance
        # The bars come first and last, and what is still lit in between is a reference.
        steady = light[np.argmin(light.sum(axis=(1, 2)))]
        lit_columns = np.flatnonzero(steady.max(axis=0) > FAINTEST_LIGHT)
        is_reference = np.abs(np.arange(LATTICE.columns)[:, None] - lit_columns).min(axis=1, initial=99) <= 7
        bars = light[:, :, ~is_reference].sum(axis=2)
        is_lit = bars.max(axis=1) > FAINTEST_LIGHT
        first, second = np.split(np.flatnonzero(is_lit), [np.argmin(is_lit)])
        if not len(first) or not len(second):
            return Decision(int(rng.integers(len(self._expected_deg))), 1 / len(self._expected_deg))

        def rise_deg(profile: Floats) -> float:
            heights_deg = [
                profile[steps].sum(axis=0) @ LATTICE.y_deg / max(profile[steps].sum(), 1e-9)
                for steps in (first, second)
            ]
            return float(np.diff(heights_deg + POSITION_SD_DEG * rng.standard_normal(2))[0])

        variance = 2 * POSITION_SD_DEG**2
        if len(lit_columns):
            eye_rise_deg = -rise_deg(light[:, :, is_reference].sum(axis=2))
            variance *= 2
        else:
            eye_rise_deg = float(seen.movement_deg[second, 1].mean() - seen.movement_deg[first, 1].mean())
            variance += UNFELT_DEG_PER_ROOT_S**2 * (second[0] - first[0]) * LATTICE.step_s
        offset_deg = rise_deg(bars) + eye_rise_deg
        fit = [
            special.logsumexp(-((offset_deg - expected) ** 2) / (2 * variance))
            for expected in self._expected_deg
        ]
        return Decision.most_likely(np.array(fit))
