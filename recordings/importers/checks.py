"""What any importer's samples must satisfy. A wrong unit would otherwise pass for data."""

from collections.abc import Iterator
from typing import Final

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Reading, Request
from gazelock.recordings.importers.units import to_standard

LARGEST_ANGLE_DEG: Final = 180.0
SLOWEST_HZ: Final = 5.0
FASTEST_HZ: Final = 20_000.0
SAMPLES_TO_JUDGE_RATE: Final = 50
# A 2 kHz tracker with a millisecond clock gives each time twice.
MOST_SAMPLES_A_TIME: Final = 4


def checked_gaze(reading: Reading, request: Request) -> Iterator[dict[str, Floats]]:
    """The samples in seconds and degrees."""

    def refuse(places: NDArray[np.int64], problem: str) -> None:
        if len(places):
            raise GazelockError(f"{request.source}, {reading.place} {places[0]}: {problem}")

    last_s = -np.inf
    for values, places in reading.chunks:
        for name, column in values.items():
            refuse(places[np.isinf(column)], f"{name} is infinite. Leave it empty if the eye was lost.")
            if name.endswith("_deg"):
                refuse(
                    places[np.abs(column) > LARGEST_ANGLE_DEG],
                    f"{name} is beyond {LARGEST_ANGLE_DEG:g}°. If the column is in pixels, name it "
                    f"{name.removesuffix('deg')}px with --column; if it marks a lost eye, leave it empty.",
                )
        gaze = to_standard(values, request.geometry)
        time_s = gaze["time_s"]
        refuse(places[np.isnan(time_s)], "the sample has no time. Give it one, or remove it.")
        refuse(
            places[np.diff(time_s, prepend=last_s) < 0],
            "time goes backwards. If a new recording starts here, split the file; otherwise sort it by time.",
        )
        if np.isinf(last_s) and len(time_s) >= SAMPLES_TO_JUDGE_RATE:
            _check_rate(time_s, request)
        last_s = time_s[-1]
        yield gaze
    if np.isinf(last_s):
        raise GazelockError(f"{request.source} has no samples. Check that it is the right file.")


def _check_rate(time_s: Floats, request: Request) -> None:
    steps_s = np.diff(np.unique(time_s))
    if (len(steps_s) + 1) * MOST_SAMPLES_A_TIME < len(time_s):
        raise GazelockError(
            f"{request.source}: the first {len(time_s):,} samples share {len(steps_s) + 1:,} times. "
            "Check the time column, and export it with all its digits; spreadsheets round long numbers."
        )
    rate_hz = 1 / np.median(steps_s)
    if not SLOWEST_HZ <= rate_hz <= FASTEST_HZ:
        raise GazelockError(
            f"{request.source}: its times imply {rate_hz:.3g} samples a second, outside {SLOWEST_HZ:g} to "
            f"{FASTEST_HZ:,g}. Name their real unit with --column: time_s, time_ms, time_us or time_ns."
        )
