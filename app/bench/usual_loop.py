"""The peers: how PsychoPy scripts usually do it. Read the gaze just after a flip, draw, flip."""

import os
from collections.abc import Iterable
from typing import Any, Final

from psychopy import visual
from pyglet import gl

from gazelock.app.bench.loops import LOOP_VARIABLE, SOURCE_RATE_HZ
from gazelock.app.bench.timed_display import TimedDisplay
from gazelock.paradigms.geometry import Point
from gazelock.paradigms.scene import Scene, Texture


class PsychoPyDisplay(TimedDisplay):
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


class IoHubDisplay(PsychoPyDisplay):
    """Each frame is placed by ioHub's last sample. The session's own gaze only paces the trials."""

    def __init__(self, *arguments: Any) -> None:
        from gazelock.app.bench import iohub

        super().__init__(*arguments)
        self._hub = iohub.start_iohub(SOURCE_RATE_HZ, self._folder)
        self._last_sample = self._hub.devices.tracker.getLastSample
        self._time_and_place = iohub.time_and_place
        self._hub_zero_s = iohub.clock_origin_s() - self._clock.origin_s

    def close(self) -> None:
        self._hub.quit()
        super().close()

    def _draw(self, scene: Scene, gaze_deg: Point) -> None:
        # The engine's work on the session's gaze is not the peer's, so its stopwatch starts here.
        self._latched_s = self.now_s()
        if sample := self._last_sample():
            time_s, x_px, y_px = self._time_and_place(sample)
            self._sample_s = self._hub_zero_s + time_s
            gaze_deg = (x_px / self._screen.px_per_deg, y_px / self._screen.px_per_deg)
        super()._draw(scene, gaze_deg)


LOOPS: Final = {"usual": PsychoPyDisplay, "iohub": IoHubDisplay, "gazelock": TimedDisplay}
# What the display's process opens in a benchmark's session.
UsualDisplay: Final = LOOPS[os.environ.get(LOOP_VARIABLE, "usual")]
