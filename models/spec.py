"""What `--model` names: a shipped network, a lab's module, or a file that adjusts either."""

import re
from pathlib import Path

from pydantic import Field

from gazelock.paradigms.errors import GazelockError, Settings, validated
from gazelock.paradigms.toml_file import read_toml


class NetworkSpec(Settings):
    name: str = Field(pattern=r"^[\w.+-]+$", description="What its rows are called")
    network: str = Field(description="A shipped network, or FILE.py:NAME")
    weights: str = Field("", description="In place of the shipped ones")
    instance: int = Field(0, ge=0)
    noise_sd: float | None = Field(None, ge=0, description="Receptor noise, in place of the network's own")
    matched_to: dict[str, str | float] = Field(default_factory=dict, description="How that noise was fitted")

    @property
    def is_users_code(self) -> bool:
        return ".py:" in self.network

    @property
    def is_shipped(self) -> bool:
        """Only these are loaded on a recording's word. Anything else has to be named by the user."""
        return not self.is_users_code and not self.weights


def parse_model(text: str) -> NetworkSpec:
    path = Path(text)
    if path.suffix.lower() == ".toml":
        if not path.is_file():
            raise GazelockError(f"There is no model file {path}. Check the path.")
        values = {"name": re.sub(r"[^\w.+-]", "_", path.stem), **read_toml(path)}
        spec = validated(NetworkSpec, values, f"Model '{path}'")
        network = str(path.parent / spec.network) if spec.is_users_code else spec.network
        return spec.model_copy(
            update={"network": network, "weights": spec.weights and str(path.parent / spec.weights)}
        )
    if path.suffix.lower() == ".py":
        raise GazelockError(f"Name the module in that file too: --model {text}:NAME.")
    return validated(NetworkSpec, {"name": text.rpartition(":")[2], "network": text}, f"Model '{text}'")
