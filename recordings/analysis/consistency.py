"""Error consistency (Geirhos et al. 2020): do two observers err on the same trials more than by chance?

Chance agreement is taken within each condition and level. Over mixed levels, any two observers would agree
merely by both failing the hard trials.
"""

import math
from typing import Final, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gazelock.paradigms.geometry import Floats

CEILING: Final = 0.95
FLOOR_SHARE: Final = 0.1
"""Of the way from chance to perfect."""
FEWEST_TRIALS: Final = 20
FEWEST_ERRORS: Final = 5
RESAMPLES: Final = 1000
WEIGHTS_AT_ONCE: Final = 2_000_000

DEFINED: Final = "defined"


class Consistency(NamedTuple):
    status: str
    n: int = 0
    """The pairs of answers that were used."""
    kappa: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan


def error_consistency(pairs: pd.DataFrame, chance: float, *, interval: bool = True) -> Consistency:
    """Each row has two answers' `correct` and `other`, their `cell`, their `stratum` (a level of that
    cell) and their `stimulus`. Cells in which either observer is at ceiling or floor are left out."""
    accuracy = pairs.groupby("cell")[["correct", "other"]].transform("mean")
    at_ceiling = (accuracy >= CEILING).any(axis=1)
    at_floor = (accuracy <= chance + FLOOR_SHARE * (1 - chance)).any(axis=1)
    kept = pairs[~at_ceiling & ~at_floor]
    kept = kept[kept.duplicated("stratum", keep=False)]
    if len(kept) < FEWEST_TRIALS or (kept[["correct", "other"]] == 0).sum().min() < FEWEST_ERRORS:
        if pairs["cell"].value_counts().max() < FEWEST_TRIALS or (at_ceiling | at_floor).mean() < 0.5:
            return Consistency("too few trials")
        return Consistency("at ceiling" if at_ceiling.sum() >= at_floor.sum() else "at floor")
    stratum, stimulus = (pd.factorize(kept[name])[0] for name in ("stratum", "stimulus"))
    outcome = (2 * kept["correct"] + kept["other"]).to_numpy(int)
    shape = (stimulus.max() + 1, 4 * (stratum.max() + 1))
    counts = sparse.csr_array((np.ones(len(kept)), (stimulus, 4 * stratum + outcome)), shape)
    kappa = float(_kappa(counts.sum(axis=0))[0])
    if math.isnan(kappa):
        return Consistency("at ceiling")
    if not interval:
        return Consistency(DEFINED, len(kept), kappa)
    resampled = _resampled(counts)
    # Resampling a stratum of n trials shrinks its covariance by (n - 1) / n.
    scale = len(kept) / (len(kept) - shape[1] // 4)
    low, high = kappa + scale * (np.nanquantile(resampled, (0.025, 0.975)) - np.nanmean(resampled))
    return Consistency(DEFINED, len(kept), kappa, max(-1.0, float(low)), min(1.0, float(high)))


def _kappa(counts: Floats) -> Floats:
    """Chance is the disagreement between different trials of a stratum, so small strata add no bias."""
    neither, second, first, both = np.moveaxis(np.reshape(counts, (-1, counts.shape[-1] // 4, 4)), 2, 0)
    n, observed = neither + second + first + both, first + second
    crossed = (both + first) * (neither + first) + (both + second) * (neither + second)
    expected = ((crossed - observed) / np.maximum(n - 1, 1)).sum(axis=1)
    kappa: Floats = 1 - (observed * (n > 1)).sum(axis=1) / np.where(expected > 0, expected, np.nan)
    return kappa


def _resampled(counts: sparse.csr_array) -> Floats:
    """Stimuli are drawn, not trials, so that both showings of a double pass go together."""
    rng, size, found = np.random.default_rng(0), counts.shape[0], []
    at_once = min(RESAMPLES, max(1, WEIGHTS_AT_ONCE // size))
    for _ in range(math.ceil(RESAMPLES / at_once)):
        drawn = rng.integers(size, size=(at_once, size)) + size * np.arange(at_once)[:, None]
        found.append(_kappa(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) @ counts))
    return np.concatenate(found)
