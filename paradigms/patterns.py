"""Textures that paradigms share. Each peaks at or is scaled to 1; a layer's amplitude sets the contrast."""

import math
from functools import lru_cache
from typing import Final

import numpy as np
from scipy import fft

from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.scene import Texture

PATCH_TEXELS: Final = 256
PATCH_SIZE_IN_SDS: Final = 6
NOISE_PEAK_IN_RMS: Final = 4


def _axis_deg(size_deg: float, texels: int) -> Floats:
    return (np.arange(texels) - (texels - 1) / 2) * size_deg / texels


@lru_cache(maxsize=32)
def dot(diameter_deg: float) -> Texture:
    """A disc with a soft rim, so that it does not shimmer as it crosses pixels."""
    size_deg = 1.5 * diameter_deg
    axis = _axis_deg(size_deg, 48) / diameter_deg
    radius = np.hypot(axis[:, None], axis)
    return Texture(np.clip(0.5 + (0.5 - radius) / 0.25, 0, 1), (size_deg, size_deg))


@lru_cache(maxsize=8)
def _window(sd_deg: float) -> Floats:
    """A Gaussian, lowered to meet zero at the patch's edge, which would otherwise show."""
    axis = _axis_deg(PATCH_SIZE_IN_SDS, PATCH_TEXELS)
    edge = math.exp(-((PATCH_SIZE_IN_SDS / 2) ** 2) / 2)
    window: Floats = np.maximum(np.exp(-(axis[:, None] ** 2 + axis**2) / 2) - edge, 0) / (1 - edge)
    return window.astype(np.float32)


@lru_cache(maxsize=128)
def gabor(sf_cpd: float, tilt_deg: float, phase_cycles: float, sd_deg: float) -> Texture:
    """A grating whose bars lean `tilt_deg` clockwise from vertical."""
    size_deg = PATCH_SIZE_IN_SDS * sd_deg
    axis_deg = _axis_deg(size_deg, PATCH_TEXELS)
    x_cpd, y_cpd = sf_cpd * math.cos(math.radians(tilt_deg)), -sf_cpd * math.sin(math.radians(tilt_deg))
    carrier = np.cos(2 * np.pi * (x_cpd * axis_deg - y_cpd * axis_deg[:, None] + phase_cycles))
    # Linear interpolation costs a little contrast; give it back so that the stated contrast is shown.
    kept = float(np.prod(np.sinc(np.array([x_cpd, y_cpd]) * size_deg / PATCH_TEXELS) ** 2))
    return Texture(carrier * _window(sd_deg) / kept, (size_deg, size_deg))


@lru_cache(maxsize=16)
def _noise_spectrum(lowest_cpd: float, highest_cpd: float, size_deg: float) -> Floats:
    step_deg = size_deg / PATCH_TEXELS
    sf_cpd = np.hypot(fft.fftfreq(PATCH_TEXELS, step_deg)[:, None], fft.rfftfreq(PATCH_TEXELS, step_deg))
    in_band = (sf_cpd > 0) & (sf_cpd >= lowest_cpd) & (sf_cpd <= highest_cpd)
    spectrum: Floats = np.divide(1, sf_cpd, out=np.zeros_like(sf_cpd), where=in_band)
    return spectrum


def noise_patch(rng: np.random.Generator, lowest_cpd: float, highest_cpd: float, sd_deg: float) -> Texture:
    """Noise with 1/f² power inside the band and an RMS of 1, under the window that `gabor` uses."""
    size_deg = PATCH_SIZE_IN_SDS * sd_deg
    amplitude = _noise_spectrum(lowest_cpd, highest_cpd, size_deg)
    in_band = np.nonzero(amplitude)
    spectrum = np.zeros(amplitude.shape, np.complex64)
    spectrum[in_band] = amplitude[in_band] * (rng.standard_normal((len(in_band[0]), 2)) @ (1, 1j))
    noise = fft.irfft2(spectrum)
    patch = noise / noise.std() * _window(sd_deg)
    return Texture(np.clip(patch, -NOISE_PEAK_IN_RMS, NOISE_PEAK_IN_RMS), (size_deg, size_deg))


@lru_cache(maxsize=64)
def mask_patch(number: int, lowest_cpd: float, highest_cpd: float, sd_deg: float) -> Texture:
    """One of a fixed series of noise patches."""
    return noise_patch(np.random.default_rng(number), lowest_cpd, highest_cpd, sd_deg)


@lru_cache(maxsize=8)
def bar(length_deg: float, thickness_deg: float) -> Texture:
    """Horizontal, and Gaussian across with that width at half height, so it can be placed between pixels."""
    size_deg = (length_deg + 4 * thickness_deg, 4 * thickness_deg)
    across = np.exp2(-4 * _axis_deg(4, 32) ** 2)
    along = np.clip(0.5 + (length_deg / 2 - np.abs(_axis_deg(size_deg[0], 128))) / thickness_deg, 0, 1)
    return Texture(np.outer(across, along), size_deg)


@lru_cache(maxsize=8)
def ring(diameter_deg: float) -> Texture:
    """A light ring around a dark centre, which shows on any picture."""
    size_deg = 1.5 * diameter_deg
    axis = _axis_deg(size_deg, 48) / diameter_deg
    radius = np.hypot(axis[:, None], axis)
    inner, outer = (np.clip(0.5 + (edge - radius) / 0.08, 0, 1) for edge in (0.28, 0.5))
    return Texture(outer - 2 * inner, (size_deg, size_deg))
