"""Finding a tracker's driver: a module of this package, or a lab's own file."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from gazelock.hardware import trackers
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms.catalog import run_source
from gazelock.paradigms.discovery import subclasses_in
from gazelock.paradigms.errors import GazelockError, suggest, validated


@cache
def shipped_trackers() -> dict[str, type[TrackerSettings]]:
    """By kind, which is the name of the driver's module."""
    modules = {
        found.name: importlib.import_module(f"{trackers.__name__}.{found.name}")
        for found in pkgutil.iter_modules(trackers.__path__)
        if not found.ispkg
    }
    defined = {name: subclasses_in(module, TrackerSettings) for name, module in modules.items()}
    return {name: kinds[0] for name, kinds in defined.items() if kinds}


def tracker_settings(values: Mapping[str, Any], what: str) -> TrackerSettings:
    kind = str(values.get("kind", ""))
    if kind.lower().endswith(".py"):
        return validated(_users_driver(Path(kind)), values, what)
    if kind not in shipped_trackers():
        raise GazelockError(f"{what}: 'kind' cannot be '{kind}'. {suggest(kind, shipped_trackers())}")
    return validated(shipped_trackers()[kind], values, what)


def _users_driver(path: Path) -> type[TrackerSettings]:
    if not path.is_file():
        raise GazelockError(f"There is no driver {path}. Check the tracker's 'kind'.")
    kinds = subclasses_in(run_source(str(path), path.read_text("utf-8-sig", "replace")), TrackerSettings)
    if len(kinds) != 1:
        raise GazelockError(
            f"{path} must define exactly one subclass of TrackerSettings; it has {len(kinds)}."
        )
    return kinds[0]
