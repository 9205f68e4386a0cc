"""Pictures of the screen and of the retina, for a bare scene or for any frame of a recorded trial."""

import json
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from gazelock.models.retina import sample_layer
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats, Geometry, Point
from gazelock.paradigms.scene import Scene, spotlight
from gazelock.paradigms.view import GRID_S
from gazelock.recordings.reader import Recording
from gazelock.recordings.views import stored_note

Pixels: TypeAlias = NDArray[np.uint8]

GAZE_COLOUR: Final = (230, 40, 40)
DEFAULT_FIELD_DEG: Final = 4.0
# Without it, a line thinner than a pixel would come and go as the eye moves.
BLUR_PX: Final = 0.3
# These pictures are for an ordinary monitor, whatever the rig's gamma.
VIEWER_GAMMA: Final = 2.2
# A sample further than this from a frame says nothing of where the eye was.
STALE_GAZE_S: Final = 0.05
POSITION: Final = ("x_deg", "y_deg")


def draw_screen(
    scene: Scene, gaze_deg: Point, geometry: Geometry, width_px: int = 640, eye_deg: Point | None = None
) -> Pixels:
    """The screen as drawn for `gaze_deg`, with a ring at `eye_deg` (by default the gaze) unless it is NaN."""
    scale = width_px / geometry.width_px
    height_px = max(1, round(geometry.height_px * scale))
    across, down = np.multiply(geometry.distance_px, scale)
    x_deg = np.degrees(np.arctan(_centred(width_px) / across))
    y_deg = np.degrees(np.arctan(-_centred(height_px) / down))
    picture = _paint(scene, gaze_deg, x_deg, y_deg, BLUR_PX / (geometry.px_per_deg * scale))
    pen = ImageDraw.Draw(picture)
    if scene.text:
        ink = "black" if scene.background > 0.2 else "white"
        font = ImageFont.load_default(max(8, height_px // 24))
        pen.multiline_text((width_px / 2, height_px / 2), scene.text, ink, font, "mm", align="center")
    x_tangent, y_tangent = np.tan(np.radians(np.clip(gaze_deg if eye_deg is None else eye_deg, -89, 89)))
    if np.isfinite(x_tangent + y_tangent):
        x_px, y_px = (width_px - 1) / 2 + across * x_tangent, (height_px - 1) / 2 - down * y_tangent
        radius_px = max(4, width_px // 80)
        corners = np.round([x_px - radius_px, y_px - radius_px, x_px + radius_px, y_px + radius_px])
        pen.ellipse(corners.tolist(), outline=GAZE_COLOUR, width=max(1, radius_px // 4))
    return np.array(picture)


def draw_retina(
    scene: Scene,
    gaze_deg: Point,
    field_deg: float = DEFAULT_FIELD_DEG,
    size_px: int = 360,
    eye_deg: Point | None = None,
) -> Pixels:
    """An upright square around the line of sight. An eye at NaN is shut, and sees only the background."""
    eye_x_deg, eye_y_deg = gaze_deg if eye_deg is None else eye_deg
    if np.isnan(eye_x_deg + eye_y_deg):
        scene = Scene((), scene.background)
    offset_deg = _centred(size_px) * field_deg / size_px
    blur_deg = BLUR_PX * field_deg / size_px
    return np.array(_paint(scene, gaze_deg, eye_x_deg + offset_deg, eye_y_deg - offset_deg, blur_deg))


def _centred(pixels: int) -> Floats:
    return np.arange(pixels) - (pixels - 1) / 2


def _paint(scene: Scene, gaze_deg: Point, x_deg: Floats, y_deg: Floats, blur_deg: float) -> Image.Image:
    """Only the pixels under the layers are computed, since most of a screen is background."""
    grey = int(_encoded(np.array(scene.background)))
    picture = Image.new("RGB", (len(x_deg), len(y_deg)), (grey, grey, grey))
    gaze_deg = (0.0, 0.0) if np.isnan(gaze_deg).any() else gaze_deg
    placed = []
    for layer in scene.layers:
        centre_x_deg, centre_y_deg = layer.centre_deg(gaze_deg)
        texel_deg = np.divide(layer.texture.size_deg, layer.texture.texels.shape[1::-1])
        reach_deg = (layer.texture.size_deg + texel_deg) / 2 + 4 * blur_deg
        columns = slice(*np.searchsorted(x_deg - centre_x_deg, [-reach_deg[0], reach_deg[0]]))
        rows = slice(*np.searchsorted(centre_y_deg - y_deg, [-reach_deg[1], reach_deg[1]]))
        xs_deg, ys_deg = x_deg[columns], y_deg[rows]
        if len(xs_deg) and len(ys_deg):
            added = sample_layer(layer, xs_deg - centre_x_deg, ys_deg - centre_y_deg, blur_deg, colour=True)
            if layer.spotlight_deg:
                from_gaze_deg = np.hypot(xs_deg - gaze_deg[0], ys_deg[:, None] - gaze_deg[1])
                added = added * spotlight(from_gaze_deg / layer.spotlight_deg)[..., None]
            placed.append((rows.start, columns.start, added))
    if placed:
        top, left, _ = np.min([(row, column, 0) for row, column, _ in placed], axis=0)
        shape = np.max([np.add((row - top, column - left, 0), a.shape) for row, column, a in placed], axis=0)
        light = np.full(shape, scene.background, np.float32)
        for row, column, added in placed:
            light[row - top :, column - left :][: added.shape[0], : added.shape[1]] += added
        picture.paste(Image.fromarray(_encoded(light if shape[2] == 3 else light[..., 0])), (left, top))
    return picture


def _encoded(light: Floats) -> Pixels:
    return np.asarray(255 * np.clip(light, 0, 1) ** (1 / VIEWER_GAMMA) + 0.5).astype(np.uint8)


class Frame(NamedTuple):
    time_s: float
    """When it was flipped, from the trial's start."""
    phase: str
    scene: Scene
    gaze_deg: Point
    """The gaze that placed the layers."""
    eye_deg: Point
    """Halfway through the frame: in a view, the stored estimate; elsewhere, the corrected gaze."""


@dataclass
class TrialFrames:
    """Any frame of any trial of an open recording. Frames count from 0 within a trial."""

    recording: Recording
    screen_px: int = 640
    retina_px: int = 360
    field_deg: float = 0.0
    """The retina's width. By default, that of the widest lattice among the recording's observers."""

    def __post_init__(self) -> None:
        about = self.recording.metadata
        self._trials = self.recording.table("trials", columns=("trial", "start_s", "end_s")).set_index(
            "trial"
        )
        self.trials: list[int] = self._trials.index.tolist()
        self._screen = about.rig.get("screen", {})
        lattices = [observer["lattice"] for observer in about.observers]
        widths_deg = [max(each["rows"], each["columns"]) * each["spacing_deg"] for each in lattices]
        self.field_deg = self.field_deg or max(widths_deg, default=DEFAULT_FIELD_DEG)
        self._phases = self.recording.table("phases")
        self._views = {row["trial"]: row for row in self.recording.table("views").to_dict("records")}
        self._scene_json = self.recording.table("scenes").set_index("scene")["json"]
        self.frames = lru_cache(maxsize=2)(self._frames)

    def screen(self, trial: int, frame: int) -> Pixels:
        shown = self.frames(trial)[frame]
        geometry = Geometry(**{name: self._screen[name] for name in Geometry.model_fields})
        return draw_screen(shown.scene, shown.gaze_deg, geometry, self.screen_px, shown.eye_deg)

    def retina(self, trial: int, frame: int) -> Pixels:
        shown = self.frames(trial)[frame]
        return draw_retina(shown.scene, shown.gaze_deg, self.field_deg, self.retina_px, shown.eye_deg)

    def _frames(self, trial: int) -> list[Frame]:
        if trial not in self._trials.index:
            held = f"Choose from {self.trials[0]} to {self.trials[-1]}." if self.trials else "It has none."
            raise GazelockError(f"{self.recording.path} has no trial {trial}. {held}")
        start_s, end_s = self._trials.loc[trial].to_numpy()
        rows = self._rows("frames", "flip_s", start_s, end_s)
        table = self.recording.array("frames", ("flip_s", "scene", "gaze_x_deg", "gaze_y_deg"), rows)
        flip_s = table[:, 0]
        lit_s = (flip_s + np.append(flip_s[1:], end_s)) / 2 + self._screen.get("panel_delay_s", 0)
        phases = self._phases[self._phases["trial"] == trial]
        names = np.array(["", *phases["name"]])[np.searchsorted(phases["onset_s"], flip_s, "right")]
        texts = {scene: self._scene_json[int(scene)] for scene in np.unique(table[:, 1])}
        used = {layer["texture"] for text in texts.values() for layer in json.loads(text)["layers"]}
        textures = {name: self.recording.texture(name) for name in used}
        scenes = {scene: Scene.from_json(text, textures) for scene, text in texts.items()}
        return [
            Frame(flip - start_s, name, scenes[scene], (x_deg, y_deg), tuple(eye_deg))
            for (flip, scene, x_deg, y_deg), name, eye_deg in zip(
                table.tolist(), names.tolist(), self._eye_deg(trial, lit_s).tolist(), strict=True
            )
        ]

    def _eye_deg(self, trial: int, at_s: Floats) -> Floats:
        eye_deg = np.full((len(at_s), 2), np.nan)
        if not len(at_s):
            return eye_deg
        rows = self._rows("gaze", "time_s", at_s[0] - STALE_GAZE_S, at_s[-1] + STALE_GAZE_S)
        gaze = self.recording.array("gaze", ("time_s", *POSITION), rows)
        if len(gaze):
            nearest = gaze[np.searchsorted((gaze[1:, 0] + gaze[:-1, 0]) / 2, at_s)]
            fresh = np.abs(nearest[:, 0] - at_s) < STALE_GAZE_S
            eye_deg[fresh] = nearest[fresh, 1:]
        if view := self._views.get(trial):
            eye_deg -= (view["tracker_offset_x_deg"], view["tracker_offset_y_deg"])
            steps = len(stored_note(view).grid_s)
            path = slice(view["first_row"], view["first_row"] + steps)
            step = np.floor((at_s - view["start_s"]) / GRID_S).astype(int)
            inside = (step >= 0) & (step < steps)
            eye_deg[inside] = self.recording.array("eye_path", POSITION, path)[step[inside]]
        return eye_deg

    def _rows(self, table: str, column: str, start_s: float, end_s: float) -> slice:
        time_s = self.recording.file[table][column]
        return slice(bisect_left(time_s, start_s), bisect_left(time_s, end_s))
