"""Recordings as a BIDS dataset with eye tracking."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Final

import pandas as pd

from gazelock.recordings.export import Progress, counting
from gazelock.recordings.export.bids_gaze import known_geometry, task_name, write_eyes
from gazelock.recordings.export.delimited import tsv_text
from gazelock.recordings.export.dictionary import IDENTITY, freeing, sidecar_columns
from gazelock.recordings.export.tables import TABLES, facts_of, participant_trials, write_json, write_tables
from gazelock.recordings.export.text import labels
from gazelock.recordings.format import Metadata
from gazelock.recordings.reader import Recording

BIDS_VERSION: Final = "1.11.1"
BIDS_FILES: Final = (
    "dataset_description.json",
    "README",
    "participants.tsv",
    "participants.json",
    "scans.json",
    "sourcedata",
)
EVENT_COLUMNS: Final = {
    "onset": {"Description": "The trial's first flip, from the first sample of gaze", "Units": "s"},
    "duration": {"Description": "Until the first flip after the trial", "Units": "s"},
    "trial_type": {"Description": "The viewing condition, or trial; recording spans a run with no trials"},
    "response_time": {
        "Description": "From the onset of the view's last phase to the key press",
        "Units": "s",
    },
    "view_onset": {"Description": "When the stimulus lit the screen, on the scale of onset", "Units": "s"},
    "view_duration": {"Description": "How long the stretch lasted that observers decided from", "Units": "s"},
}
# The others have a meaning in BIDS.
RESERVED: Final = (*EVENT_COLUMNS, "HED", "stim_file", "channel", "sample", "value")
SCAN_COLUMNS: Final = {
    "run_id": "run",
    "session": "session",
    "mode": "mode",
    "pilot": "pilot",
    "what_if": "what_if",
}
README: Final = """\
Eye tracking and behaviour, exported from gazelock. Every table's columns are described in its JSON sidecar.

_physio.tsv.gz        Gaze in degrees, x right and y up: one file for each eye, and a cyclopean one where the
                      gaze that gazelock works from is not simply one eye or the mean of two. Timestamps are
                      seconds. Gaps are not filled, so take times from that column and not from the rate.
_physioevents.tsv.gz  Saccades, blinks and messages, on the same clock.
_events.tsv           One row a trial, with the participant's answer. Block 0 is practice.
_beh.tsv              One row a trial, observer and gaze mode: the participant and the networks.
_scans.tsv            Each run's mode (run, simulate, import or replay), and whether it is a pilot.
sourcedata/           Frames, phases, calibrations, validations and metadata, with their dictionary.
"""


def write_bids(recordings: Sequence[Recording], folder: Path, progress: Progress) -> list[Path]:
    abouts = [recording.metadata for recording in recordings]
    subjects = labels((about.participant for about in abouts), "sub-")
    sessions = labels((about.session for about in abouts), "ses-")
    tasks = labels(task_name(about) for about in abouts)
    advance = counting(sum(recording.rows("gaze") for recording in recordings), progress)
    runs: Counter[Path] = Counter()
    scans: defaultdict[Path, list[dict[str, Any]]] = defaultdict(list)
    in_order = sorted(zip(recordings, abouts, strict=True), key=lambda pair: pair[1].segments[0].started_utc)
    for recording, about in in_order:
        subject, session = f"sub-{subjects[about.participant]}", f"ses-{sessions[about.session]}"
        home = folder / subject / session
        task = home / "beh" / f"{subject}_{session}_task-{tasks[task_name(about)]}"
        task.parent.mkdir(parents=True, exist_ok=True)
        runs[task] += 1
        stem = task.with_name(f"{task.name}_run-{runs[task]}")
        files = [*write_eyes(recording, stem, advance), *_write_behaviour(recording, about, stem)]
        facts = {name: facts_of(about)[ours] for name, ours in SCAN_COLUMNS.items()}
        scans[home / f"{subject}_{session}_scans.tsv"] += [
            {"filename": path.relative_to(home).as_posix(), **facts} for path in files
        ]
    for path, rows in scans.items():
        _write_tsv(path, pd.DataFrame(rows))
    write_json(folder / "scans.json", sidecar_columns("recordings", SCAN_COLUMNS, abouts[0]))
    _write_dataset(folder, subjects, abouts)
    (folder / "sourcedata").mkdir()
    others = [table for table in TABLES if table not in ("trials", "gaze")]
    write_tables(recordings, folder / "sourcedata", lambda done, total: None, "csv", others)
    return sorted(filter(Path.is_file, folder.rglob("*")))


def _write_dataset(folder: Path, subjects: dict[str, str], abouts: Sequence[Metadata]) -> None:
    paradigms = sorted({about.paradigm or "imported gaze" for about in abouts})
    description = {
        "Name": f"gazelock: {', '.join(paradigms)}",
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "gazelock", "Version": metadata.version("gazelock")}],
    }
    write_json(folder / "dataset_description.json", description)
    (folder / "README").write_bytes(README.encode())
    people = sorted((f"sub-{label}", code) for code, label in subjects.items())
    _write_tsv(folder / "participants.tsv", pd.DataFrame(people, columns=["participant_id", "code"]))
    write_json(folder / "participants.json", sidecar_columns("trials", {"code": "participant"}, abouts[0]))


def _write_behaviour(recording: Recording, about: Metadata, stem: Path) -> list[Path]:
    """Returns the file of all observers' answers, if there were any."""
    task: dict[str, Any] = {"TaskName": task_name(about)}
    if about.task:
        task["TaskDescription"] = (
            f"A {about.task.kind} judgement among {', '.join(about.task.responses)}. "
            "Its parameters are in sourcedata/metadata.json"
        )
    if text := _instructions(recording):
        task["Instructions"] = text
    if shown := _presentation(about):
        task["StimulusPresentation"] = shown
    answers = recording.trials()
    files = {"events": _events(recording)} | ({"beh": freeing(answers, RESERVED)} if len(answers) else {})
    for suffix, rows in files.items():
        _write_tsv(stem.with_name(f"{stem.name}_{suffix}.tsv"), rows)
        ours = {name: name for name in rows.columns}
        columns = sidecar_columns("trials", ours, about) | {
            n: d for n, d in EVENT_COLUMNS.items() if n in rows
        }
        write_json(stem.with_name(f"{stem.name}_{suffix}.json"), task | columns)
    return [stem.with_name(f"{stem.name}_beh.tsv")] if len(answers) else []


