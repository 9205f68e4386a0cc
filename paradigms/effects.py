"""The comparisons that a paradigm exists to make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

RUCCI_2007: Final = "Rucci, Iovin, Poletti & Santini 2007"


@dataclass(frozen=True)
class Effect:
    """Accuracy on the `test` trials minus that on the `reference` trials, at equal other factors."""

    name: str
    reference: Mapping[str, Any]
    """The factors' values that mark a reference trial."""
    test: Mapping[str, Any]
    published: str = ""
    """What people did in `source`, in words."""
    source: str = ""

    def uses(self, cell: Mapping[str, Any]) -> bool:
        return _matches(cell, self.reference) or _matches(cell, self.test)

    def is_measured_by(self, cells: Sequence[Mapping[str, Any]]) -> bool:
        return all(any(_matches(cell, side) for cell in cells) for side in (self.reference, self.test))


def between_conditions(name: str, reference: str, test: str, published: str = "", source: str = "") -> Effect:
    return Effect(name, {"condition": reference}, {"condition": test}, published, source)


def differences_from_first(cells: Sequence[Mapping[str, Any]], level: str) -> list[Effect]:
    """For a paradigm that declares none: each value of `condition`, or else of the first factor that
    varies, against its first value."""
    names = dict.fromkeys(name for cell in cells for name in cell if name != level)
    for name in sorted(names, key=lambda name: name != "condition"):
        # NaN, the mark of a factor that does not apply, is unequal to itself.
        values = list(dict.fromkeys(c[name] for c in cells if name in c and c[name] == c[name]))
        if len(values) > 1:
            return [_difference(cells, name, values[0], value, level) for value in values[1:]]
    return []


def _difference(cells: Sequence[Mapping[str, Any]], name: str, first: Any, value: Any, level: str) -> Effect:
    sides = [[cell for cell in cells if cell.get(name) == wanted] for wanted in (first, value)]
    # A factor that the two never share, such as a gain, is part of what sets them apart.
    tied = {
        other: its
        for other, its in sides[0][0].items()
        if other not in (name, level)
        and all(cell.get(other) == its for cell in sides[0])
        and all(cell.get(other) != its for cell in sides[1])
    }
    title = f"{'' if name == 'condition' else f'{name} '}{_word(value)} against {_word(first)}"
    also = f" (and another {', '.join(tied)})" if tied else ""
    return Effect(title + also, {name: first, **tied}, {name: value})


def _word(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _matches(cell: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(cell.get(name) == value for name, value in wanted.items())
