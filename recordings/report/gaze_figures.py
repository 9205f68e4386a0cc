"""The figures of the gaze and of the display's timing, as SVG elements."""

import math
from bisect import bisect_left
from textwrap import fill
from typing import Final

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from gazelock.paradigms.gaze.sampling import GAP_IN_STEPS
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.palette import BLUE, VERMILION
from gazelock.recordings.analysis.runs import TRACKING_ERROR, Run
from gazelock.recordings.report.drawing import log_ticks, new_figure, svg

TRACE_S: Final = 10.0
MOST_SACCADES: Final = 800
MOST_CONDITIONS: Final = 8


def eye_movements(run: Run, step_s: float, saccades: pd.DataFrame) -> Markup | None:
    """The first valid trial, or else the start of the recording. Never one picked for its looks."""
    saccades = saccades.query("amplitude_deg > 0 and peak_deg_per_s > 0")
    figure = new_figure(2.9)
    trace, *others = figure.subplots(1, 2, width_ratios=(2, 1)) if len(saccades) > 1 else [figure.subplots()]
    if not _draw_trace(trace, run, step_s) and not others:
        return None
    for axes in others:
        shown = saccades.iloc[:: math.ceil(len(saccades) / MOST_SACCADES)]
        axes.loglog(shown["amplitude_deg"], shown["peak_deg_per_s"], ".", color=BLUE, markersize=3, alpha=0.5)
        share = "" if len(shown) == len(saccades) else f"{len(shown):,} of "
        axes.set_title(f"Main sequence: {share}{len(saccades):,} saccades", loc="left")
        axes.set(xlabel="Amplitude (deg)", ylabel="Peak speed (deg/s)")
        log_ticks(axes.xaxis, *axes.get_xlim())
        log_ticks(axes.yaxis, *axes.get_ylim())
    return svg(figure)


def _draw_trace(axes: Axes, run: Run, step_s: float) -> bool:
    time_s = run.file["gaze"]["time_s"]
    if math.isnan(step_s):
        return False
    title, start_s, end_s = "the start of the recording", time_s[0], math.inf
    trials = run.table("trials").query("valid == 1 and block > 0")
    if len(trials):
        number, start_s, end_s = trials[["trial", "start_s", "end_s"]].iloc[0]
        title = f"trial {number:.0f}, the first valid one"
        views = run.table("views")
        for span_s in views.loc[views["trial"] == number, ["start_s", "end_s"]].to_numpy():
            axes.axvspan(*(span_s - start_s), color="#e8ebee", zorder=0, label="view")
    rows = slice(bisect_left(time_s, start_s), bisect_left(time_s, min(end_s, start_s + TRACE_S)))
    samples = run.array("gaze", ("time_s", "x_deg", "y_deg"), rows) - (start_s, 0, 0)
    gaps = 1 + np.flatnonzero(np.diff(samples[:, 0]) > GAP_IN_STEPS * step_s)
    since_s, x_deg, y_deg = np.insert(samples, gaps, np.nan, axis=0).T
    axes.plot(since_s, x_deg, color=BLUE, lw=1.2, label="horizontal")
    axes.plot(since_s, y_deg, color=VERMILION, lw=0.7, label="vertical")
    axes.set_title(fill(f"{run.metadata.participant}: {title}", 60), loc="left")
    axes.set(
        xlabel="Time (s)",
        ylabel="Gaze in the head (deg)" if run.metadata.gaze_frame == "head" else "Gaze (deg)",
    )
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderpad=0, borderaxespad=0.4, columnspacing=1
    )
    return bool(np.isfinite(x_deg).any())


def timing(age_s: Floats, trials: pd.DataFrame) -> Markup:
    """`trials` are the valid ones, with their `cell`."""
    slips = trials.reindex(columns=["cell", "slip_arcmin", TRACKING_ERROR]).dropna(subset="slip_arcmin")
    cells = list(slips.groupby("cell", sort=False))[:MOST_CONDITIONS]
    figure = new_figure(max(2.1, 1 + 0.35 * len(cells)))
    ages, *others = figure.subplots(1, 2) if cells else [figure.subplots()]
    _draw_ages(ages, 1000 * age_s)
    for axes in others:
        for name, label, colour, marker, nudge in (
            ("slip_arcmin", "slip", BLUE, "o", -0.15),
            (TRACKING_ERROR, "tracking error", VERMILION, "s", 0.15),
        ):
            if slips[name].notna().any():
                low, middle, high = np.transpose(
                    [rows[name].quantile([0.05, 0.5, 0.95]) for _, rows in cells]
                )
                places, errors = np.arange(len(cells)) + nudge, np.abs([low, high] - middle)
                axes.errorbar(middle, places, xerr=errors, fmt=marker, color=colour, label=label)
        axes.set_yticks(range(len(cells)), [fill(str(cell), 32) for cell, _ in cells])
        axes.set(
            xlim=(0, None),
            ylim=(len(cells) - 0.5, -0.5),
            xlabel="RMS (arcmin): median, 5th to 95th percentile",
        )
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderpad=0)
    return svg(figure)


def _draw_ages(axes: Axes, age_ms: Floats) -> None:
    # The long tail of blinks would squeeze everything else into one bar.
    longest_ms = math.ceil(max(1.0, 3 * float(np.median(age_ms))))
    counts, edges_ms = np.histogram(age_ms, 60, (min(0, age_ms.min()), longest_ms))
    if beyond := int((age_ms > longest_ms).sum()):
        axes.set_title(
            f"{beyond:,} frames ({beyond / len(age_ms):.1%}) lie beyond {longest_ms} ms", loc="right"
        )
    axes.stairs(counts, edges_ms, fill=True, color=BLUE)
    axes.set(xlabel="Age of the gaze sample at the flip (ms)", ylabel="Frames")
