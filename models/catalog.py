"""Which observers exist and what each can do. Asking imports no torch."""

import importlib
import json
from pathlib import Path
from typing import Final

from gazelock.models.observer import Observer
from gazelock.models.spec import NetworkSpec
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.paradigm import Task

STAND_IN: Final = "simulated"
STAND_INS: Final = ("tilt", "vernier", "displacement", "naming", "matching")
# Each has a module `models/NAME.py` with `load`, and one `models/training/NAME.py` with `RECIPES`.
NETWORKS: Final = ("femnet", "cd-cnn", "gain-field", "convlstm")
TRAINED: Final = Path(__file__).parent / "trained"


def module_name(network: str) -> str:
    return network.replace("-", "_")


def _can_do(weights: Path, network: str, task: Task) -> bool:
    card = json.loads(weights.with_suffix(".json").read_text(encoding="utf-8"))
    known = card.get("responses", task.responses)
    return (card.get("network"), card.get("task")) == (network, task.kind) and set(task.responses) <= set(
        known
    )


def shipped_weights(network: str, task: Task) -> Path | None:
    return next(
        (path for path in sorted(TRAINED.glob("*.safetensors")) if _can_do(path, network, task)), None
    )


def require_weights(spec: NetworkSpec, task: Task) -> Path:
    """For a shipped architecture: the weights that do this task."""
    if spec.network not in NETWORKS:
        raise GazelockError(
            f"'{spec.network}' is not a shipped network, a model file (.toml) or FILE.py:NAME. "
            + suggest(spec.network, [*NETWORKS, "none"])
        )
    if spec.weights:
        path = Path(spec.weights)
        if not path.is_file() or not path.with_suffix(".json").is_file():
            raise GazelockError(f"{path} or its card (.json) is missing. Keep the two together.")
        if not _can_do(path, spec.network, task):
            raise GazelockError(
                f"{path} is not a {spec.network} trained for this '{task.kind}' task. See its card."
            )
        return path
    if found := shipped_weights(spec.network, task):
        return found
    able = [other for other in NETWORKS if shipped_weights(other, task)]
    remedy = (
        f"These can: {', '.join(able)}." if able else "No shipped network can; use --model none, or your own."
    )
    raise GazelockError(f"The network '{spec.network}' cannot do this '{task.kind}' task. {remedy}")


def require_stand_in(task: Task) -> None:
    if task.kind not in STAND_INS:
        raise GazelockError(
            f"The simulated observer cannot do a '{task.kind}' task; it knows: {', '.join(STAND_INS)}. "
            "Use one of those kinds, or run it with a person."
        )


def load_stand_in(task: Task) -> Observer:
    require_stand_in(task)
    module = importlib.import_module(f"gazelock.models.simulated.{task.kind}")
    observer: Observer = getattr(module, f"{task.kind.title()}Observer")(task)
    return observer
