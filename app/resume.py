"""What a session takes from earlier recordings: where it stopped, and thresholds measured before."""

from pathlib import Path
from typing import Any, NamedTuple

from gazelock.app.plan import Plan
from gazelock.app.storage import describe, open_recording
from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.protocol import Block, Threshold
from gazelock.recordings.format import Metadata
from gazelock.recordings.reader import Recording


class Progress(NamedTuple):
    history: tuple[dict[str, Any], ...] = ()
    last_trial: int = 0
    last_life: int = 0
    end_s: float = 0.0


def read_progress(recording: Recording) -> Progress:
    answers = recording.table("answers")
    responses = answers.loc[answers["observer_kind"] != "network", ["trial", "response"]]
    history = recording.table("trials").merge(responses, on="trial").to_dict("records")
    # A trial cut off by a crash has frames and no row. Its number is not used again.
    begun = recording.table("frames", columns=["trial"])["trial"].dropna()
    last_rows = [
        recording.array(table, list(columns)[:2], slice(-1, None))[0]
        for table, columns in tables.SAMPLED.items()
        if recording.rows(table)
    ]
    return Progress(
        history=tuple({str(name): value for name, value in row.items()} for row in history),
        last_trial=int(max([0, *begun.unique(), *(row["trial"] for row in history)])),
        last_life=int(max((row[tables.COUNTER] for row in last_rows), default=0)) // tables.ROWS_PER_LIFE,
        end_s=max([0.0, *(row[tables.TIME] for row in last_rows), *(row["end_s"] for row in history)]),
    )


def require_same_session(plan: Plan, stored: Metadata, path: Path) -> None:
    wanted = describe(plan, stored.segments[0])
    fields = {
        "mode",
        "participant",
        "session",
        "seed",
        "pilot",
        "paradigm",
        "parameters",
        "protocol",
        "rig",
        "networks",
    }
    old, new = (
        dict(_leaves("", about.model_dump(mode="json", include=fields))) for about in (stored, wanted)
    )
    for name in sorted(old.keys() | new.keys()):
        # Paths depend on the folder that the command is run from; `parameters` holds the resolved values.
        ignored = name in ("protocol.paradigm", "rig.tracker.path") or name.endswith(
            ("levels_from", ".weights")
        )
        if old.get(name) != new.get(name) and not ignored and not name.startswith("protocol.parameters"):
            values = (
                ""
                if name == "protocol.source"
                else f": it was {old.get(name)!r} and is now {new.get(name)!r}"
            )
            raise GazelockError(
                f"{path} cannot be resumed, because '{name}' differs{values}. Repeat the first command."
            )


def _leaves(name: str, value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        return [(name, value)]
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for key, part in parts for leaf in _leaves(f"{name}.{key}".lstrip("."), part)]


def with_earlier_thresholds(plan: Plan) -> Plan:
    """Read the thresholds of blocks whose `levels_from` is a recording."""
    blocks = tuple(
        block.model_copy(update={"thresholds": _thresholds(block, plan)}) if block.reads_recording else block
        for block in plan.protocol.blocks
    )
    return plan.model_copy(update={"protocol": plan.protocol.model_copy(update={"blocks": blocks})})


def _thresholds(block: Block, plan: Plan) -> tuple[Threshold, ...]:
    path = block.levels_from.replace("{participant}", Path(plan.participant).name)
    with open_recording(path) as recording:
        about, trials = recording.metadata, recording.table("trials")
    if (about.participant, about.paradigm) != (plan.participant, plan.protocol.base.name):
        raise GazelockError(
            f"Block '{block.name}' takes its levels from {path}, "
            f"which is {about.participant}'s {about.paradigm}, "
            f"not {plan.participant}'s {plan.protocol.base.name}. "
            "Correct 'levels_from'."
        )
    factors = [name for name in about.factors if name != about.level]
    tracked = trials.dropna(subset="threshold")
    last = tracked.drop_duplicates(factors, keep="last") if factors else tracked.tail(1)
    if last.empty:
        raise GazelockError(f"{path} has no trial of an adaptive block. Run a threshold block first.")
    return tuple(
        Threshold(factors={name: row[name] for name in factors}, level=row["threshold"])
        for row in last.to_dict("records")
    )
