"""Drawing scenes with OpenGL in PsychoPy's window.

PsychoPy's own stimuli snap to texels, have 8-bit masks, do not dither, and leave gamma to a lookup table in
the system that a crash does not restore. So scenes go through one shader of ours.
"""

import ctypes
import math
import random
from collections.abc import Iterable
from functools import cache
from typing import Any, Final

import numpy as np
from psychopy import visual
from psychopy.visual import shaders
from pyglet import gl

from gazelock.hardware.display import shader
from gazelock.paradigms.geometry import Floats, Point, Screen
from gazelock.paradigms.scene import Layer, Scene, Texture

FIRST_LAYER_UNIT: Final = 2
WARMED_LAYER_COUNTS: Final = range(1, 5)


class Painter:
    def __init__(self, window: Any, screen: Screen) -> None:
        self._window, self._screen = window, screen
        self._distance_px = screen.distance_px
        self._textures: dict[str, Any] = {}
        self._texts: dict[tuple[str, float], Any] = {}
        self._program = cache(self._compile)
        self._uniform = cache(lambda program, name: gl.glGetUniformLocation(program, name.encode()))
        self._cleared_to: float | None = None
        self._shifts = random.Random(0)

        # Each pixel's angle comes from the table, as graphics cards' arctangents are coarse.
        self._angle_count = max(screen.width_px, screen.height_px)
        centred_px = np.arange(self._angle_count)[:, None] + 0.5 - (screen.width_px / 2, screen.height_px / 2)
        self._angles = _upload(
            np.pad(screen.to_deg(centred_px), ((0, 0), (0, 1)))[None], gl.GL_NEAREST, gl.GL_REPEAT
        )
        ranks = np.random.default_rng(0).permutation(shader.DITHER_SIDE**2).reshape(shader.DITHER_SIDE, -1)
        # Kept off 0 and 1, so that rounding never speckles a background that is an exact pixel value.
        self._dither = _upload(0.002 + 0.996 * ranks / ranks.max(), gl.GL_NEAREST, gl.GL_REPEAT)
        self._warm_up()

    def load(self, textures: Iterable[Texture]) -> None:
        wanted = {texture.id: texture for texture in textures}
        for name in self._textures.keys() - wanted.keys():
            gl.glDeleteTextures(1, ctypes.byref(self._textures.pop(name)))
        for name in wanted.keys() - self._textures.keys():
            self._textures[name] = _upload(wanted[name].texels, gl.GL_LINEAR, gl.GL_CLAMP_TO_BORDER)
        gl.glFinish()

    def clear(self, background: float) -> None:
        """Called after each flip, when there is time, in the hope that the background stays."""
        value = self._pixel_value(background)
        gl.glClearColor(value, value, value, 1)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)
        gl.glFinish()
        self._cleared_to = background

    def draw(self, scene: Scene, gaze_deg: Point) -> None:
        if scene.background != self._cleared_to:
            self.clear(scene.background)
        self._cleared_to = None
        if scene.layers:
            self._draw_layers(scene, gaze_deg)
        if scene.text:
            self._text(scene.text, scene.background).draw()

    def _pixel_value(self, luminance: float) -> float:
        """The nearest that needs no dithering, so that only the layers' boxes have to be shaded."""
        return float(round(255 * luminance ** (1 / self._screen.gamma)) / 255)

    def _draw_layers(self, scene: Scene, gaze_deg: Point) -> None:
        program, uniform = self._program(len(scene.layers)), self._uniform
        gl.glUseProgram(program)
        background = self._pixel_value(scene.background) ** self._screen.gamma
        # A dither that stood still would be a screen-fixed pattern in a stabilized image.
        shift = [self._shifts.randrange(shader.DITHER_SIDE) for _ in "xy"]
        gl.glUniform3f(uniform(program, "frame"), background, *shift)
        gl.glUniform2f(uniform(program, "gaze"), *gaze_deg)
        boxes = set()
        for n, layer in enumerate(scene.layers):
            centre_deg, size_deg = layer.centre_deg(gaze_deg), layer.texture.size_deg
            gl.glActiveTexture(gl.GL_TEXTURE0 + FIRST_LAYER_UNIT + n)
            gl.glBindTexture(gl.GL_TEXTURE_2D, self._textures[layer.texture.id])
            gl.glUniform4f(uniform(program, f"place{n}"), *centre_deg, 1 / size_deg[0], -1 / size_deg[1])
            inverse_radius = 1 / layer.spotlight_deg if layer.spotlight_deg else 0
            gl.glUniform2f(uniform(program, f"strength{n}"), layer.amplitude, inverse_radius)
            boxes.add(self._box(centre_deg, layer.texture))
        for unit, texture in ((1, self._dither), (0, self._angles)):
            gl.glActiveTexture(gl.GL_TEXTURE0 + unit)
            gl.glBindTexture(gl.GL_TEXTURE_2D, texture)
        gl.glDisable(gl.GL_BLEND)
        # Each box shades all layers, so where boxes overlap they agree.
        for box in boxes:
            gl.glRectf(*box)
        gl.glEnable(gl.GL_BLEND)
        gl.glUseProgram(0)

    def _box(self, centre_deg: Point, texture: Texture) -> tuple[float, ...]:
        """Left, bottom, right and top, from -1 to 1, with the half texel over which the edge fades."""
        sides_px = (self._screen.width_px, self._screen.height_px)
        texels = texture.texels.shape[1::-1]
        edges = []
        for side in (-0.5, 0.5):
            for axis in (0, 1):
                angle_deg = centre_deg[axis] + side * texture.size_deg[axis] * (1 + 1 / texels[axis])
                edge_px = self._distance_px[axis] * math.tan(math.radians(min(max(angle_deg, -89), 89)))
                edges.append(2 * (edge_px + side) / sides_px[axis])
        return tuple(edges)

    def _compile(self, layers: int) -> Any:
        program = shaders.compileProgram(shader.VERTEX, shader.fragment_source(layers))
        gl.glUseProgram(program)
        for unit, name in enumerate(["angles", "dither", *(f"texture{n}" for n in range(layers))]):
            gl.glUniform1i(self._uniform(program, name), unit)
        gl.glUniform1f(self._uniform(program, "angle_count"), self._angle_count)
        gl.glUniform1f(self._uniform(program, "inverse_gamma"), 1 / self._screen.gamma)
        return program

    def _warm_up(self) -> None:
        """Drivers finish compiling at the first draw, which would cost a trial several frames."""
        for side in (3, 4):
            texture = Texture(np.zeros((side, side)), (1, 1))
            self.load([texture])
            for count in WARMED_LAYER_COUNTS:
                self.draw(Scene((Layer(texture),) * count), (0, 0))
        self.load([])

    def _text(self, text: str, background: float) -> Any:
        if (text, background) not in self._texts:
            if len(self._texts) >= 32:
                self._texts.clear()
            self._texts[text, background] = visual.TextStim(
                self._window,
                text,
                units="pix",
                height=self._screen.height_px / 30,
                wrapWidth=0.85 * self._screen.width_px,
                # Dim in the dark, to spare the eye's adaptation.
                color=-1 if background > 0.15 else -0.3,
            )
        return self._texts[text, background]


def _upload(values: Floats, filtering: int, wrapping: int) -> Any:
    values = np.ascontiguousarray(values, np.float32)
    inside, outside = (
        (gl.GL_RGB32F_ARB, gl.GL_RGB) if values.ndim == 3 else (gl.GL_LUMINANCE32F_ARB, gl.GL_LUMINANCE)
    )
    name = gl.GLuint()
    gl.glGenTextures(1, ctypes.byref(name))
    gl.glBindTexture(gl.GL_TEXTURE_2D, name)
    for setting, value in (
        (gl.GL_TEXTURE_MIN_FILTER, filtering),
        (gl.GL_TEXTURE_MAG_FILTER, filtering),
        (gl.GL_TEXTURE_WRAP_S, wrapping),
        (gl.GL_TEXTURE_WRAP_T, wrapping),
    ):
        gl.glTexParameteri(gl.GL_TEXTURE_2D, setting, value)
    gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
    gl.glTexImage2D(
        gl.GL_TEXTURE_2D, 0, inside, values.shape[1], values.shape[0], 0, outside, gl.GL_FLOAT, values.ctypes
    )
    return name
