"""A trial's textures as a message."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gazelock.paradigms.scene import Texture


def pack_textures(textures: Iterable[Texture]) -> dict[str, Any]:
    return {t.id: [t.stored.shape, t.size_deg, base64.b64encode(t.stored.data).decode()] for t in textures}


def unpack_textures(packed: Mapping[str, Any]) -> dict[str, Texture]:
    return {
        name: Texture(np.frombuffer(base64.b64decode(data), np.float16).reshape(shape), size_deg)
        for name, (shape, size_deg, data) in packed.items()
    }
