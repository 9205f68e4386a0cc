"""The study's figures 3 and 4, with our methods beside its own."""

from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from gazelock.models.convlstm_images import to_rgb
from gazelock.paradigms.palette import COLOURS

LABELS: Final = {"ssim": "SSIM (higher is better)", "lpips": "Uncalibrated LPIPS (lower is better)"}
MARKERS: Final = "osD^vPX"


def _curves(axes: Axes, scores: pd.DataFrame, x: str, y: str) -> None:
    """The mean over seeds, in a band from the lowest seed to the highest."""
    methods = scores.groupby("method", sort=False)
    for (name, rows), colour, marker in zip(methods, COLOURS, MARKERS, strict=False):
        seeds = rows.pivot_table(y, x, "seed")
        axes.plot(seeds.index, seeds.mean(axis=1), color=colour, marker=marker, markersize=4, label=name)
        axes.fill_between(seeds.index, seeds.min(axis=1), seeds.max(axis=1), color=colour, alpha=0.15, lw=0)
    axes.set_xticks(scores[x].unique())
    axes.spines[["top", "right"]].set_visible(False)


def _with_legend(figure: Figure) -> Figure:
    handles, names = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=4, frameon=False)
    return figure


def by_saccade(scores: pd.DataFrame) -> Figure:
    measures, levels_px = [name for name in LABELS if name in scores], scores["sd_px"].unique()
    figure = Figure((10.5, 0.9 + 2.9 * len(measures)), layout="constrained")
    grid = figure.subplots(len(measures), len(levels_px), sharex=True, sharey="row", squeeze=False)
    for row, measure in zip(grid, measures, strict=True):
        row[0].set_ylabel(LABELS[measure])
        for axes, sd_px in zip(row, levels_px, strict=True):
            _curves(axes, scores[scores["sd_px"] == sd_px], "saccade", measure)
    for top, bottom, sd_px in zip(grid[0], grid[-1], levels_px, strict=True):
        top.set_title(f"Landing error SD {sd_px:g} px")
        bottom.set_xlabel("Saccades")
    return _with_legend(figure)


def by_noise(scores: pd.DataFrame) -> Figure:
    measures = [name for name in LABELS if name in scores]
    figure = Figure((10.5, 4.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
        _curves(axes, scores, "sd_px", measure)
        axes.set(xlabel="Landing error SD (px)", ylabel=LABELS[measure], title="Mean over saccades")
    return _with_legend(figure)


def example(scene: Tensor, views: Tensor, reconstructions: Mapping[str, Tensor]) -> Figure:
    panels = {"Scene": scene, **{f"View {n}": view for n, view in enumerate(views, 1)}, **reconstructions}
    figure = Figure((12, 4.2), layout="constrained")
    grid = figure.subplots(2, max(len(reconstructions), 1 + len(views)))
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, (name, panel) in zip(np.r_[grid[0, : 1 + len(views)], grid[1]], panels.items(), strict=False):
        axes.imshow(to_rgb(panel).clamp(0, 1).permute(1, 2, 0).cpu().numpy())
        axes.set_title(name, fontsize=8)
    return figure
