"""The stretch of a trial from which observers decide, as it really reached the screen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

import numpy as np
from pydantic import Field

from gazelock.paradigms import tables
from gazelock.paradigms.errors import Settings
from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.geometry import Floats, Point
from gazelock.paradigms.scene import Scene, Texture

GRID_S: Final = 0.001
# Gaze this far outside the view still informs the estimate of the eye's path.
GAZE_MARGIN_S: Final = 0.03


class ViewNote(Settings):
    """What the display announces when a view ends. Times are those of the light: flip plus panel delay."""

    trial: int
    start_s: float
    end_s: float
    panel_delay_s: float
    noise_seed: int
    scenes: dict[int, str]
    saccades_s: tuple[tuple[float, float], ...] = ()
    tracker_offset_deg: Point = (0.0, 0.0)
    noise: TrackerNoise | None = None
    """The tracker's noise as the session measured it."""
    rows: dict[str, tuple[int, int]] = Field(default_factory=dict)
    """The first and last counter of the gaze and frames that the view needs."""

    @property
    def grid_s(self) -> Floats:
        """The fixed grid, finer than a frame, on which the retina is sampled."""
        steps = max(1, round((self.end_s - self.start_s) / GRID_S))
        return self.start_s + (np.arange(steps) + 0.5) * GRID_S

    @property
    def gaze_span_s(self) -> tuple[float, float]:
        return self.start_s - GAZE_MARGIN_S, self.end_s + GAZE_MARGIN_S

    @property
    def flip_span_s(self) -> tuple[float, float]:
        """Holds the view's first flip and not the flip that ended it, whatever the rounding."""
        early_s = self.panel_delay_s + GRID_S / 4
        return self.start_s - early_s, self.end_s - early_s


@dataclass(frozen=True)
class View:
    """Scenes and frames on the grid. It holds scene parameters, so only the retina may read it."""

    note: ViewNote
    scenes: Mapping[int, Scene]
    scene_ids: Floats
    """The scene on screen at each step."""
    drawn_for_deg: Floats
    """The gaze that placed its layers."""

    @classmethod
    def of(cls, note: ViewNote, frames: Floats, textures: Mapping[str, Texture]) -> "View":
        frames = between(frames, note.flip_span_s)
        lit_s = frames[:, tables.TIME] + note.panel_delay_s
        on_screen = frames[np.maximum(np.searchsorted(lit_s, note.grid_s, side="right") - 1, 0)]
        scenes = {scene_id: Scene.from_json(text, textures) for scene_id, text in note.scenes.items()}
        return cls(note, scenes, on_screen[:, tables.FRAME_SCENE], on_screen[:, tables.FRAME_GAZE])


def between(rows: Floats, span_s: tuple[float, float]) -> Floats:
    """The rows of a sampled table in a span of time. Selection is by timestamp, never by arrival."""
    time_s = rows[:, tables.TIME]
    selected: Floats = rows[(time_s >= span_s[0]) & (time_s < span_s[1])]
    return selected
