"""Which observers exist and what each can do. Asking imports no torch."""

import importlib
import json
from pathlib import Path
from typing import Final

from gazelock.models.observer import Observer
from gazelock.models.spec import NetworkSpec
from gazelock.paradigms.discovery import modules_with
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.paradigm import Task

STAND_IN: Final = "simulated"
# The kinds of task that the simulated observer knows, and the hints that each needs.
STAND_INS: Final = {
    "tilt": ("frequencies_cpd",),
    "vernier": ("offsets_arcmin",),
    "displacement": (),
    "naming": ("size_deg", "shift_deg"),
    "matching": ("size_deg",),
}
# Models answer by position in the list, so for these kinds its order is fixed.
RESPONSES: Final[dict[str, list[tuple[str, ...]]]] = {
    "tilt": [("left", "right")],
    "vernier": [("below", "above"), ("below", "same", "above")],
    "displacement": [("backward", "forward")],
}
# Each is a module here with `load`. One that `train` knows has `RECIPES` in `training/`, under its name.
NETWORKS: Final = tuple(name.replace("_", "-") for name in modules_with(Path(__file__).parent, "def load("))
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


def require_known_responses(task: Task) -> None:
    if task.kind in RESPONSES and task.responses not in RESPONSES[task.kind]:
        allowed = " or ".join(map(str, RESPONSES[task.kind]))
        raise GazelockError(f"A '{task.kind}' task must have the responses {allowed}, in that order.")


def require_stand_in(task: Task) -> None:
    if task.kind not in STAND_INS:
        raise GazelockError(
            f"The simulated observer cannot do a '{task.kind}' task; it knows: {', '.join(STAND_INS)}. "
            "Use one of those kinds, or run it with a person."
        )
    for hint in STAND_INS[task.kind]:
        if not task.hints.get(hint):
            raise GazelockError(
                f"For a '{task.kind}' task the simulated observer needs '{hint}'. Add it to `hints`."
            )


def load_stand_in(task: Task) -> Observer:
    require_stand_in(task)
    module = importlib.import_module(f"gazelock.models.simulated.{task.kind}")
    observer: Observer = getattr(module, f"{task.kind.title()}Observer")(task)
    return observer
