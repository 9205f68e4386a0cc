"""What the report says about the sampled tables, read in pieces."""

from bisect import bisect_left
from typing import Final, NamedTuple

import numpy as np

from gazelock.paradigms.geometry import Floats
from gazelock.recordings.reader import CHUNK_ROWS, Recording

TRACE_S: Final = 10.0
GAP_IN_STEPS: Final = 2.5


class Timing(NamedTuple):
    frames: int
    dropped: int
    gaze_age_s: Floats


class Trace(NamedTuple):
    title: str
    samples: Floats
    """Time from the trace's start, x and y, with a row of NaN in each gap."""
    view_s: tuple[float, float] | None


def timing(recording: Recording) -> Timing:
    """Gaze age counts valid trials' views only: through a blink the last tracked sample is held."""
    frames = recording.array("frames", ("trial", "flip_s", "gaze_time_s", "dropped"))
    trial, flip_s, gaze_time_s, dropped = frames[np.isfinite(frames[:, 0])].T
    views = recording.array("views", ("start_s", "end_s", "panel_delay_s"))
    in_view = np.searchsorted((views[:, :2] - views[:, 2:]).ravel(), flip_s, "right") % 2 == 1
    is_valid = np.isin(trial, recording.table("trials").query("valid == 1")["trial"])
    age_s = (flip_s - gaze_time_s)[in_view & is_valid]
    return Timing(len(flip_s), int(dropped.sum()), age_s[np.isfinite(age_s)])


def gaze_facts(recording: Recording) -> dict[str, str]:
    count = recording.rows("gaze")
    if not count:
        return {}
    lost, first_steps_s = 0, np.diff(recording.file["gaze"]["time_s"][:CHUNK_ROWS])
    for start in range(0, count, CHUNK_ROWS):
        position_deg = recording.array("gaze", ("x_deg", "y_deg"), slice(start, start + CHUNK_ROWS))
        lost += int(np.isnan(position_deg).any(axis=1).sum())
    time_s, kinds = recording.file["gaze"]["time_s"], recording.table("events", columns=["kind"])["kind"]
    facts = {
        "Samples": f"{count:,} over {time_s[-1] - time_s[0]:,.1f} s",
        "Samples without a position": f"{lost:,} ({lost / count:.1%})",
        "Saccades": f"{(kinds == 'saccade').sum():,}",
        "Blinks and other losses": f"{(kinds == 'blink').sum():,}",
    }
    if (first_steps_s > 0).any():
        facts["Usual step between times"] = f"{1000 * np.median(first_steps_s[first_steps_s > 0]):.3g} ms"
    return facts


def sample_trace(recording: Recording) -> Trace | None:
    """The first valid trial, or else the start of the recording. Never one picked for its looks."""
    time_s = recording.file["gaze"]["time_s"]
    if not len(time_s):
        return None
    title, start_s, end_s, view_s = "The start of the recording", time_s[0], np.inf, None
    trials = recording.table("trials").query("valid == 1 and block > 0")
    if len(trials):
        number, start_s, end_s = trials[["trial", "start_s", "end_s"]].iloc[0]
        title = f"Trial {number:.0f}, the first valid one"
        for trial, from_s, to_s in recording.array("views", ("trial", "start_s", "end_s")):
            if trial == number:
                view_s = (from_s - start_s, to_s - start_s)
    rows = slice(bisect_left(time_s, start_s), bisect_left(time_s, min(end_s, start_s + TRACE_S)))
    samples = recording.array("gaze", ("time_s", "x_deg", "y_deg"), rows) - (start_s, 0, 0)
    steps_s = np.diff(samples[:, 0])
    if not (steps_s > 0).any() or np.isnan(samples[:, 1:]).all():
        return None
    gaps = 1 + np.flatnonzero(steps_s > GAP_IN_STEPS * np.median(steps_s[steps_s > 0]))
    return Trace(title, np.insert(samples, gaps, np.nan, axis=0), view_s)
