"""Which rows of a stream have been seen. LSL drops silently, so every row carries a counter."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from gazelock.paradigms import tables
from gazelock.paradigms.geometry import Floats


class CounterSet:
    """Counters held as sorted runs, so its size follows the number of gaps and not of rows."""

    def __init__(self) -> None:
        # Alternately the first of a run and one past its last.
        self._edges: list[int] = []

    def add(self, first: int, last: int) -> None:
        low, high = bisect_right(self._edges, first - 1), bisect_right(self._edges, last + 1)
        self._edges[low:high] = [first] * (low % 2 == 0) + [last + 1] * (high % 2 == 0)

    def holds(self, first: int, last: int) -> bool:
        index = bisect_right(self._edges, first)
        return index % 2 == 1 and last < self._edges[index]

    def add_new(self, rows: Floats) -> Iterator[Floats]:
        """Add rows, and yield the unbroken runs of them that had not been seen."""
        counters, first_seen = np.unique(rows[:, tables.COUNTER], return_index=True)
        fresh = rows[first_seen[np.searchsorted(self._edges, counters, "right") % 2 == 0]]
        if len(fresh):
            for run in np.split(fresh, np.flatnonzero(np.diff(fresh[:, tables.COUNTER]) != 1) + 1):
                self.add(int(run[0, tables.COUNTER]), int(run[-1, tables.COUNTER]))
                yield run

    def complete_until(self) -> dict[int, int]:
        """For each life of a producer, the first counter that is missing."""
        runs = zip(self._edges[::2], self._edges[1::2], strict=True)
        return {
            first // tables.ROWS_PER_LIFE: end for first, end in runs if first % tables.ROWS_PER_LIFE == 0
        }
