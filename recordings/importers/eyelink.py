"""What EyeLink's two formats share: the screen that a message states, and the eyes' columns."""

import re
from pathlib import Path
from typing import Final

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Found, Values

COORDS: Final = re.compile(
    r"(?:-?\d+ )?(GAZE|DISPLAY)_COORDS[ =]*" + r",?\s+".join([r"(-?\d{1,6}(?:\.\d*)?)"] * 4)
)


class Pixels:
    """Follows the messages that say how the tracker numbers the screen's pixels."""

    def __init__(self, source: Path, found: Found) -> None:
        self._source, self._found = source, found
        self._edges: dict[str, list[float]] = {}

    @staticmethod
    def concerns(message: str) -> bool:
        return COORDS.match(message) is not None

    def note(self, message: str) -> None:
        if stated := COORDS.match(message):
            self._edges[stated[1]] = [float(edge) for edge in stated.groups()[1:]]

    def from_top_left(self, values: Values) -> Values:
        # DISPLAY_COORDS is only what the experiment says; GAZE_COORDS is what the tracker used.
        if not (edges := self._edges.get("GAZE") or self._edges.get("DISPLAY")):
            return values
        screen = {}
        left, top, right, bottom = edges
        for axis, side, first, last in (("x", "width_px", left, right), ("y", "height_px", top, bottom)):
            # The last edge may be the last pixel's number or the count. Screens have even sides.
            span = round(abs(last - first))
            screen[side] = float(span + span % 2)
            if first or last < first:
                for name in [name for name in values if name.endswith(f"{axis}_px")]:
                    values[name] = values[name] - first if last > first else first - values[name]
        if self._found.screen not in ({}, screen):
            raise GazelockError(
                f"{self._source}: the screen's resolution changes between its recording blocks. "
                "Convert it to ASC, and split it there."
            )
        self._found.screen = screen
        return values
