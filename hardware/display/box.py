"""Rectangles of the window, so that only pixels under a layer are shaded, and each of them once."""

from typing import NamedTuple


class Box(NamedTuple):
    """In the window's coordinates, from -1 to 1."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def area(self) -> float:
        return max(0.0, self.right - self.left) * max(0.0, self.top - self.bottom)

    def __and__(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def without(self, other: "Box") -> list["Box"]:
        hole = self & other
        if not hole.area:
            return [self]
        around = (
            self._replace(top=hole.bottom),
            self._replace(bottom=hole.top),
            hole._replace(left=self.left, right=hole.left),
            hole._replace(left=hole.right, right=self.right),
        )
        return [piece for piece in around if piece.area]
