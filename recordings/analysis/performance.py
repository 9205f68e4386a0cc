"""A group's accuracy, effects and psychometric fits: each unit's own, and their means."""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np
import pandas as pd

from gazelock.recordings.analysis import scoring
from gazelock.recordings.analysis.contrast import contrast, numbered, repeat_inflation
from gazelock.recordings.analysis.groups import MODEL, UNIT, Group
from gazelock.recordings.analysis.psychometric import Fit, fit_psychometric
from gazelock.recordings.analysis.units import across_units

VALID: Final = "valid"
ANY_TRACKING_ERROR: Final = "valid, any tracking error"
ALL_ANSWERED: Final = "all answered"
EFFECT_VALUES: Final = ["n_reference", "n_test", "reference", "test", "standard_error", "difference"]


def _selections(group: Group) -> Iterator[tuple[str, pd.DataFrame]]:
    """The trials with the exclusions, and without."""
    yield VALID, group.scored()
    answered = group.scored(invalid=True)
    if (answered["was_valid"] != answered["valid"]).any():
        yield ANY_TRACKING_ERROR, answered[answered["was_valid"] == 1]
    yield ALL_ANSWERED, answered


def accuracy(group: Group) -> pd.DataFrame:
    """Wilson's intervals, widened where stimuli were repeated."""
    rows, keys = [], ["cell", *UNIT]
    for name, trials in _selections(group):
        correct, stimulus = trials["correct"].to_numpy(), trials["stimulus_seed"].to_numpy()
        level, unit = numbered(trials, [group.about.level]), numbered(trials, keys)
        places = np.split(np.argsort(unit, kind="stable"), np.cumsum(np.bincount(unit))[:-1])
        for key, own in zip(trials[keys].drop_duplicates().to_numpy(), places, strict=False):
            n, k = len(own), int(correct[own].sum())
            inflation = repeat_inflation(correct[own], level[own], stimulus[own])
            rows.append((name, *key, n, k, k / n, *scoring.wilson_interval(k / inflation, n / inflation)))
    return pd.DataFrame(rows, columns=["trials", *keys, *scoring.SCORES])


def group_accuracy(units: pd.DataFrame) -> pd.DataFrame:
    by = ["trials", "cell", *MODEL]
    table = across_units(units, by, "accuracy").merge(units.groupby(by, as_index=False)["n"].sum())
    return table.assign(ci_low=table["ci_low"].clip(lower=0), ci_high=table["ci_high"].clip(upper=1))


def effects(group: Group) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for name, trials in _selections(group):
        needed = trials.columns.intersection([*group.about.factors, "correct", "stimulus_seed"])
        units = list(trials[needed].groupby([trials[key] for key in ("block_label", *UNIT)], sort=False))
        for effect in group.effects:
            for (block, *unit), own in units:
                if found := contrast(own, effect, group.about.factors):
                    rows.append(
                        {
                            "trials": name,
                            "effect": f"{effect.name}, block {block}" if block else effect.name,
                            **dict(zip(UNIT, unit, strict=True)),
                            **dict(zip(EFFECT_VALUES, (*found, found.difference), strict=True)),
                            "ci_low": max(-1, found.difference - scoring.Z_95 * found.standard_error),
                            "ci_high": min(1, found.difference + scoring.Z_95 * found.standard_error),
                            "published": effect.published,
                            "source": effect.source,
                        }
                    )
    columns = ["trials", "effect", *UNIT, *EFFECT_VALUES, "ci_low", "ci_high", "published", "source"]
    return pd.DataFrame(rows, columns=columns)


def group_effects(units: pd.DataFrame) -> pd.DataFrame:
    table = across_units(units, ["trials", "effect", *MODEL, "published", "source"], "difference")
    return table.assign(ci_low=table["ci_low"].clip(lower=-1), ci_high=table["ci_high"].clip(upper=1))


def leveled_trials(group: Group) -> pd.DataFrame:
    """Adaptive blocks count here: how a level was chosen does not change the likelihood."""
    trials, level = group.scored(adaptive=True), group.about.level
    if level not in trials:
        return trials.iloc[:0].assign(level=np.nan)
    return trials[trials[level] > 0].assign(level=trials[level])


def fits(group: Group) -> pd.DataFrame:
    """The column `draws` is for the figure."""
    rows, keys = [], ["cell", *UNIT]
    for key, own in leveled_trials(group)[[*keys, "level", "correct", "stimulus_seed"]].groupby(
        keys, sort=False
    ):
        correct = own["correct"].to_numpy()
        inflation = repeat_inflation(correct, numbered(own, ["level"]), own["stimulus_seed"].to_numpy())
        fit = fit_psychometric(own["level"].to_numpy(float), correct, group.chance, 1 / inflation)
        rows.append((*key, group.about.level, len(own), *fit))
    return pd.DataFrame(rows, columns=[*keys, "level", "n", *Fit._fields])


def group_thresholds(units: pd.DataFrame) -> pd.DataFrame:
    """Geometric means. Leaving out a unit whose threshold is out of range would bias one, so it has none."""
    by, values = ["cell", *MODEL, "level"], ["threshold", "ci_low", "ci_high"]
    counts = units.groupby(by, sort=False)["threshold"].agg(units="size", fitted="count").reset_index()
    whole = units.merge(counts.query("units == fitted")[by])
    whole[values] = np.log(whole[values].astype(float))
    table = across_units(whole, by, "threshold")
    table[values] = np.exp(table[values].astype(float))
    return counts.merge(table, "left", by)
