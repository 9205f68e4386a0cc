"""An effect's size in one observer's trials."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gazelock.paradigms.effects import Effect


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


def is_side(trials: pd.DataFrame, side: Mapping[str, Any]) -> "pd.Series[bool]":
    return (trials.reindex(columns=list(side)) == pd.Series(side, dtype=object)).all(axis=1)


def contrast(trials: pd.DataFrame, effect: Effect, factors: Sequence[str]) -> Contrast | None:
    """Compare scored trials only with others of the same remaining `factors`, the level among them.

    Strata get Cochran-Mantel-Haenszel weights, so losing more hard trials on one side makes no effect.
    """
    strata = [n for n in factors if n in trials and n not in {*effect.reference, *effect.test}]
    stratum = np.zeros(len(trials), int)
    if strata:
        stratum = trials.groupby(strata, dropna=False).ngroup().to_numpy()
    correct, size = trials["correct"].to_numpy(float), stratum.max(initial=0) + 1
    sides = [is_side(trials, side).to_numpy(float) for side in (effect.reference, effect.test)]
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
    variance = weight**2 * padded * (1 - padded) / np.maximum(n - 1, 1)
    reference, test = ((k / n) @ weight).tolist()
    return Contrast(int(n[0].sum()), int(n[1].sum()), reference, test, float(variance.sum()) ** 0.5)
