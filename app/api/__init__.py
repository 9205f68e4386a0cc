"""gazelock from Python. The command line is a thin layer over these functions.

Each raises `GazelockError` for input that it cannot use.
"""

from gazelock.app.api.checking import check
from gazelock.app.api.exporting import export
from gazelock.app.api.importing import import_gaze
from gazelock.app.api.networks import match, reproduce, train
from gazelock.app.api.replaying import replay, replay_many
from gazelock.app.api.reporting import comparison, plan_study, report, results
from gazelock.app.api.sessions import run, simulate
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
    "train",
]
