"""gazelock from Python. The command line is a thin layer over these functions.

Each raises `GazelockError` for input that it cannot use.
"""

import importlib
from typing import TYPE_CHECKING, Any, Final

if TYPE_CHECKING:
    from gazelock.app.api.checking import check
    from gazelock.app.api.exporting import export
    from gazelock.app.api.importing import import_gaze
    from gazelock.app.api.networks import match, reproduce, train
    from gazelock.app.api.replaying import replay, replay_many
    from gazelock.app.api.reporting import comparison, plan_study, report, results
    from gazelock.app.api.sessions import run, simulate
    from gazelock.app.api.sweeping import simulate_many, train_many
    from gazelock.app.live.launch import RunResult
    from gazelock.app.storage import open_recording
    from gazelock.paradigms.errors import GazelockError

__all__ = [
    "GazelockError",
    "RunResult",
    "check",
    "comparison",
    "export",
    "import_gaze",
    "match",
    "open_recording",
    "plan_study",
    "replay",
    "replay_many",
    "report",
    "reproduce",
    "results",
    "run",
    "simulate",
    "simulate_many",
    "train",
    "train_many",
]

_HOMES: Final = {
    "app.api.checking": ("check",),
    "app.api.exporting": ("export",),
    "app.api.importing": ("import_gaze",),
    "app.api.networks": ("match", "reproduce", "train"),
    "app.api.replaying": ("replay", "replay_many"),
    "app.api.reporting": ("comparison", "plan_study", "report", "results"),
    "app.api.sessions": ("run", "simulate"),
    "app.api.sweeping": ("simulate_many", "train_many"),
    "app.live.launch": ("RunResult",),
    "app.storage": ("open_recording",),
    "paradigms.errors": ("GazelockError",),
}


def __getattr__(name: str) -> Any:
    """Each loads on first use, so that an import does not wait for the engine, nor a run for the report."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"gazelock.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
