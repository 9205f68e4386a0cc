"""What the report's figures share. Each observer has its own marker as well as its own colour."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any, Final

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from gazelock.paradigms.palette import BLACK, COLOURS

MARKERS: Final = "sD^vPX"
BAND: Final = "#f2f4f6"
WIDTH_IN: Final = 10.5
MAX_PANELS: Final = 16
PANELS_A_ROW: Final = 4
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

Looks = dict[str, dict[str, Any]]


@contextmanager
def report_style() -> Iterator[None]:
    """Draw inside this."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def observer_looks(participants: Sequence[str], networks: Sequence[str]) -> Looks:
    """Black is kept for the participant."""
    colours = [colour for colour in COLOURS if colour != BLACK]
    return {who: {"color": BLACK, "marker": "o"} for who in participants} | {
        who: {"color": colours[index % len(colours)], "marker": MARKERS[(index + index // 6) % len(MARKERS)]}
        for index, who in enumerate(networks)
    }


def new_figure(height_in: float) -> Figure:
    return Figure((WIDTH_IN, height_in), layout="constrained")


def panels(titles: Sequence[str], ylabel: str) -> tuple[Figure, dict[str, Axes]]:
    titles = titles[:MAX_PANELS]
    rows = math.ceil(len(titles) / PANELS_A_ROW)
    columns = math.ceil(len(titles) / rows)
    figure = new_figure(0.4 + 2.5 * rows)
    figure.set_layout_engine("constrained", hspace=0.08)
    found: dict[str, Axes] = {}
    for index, title in enumerate(titles):
        found[title] = figure.add_subplot(rows, columns, index + 1, sharey=found.get(titles[0]))
        found[title].set(title=fill(title, 130 // columns), ylabel="" if index % columns else ylabel)
    return figure, found


def log_ticks(axis: Axis, lowest: float, highest: float) -> None:
    """Plain numbers, where Matplotlib would write powers of ten or none."""
    decades = 10.0 ** np.arange(math.floor(math.log10(lowest)), math.ceil(math.log10(highest)) + 1)
    ticks = [float(f"{tick:.2g}") for tick in np.geomspace(lowest, highest, 3)]
    for steps in ((1, 2, 5), (1, 3), (1,), (1, 1.5, 2, 3, 4, 5, 7)):
        round_ones = [tick for tick in np.outer(decades, steps).ravel() if lowest <= tick <= highest]
        if 3 <= len(round_ones) <= 7:
            ticks = round_ones
            break
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_minor_locator(NullLocator())


def legend(figure: Figure, looks: Looks) -> None:
    handles = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(handles, list(looks), loc="outside upper center", ncols=min(len(looks), 5))


def svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawn = text.getvalue()
    # Matplotlib has escaped every label.
    return Markup(drawn[drawn.index("<svg") :])
