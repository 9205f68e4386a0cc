"""The figures of the answers, as SVG elements. Their tables have `who`, the observer in words."""

import math
from textwrap import fill
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.palette import BLACK, VERMILION
from gazelock.recordings.analysis.psychometric import accuracy_at, pooled
from gazelock.recordings.analysis.scoring import wilson_interval
from gazelock.recordings.report.drawing import BAND, Looks, legend, log_ticks, new_figure, panels, svg

MOST_POINTS: Final = 8
MOST_TICKS: Final = 5
MOST_ROWS: Final = 40


class Scale(NamedTuple):
    label: str
    null: float
    """The value of no effect, in the table's units."""
    factor: float
    at_least: tuple[float, float]
    """Always in view, so that a trifle is not magnified."""


def forest(
    means: pd.DataFrame, units: pd.DataFrame, row: str, value: str, looks: Looks, scale: Scale
) -> Markup:
    """Each row's mean and interval for each observer, over a faint tick for each unit."""
    rows = list(means[row].unique())[:MOST_ROWS]
    looks = {who: look for who, look in looks.items() if who in set(means["who"])}
    is_one_each = row == "who"
    figure = new_figure(0.9 + len(rows) * (0.3 if is_one_each else 0.22 + 0.1 * len(looks)))
    axes = figure.subplots()
    for index, (who, look) in enumerate(looks.items()):
        nudge = 0 if is_one_each else 0.75 * ((index + 0.5) / len(looks) - 0.5)
        own, dots = (table[(table["who"] == who) & table[row].isin(rows)] for table in (means, units))
        if len(dots) > len(own):
            places = [rows.index(name) + nudge for name in dots[row]]
            axes.plot(scale.factor * dots[value], places, "|", color=look["color"], alpha=0.55, markersize=7)
        centre, low, high = scale.factor * own[[value, "ci_low", "ci_high"]].to_numpy(float).T
        places = [rows.index(name) + nudge for name in own[row]]
        axes.errorbar(centre, places, xerr=np.abs([centre - low, high - centre]), ls="", **look)
    for place in range(0, len(rows), 2):
        axes.axhspan(place - 0.5, place + 0.5, color=BAND, zorder=0)
    axes.axvline(scale.factor * scale.null, color="grey", ls=":")
    axes.set_yticks(range(len(rows)), [fill(name, 50) for name in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=scale.label)
    axes.update_datalim([(edge, 0) for edge in scale.at_least])
    axes.autoscale(axis="x")
    if not is_one_each:
        legend(figure, looks)
    return svg(figure)


def psychometric(trials: pd.DataFrame, fits: pd.DataFrame, looks: Looks, level: str, chance: float) -> Markup:
    figure, by_cell = panels(list(fits["cell"].unique()), "Percent correct")
    lowest_percent = 100 * chance
    for cell, axes in by_cell.items():
        shown = trials[trials["cell"] == cell]
        lowest, highest = shown["level"].min(), shown["level"].max()
        span = math.log(highest / lowest) or 1.0
        for index, (who, look) in enumerate(looks.items()):
            own, fitted = shown[shown["who"] == who], fits[(fits["cell"] == cell) & (fits["who"] == who)]
            if own.empty:
                continue
            log_level, n, k = pooled(
                np.log(own["level"].to_numpy(float)), own["correct"].to_numpy(), MOST_POINTS
            )
            at = np.exp(log_level + 0.06 * span * ((index + 0.5) / len(looks) - 0.5))
            # Over several units an interval of trials would be too narrow.
            errors = 100 * np.abs(np.array(wilson_interval(k, n)) - k / n) if len(fitted) == 1 else None
            axes.errorbar(at, 100 * k / n, errors, ls="", elinewidth=0.6, **look)
            lowest_percent = min(lowest_percent, (100 * k / n - (0 if errors is None else errors[0])).min())
            ranges = own.groupby(["participant", "instance"])["level"].agg(["min", "max"])
            for fit in fitted.dropna(subset="draws").to_dict("records"):
                first, last = ranges.loc[(fit["participant"], fit["instance"])]
                grid = np.geomspace(first, last, 30)
                _curve(axes, grid, fit, chance, look["color"], is_alone=len(fitted) == 1)
        axes.axhline(100 * chance, color="grey", ls=":")
        axes.set(xscale="log", xlabel=level)
        axes.set_xlim(lowest / math.exp(0.1 * span), highest * math.exp(0.1 * span))
        log_ticks(axes.xaxis, lowest, highest)
        if len(levels := shown["level"].unique()) <= MOST_TICKS:
            axes.set_xticks(levels, [f"{tick:.3g}" for tick in levels])
    axes.set_ylim(lowest_percent - 3, 103)
    legend(figure, looks)
    return svg(figure)


def _curve(axes: Axes, levels: Floats, fit: Any, chance: float, colour: str, is_alone: bool) -> None:
    centre, spread, lapse = fit["draws"].T[..., None]
    curves = 100 * accuracy_at(np.log(levels), centre, spread, lapse, chance)
    middle, (low, high) = curves.mean(axis=0), np.quantile(curves, (0.025, 0.975), axis=0)
    style = "--" if math.isnan(fit["threshold"]) else "-"
    axes.plot(levels, middle, style, color=colour, lw=1.2 if is_alone else 0.7, alpha=1 if is_alone else 0.6)
    if is_alone:
        axes.fill_between(levels, low, high, color=colour, alpha=0.12, lw=0)


def tracks(table: pd.DataFrame, level: str) -> Markup:
    figure, by_cell = panels(list(table["cell"].unique()), level)
    for cell, axes in by_cell.items():
        track = table[table["cell"] == cell]
        steps = np.arange(1, len(track) + 1)
        axes.plot(steps, track[level], ".-", color=BLACK, lw=0.6, label="level shown")
        axes.plot(steps, track["threshold"], color=VERMILION, label="threshold so far")
        axes.set(yscale="log", xlabel="Valid trial of the track")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    shown = table[[level, "threshold"]].to_numpy(float)
    log_ticks(axes.yaxis, shown.min(), shown.max())
    figure.legend(handles=list(axes.lines), loc="outside upper center", ncols=2)
    return svg(figure)
