"""The study's figures 3 to 6, for one trained network."""

from collections.abc import Sequence
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from gazelock.app.reproduce import pouget_probes as probes
from gazelock.models.gain_field_maps import GainFieldMaps
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.palette import COLOURS

LARGEST_RADIUS: Final = 0.38
LONGEST_ARROW: Final = 0.65


def _square(axes: Axes, reach: float) -> None:
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect="equal")


def gain_field_figure(maps: Sequence[probes.GainFields]) -> Figure:
    types = max(len(fields.total) for fields in maps)
    figure = Figure(figsize=(1.6 * types, 1.8 * len(maps) + 0.6), layout="constrained")
    figure.suptitle(
        "Gain fields at nine fixations. Diameter is activity with the best spot:\n"
        "ring, in all; disc, the change from darkness (blue up, orange down)",
        fontsize=10,
    )
    for depth, fields in enumerate(maps):
        for unit, (total, visual) in enumerate(zip(*fields, strict=True)):
            axes = figure.add_subplot(len(maps), types, depth * types + unit + 1)
            scale = LARGEST_RADIUS / max(total.max(), np.abs(visual).max(), 1e-9)
            for at, whole, part in zip(probes.FIXATIONS, total, visual, strict=True):
                axes.add_patch(Circle(at, scale * abs(part), color=COLOURS[int(part < 0)], linewidth=0))
                axes.add_patch(Circle(at, scale * whole, fill=False))
            axes.set_title(f"map {depth + 1}, type {unit + 1}", fontsize=9)
            _square(axes, 1.25)
    return figure


def _saccade_panel(axes: Axes, saccades: Floats, title: str) -> None:
    """One electrode's saccades from each fixation, for the sites at the top left and the right."""
    shown = saccades[[0, 4]]
    scale = LONGEST_ARROW / max(np.linalg.norm(shown, axis=2).max(), 1e-12)
    for site, colour in zip(shown, COLOURS, strict=False):
        axes.quiver(*probes.FIXATIONS.T, *(scale * site).T, color=colour, scale_units="xy", scale=1)
    angle_deg, change = probes.direction_error_deg(saccades[None]), probes.eye_dependence(saccades[None])
    axes.set_title(title, fontsize=9)
    axes.set_xlabel(f"{angle_deg:.0f}° off; varies {change:.0%}", fontsize=8)
    _square(axes, 1.55)


def stimulation_figure(maps: GainFieldMaps) -> Figure:
    rows = [
        [
            *(
                (saccades, f"map {depth}, type {unit}")
                for unit, saccades in enumerate(probes.evoked_saccades(maps, depth, together=False), 1)
            ),
            (probes.evoked_saccades(maps, depth)[0], f"map {depth}, all types"),
        ]
        for depth in range(1, len(maps.visual) + 1)
    ]
    rows[0].insert(0, (probes.evoked_saccades(maps, 0)[0], "retina"))
    columns = max(map(len, rows))
    figure = Figure(figsize=(1.6 * columns, 2 * len(rows) + 0.6), layout="constrained")
    figure.suptitle(
        "Saccades evoked from nine fixations at a site up and left (blue) and a site to the right (orange).\n"
        "Each panel has its own scale; the figures below it are over all eight sites.",
        fontsize=10,
    )
    for row, panels in enumerate(rows):
        for column, panel in enumerate(panels):
            _saccade_panel(figure.add_subplot(len(rows), columns, row * columns + column + 1), *panel)
    return figure
