"""Answering a recording's views afterwards: for a new network, or for rows that a live one missed."""

from collections.abc import Callable, Sequence

import pandas as pd
from threadpoolctl import threadpool_limits

from gazelock.models.catalog import load_observer
from gazelock.models.lockstep import answer_view
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.views import stored_views
from gazelock.recordings.writer import RecordingWriter


def add_missing_answers(
    writer: RecordingWriter, networks: Sequence[str], progress: Callable[[int, int], None]
) -> None:
    """Have each network answer every view that lacks its answer. Such rows are marked as replayed."""
    metadata = writer.metadata
    viewed = set(writer.table("views", columns=["trial"])["trial"])
    answers = writer.table("answers")
    for name in networks:
        given = answers[answers["observer"] == name]
        modes = [len(about["gaze_modes"]) for about in metadata.observers if about["name"] == name]
        counts = given["trial"].value_counts()
        missing = viewed - set(counts.index[counts >= max(modes, default=1)])
        if not missing:
            continue
        assert metadata.task is not None
        observer = load_observer(name, metadata.task)
        description = observer.description.model_dump(mode="json")
        if modes and description not in metadata.observers:
            raise GazelockError(
                f"This '{name}' is not the one that answered the other trials, so they cannot be mixed. "
                f"Run `gazelock replay --model {name}` to have it answer them all."
            )
        have = set(zip(given["trial"], given["gaze_mode"], strict=True))
        rows = []
        # One thread, as live: more would change the order of sums, and with it a close answer.
        with threadpool_limits(1):
            for done, (view, eye_deg) in enumerate(stored_views(writer, missing), start=1):
                answered = answer_view(observer, metadata.task, view, eye_deg)
                rows += [
                    {**row, "replayed": 1} for row in answered if (row["trial"], row["gaze_mode"]) not in have
                ]
                progress(done, len(missing))
        writer.append("answers", pd.DataFrame(rows))
        if not modes:
            metadata = metadata.model_copy(update={"observers": (*metadata.observers, description)})
            writer.set_metadata(metadata)


def drop_answers(writer: RecordingWriter, networks: Sequence[str]) -> None:
    """In a copy, make room for these networks' new answers."""
    metadata, answers = writer.metadata, writer.table("answers")
    writer.clear("answers")
    writer.append("answers", answers[~answers["observer"].isin(networks)])
    kept = tuple(about for about in metadata.observers if about["name"] not in networks)
    asked = tuple(dict.fromkeys([*metadata.networks, *networks]))
    writer.set_metadata(metadata.model_copy(update={"observers": kept, "networks": asked}))
