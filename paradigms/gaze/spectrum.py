"""Splits the spectrum of fixation into the eye's random walk, white noise and noise that lingers.

The cosine transform makes the coefficients of all three nearly independent, so a model's likelihood needs
only the power in each band of frequency. Time is counted in samples here.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple

import numpy as np

from gazelock.paradigms.geometry import Floats

FEWEST_SAMPLES_TO_FIT: Final = 8
BANDS: Final = 44
BAND_RATIO: Final = 1.2
BAND_RADIANS: Final = np.pi * BAND_RATIO ** -(np.arange(BANDS) + 0.5)
MEMORIES: Final = 2.0 ** np.arange(-1, 8)
LINGERING_TO_WHITE: Final = np.logspace(-1.5, 3, 14)
# The walk's variance a sample, against the noise's power at the highest frequency.
COARSE_WALKS: Final = np.r_[0.0, np.logspace(-5, 3, 25)]
FINE_WALKS: Final = np.r_[0.0, np.logspace(-5, 3, 97)]
# Log-likelihood by which a walk must beat none: about one false walk in a thousand.
EVIDENCE_FOR_WALK: Final = 5.0
# Higher, so that where either would explain the samples, it is the eye that moved.
EVIDENCE_FOR_LINGERING: Final = 6.5
BANDS_AN_OCTAVE: Final = 4
MOST_FILTERED_OCTAVES: Final = 3


class Mixture(NamedTuple):
    """Variances on each axis; the walk's is that of one step."""

    white_deg2: float
    lingering_deg2: float = 0.0
    memory: float = 1.0
    walk_deg2: float = 0.0

    def noise_power(self, radians: Floats) -> Floats:
        kept = math.exp(-1 / self.memory)
        lingering = (1 - kept**2) / ((1 - kept) ** 2 + kept / _walk_shape(radians))
        return self.white_deg2 + self.lingering_deg2 * lingering

    def walk_power(self, radians: Floats) -> Floats:
        return self.walk_deg2 * _walk_shape(radians)


class Fit(NamedTuple):
    mixture: Mixture
    log_likelihood: float
    """Less the evidence that its walk must bring."""


class Spectrum:
    """The pooled power of stretches, each given as its orthonormal cosine transform."""

    def __init__(self, transforms: Sequence[Floats], fastest_walk_deg2: float = math.inf) -> None:
        self._fastest_walk_deg2 = fastest_walk_deg2
        radians = np.concatenate([radians_of(len(transform)) for transform in transforms])
        power = np.concatenate([transform[1:] for transform in transforms]) ** 2
        band = np.minimum(np.log(np.pi / radians) / math.log(BAND_RATIO), BANDS - 1).astype(int)
        self._counts = np.bincount(band, minlength=BANDS).astype(float)
        self._power_deg2 = np.bincount(band, power[:, 0] + power[:, 1], BANDS) / 2
        self._drop_filtered_octaves()
        self.is_silent = not self._power_deg2.any()

    def fit(self, longest_memory: float, expected: Mixture | None = None) -> Mixture:
        """The likeliest mixture. Its noise has the expected shape, or is white, unless samples object."""
        usual = self.fit_walk(expected or Mixture(1.0))
        shapes, inverse, log_power = _lingering_models()
        rows = len(COARSE_WALKS) * len(LINGERING_TO_WHITE) * max(1, int((longest_memory >= MEMORIES).sum()))
        _, likelihood = self._score(inverse[:rows], log_power[:rows], COARSE_WALKS, EVIDENCE_FOR_WALK)
        other = self.fit_walk(shapes[np.argmax(likelihood) // len(COARSE_WALKS)])
        return (
            other if other.log_likelihood > usual.log_likelihood + EVIDENCE_FOR_LINGERING else usual
        ).mixture

    def fit_walk(self, shape: Mixture, evidence: float = EVIDENCE_FOR_WALK) -> Fit:
        """The likeliest walk and level of noise, for one shape of noise."""
        power = _candidates(shape, FINE_WALKS)
        level_deg2, likelihood = self._score(1 / power, np.log(power), FINE_WALKS, evidence)
        best = np.argmax(likelihood)
        scale = float(level_deg2[best] / shape.noise_power(BAND_RADIANS[:1])[0])
        walk_deg2 = float(level_deg2[best] * FINE_WALKS[best])
        mixture = Mixture(scale * shape.white_deg2, scale * shape.lingering_deg2, shape.memory, walk_deg2)
        return Fit(mixture, float(likelihood[best]))

    def _score(
        self, inverse: Floats, log_power: Floats, walks: Floats, evidence: float
    ) -> tuple[Floats, Floats]:
        """Each candidate's best overall level, and its log-likelihood over both axes."""
        total = self._counts.sum()
        level_deg2 = inverse @ self._power_deg2 / total
        likelihood = -total * np.log(level_deg2) - log_power @ self._counts
        by_shape = likelihood.reshape(-1, len(walks))
        by_shape[:, 1:] -= evidence
        by_shape[level_deg2.reshape(by_shape.shape) * walks > self._fastest_walk_deg2] = -np.inf
        return level_deg2, likelihood

    def _drop_filtered_octaves(self) -> None:
        """Nothing in the model falls faster than a walk, so power that does was filtered by the tracker.

        Those octaves hold most of the coefficients, and fitting them would turn the noise below into a walk.
        """
        counts = self._counts.reshape(-1, BANDS_AN_OCTAVE).sum(axis=1).tolist()
        steps_deg2 = (self._power_deg2 / _walk_shape(BAND_RADIANS)).reshape(-1, BANDS_AN_OCTAVE).sum(axis=1)
        for top in range(MOST_FILTERED_OCTAVES):
            if counts[top + 1] < FEWEST_SAMPLES_TO_FIT:
                return
            chance_factor = math.exp(3 * math.sqrt(1 / counts[top] + 1 / counts[top + 1]))
            if chance_factor * steps_deg2[top] / counts[top] >= steps_deg2[top + 1] / counts[top + 1]:
                return
            self._counts[: (top + 1) * BANDS_AN_OCTAVE] = self._power_deg2[: (top + 1) * BANDS_AN_OCTAVE] = 0


def radians_of(samples: int) -> Floats:
    """The frequency of each cosine but the constant one, in radians a sample."""
    return np.arange(1, samples) * (np.pi / samples)


def _walk_shape(radians: Floats) -> Floats:
    shape: Floats = 0.25 / np.sin(radians / 2) ** 2
    return shape


def _candidates(shape: Mixture, walks: Floats) -> Floats:
    noise = shape.noise_power(BAND_RADIANS)
    power: Floats = noise / noise[0] + walks[:, None] * _walk_shape(BAND_RADIANS)
    return power


@cache
def _lingering_models() -> tuple[list[Mixture], Floats, Floats]:
    """In order of memory. They are the same for every view, so scoring them all is two matrix products."""
    shapes = [
        Mixture(1.0, ratio, memory) for memory in MEMORIES.tolist() for ratio in LINGERING_TO_WHITE.tolist()
    ]
    power = np.concatenate([_candidates(shape, COARSE_WALKS) for shape in shapes])
    return shapes, 1 / power, np.log(power)
