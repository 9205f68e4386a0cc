"""The retina: what a lattice of receptors catches as scenes and the eye move.

Layers move rigidly, so each is rendered once on a canvas finer than the lattice, and a time bin is a
weighted sum of the canvas's shifted samplings. Rendering every millisecond would cost thirty times more.
"""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse, special

from gazelock.paradigms.errors import Settings
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.scene import Layer, Scene
from gazelock.paradigms.view import GRID_S, View

FINEST_CANVAS_STEP_DEG: Final = 0.25 * ARCMIN_DEG


class Lattice(Settings):
    """A square grid of receptors centred on the line of sight."""

    rows: int = Field(ge=1, le=1024)
    columns: int = Field(ge=1, le=1024)
    spacing_deg: float = Field(gt=0)
    blur_deg: float = Field(ge=0, description="SD of each receptor's Gaussian aperture")
    step_s: float = Field(ge=GRID_S, description="Time over which light is averaged")
    noise_sd: float = Field(0, ge=0, description="Added to each receptor in each step, in luminance")

    def step_of(self, grid_steps: int) -> NDArray[np.intp]:
        """The time step that each point of a view's grid falls in. The last takes up any remainder."""
        steps = max(1, round(grid_steps * GRID_S / self.step_s))
        step = ((np.arange(grid_steps) + 0.5) * GRID_S / self.step_s).astype(np.intp)
        return np.minimum(step, steps - 1)


def sample_scene(scene: Scene, gaze_deg: tuple[float, float], x_deg: Floats, y_deg: Floats) -> Floats:
    """The scene's luminance at points of the screen, when it is drawn for `gaze_deg`."""
    luminance = np.full((len(y_deg), len(x_deg)), scene.background, np.float32)
    for layer in scene.layers:
        centre_x_deg, centre_y_deg = layer.centre_deg(gaze_deg)
        luminance += sample_layer(layer, x_deg - centre_x_deg, y_deg - centre_y_deg, 0.0)
    return luminance


def sample_layer(layer: Layer, x_deg: Floats, y_deg: Floats, blur_deg: float) -> Floats:
    """A layer's luminance on a grid of points measured from its centre, through a Gaussian aperture."""
    texels = layer.texture.texels
    width_deg, height_deg = layer.texture.size_deg
    across = _texel_weights(x_deg, texels.shape[1], width_deg, blur_deg)
    down = _texel_weights(-y_deg, texels.shape[0], height_deg, blur_deg)
    luminance: Floats = np.float32(layer.amplitude) * (down @ texels @ across.T)
    return luminance


def _texel_weights(at_deg: Floats, texels: int, size_deg: float, blur_deg: float) -> Floats:
    """How much each texel gives to each point: linear interpolation convolved with the aperture."""
    at = at_deg * texels / size_deg + (texels - 1) / 2
    blur = blur_deg * texels / size_deg
    reach = 1 + math.ceil(4 * blur)
    nearby = np.floor(at).astype(np.intp)[:, None] + np.arange(-reach, reach + 2)
    distance = nearby - at[:, None]
    # The interpolation's tent is the second difference of a ramp, and a blurred ramp has a closed form.
    if blur > 0:
        ramp = distance * special.ndtr(distance / blur)
        ramp += blur * np.exp(-((distance / blur) ** 2) / 2) / math.sqrt(2 * math.pi)
    else:
        ramp = np.maximum(distance, 0)
    weights = np.zeros((len(at), texels + 1), np.float32)
    inner = nearby[:, 1:-1]
    spare_column = texels
    columns = np.where((inner >= 0) & (inner < texels), inner, spare_column)
    weights[np.arange(len(at))[:, None], columns] = np.diff(ramp, 2, axis=1)
    return weights[:, :texels]


