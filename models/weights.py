"""Weights: a safetensors file, with a card beside it that says how it was made."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from gazelock.paradigms.errors import GazelockError


def load_weights(network: nn.Module, path: Path) -> str:
    """Returns the SHA-256 of the very bytes that were loaded."""
    data = path.read_bytes()
    try:
        network.load_state_dict(load(data))
    except (SafetensorError, RuntimeError) as error:
        raise GazelockError(
            f"{path} does not hold this network's weights ({str(error)[:200]}). "
            "Use a file from `gazelock train`."
        ) from None
    return hashlib.sha256(data).hexdigest()


def save_weights(network: nn.Module, card: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Returns the card as written, with the weights' hash."""
    data = save({name: values.cpu().contiguous() for name, values in network.state_dict().items()})
    path.write_bytes(data)
    card = {**card, "sha256": hashlib.sha256(data).hexdigest()}
    path.with_suffix(".json").write_text(json.dumps(card, indent=2) + "\n", encoding="utf-8")
    return dict(card)
