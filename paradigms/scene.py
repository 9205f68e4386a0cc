"""What is on the screen, as immutable data in degrees. The display and the retina both resolve it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats, Point

Gain: TypeAlias = tuple[Point, Point]

ON_SCREEN: Final[Gain] = ((0.0, 0.0), (0.0, 0.0))
MAX_LAYERS: Final = 8
LUMINANCE_OF_RGB: Final = np.array([0.2126, 0.7152, 0.0722], np.float32)
MAX_TEXELS_A_SIDE: Final = 2048


class Texture:
    """Luminance to add to the background, in fractions of the display's range. Row 0 is the top.

    Values lie at texel centres, are interpolated linearly between them and fall to zero outside.
    A third axis, if there is one, is red, green and blue.
    """

    def __init__(self, texels: ArrayLike, size_deg: Point) -> None:
        # Half precision is what is stored, so every renderer starts from the same numbers.
        self.stored = np.ascontiguousarray(texels, dtype=np.float16)
        self.texels: Floats = self.stored.astype(np.float32)
        self.size_deg: Point = (float(size_deg[0]), float(size_deg[1]))
        shape = self.stored.shape
        is_image = (
            len(shape) >= 2 and shape[2:] in ((), (3,)) and 0 < min(shape) <= max(shape) <= MAX_TEXELS_A_SIDE
        )
        if not is_image or not np.isfinite(self.texels).all():
            raise GazelockError(
                f"A texture must be a grey or RGB array of finite numbers, "
                f"at most {MAX_TEXELS_A_SIDE} a side; this one has shape {shape}."
            )
        self.texels.flags.writeable = False
        digest = hashlib.sha256(repr((shape, self.size_deg)).encode())
        digest.update(self.stored.data)
        self.id = digest.hexdigest()[:32]

    @cached_property
    def grey(self) -> Floats:
        return self.texels if self.texels.ndim == 2 else self.texels @ LUMINANCE_OF_RGB


@dataclass(frozen=True)
class Layer:
    """A texture centred at `at_deg + gain @ gaze`."""

    texture: Texture
    at_deg: Point = (0.0, 0.0)
    amplitude: float = 1.0
    gain: Gain = ON_SCREEN
    spotlight_deg: float = 0.0
    """If set, the layer shows only around the gaze, fading out between 0.5 and 1.5 times this radius."""

    def stabilized(self, gain: float | Gain, gaze_deg: Point) -> "Layer":
        """This layer, where it is now while the gaze is at `gaze_deg`, and following the gaze from there."""
        (xx, xy), (yx, yy) = gain if isinstance(gain, tuple) else ((gain, 0.0), (0.0, gain))
        x_deg, y_deg = self.centre_deg(gaze_deg)
        at_deg = (x_deg - xx * gaze_deg[0] - xy * gaze_deg[1], y_deg - yx * gaze_deg[0] - yy * gaze_deg[1])
        return replace(self, at_deg=at_deg, gain=((xx, xy), (yx, yy)))

    def centre_deg(self, gaze_deg: Point) -> Point:
        (xx, xy), (yx, yy) = self.gain
        x_deg, y_deg = gaze_deg
        return self.at_deg[0] + xx * x_deg + xy * y_deg, self.at_deg[1] + yx * x_deg + yy * y_deg


@dataclass(frozen=True)
class Scene:
    """Layers summed in linear luminance on a background. `text` is for people; no retina renders it."""

    layers: tuple[Layer, ...] = ()
    background: float = 0.5
    text: str = ""

    def __post_init__(self) -> None:
        if len(self.layers) > MAX_LAYERS:
            raise GazelockError(f"A scene holds at most {MAX_LAYERS} layers; merge some into one texture.")

    @cached_property
    def json(self) -> str:
        layers = [{**vars(layer), "texture": layer.texture.id} for layer in self.layers]
        return json.dumps({"background": self.background, "text": self.text, "layers": layers}, default=float)

    @cached_property
    def id(self) -> int:
        """A content hash, short enough to be exact in a float64 or a spreadsheet."""
        return int(hashlib.sha256(self.json.encode()).hexdigest()[:12], 16)

    @classmethod
    def from_json(cls, text: str, textures: Mapping[str, Texture]) -> "Scene":
        fields = json.loads(text)
        layers = tuple(
            Layer(
                **{
                    **{name: _tuples(value) for name, value in layer.items()},
                    "texture": textures[layer["texture"]],
                }
            )
            for layer in fields["layers"]
        )
        return cls(layers, fields["background"], fields["text"])


def spotlight(distance_in_radii: Floats) -> Floats:
    """GLSL's `1 - smoothstep(0.5, 1.5, distance)`."""
    fade = np.clip(distance_in_radii - 0.5, 0, 1)
    weight: Floats = 1 - fade**2 * (3 - 2 * fade)
    return weight


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