def render(view: View, eye_deg: Floats, lattice: Lattice, part: slice | None = None) -> Floats:
    """Luminance at each receptor in each time step, (steps, rows, columns), with row 0 at the top.

    `eye_deg` is the eye's path on the view's grid. While it is NaN the eye is shut and sees only the
    background. `part` renders some of the grid as one step.
    """
    scene_ids, drawn_for_deg = view.scene_ids, view.drawn_for_deg
    step = lattice.step_of(len(scene_ids))
    if part is not None:
        scene_ids, drawn_for_deg, eye_deg = scene_ids[part], drawn_for_deg[part], eye_deg[part]
        step = np.zeros(len(scene_ids), np.intp)
    share = 1 / np.bincount(step)[step]
    movie = np.zeros((step[-1] + 1, lattice.rows, lattice.columns), np.float32)
    is_open = np.isfinite(eye_deg).all(axis=1)
    for scene_id, scene in view.scenes.items():
        shown = scene_ids == scene_id
        background = scene.background * np.bincount(step[shown], share[shown], len(movie))
        movie += background.astype(np.float32)[:, None, None]
        seen = shown & is_open
        for gain, layers in groupby(scene.layers, lambda layer: layer.gain):
            looking_at_deg = eye_deg[seen] - drawn_for_deg[seen] @ np.transpose(gain)
            _add_rigid_layers(movie, list(layers), looking_at_deg, step[seen], share[seen], lattice)
    return movie


def _add_rigid_layers(
    movie: Floats,
    layers: Sequence[Layer],
    looking_at_deg: Floats,
    step: NDArray[np.intp],
    share: Floats,
    lattice: Lattice,
) -> None:
    half_field_deg = np.array([lattice.columns - 1, lattice.rows - 1]) * lattice.spacing_deg / 2
    in_sight = np.zeros(len(step), bool)
    for layer in layers:
        reach_deg = half_field_deg + np.divide(layer.texture.size_deg, 2) + 4 * lattice.blur_deg + ARCMIN_DEG
        in_sight |= (np.abs(looking_at_deg - layer.at_deg) < reach_deg).all(axis=1)
    if not in_sight.any():
        return
    looking_at_deg, step, share = looking_at_deg[in_sight], step[in_sight], share[in_sight]

    # The canvas starts at the top left of all that is looked at, so a still image is sampled exactly.
    corner_deg = np.array([looking_at_deg[:, 0].min(), looking_at_deg[:, 1].max()])
    moved_deg = np.abs(looking_at_deg - corner_deg)
    cell_limit_deg = max(0.9 * lattice.blur_deg, FINEST_CANVAS_STEP_DEG)
    cells_per_receptor = math.ceil(lattice.spacing_deg / cell_limit_deg) if moved_deg.max() > 1e-9 else 1
    cell_deg = lattice.spacing_deg / cells_per_receptor
    cell, fraction = np.divmod(moved_deg / cell_deg, 1)
    last_x, last_y = cell.max(axis=0).astype(int) + 1
    span_x, span_y = (
        (lattice.columns - 1) * cells_per_receptor + 1,
        (lattice.rows - 1) * cells_per_receptor + 1,
    )
    x_deg = corner_deg[0] - half_field_deg[0] + np.arange(last_x + span_x) * cell_deg
    y_deg = corner_deg[1] + half_field_deg[1] - np.arange(last_y + span_y) * cell_deg
    canvas = np.zeros((len(y_deg), len(x_deg)), np.float32)
    for layer in layers:
        canvas += sample_layer(layer, x_deg - layer.at_deg[0], y_deg - layer.at_deg[1], lattice.blur_deg)

    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[:, None]
    weight = share * np.where(corners, fraction, 1 - fraction).prod(axis=2)
    shifts, shift_index = np.unique((cell.astype(np.intp) + corners) @ (1, last_x + 1), return_inverse=True)
    samplings = sliding_window_view(canvas, (span_y, span_x))[..., ::cells_per_receptor, ::cells_per_receptor]
    dwell = sparse.csr_array(
        (weight.ravel().astype(np.float32), (np.tile(step, 4), shift_index.ravel())),
        (len(movie), len(shifts)),
    )
    movie += (dwell @ samplings[np.divmod(shifts, last_x + 1)].reshape(len(shifts), -1)).reshape(movie.shape)
