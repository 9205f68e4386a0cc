"""Small recordings with just the rows that a test of export needs."""

import numpy as np

from gazelock.recordings.format import Metadata
from gazelock.recordings.provenance import new_id, new_segment
from gazelock.recordings.writer import RecordingWriter


def made_up(path, tables, **about):
    defaults = {"participant": "P07", "session": "1", "run": new_id(), "mode": "import"}
    with RecordingWriter(path, Metadata(**defaults | about, segments=(new_segment(),))) as writer:
        for name, rows in tables.items():
            writer.append(name, rows)
    return path


def two_eyes(samples=300):
    """500 Hz with a gap, and a blink of both eyes. x_deg and y_deg are the eyes' mean."""
    rng = np.random.default_rng(0)
    index = np.arange(samples)
    gaze = {"counter": index, "time_s": 1000 + index / 500 + 3 * (index > 200), "device_time_s": index / 499}
    for eye in ("left", "right"):
        gaze |= {f"{eye}_{name}": rng.normal(2, 0.01, samples) for name in ("x_deg", "y_deg", "pupil")}
        gaze[f"{eye}_x_deg"][50:60] = gaze[f"{eye}_y_deg"][50:60] = np.nan
    return gaze | {axis: (gaze[f"left_{axis}"] + gaze[f"right_{axis}"]) / 2 for axis in ("x_deg", "y_deg")}
