"""Each session's trials once, however many of the files given hold them."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Final, Literal

import pandas as pd

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.analysis.scoring import WHO
from gazelock.recordings.format import Metadata
from gazelock.recordings.reader import Recording

TRACKING_ERROR: Final = "tracking_error_arcmin"
FINGERPRINT_SAMPLES: Final = 10_000
DRAWN: Final = ("gaze_time_s", "gaze_x_deg", "gaze_y_deg", "scene")


class Run(Recording):
    """A recording with the answers of its replays added, and the exclusion by tracking error applied."""

    def __init__(self, copies: Sequence[Recording], max_tracking_error_arcmin: float | None) -> None:
        # A copy made before a resume holds only some of the trials.
        first, *others = sorted(copies, key=lambda copy: -copy.rows("trials"))
        self.path, self.file, self._about = first.path, first.file, first.metadata
        self._tables = {name: first.table(name) for name in ("trials", "answers", "events", "views")}
        self._tables["trials"] = trials = self._tables["trials"].assign(was_valid=lambda rows: rows["valid"])
        self.notes = [self._add_answers(other) for other in others]
        if max_tracking_error_arcmin is not None and len(trials):
            # A what-if loses the trials that its source would.
            error_arcmin = trials.get(f"source_{TRACKING_ERROR}", trials.get(TRACKING_ERROR))
            if error_arcmin is None or error_arcmin.isna().all():
                raise GazelockError(
                    f"{self.path} has no {TRACKING_ERROR}, so its trials cannot be excluded by it. "
                    "Leave out the limit, or that file."
                )
            over = (trials["valid"] == 1) & ~(error_arcmin <= max_tracking_error_arcmin)
            trials.loc[over, ["valid", "invalid_reason"]] = (0, "tracking_error")
        self._rows = super().trials()

    @property
    def metadata(self) -> Metadata:
        return self._about

    def table(self, table: str, rows: slice = slice(None), columns: Sequence[str] = ()) -> pd.DataFrame:
        if table not in self._tables:
            return super().table(table, rows, columns)
        return self._tables[table].iloc[rows][list(columns or self._tables[table])]

    def trials(self) -> pd.DataFrame:
        return self._rows

    @property
    def eye(self) -> Literal["person", "simulated", "recorded"]:
        """Whose gaze it is: that of the person who answered, a model's, or one recorded beforehand."""
        about = self._about
        if about.rig.get("tracker", {}).get("kind") == "simulated" or about.mode == "simulate":
            return "simulated"
        return "recorded" if about.mode == "import" or "paradigm" in about.replay else "person"

    @property
    def is_simulated(self) -> bool:
        """Also where a simulation's gaze was played through new trials."""
        origin = self._about.replay.get("source", {})
        while origin.get("mode") == "replay":
            origin = origin.get("replay", {}).get("source", {})
        return self.eye == "simulated" or origin.get("mode") == "simulate"

    def _add_answers(self, other: Recording) -> str:
        mine, theirs, about = self._tables["answers"], other.table("answers"), other.metadata
        new = theirs[~theirs["observer"].isin(mine["observer"])]
        names = list(new["observer"].unique())
        if names:
            self._tables["answers"] = pd.concat([mine, new] if len(mine) else [new], ignore_index=True)
            added = {
                field: (
                    *getattr(self._about, field),
                    *(one for one in getattr(about, field) if one["name"] in names),
                )
                for field in ("networks", "observers")
            }
            self._about = self._about.model_copy(update=added)
        both = mine.merge(theirs, on=["trial", *WHO])
        differing = list(both.loc[both["response_x"] != both["response_y"], "observer"].unique())
        if other.path == self.path:
            return f"{self.path.name} was given again, and is counted once."
        note = f"{other.path.name} holds the same run as {self.path.name}, which is counted once."
        if names:
            note += f" It adds the answers of {', '.join(names)}."
        if differing:
            note += f" Its other answers under the name {', '.join(differing)} are left out."
        return note


def distinct_runs(
    recordings: Sequence[Recording], max_tracking_error_arcmin: float | None = None
) -> list[Run]:
    """They share the recordings' open files."""
    if not recordings:
        raise GazelockError("No recording was given. Name at least one.")
    if max_tracking_error_arcmin is not None and not 0 < max_tracking_error_arcmin < math.inf:
        raise GazelockError("The limit on the tracking error must be above 0 arcmin. Raise it.")
    copies: dict[str, list[Recording]] = {}
    run_of: dict[str, str] = {}
    for recording in recordings:
        about = recording.metadata
        marks = [about.run] if about.mode == "run" else [about.run, _fingerprint(recording, about)]
        run = next((run_of[mark] for mark in marks if mark in run_of), about.run)
        run_of |= dict.fromkeys(marks, run)
        copies.setdefault(run, []).append(recording)
    return [Run(same, max_tracking_error_arcmin) for same in copies.values()]


def _fingerprint(recording: Recording, about: Metadata) -> str:
    """Importing, simulating or replaying the same thing again gives it a new id, and no new data."""
    sizes = [recording.rows(table) for table in ("gaze", "trials")]
    made = [
        about.parameters,
        about.protocol.get("blocks"),
        about.rig.get("screen"),
        about.replay.get("what_if"),
    ]
    digest = hashlib.sha256(
        json.dumps([about.paradigm, about.seed, about.replay.get("seed"), sizes, made]).encode()
    )
    digest.update(recording.array("gaze", ("time_s", "x_deg", "y_deg"), slice(FINGERPRINT_SAMPLES)).tobytes())
    digest.update(recording.array("frames", DRAWN, slice(FINGERPRINT_SAMPLES)).tobytes())
    return digest.hexdigest()
