"""Shipped weights: a safetensors file, with a card that says how it was made."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from safetensors.torch import load, save
from torch import nn

FOLDER: Final = Path(__file__).parent / "trained"


def load_weights(network: nn.Module, name: str) -> str:
    """Returns the SHA-256 of the very bytes that were loaded."""
    data = (FOLDER / f"{name}.safetensors").read_bytes()
    network.load_state_dict(load(data))
    network.eval().requires_grad_(False)
    return hashlib.sha256(data).hexdigest()


def save_weights(network: nn.Module, card: Mapping[str, Any], path: Path) -> None:
    data = save(network.state_dict())
    path.write_bytes(data)
    card = {**card, "sha256": hashlib.sha256(data).hexdigest()}
    path.with_suffix(".json").write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")
