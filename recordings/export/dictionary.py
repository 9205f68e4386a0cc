"""What each exported column means."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Final

import pandas as pd

from gazelock.recordings.export.delimited import write_frame
from gazelock.recordings.format import COLUMNS, Metadata

DICTIONARY: Final = "dictionary.csv"
IDENTITY: Final = {
    "participant": "The participant's code",
    "session": "The session's name",
    "run": "Id of the recording",
    "pilot": "1 if the run is not for analysis",
}
RECORDINGS: Final = {
    "mode": "run, simulate, import or replay",
    "paradigm": "The paradigm's name",
    "rig": "The rig's name",
    "gaze_frame": "screen, or head: angles from a head-worn camera's axis, which are not places on a screen",
    "started_utc": "When the first sitting began; of an import, when it was imported",
    "what_if": "Of a what-if replay, the changes to the trials; otherwise empty",
}
DERIVED: Final = {
    "condition": "The viewing condition; empty if the paradigm has none",
    "correct": "1 if the response equals the truth, 0 if not; empty if there was no response",
}
MOVED_ASIDE: Final = "paradigm_"
IN_THE_HEAD: Final = ". Where gaze_frame is head, it is from the head-worn camera's axis instead"
UNITS: Final = {
    "s": "s",
    "deg": "deg",
    "deg2": "deg^2",
    "arcmin": "arcmin",
    "cpd": "cycles/deg",
    "hz": "Hz",
}


def freeing(rows: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """A paradigm may have named a column as the export names one of its own."""
    return rows.rename(columns={name: MOVED_ASIDE + name for name in names})


def meaning(table: str, name: str, abouts: Sequence[Metadata]) -> str:
    name = name.removeprefix(MOVED_ASIDE)
    joined = DERIVED | COLUMNS["answers"] if table == "trials" else {}
    known = IDENTITY | RECORDINGS | joined | COLUMNS.get(table, {})
    if table == "gaze" and name in ("x_deg", "y_deg") and any(each.gaze_frame == "head" for each in abouts):
        return known[name] + IN_THE_HEAD
    if name in known:
        return known[name]
    if any(name == about.level for about in abouts):
        return "The factor that sets the difficulty; 0 on a catch trial"
    if any(name in about.factors for about in abouts):
        return "A factor of the paradigm"
    return "A measure that the paradigm reports" if table == "trials" else "As the source gave it"


def unit(name: str) -> str:
    stem, _, suffix = name.rpartition("_")
    return UNITS.get(suffix, "") if stem else ""


def sidecar_columns(table: str, columns: Mapping[str, str], about: Metadata) -> dict[str, dict[str, str]]:
    """As BIDS describes them. `columns` gives the recording's name for each of a file's."""
    return {
        name: {"Description": meaning(table, ours, [about])} | ({"Units": unit(ours)} if unit(ours) else {})
        for name, ours in columns.items()
    }


def write_dictionary(folder: Path, entries: Iterable[tuple[str, str, str]]) -> Path:
    """Each entry is a file, one of its columns and its meaning."""
    rows = pd.DataFrame(list(entries), columns=["file", "column", "description"])
    write_frame(folder / DICTIONARY, rows.assign(unit=rows["column"].map(unit)))
    return folder / DICTIONARY
