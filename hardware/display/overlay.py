"""What lies over every scene: a tracker's markers, and the photodiode's patch."""

from collections.abc import Sequence

from pyglet import gl

from gazelock.hardware.rig import Photodiode
from gazelock.hardware.trackers.base import Marker
from gazelock.paradigms.geometry import Geometry


class Overlay:
    """Compiled into display lists, so that each frame costs one call."""

    def __init__(self, screen: Geometry, markers: Sequence[Marker], photodiode: Photodiode | None) -> None:
        self._screen = screen
        self._unlit = gl.glGenLists(2)
        for lit in (0, 1):
            gl.glNewList(self._unlit + lit, gl.GL_COMPILE)
            # The vertices are in the window's own coordinates, whatever PsychoPy's text last set up.
            for matrix in (gl.GL_PROJECTION, gl.GL_MODELVIEW):
                gl.glMatrixMode(matrix)
                gl.glPushMatrix()
                gl.glLoadIdentity()
            gl.glDisable(gl.GL_TEXTURE_2D)
            for marker in [*markers, *([self._patch(photodiode, lit)] if photodiode else [])]:
                self._add(marker)
            for matrix in (gl.GL_PROJECTION, gl.GL_MODELVIEW):
                gl.glMatrixMode(matrix)
                gl.glPopMatrix()
            gl.glEndList()

    def draw(self, patch_is_lit: bool) -> None:
        gl.glCallList(self._unlit + patch_is_lit)

    def _patch(self, photodiode: Photodiode, lit: int) -> Marker:
        size_px = photodiode.size_px
        left_px = 0 if photodiode.corner.endswith("left") else self._screen.width_px - size_px
        top_px = 0 if photodiode.corner.startswith("top") else self._screen.height_px - size_px
        return Marker(left_px, top_px, size_px, [[lit]])

    def _add(self, marker: Marker) -> None:
        width_px, height_px, cell_px = self._screen.width_px, self._screen.height_px, marker.cell_px
        for row, cells in enumerate(marker.cells):
            for column, cell in enumerate(cells):
                left = 2 * (marker.left_px + column * cell_px) / width_px - 1
                top = 1 - 2 * (marker.top_px + row * cell_px) / height_px
                gl.glColor4f(cell, cell, cell, 1)
                gl.glRectf(left, top - 2 * cell_px / height_px, left + 2 * cell_px / width_px, top)
