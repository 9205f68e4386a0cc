"""The simulated eye beside real fixation: `python -m gazelock.app.bench.eye_statistics DATA_DIR FIGURE.png`.

DATA_DIR holds fixation_aoslo/ (from ReVAS) and fixation_engbert/ (from the Engbert Microsaccade Toolbox).
"""

import sys
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import signal

from gazelock.hardware.rig import load_rig
from gazelock.hardware.trackers.simulated import SimulatedTracker
from gazelock.paradigms.gaze.offline import detect_events
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.palette import BLUE, GREEN, VERMILION
from gazelock.recordings.analysis.gaze import (
    DRIFT_LAGS_S,
    LARGEST_MICROSACCADE_DEG,
    SETTLING_S,
    drift_arcmin2_per_s,
)
from gazelock.recordings.importing import read_gaze

STEP_S: Final = 0.002


class Fixation(NamedTuple):
    drift_arcmin2_per_s: float
    microsaccades_per_s: float
    peak_speed_per_amplitude: float
    """The median, in 1/s."""
    main_sequence: Floats
    """Each microsaccade's amplitude in degrees and peak speed in degrees a second."""


def describe_fixation(time_s: Floats, position_deg: Floats) -> Fixation:
    grid_s = np.arange(time_s[0], time_s[-1], STEP_S)
    path_deg = np.column_stack([np.interp(grid_s, time_s, axis) for axis in position_deg.T])
    path_deg[np.diff(time_s)[np.searchsorted(time_s, grid_s, "right") - 1] > 0.01] = np.nan
    speed = np.hypot(*signal.savgol_filter(path_deg, 5, 2, deriv=1, delta=STEP_S, axis=0, mode="nearest").T)
    is_drift, sequence = np.isfinite(path_deg[:, 0]), []
    tracked_s = is_drift.sum() * STEP_S
    for event in detect_events(grid_s, path_deg):
        is_drift[(grid_s > event.onset_s - SETTLING_S) & (grid_s < event.offset_s + SETTLING_S)] = False
        if event.amplitude_deg < LARGEST_MICROSACCADE_DEG:
            sequence.append(
                (event.amplitude_deg, speed[(grid_s >= event.onset_s) & (grid_s <= event.offset_s)].max())
            )
    breaks = np.cumsum(~is_drift)
    moved_deg = [
        (path_deg[lag:] - path_deg[:-lag])[(breaks[lag:] == breaks[:-lag]) & is_drift[:-lag]]
        for lag in (round(lag_s / STEP_S) for lag_s in DRIFT_LAGS_S)
    ]
    growth_deg2 = np.diff([(moved**2).sum(axis=1).mean() for moved in moved_deg])
    drift = drift_arcmin2_per_s(growth_deg2, DRIFT_LAGS_S[1] - DRIFT_LAGS_S[0]).item()
    points = np.array(sequence)
    return Fixation(drift, len(points) / tracked_s, float(np.nanmedian(points[:, 1] / points[:, 0])), points)


def compare_eyes(folder: Path) -> dict[str, list[Fixation]]:
    """One analysis for all. The simulated eye has its default settings."""
    video = [np.loadtxt(path) for path in sorted((folder / "fixation_engbert").glob("*.dat"))]
    rows = SimulatedTracker(load_rig("sim-dpi-240"), 0, 0.0).read(300)
    return {
        "retinal imaging": [
            describe_fixation(*read_gaze(path)) for path in (folder / "fixation_aoslo").glob("*.mat")
        ],
        "video tracker": [describe_fixation(table[:, 0] / 1000, table[:, 1:3]) for table in video],
        "simulated": [describe_fixation(rows[:, 1], rows[:, 2:4])],
    }


def draw(eyes: dict[str, list[Fixation]]) -> Figure:
    figure = Figure((11, 3.4), layout="constrained")
    drift, rate, sequence = figure.subplots(1, 3, width_ratios=(1, 1, 1.4))
    for place, ((name, fixations), colour) in enumerate(
        zip(eyes.items(), (GREEN, BLUE, VERMILION), strict=True)
    ):
        spread = place + np.linspace(-0.2, 0.2, len(fixations) + 2)[1:-1]
        drift.plot(spread, [one.drift_arcmin2_per_s for one in fixations], "o", color=colour)
        rate.plot(spread, [one.microsaccades_per_s for one in fixations], "o", color=colour)
        points = np.concatenate([one.main_sequence for one in fixations])
        sequence.loglog(
            60 * points[:, 0], points[:, 1], ".", markersize=4, alpha=0.6, color=colour, label=name
        )
    for axes in (drift, rate):
        axes.set_xticks(range(len(eyes)), [name.replace(" ", "\n") for name in eyes])
        axes.set_xlim(-0.5, len(eyes) - 0.5)
    drift.set(yscale="log", ylabel="Drift constant (arcmin²/s)")
    rate.set(ylim=(0, None), ylabel="Microsaccades a second")
    sequence.set(xlabel="Amplitude (arcmin)", ylabel="Peak speed (deg/s)")
    for axis, ticks in ((sequence.xaxis, (5, 10, 20, 40)), (sequence.yaxis, (2, 5, 10, 20, 50))):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    sequence.legend(frameon=False, markerscale=2)
    return figure


if __name__ == "__main__":
    compared = compare_eyes(Path(sys.argv[1]))
    draw(compared).savefig(sys.argv[2], dpi=100)
    for source, found in compared.items():
        values = np.array([one[:3] for one in found])
        ranges = zip(Fixation._fields, values.min(axis=0), values.max(axis=0), strict=False)
        print(f"{source}: " + ", ".join(f"{name} {low:.3g} to {high:.3g}" for name, low, high in ranges))
