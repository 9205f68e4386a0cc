"""The offline pass that finds a recording's saccades and blinks."""

from typing import Final

import pandas as pd

from gazelock.paradigms.gaze.offline import detect_events
from gazelock.paradigms.gaze.online import GazeEvent
from gazelock.recordings.reader import CHUNK_ROWS
from gazelock.recordings.writer import RecordingWriter

# Context on each side of a chunk, so that no event is cut in two.
OVERLAP_ROWS: Final = 20_000


def add_gaze_events(writer: RecordingWriter, first_row: int = 0) -> None:
    """Append the events of the gaze from `first_row` on, in bounded memory."""
    for start in range(first_row, writer.rows("gaze"), CHUNK_ROWS):
        low = max(first_row, start - OVERLAP_ROWS)
        gaze = writer.array(
            "gaze", ("time_s", "x_deg", "y_deg"), slice(low, start + CHUNK_ROWS + OVERLAP_ROWS)
        )
        events = pd.DataFrame(detect_events(gaze[:, 0], gaze[:, 1:]), columns=GazeEvent._fields)
        if start > first_row:
            events = events[events["onset_s"] >= gaze[start - low, 0]]
        if start + CHUNK_ROWS - low < len(gaze):
            events = events[events["onset_s"] < gaze[start + CHUNK_ROWS - low, 0]]
        writer.append("events", events)
