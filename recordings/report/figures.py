"""The report's figures, as SVG elements. Each observer has its own marker as well as its own colour."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any, Final

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from gazelock.paradigms.geometry import Floats
from gazelock.recordings.report.signals import Trace

# Okabe and Ito's colours, without the yellow that white hides.
COLOURS: Final = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS: Final = "osD^vP"
WIDTH_IN: Final = 10.5
MAX_PANELS: Final = 16
PANELS_A_ROW: Final = 4
MAX_LEVEL_TICKS: Final = 5
STYLE: Final[dict[Any, Any]] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gazelock",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
}


@contextmanager
def report_style() -> Iterator[None]:
    """Draw inside this."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def accuracy_by_cell(table: pd.DataFrame, observers: list[str], chance: float) -> Markup:
    cells = list(table["cell"].unique())
    figure = _figure(1.0 + len(cells) * (0.2 + 0.09 * len(observers)))
    axes = figure.subplots()
    for index, who in enumerate(observers):
        rows = table[table["who"] == who]
        places = np.array([cells.index(c) for c in rows["cell"]]) + 0.7 * (
            (index + 0.5) / len(observers) - 0.5
        )
        axes.errorbar(100 * rows["accuracy"], places, xerr=_errors(rows), ls="", **_look(index))
    for place in range(0, len(cells), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="#f2f4f6", zorder=0)
    axes.axvline(100 * chance, color="grey", ls=":")
    axes.set_yticks(range(len(cells)), [fill(cell, 50) for cell in cells])
    axes.set(xlim=(-1, 101), ylim=(len(cells) - 0.5, -0.5), xlabel="Percent correct")
    _legend(figure, observers)
    return _svg(figure)


def accuracy_by_level(table: pd.DataFrame, observers: list[str], level: str, chance: float) -> Markup:
    figure, panels = _panels(table, "Percent correct")
    for axes, cell in panels:
        levels = np.unique(cell[level])
        span = math.log(levels[-1] / levels[0]) or 1.0
        for index, who in enumerate(observers):
            rows = cell[cell["who"] == who]
            nudge = math.exp(0.1 * span * ((index + 0.5) / len(observers) - 0.5))
            axes.errorbar(
                rows[level] * nudge, 100 * rows["accuracy"], _errors(rows), elinewidth=0.7, **_look(index)
            )
        axes.axhline(100 * chance, color="grey", ls=":")
        axes.set(xscale="log", xlabel=level, ylim=(-3, 103))
        axes.set_xlim(levels[0] / math.exp(0.15 * span), levels[-1] * math.exp(0.15 * span))
        ticks = levels[:: math.ceil(len(levels) / MAX_LEVEL_TICKS)]
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    _legend(figure, observers)
    return _svg(figure)


def tracks(table: pd.DataFrame, level: str) -> Markup:
    figure, panels = _panels(table, level)
    shown = table[[level, "threshold"]].to_numpy(float)
    ticks = np.unique(np.geomspace(shown.min(), shown.max(), 4))
    for axes, cell in panels:
        steps = np.arange(1, len(cell) + 1)
        axes.plot(steps, cell[level], ".-", color=COLOURS[0], lw=0.6, label="level shown")
        axes.plot(steps, cell["threshold"], color=COLOURS[2], label="threshold so far")
        axes.set(yscale="log", xlabel="Valid trial of the track")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    first = panels[0][0]
    rounded = [float(f"{tick:.2g}") for tick in ticks]
    first.set_yticks(rounded, [f"{tick:g}" for tick in rounded])
    first.yaxis.set_minor_locator(NullLocator())
    figure.legend(handles=list(first.lines), loc="outside upper center", ncols=2)
    return _svg(figure)


def gaze_age(age_s: Floats) -> Markup:
    figure = _figure(1.9)
    axes = figure.subplots()
    age_ms = 1000 * age_s
    # The long tail of blinks would squeeze everything else into one bar.
    longest_ms = math.ceil(max(1.0, 3 * float(np.median(age_ms))))
    counts, edges_ms = np.histogram(age_ms, 60, (min(0, age_ms.min()), longest_ms))
    if beyond := int((age_ms > longest_ms).sum()):
        axes.set_title(
            f"{beyond:,} frames ({beyond / len(age_ms):.1%}) lie beyond {longest_ms} ms", loc="right"
        )
    axes.stairs(counts, edges_ms, fill=True, color=COLOURS[1])
    axes.set(xlabel="Age of the gaze sample at the flip (ms)", ylabel="Frames")
    return _svg(figure)


def gaze_trace(trace: Trace) -> Markup:
    figure = _figure(2.6)
    axes = figure.subplots()
    time_s, x_deg, y_deg = trace.samples.T
    axes.plot(time_s, x_deg, color=COLOURS[1], lw=1.4, label="horizontal")
    axes.plot(time_s, y_deg, color=COLOURS[2], lw=0.7, label="vertical")
    if trace.view_s:
        axes.axvspan(*trace.view_s, color="#e8ebee", zorder=0, label="view")
    axes.set(xlabel="Time (s)", ylabel="Gaze (deg)")
    figure.legend(loc="outside upper center", ncols=3)
    return _svg(figure)


def _figure(height_in: float) -> Figure:
    return Figure((WIDTH_IN, height_in), layout="constrained")


def _panels(table: pd.DataFrame, ylabel: str) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    cells = list(table.groupby("cell", sort=False))[:MAX_PANELS]
    columns = min(len(cells), PANELS_A_ROW)
    rows = math.ceil(len(cells) / columns)
    figure = _figure(0.4 + 2.3 * rows)
    panels: list[tuple[Axes, pd.DataFrame]] = []
    for index, (name, cell) in enumerate(cells):
        axes = figure.add_subplot(rows, columns, index + 1, sharey=panels[0][0] if panels else None)
        axes.set(title=fill(str(name), 130 // columns), ylabel="" if index % columns else ylabel)
        panels.append((axes, cell))
    return figure, panels


def _errors(rows: pd.DataFrame) -> Floats:
    errors = np.array([rows["accuracy"] - rows["ci_low"], rows["ci_high"] - rows["accuracy"]], float)
    percent: Floats = 100 * errors
    return percent


def _look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _legend(figure: Figure, observers: Sequence[str]) -> None:
    handles = [Line2D([], [], **_look(index)) for index in range(len(observers))]
    figure.legend(handles, observers, loc="outside upper center", ncols=min(len(observers), 5))


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Matplotlib has escaped every label.
    return Markup(svg[svg.index("<svg") :])
