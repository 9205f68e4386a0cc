"""From each participant's and each network instance's own result to the group's."""

import math
from collections.abc import Sequence
from typing import Any, Final

import pandas as pd
from scipy import special

SUMMARY: Final = ["participants", "instances", "ci_low", "ci_high", "interval_over"]


def across_units(table: pd.DataFrame, by: Sequence[str], value: str) -> pd.DataFrame:
    """The mean of `value` over the units in each group of rows, with a 95% t interval.

    A lone unit keeps its own interval, over trials. Where a network has several instances on several
    participants' trials, both variances count, with Satterthwaite's degrees of freedom.
    """
    rows = [
        {**dict(zip(by, key, strict=True)), **_summary(units, value)}
        for key, units in table.dropna(subset=value).groupby(list(by), dropna=False, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*by, *SUMMARY[:2], value, *SUMMARY[2:]])


def t_interval(mean: float, standard_error: float, degrees: float) -> tuple[float, float]:
    half = float(special.stdtrit(degrees, 0.975)) * standard_error
    return mean - half, mean + half


def _summary(units: pd.DataFrame, value: str) -> dict[str, Any]:
    if len(units) == 1:
        mean, low, high = (units[name].iloc[0] for name in (value, "ci_low", "ci_high"))
        return dict(zip([value, *SUMMARY], (mean, 1, 1, low, high, "trials"), strict=True))
    means = {f"{unit}s": units.groupby(unit)[value].mean() for unit in ("participant", "instance")}
    varied = {name: values for name, values in means.items() if len(values) > 1}
    parts = [(values.var() / len(values), len(values) - 1) for values in varied.values()]
    mean, variance = float(means["participants"].mean()), sum(part for part, _ in parts)
    # Units that agree exactly, as at ceiling, show that the sample is small, not that the mean is known.
    low, high = units["ci_low"].mean(), units["ci_high"].mean()
    over = "trials"
    if variance > 1e-20:
        degrees = variance**2 / sum(part**2 / free for part, free in parts)
        (low, high), over = t_interval(mean, math.sqrt(variance), degrees), " and ".join(varied)
    counts = [len(values) for values in means.values()]
    return dict(zip([value, *SUMMARY], (mean, *counts, low, high, over), strict=True))
