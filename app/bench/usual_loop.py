"""The peer: how PsychoPy scripts usually do it. Read the gaze just after a flip, draw, flip."""

from collections.abc import Iterable
from typing import Any

from psychopy import visual
from pyglet import gl

from gazelock.hardware.display.window import WindowDisplay
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.scene import Scene, Texture


class UsualDisplay(WindowDisplay):
    """Shares the window, the refresh clock and the bookkeeping with ours, so only the loop differs."""

    _images: dict[str, Any]

    def load(self, textures: Iterable[Texture]) -> None:
        super().load(())
        self._images = {}
        for texture in textures:
            image = visual.ImageStim(
                self.window,
                texture.texels[::-1] / max(1.0, float(abs(texture.texels).max())),
                size=[side_deg * self._screen.px_per_deg for side_deg in texture.size_deg],
                units="pix",
                interpolate=True,
                autoLog=False,
            )
            image.draw()
            self._images[texture.id] = image
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)

    def latch(self) -> float:
        self._latched_s = self._wake_s = self.now_s()
        self._expected_s = self._refresh_after(self._latched_s)
        return self._expected_s

    def _draw(self, scene: Scene, gaze_deg: Point) -> None:
        for count, layer in enumerate(scene.layers, start=1):
            image = self._images[layer.texture.id]
            image.pos = [angle_deg * self._screen.px_per_deg for angle_deg in layer.centre_deg(gaze_deg)]
            # Averaging by opacity: PsychoPy's additive mode needs a float buffer, which would slow the peer.
            if image.opacity != 1 / count or image.contrast != layer.amplitude:
                image.opacity, image.contrast = 1 / count, layer.amplitude
            image.draw()
