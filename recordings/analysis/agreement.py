"""Error consistency between participants and networks, and its human ceiling."""

import math
from collections.abc import Iterator
from typing import Any, Final

import pandas as pd

from gazelock.recordings.analysis.consistency import DEFINED, Consistency, error_consistency
from gazelock.recordings.analysis.contrast import numbered
from gazelock.recordings.analysis.groups import MODEL, UNIT, Group
from gazelock.recordings.analysis.units import across_units, t_interval

ALL_CELLS: Final = "all conditions"
DOUBLE_PASS: Final = "themselves (double pass)"
SHARED: Final = "others (shared stimuli)"
CEILING_KIND: Final = "ceiling"


def consistency(group: Group) -> pd.DataFrame:
    """Each participant against each network instance, themselves and the others, in and over the cells."""
    rows = []
    for unit, pairs in _pairings(group):
        cells = list(pairs.groupby("cell", sort=False))
        for cell, own in [(ALL_CELLS, pairs), *(cells if len(cells) > 1 else ())]:
            rows.append((cell, *unit, *error_consistency(own, group.chance)))
    return pd.DataFrame(rows, columns=["cell", *UNIT, *Consistency._fields])


def group_consistency(units: pd.DataFrame) -> pd.DataFrame:
    by = ["cell", *MODEL]
    table = across_units(units, by, "kappa")
    rows = table.to_dict("records")
    for row in rows:
        if row["observer"] == SHARED and row["participants"] > 1:
            own = units[(units["cell"] == row["cell"]) & (units["observer"] == SHARED)].dropna(subset="kappa")
            row["ci_low"], row["ci_high"], row["interval_over"] = _among_participants(own)
    table = pd.DataFrame(rows, columns=table.columns)
    statuses = units.groupby(by, sort=False)["status"].agg(_status).reset_index()
    table = statuses.merge(table, "left", by)
    return table.assign(ci_low=table["ci_low"].clip(lower=-1), ci_high=table["ci_high"].clip(upper=1))


def _status(statuses: "pd.Series[str]") -> str:
    return DEFINED if (statuses == DEFINED).any() else str(statuses.mode()[0])


def _among_participants(own: pd.DataFrame) -> tuple[float, float, str]:
    """Each pair counts for both of its members, so the error is the jackknife's. Two make a single pair."""
    count = len(own)
    if count == 2:
        return own["ci_low"].mean(), own["ci_high"].mean(), "trials"
    error = 2 * (count - 1) / (count - 2) * own["kappa"].std() / math.sqrt(count)
    return (*t_interval(own["kappa"].mean(), error, count - 1), "participants")


def _pairings(group: Group) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    trials = group.scored()
    trials = trials[[*UNIT, "run", "trial", "cell", "correct"]].assign(
        stratum=numbered(trials, ["cell", group.about.level]), stimulus=trials["stimulus_seed"]
    )
    is_network = trials["observer_kind"] == "network"
    people = trials[~is_network].drop(columns=UNIT[1:])
    networks = trials.loc[is_network, [*UNIT[1:], "run", "trial", "correct"]].rename(
        columns={"correct": "other"}
    )
    beside = people.merge(networks, on=["run", "trial"])
    yield from beside.groupby(UNIT, sort=False)

    people["showing"] = (
        people.sort_values(["run", "trial"]).groupby(["participant", "stratum", "stimulus"]).cumcount()
    )
    first, second = (people[people["showing"] == showing] for showing in (0, 1))
    again = second[["participant", "stratum", "stimulus", "correct"]].rename(columns={"correct": "other"})
    for participant, pairs in first.merge(again).groupby("participant", sort=False):
        yield (participant, DOUBLE_PASS, 0, CEILING_KIND, "own"), pairs

    theirs = first[["participant", "cell", "stimulus", "stratum", "correct"]].rename(
        columns={"correct": "other"}
    )
    for participant, own in first.groupby("participant", sort=False):
        # Levels may be each person's own. The rest of the stimulus is still shared.
        pairs = own.merge(theirs[theirs["participant"] != participant], on=["cell", "stimulus"])
        if len(pairs):
            strata = numbered(pairs, ["stratum_x", "stratum_y", "participant_y"])
            yield (participant, SHARED, 0, CEILING_KIND, "own"), pairs.assign(stratum=strata)
