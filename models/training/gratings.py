"""Gratings in noise as femnet's retina catches them, for whole batches of episodes at once."""

from typing import Final, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gazelock.models.femnet import LATTICE
from gazelock.models.retina import sample_layer
from gazelock.paradigms import grating_task, patterns
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.scene import Layer, Texture
from gazelock.paradigms.stabilization import Stabilization

CELLS_PER_RECEPTOR: Final = 8
# How many receptor spacings the eye may be from the stimulus's centre.
RANGE: Final = 10
CELL_DEG: Final = LATTICE.spacing_deg / CELLS_PER_RECEPTOR
SUBSTEPS: Final = 5
PHASES: Final = 8
# Eyes that do not move, so that the network learns all that a still image can tell.
STILL_SHARE: Final = 0.15
# The paradigm's two frequencies get most of the training; the rest let a user choose others.
FREQUENCY_WEIGHTS: Final = {2: 1, 3: 1, 4: 10, 5: 1, 6: 1, 7: 1, 8: 1, 9: 1, 10: 1, 11: 20, 12: 1, 13: 1}


class Episodes(NamedTuple):
    grating: NDArray[np.intp]
    noise: NDArray[np.intp]
    grating_amplitude: Floats
    noise_amplitude: Floats
    start_deg: Floats
    label: NDArray[np.intp]


class GratingWorld:
    def __init__(self, rng: np.random.Generator, noise_patches: int) -> None:
        self._rng, self._noise_patches = rng, noise_patches
        self._defaults = Stabilization()
        sd_deg = self._defaults.window_sd_deg
        self._gratings = _glimpses(
            [
                patterns.gabor(sf_cpd, tilt_deg, phase / PHASES, sd_deg)
                for sf_cpd in FREQUENCY_WEIGHTS
                for tilt_deg in grating_task.TILT_DEG.values()
                for phase in range(PHASES)
            ]
        )
        bands_cpd = (grating_task.NOISE_OVER_LOW_CPD, grating_task.NOISE_UNDER_HIGH_CPD)
        self._noises = _glimpses(
            [patterns.noise_patch(rng, *band, sd_deg) for band in bands_cpd for _ in range(noise_patches)]
        )

    def draw(self, count: int, contrast_range: tuple[float, float], sf_cpd: int | None = None) -> Episodes:
        rng, frequencies = self._rng, np.array(list(FREQUENCY_WEIGHTS))
        weights = np.array(list(FREQUENCY_WEIGHTS.values())) if sf_cpd is None else frequencies == sf_cpd
        frequency = rng.choice(len(frequencies), count, p=weights / weights.sum())
        label = rng.integers(2, size=count)
        is_high = frequencies[frequency] > 7
        contrast = np.exp(
            rng.uniform(np.log(contrast_range[0]), np.log(contrast_range[1]), count)
        ) * np.where(is_high, 1, 4 / 3)
        background = self._defaults.background
        return Episodes(
            grating=(frequency * 2 + label) * PHASES + rng.integers(PHASES, size=count),
            noise=is_high * self._noise_patches + rng.integers(self._noise_patches, size=count),
            grating_amplitude=(background * contrast).astype(np.float32),
            noise_amplitude=(background * self._defaults.noise_rms * rng.uniform(-1, 1, count)).astype(
                np.float32
            )
            * 1.5,
            start_deg=rng.normal(0, 8 * ARCMIN_DEG, (count, 2)),
            label=label,
        )

    def drift_deg(self, count: int, steps: int) -> Floats:
        """(count, steps, substeps, 2): random walks over the range of human drift, with microsaccades."""
        rng, substep_s = self._rng, LATTICE.step_s / SUBSTEPS
        shape = (count, steps * SUBSTEPS, 2)
        diffusion_arcmin2_per_s = np.exp(rng.uniform(np.log(3), np.log(60), (count, 1, 1)))
        moves = np.sqrt(2 * diffusion_arcmin2_per_s * substep_s) * rng.standard_normal(shape)
        jumps = (rng.random((*shape[:2], 1)) < 0.7 * substep_s) * rng.normal(0, 6, shape)
        moves += (jumps + np.roll(jumps, 1, axis=1)) / 2
        moves *= rng.random((count, 1, 1)) > STILL_SHARE
        path_deg: Floats = np.cumsum(moves, axis=1).reshape(count, steps, SUBSTEPS, 2) * ARCMIN_DEG
        return path_deg

    def see(self, episodes: Episodes, moved_deg: Floats) -> Floats:
        """Noisy luminance (count, steps, rows, columns) along paths of (count, steps, substeps, 2)."""
        cells = np.rint((episodes.start_deg[:, None, None] + moved_deg) * (1, -1) / CELL_DEG).astype(np.intp)
        limit = RANGE * CELLS_PER_RECEPTOR
        whole, part = np.divmod(np.clip(cells, -limit, limit) + limit, CELLS_PER_RECEPTOR)
        where = (part[..., 1], part[..., 0], whole[..., 1], whole[..., 0])
        shape = (*moved_deg.shape[:2], LATTICE.rows, LATTICE.columns)
        luminance = self._defaults.background + LATTICE.noise_sd * self._rng.standard_normal(
            shape, np.float32
        )
        for glimpses, index, amplitude in (
            (self._gratings, episodes.grating, episodes.grating_amplitude),
            (self._noises, episodes.noise, episodes.noise_amplitude),
        ):
            luminance += amplitude[:, None, None, None] * glimpses[(index[:, None, None], *where)].mean(
                axis=2
            )
        return luminance


def _glimpses(textures: list[Texture]) -> Floats:
    """Each texture at every eye position, indexed by texture, fine y and x, then coarse y and x."""
    side = LATTICE.rows + 2 * RANGE
    axis_deg = np.arange(side * CELLS_PER_RECEPTOR) * CELL_DEG - (side - 1) / 2 * LATTICE.spacing_deg
    canvases = np.stack(
        [sample_layer(Layer(texture), axis_deg, -axis_deg, LATTICE.blur_deg) for texture in textures]
    )
    split = canvases.reshape(-1, side, CELLS_PER_RECEPTOR, side, CELLS_PER_RECEPTOR).transpose(0, 2, 4, 1, 3)
    return sliding_window_view(sliding_window_view(split.copy(), LATTICE.rows, 3), LATTICE.columns, 4)
