"""An effect's size in one observer's trials."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazelock.paradigms.effects import Effect
from gazelock.paradigms.geometry import Floats


class Contrast(NamedTuple):
    """Proportions, with the same weight for a stratum on both sides."""

    n_reference: int
    n_test: int
    reference: float
    test: float
    standard_error: float

    @property
    def difference(self) -> float:
        return self.test - self.reference


def contrast(trials: pd.DataFrame, effect: Effect, factors: Sequence[str]) -> Contrast | None:
    """Compare scored trials only with others of the same remaining `factors`, the level among them.

    Strata get Cochran-Mantel-Haenszel weights, so losing more hard trials on one side makes no effect.
    """
    stratum = numbered(trials, [name for name in factors if name not in {*effect.reference, *effect.test}])
    correct, size = trials["correct"].to_numpy(float), stratum.max(initial=0) + 1
    sides = [_is_side(trials, side) for side in (effect.reference, effect.test)]
    n = np.array([np.bincount(stratum, side, size) for side in sides])
    k = np.array([np.bincount(stratum, side * correct, size) for side in sides])
    shared = (n > 0).all(axis=0)
    if not shared.any():
        return None
    n, k = n[:, shared], k[:, shared]
    weight = n.prod(axis=0) / n.sum(axis=0)
    weight /= weight.sum()
    # Agresti and Caffo's added success and failure, shared among the strata, keep the error above zero.
    padded = (k + weight) / (n + 2 * weight)
    # A lone trial shows no scatter of its own.
    padded = np.where(n > 1, padded, (padded @ weight)[:, None])
    variance = (weight**2 * padded * (1 - padded) / np.maximum(n - 1, 1)).sum()
    used = sides[0] | sides[1]
    variance *= repeat_inflation(
        correct[used], (2 * stratum + sides[1])[used], trials["stimulus_seed"].to_numpy()[used]
    )
    reference, test = ((k / n) @ weight).tolist()
    return Contrast(int(n[0].sum()), int(n[1].sum()), reference, test, float(variance) ** 0.5)


def repeat_inflation(correct: Floats, stratum: NDArray[np.intp], stimulus: NDArray[Any]) -> float:
    """How much a mean's variance grows because answers to a repeated stimulus are alike."""
    residual = correct - (np.bincount(stratum, correct) / np.maximum(np.bincount(stratum), 1))[stratum]
    cluster = pd.factorize(pd.factorize(stimulus)[0] * (stratum.max() + 1) + stratum)[0]
    return max(1.0, float((np.bincount(cluster, residual) ** 2).sum() / max(residual @ residual, 1e-9)))


def numbered(trials: pd.DataFrame, by: Sequence[str]) -> NDArray[np.intp]:
    """A number for each combination of those columns that the table has."""
    number = np.zeros(len(trials), np.intp)
    for name in by:
        if name in trials:
            codes, values = pd.factorize(trials[name], use_na_sentinel=False)
            number = pd.factorize(number * len(values) + codes)[0]
    return number


def _is_side(trials: pd.DataFrame, side: Mapping[str, Any]) -> NDArray[np.bool_]:
    matches = np.ones(len(trials), bool)
    for name, value in side.items():
        matches &= (trials[name] == value).to_numpy(bool) if name in trials else False
    return matches
