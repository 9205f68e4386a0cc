"""A lost eye becomes NaN, whether a flag says so or a number stands in for the position."""

import math
from collections import Counter
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Found, Request, Values
from gazelock.recordings.importers.units import ORIGINS, origin_of, positions

# No screen reaches these, so one coordinate is enough.
FAR_CODES: Final = (-32768, -32767, 32767, 32768, -9999, 9999, -99999, 99999, 1e8)
# These count only in both coordinates at once.
NEAR_CODES: Final = (0.0, -1.0, -99.0, -999.0, 999.0)
JUMP_STEPS: Final = 8
FLAG: Final = "a validity flag"


def code_of(text: str) -> float:
    try:
        code = float(text)
    except ValueError:
        code = math.nan
    if not math.isfinite(code):
        raise GazelockError(f"--lost cannot be '{text}'. Give the number that marks a lost eye, or none.")
    return code


class LostEyes:
    def __init__(self, request: Request, found: Found) -> None:
        self._request, self._found = request, found
        self._keep_all = request.options.lost == "none"
        self._given = None if request.options.lost in (None, "none") else code_of(str(request.options.lost))
        self._any_kept = False
        self._proven: set[float] = set()
        self._counts: Counter[str] = Counter()

    def blank(self, values: Values) -> None:
        if self._keep_all:
            return
        for eye, unit in positions(values):
            x, y = values[f"{eye}x_{unit}"], values[f"{eye}y_{unit}"]
            lost = np.isnan(x) | np.isnan(y)
            marks = self._flagged(values, eye)
            if self._given is not None:
                marks[f"the code {self._given:g}"] = (x == self._given) & (y == self._given)
            if self._found.may_hold_codes:
                marks |= self._coded(x, y, unit)
            for reason, marked in marks.items():
                if (new := marked & ~lost).any():
                    self._counts[reason] += int(new.sum())
                    x[new] = y[new] = np.nan
                    lost |= new
            self._any_kept |= not lost.all()
            if (pupil := values.get(f"{eye}pupil")) is not None and (marks or unit != "deg"):
                pupil[lost & (pupil <= 0)] = np.nan

    def finish(self) -> None:
        if self._found.may_hold_codes and self._counts[FLAG] and not self._any_kept:
            raise GazelockError(
                f"{self._request.source}: its validity flag marks every sample as lost. If 0 means a tracked "
                "eye there, name the column lost with --column; to ignore it, give --lost none."
            )
        if self._counts:
            self._found.how["lost"] = dict(self._counts)
            counts = ", ".join(f"{count:,} by {reason}" for reason, count in self._counts.items())
            self._found.notes.append(
                f"Positions marked as a lost eye are stored as missing: {counts}. --lost none keeps them."
            )

    def _flagged(self, values: Values, eye: str) -> dict[str, NDArray[np.bool_]]:
        names = {"valid", "lost", f"{eye}valid", f"{eye}lost"}
        flags = {name: flag for name, flag in values.items() if name in names}
        marked = [flag == 0 if name.endswith("valid") else np.abs(flag) > 0 for name, flag in flags.items()]
        return {FLAG: np.logical_or.reduce(marked)} if marked else {}

    def _coded(self, x: Floats, y: Floats, unit: str) -> dict[str, NDArray[np.bool_]]:
        marks: dict[str, Any] = {"a code beyond any screen": np.isin(x, FAR_CODES) | np.isin(y, FAR_CODES)}
        from_corner = unit != "deg" and ORIGINS[origin_of(self._request, self._found)][0] > 0
        coded = {code: (x == code) & (y == code) for code in NEAR_CODES}
        others = ~np.logical_or.reduce([*coded.values(), *marks.values(), np.isnan(x + y)])
        for code, at_code in coded.items():
            if at_code.any() and (from_corner or abs(code) > 1 or _jumps_to(code, at_code, others, x, y)):
                self._proven.add(code)
        return marks | {f"the code {code:g}": coded[code] for code in self._proven}


def _jumps_to(
    code: float, at_code: NDArray[np.bool_], others: NDArray[np.bool_], x: Floats, y: Floats
) -> bool:
    """Near the centre, (0, 0) may be a real place. An eye that gets there passes the places around it."""
    beside = others & (np.append(at_code[1:], False) | np.append(False, at_code[:-1]))
    steps = np.hypot(np.diff(x), np.diff(y))[others[1:] & others[:-1]]
    if not beside.any() or not len(steps):
        return False
    usual_step = np.median(steps)
    jumps = np.hypot(x[beside] - code, y[beside] - code)
    return bool(usual_step > 0 and np.median(jumps) > JUMP_STEPS * usual_step)
