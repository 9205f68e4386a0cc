"""What any importer's samples must satisfy. A wrong unit would otherwise pass for data."""

from collections import Counter
from collections.abc import Iterator
from typing import Final

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Chunk, Found, Request, Values
from gazelock.recordings.importers.lost import LostEyes
from gazelock.recordings.importers.units import ORIGINS, origin_of, positions, to_standard

LARGEST_ANGLE_DEG: Final = 180.0
LATEST_S: Final = 1e12
SLOWEST_HZ: Final = 5.0
FASTEST_HZ: Final = 20_000.0
SAMPLES_TO_JUDGE_RATE: Final = 50
# A 2 kHz tracker with a millisecond clock gives each time twice.
MOST_SAMPLES_A_TIME: Final = 4


def checked_gaze(chunks: Iterator[Chunk], request: Request, found: Found) -> Iterator[Values]:
    """The samples in seconds and degrees."""

    def refuse(places: NDArray[np.int64], problem: str) -> None:
        if len(places):
            raise GazelockError(f"{request.source}, {found.place} {places[0]}: {problem}")

    lost_eyes, spread = LostEyes(request, found), _Spread()
    last_s = -np.inf
    for values, places in chunks:
        if not len(places):
            continue
        for name, column in values.items():
            refuse(places[np.isinf(column)], f"{name} is infinite. Leave it empty if the eye was lost.")
            if name.endswith("valid"):
                refuse(
                    places[(column != 0) & (np.abs(column - 1) > 0)],
                    f"{name} is neither 0 nor 1. If 0 means a tracked eye there, name the column "
                    f"{name.replace('valid', 'lost')} with --column.",
                )
        lost_eyes.blank(values)
        for name in [name for name in values if name.endswith("_deg")]:
            refuse(
                places[np.abs(values[name]) > LARGEST_ANGLE_DEG],
                f"{name} is beyond {LARGEST_ANGLE_DEG:g}°. If the column is in pixels, name it "
                f"{name.removesuffix('deg')}px with --column; if it marks a lost eye, give it to --lost.",
            )
        if found.may_hold_codes:
            spread.add(values)
        gaze = to_standard(values, request, found)
        time_s = gaze["time_s"]
        refuse(places[np.isnan(time_s)], "the sample has no time. Give it one, or remove it.")
        refuse(places[np.abs(time_s) > LATEST_S], "the time is beyond any clock's. Check it and its unit.")
        refuse(
            places[np.diff(time_s, prepend=last_s) < 0],
            "time goes backwards. If a new recording starts here, split the file; otherwise sort it by time.",
        )
        if np.isinf(last_s) and len(time_s) >= SAMPLES_TO_JUDGE_RATE:
            _check_rate(time_s, request)
        last_s = time_s[-1]
        yield gaze
    if np.isinf(last_s):
        cut = ": it is truncated before the first" if found.truncated else ""
        raise GazelockError(f"{request.source} has no samples{cut}. Check that it is the right file.")
    spread.check(request, found)
    lost_eyes.finish()


class _Spread:
    """Where a table's pixels or fractions lie, which shows a wrong unit or origin."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, values: Values) -> None:
        for eye, unit in positions(values):
            if unit != "deg":
                x, y = values[f"{eye}x_{unit}"], values[f"{eye}y_{unit}"]
                farthest = np.maximum(np.abs(x), np.abs(y))
                self._counts["tracked"] += int(np.isfinite(farthest).sum())
                self._counts["negative"] += int(((x < 0) | (y < 0)).sum())
                self._counts["misnamed"] += int((farthest > 2 if unit == "frac" else farthest < 1.5).sum())

    def check(self, request: Request, found: Found) -> None:
        tracked = self._counts["tracked"]
        if tracked < SAMPLES_TO_JUDGE_RATE:
            return
        origin = origin_of(request, found)
        if not (request.options.origin or found.origin) and self._counts["negative"] > 0.4 * tracked:
            raise GazelockError(
                f"{request.source}: {self._counts['negative'] / tracked:.0%} of the positions are negative, "
                "so they may not count from the top left. "
                f"Say where they do with --origin: {', '.join(ORIGINS)}."
            )
        if ORIGINS[origin][0] and self._counts["misnamed"] > 0.9 * tracked:
            raise GazelockError(
                f"{request.source}: the positions do not fit their unit. With --column, name pixels x_px and "
                "y_px, and fractions of the screen x_frac and y_frac."
            )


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
