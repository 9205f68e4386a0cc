"""A psychometric function's posterior on a grid, in the manner of Schütt et al. 2016 (psignifit).

accuracy = chance + (1 - chance - lapse) * Phi(ln(level / threshold) / spread)
"""

import math
from typing import Final, NamedTuple

import numpy as np
from scipy import special

from gazelock.paradigms.geometry import Floats

SPREAD_LIMITS: Final = (0.05, 2.5)
# Midpoints of cells that widen towards 0.15, under a Beta(1, 20) prior.
LAPSE_EDGES: Final = np.array([0, 0.004, 0.012, 0.025, 0.045, 0.07, 0.1, 0.15])
LAPSES: Final = (LAPSE_EDGES[1:] + LAPSE_EDGES[:-1]) / 2
LAPSE_PRIOR: Final = -np.diff((1 - LAPSE_EDGES) ** 20)
GRID: Final = (64, 24)
PRIOR_REACH: Final = math.log(20)
"""How far beyond the levels shown the threshold may lie, a priori."""
TRUSTED_REACH: Final = math.log(2)
MOST_LEVELS: Final = 40
FEWEST_TRIALS: Final = 20
POOR_FIT_P: Final = 0.001
LIMITS: Final = (0.025, 0.5, 0.975)
CURVES: Final = 200

FITTED: Final = "fitted"


class Fit(NamedTuple):
    """Posterior medians and 95% limits. What the data do not pin down is NaN, and `status` says why."""

    status: str
    threshold: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    spread: float = math.nan
    spread_low: float = math.nan
    spread_high: float = math.nan
    lapse: float = math.nan
    draws: Floats | None = None
    """Rows of ln threshold, spread and lapse. The curve within the levels shown needs no threshold."""


def accuracy_at(log_level: Floats, centre: Floats, spread: Floats, lapse: Floats, chance: float) -> Floats:
    accuracy: Floats = chance + (1 - chance - lapse) * special.ndtr((log_level - centre) / spread)
    return accuracy


def fit_psychometric(levels: Floats, correct: Floats, chance: float, weight: float = 1.0) -> Fit:
    """From one level above 0 and one 0 or 1 a trial. `weight` discounts trials that are not independent."""
    log_levels = np.log(levels)
    if len(np.unique(levels)) < 2:
        return Fit("one level")
    if len(levels) < FEWEST_TRIALS:
        return Fit("too few trials")
    x, n, k = pooled(log_levels, correct, MOST_LEVELS)
    lowest, highest = log_levels.min(), log_levels.max()
    spreads = np.linspace(math.log(SPREAD_LIMITS[0]), math.log(SPREAD_LIMITS[1]), GRID[1] + 1)
    edges = [np.linspace(lowest - PRIOR_REACH, highest + PRIOR_REACH, GRID[0] + 1), spreads]
    # The first passes only find where the mass is.
    for _ in range(3):
        posterior, shown = _posterior(edges, x, weight * n, weight * k, chance), edges
        edges = [_closer(edges[0], posterior.sum(axis=(1, 2))), _closer(edges[1], posterior.sum(axis=(0, 2)))]
        if all(np.ptp(new) > 0.6 * np.ptp(old) for new, old in zip(edges, shown, strict=True)):
            break
    low, centre, high = _limits(shown[0], posterior.sum(axis=(1, 2)))
    draws = _draws(shown, posterior)
    if _misfit_p(log_levels, correct, draws, chance, weight) < POOR_FIT_P:
        return Fit("poor fit")
    if low > highest or high < lowest:
        return Fit("above the levels shown" if low > highest else "below the levels shown", draws=draws)
    if low < lowest - TRUSTED_REACH or high > highest + TRUSTED_REACH:
        return Fit("not constrained", draws=draws)
    narrowest, spread, widest = _limits(shown[1], posterior.sum(axis=(0, 2)))
    # A limit at the prior's edge is the prior's, not the data's.
    narrowest = narrowest if narrowest > spreads[1] else math.nan
    widest = widest if widest < spreads[-2] else math.nan
    values = np.exp([centre, low, high, spread if math.isfinite(narrowest + widest) else math.nan])
    lapse = _limits(LAPSE_EDGES, posterior.sum(axis=(0, 1)))[1]
    threshold, low, high, spread = values.tolist()
    return Fit(FITTED, threshold, low, high, spread, math.exp(narrowest), math.exp(widest), lapse, draws)


def pooled(log_levels: Floats, correct: Floats, most: int) -> tuple[Floats, Floats, Floats]:
    """Mean log level, trials and successes at each level, or in `most` bins of similar counts."""
    distinct, place = np.unique(log_levels, return_inverse=True)
    if len(distinct) > most:
        cuts = np.quantile(log_levels, np.linspace(0, 1, most + 1)[1:-1])
        place = np.unique(np.searchsorted(cuts, log_levels), return_inverse=True)[1]
    n = np.bincount(place).astype(float)
    return np.bincount(place, log_levels) / n, n, np.bincount(place, correct).astype(float)


def _middles(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def _posterior(edges: list[Floats], x: Floats, n: Floats, k: Floats, chance: float) -> Floats:
    centres, spreads = _middles(edges[0])[:, None, None, None], np.exp(_middles(edges[1]))[:, None, None]
    p = accuracy_at(x, centres, spreads, LAPSES[:, None], chance)
    log_likelihood = np.log(p) @ k + np.log(1 - p) @ (n - k)
    mass: Floats = np.exp(log_likelihood - log_likelihood.max()) * LAPSE_PRIOR
    mass /= mass.sum()
    return mass


def _closer(edges: Floats, mass: Floats) -> Floats:
    first, last = np.searchsorted(np.cumsum(mass), (1e-4, 1 - 1e-4))
    return np.linspace(edges[max(first - 1, 0)], edges[min(last + 2, len(mass))], len(edges))


def _limits(edges: Floats, mass: Floats) -> list[float]:
    return [float(value) for value in np.interp(LIMITS, np.cumsum([0, *mass]), edges)]


def _draws(edges: list[Floats], posterior: Floats) -> Floats:
    cells = np.searchsorted(np.cumsum(posterior), (np.arange(CURVES) + 0.5) / CURVES)
    centre, spread, lapse = np.unravel_index(cells, posterior.shape)
    return np.column_stack([_middles(edges[0])[centre], np.exp(_middles(edges[1]))[spread], LAPSES[lapse]])


def _misfit_p(log_levels: Floats, correct: Floats, draws: Floats, chance: float, weight: float) -> float:
    """Pearson's test of the best of the draws, which finds a plateau well short of 100%."""
    x, n, k = pooled(log_levels, correct, 8)
    p = accuracy_at(x, draws[:, :1], draws[:, 1:2], draws[:, 2:], chance)
    chi_squared = weight * ((k - n * p) ** 2 / (n * p * (1 - p) + 0.25)).sum(axis=1).min()
    return float(special.chdtrc(max(1, len(x) - 2), chi_squared))