def _events(recording: Recording) -> pd.DataFrame:
    trials, time_s = participant_trials(recording), recording.file["gaze/time_s"]
    first_s, last_s = (time_s[0], time_s[-1]) if len(time_s) else (0.0, 0.0)
    if trials.empty:
        return pd.DataFrame(
            {"onset": [0], "duration": [round(last_s - first_s, 9)], "trial_type": "recording"}
        )
    views = trials[["trial"]].merge(recording.table("views"), "left", "trial")
    leading = pd.DataFrame(
        {
            "onset": trials["start_s"] - first_s,
            "duration": trials["end_s"] - trials["start_s"],
            "trial_type": trials.get("condition", "trial"),
            "response_time": trials.pop("rt_s"),
            "view_onset": views["start_s"] - first_s,
            "view_duration": views["end_s"] - views["start_s"],
        }
    )
    others = freeing(trials.drop(columns=[*IDENTITY, "paradigm", "what_if"]), RESERVED)
    return pd.concat([leading.round(9), others], axis=1).sort_values("onset", kind="stable")


def _instructions(recording: Recording) -> str:
    """The words that a person read before the first block."""
    phases = recording.table("phases")
    shown = phases[phases["name"] == "instructions"].head(1)
    return "".join(
        json.loads(text)["text"] for text in shown.merge(recording.table("scenes"), on="scene")["json"]
    )


def _presentation(about: Metadata) -> dict[str, Any]:
    """Only what is known: a simulation's rig has a geometry, but nothing was presented on it."""
    screen = known_geometry(about)
    if screen is None:
        return {}
    shown: dict[str, Any] = {
        "ScreenDistance": round(screen.distance_cm / 100, 12),
        "ScreenSize": [round(screen.width_cm / 100, 12), round(screen.height_cm / 100, 12)],
        "ScreenResolution": [screen.width_px, screen.height_px],
        "ScreenOrigin": ["center", "center"],
    }
    if "screen" in about.rig:
        shown["ScreenRefreshRate"] = about.rig["screen"]["refresh_hz"]
    if about.mode == "run":
        software = about.segments[0].software
        shown |= {
            "OperatingSystem": software.get("platform", ""),
            "SoftwareName": "gazelock",
            "SoftwareVersion": software.get("gazelock", ""),
        }
    return shown


def _write_tsv(path: Path, rows: pd.DataFrame) -> None:
    path.write_bytes(tsv_text(rows).encode())
