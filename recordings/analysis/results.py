"""Every table of a report. The page and the Python API both show these."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from gazelock.recordings.analysis import agreement, performance, recording_tables
from gazelock.recordings.analysis.gaze import GazeSummary, summarise_gaze
from gazelock.recordings.analysis.groups import Group, split_into_groups, stacked
from gazelock.recordings.analysis.methods import Methods
from gazelock.recordings.analysis.recording_tables import Timing, identity
from gazelock.recordings.analysis.runs import distinct_runs
from gazelock.recordings.reader import Recording


class Analysis(NamedTuple):
    group: Group
    tables: dict[str, pd.DataFrame]
    gaze: list[GazeSummary]
    timing: list[Timing]


def analyses(
    recordings: Sequence[Recording],
    max_tracking_error_arcmin: float | None,
    progress: Callable[[int, int], None],
) -> Iterator[Analysis]:
    """One for each group of recordings that may be pooled."""
    runs, done = distinct_runs(recordings, max_tracking_error_arcmin), 0
    for group in split_into_groups(runs):
        gaze, timing = [], []
        for run in group.runs:
            progress(done, len(runs))
            # A what-if's gaze is made up, and says nothing of an eye or a tracker.
            if not group.is_what_if:
                gaze.append(summarise_gaze(run))
            timing.append(recording_tables.frame_timing(run))
            done += 1
        tables = {
            "recordings": _recordings(group),
            "accuracy": (accuracy := performance.accuracy(group)),
            "group_accuracy": performance.group_accuracy(accuracy),
            "effects": (effects := performance.effects(group)),
            "group_effects": performance.group_effects(effects),
            "fits": (fits := performance.fits(group)),
            "group_thresholds": performance.group_thresholds(fits),
            "consistency": (consistency := agreement.consistency(group)),
            "group_consistency": agreement.group_consistency(consistency),
            "exclusions": recording_tables.exclusions(group),
            "eye_movements": recording_tables.eye_movements(group, gaze),
            "quality": recording_tables.quality(group, gaze),
            "validations": recording_tables.validations(group),
            "timing": recording_tables.timing(group, timing),
            "slip": recording_tables.slip(group),
        }
        methods = Methods(group, tables, max_tracking_error_arcmin)
        tables["methods"] = pd.DataFrame([{"text": methods.text, "not_recorded": "; ".join(methods.missing)}])
        yield Analysis(group, tables, gaze, timing)


def result_frames(found: Sequence[Analysis]) -> dict[str, pd.DataFrame]:
    """Each table over all groups. A pilot has its own rows, marked, and none in the `group_` tables."""
    frames = {}
    for name in found[0].tables:
        parts = []
        for group, tables, *_ in found:
            table = tables[name].drop(columns="draws", errors="ignore")
            table.insert(0, "group", group.name)
            table.insert(1, "pilot", int(group.about.pilot))
            parts.append(table.iloc[:0] if group.about.pilot and name.startswith("group_") else table)
        frames[name] = stacked(parts)
    return frames


def _recordings(group: Group) -> pd.DataFrame:
    rows = []
    for run in group.runs:
        valid = run.table("trials").query("block > 0")["valid"]
        counts = {"trials": len(valid), "valid": int(valid.sum())}
        rows.append({**identity(run), **counts, "note": " ".join(run.notes)})
    return pd.DataFrame(rows)
