"""Which observers exist and what each can do. Asking imports no torch."""

import importlib
from typing import Final, NamedTuple

from gazelock.models.observer import Observer
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.paradigm import Task

STAND_IN: Final = "simulated"


class Entry(NamedTuple):
    module: str
    factory: str
    task_kinds: tuple[str, ...]


NETWORKS: Final = {"femnet": Entry("femnet", "FemNetObserver", ("tilt",))}
STAND_INS: Final = (
    Entry("simulated.tilt", "TiltObserver", ("tilt",)),
    Entry("simulated.vernier", "VernierObserver", ("vernier",)),
    Entry("simulated.displacement", "DisplacementObserver", ("displacement",)),
    Entry("simulated.naming", "NamingObserver", ("naming",)),
    Entry("simulated.matching", "MatchingObserver", ("matching",)),
)


def require_network(name: str, task: Task) -> Entry:
    if name not in NETWORKS:
        raise GazelockError(f"There is no network '{name}'. {suggest(name, [*NETWORKS, 'none'])}")
    if task.kind not in NETWORKS[name].task_kinds:
        able = [other for other, entry in NETWORKS.items() if task.kind in entry.task_kinds]
        remedy = f"These can: {', '.join(able)}." if able else "No shipped network can; leave out --model."
        raise GazelockError(f"The network '{name}' cannot do a '{task.kind}' task. {remedy}")
    return NETWORKS[name]


def require_stand_in(task: Task) -> Entry:
    for entry in STAND_INS:
        if task.kind in entry.task_kinds:
            return entry
    kinds = ", ".join(kind for entry in STAND_INS for kind in entry.task_kinds)
    raise GazelockError(
        f"The simulated observer cannot do a '{task.kind}' task; it knows: {kinds}. "
        "Use one of those kinds, or run it with a person."
    )


def load_observer(name: str, task: Task) -> Observer:
    entry = require_stand_in(task) if name == STAND_IN else require_network(name, task)
    observer: Observer = getattr(importlib.import_module(f"gazelock.models.{entry.module}"), entry.factory)(
        task
    )
    return observer
