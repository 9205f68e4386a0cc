"""Finding a paradigm by its name, or in a lab's own file."""

import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Final

from gazelock.paradigms.discovery import modules_with, subclasses_in
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.paradigm import Paradigm

# A module here whose class has a `name`, which is the module's own with hyphens. The default comes first.
BUILT_IN: Final = tuple(
    sorted(
        (module.replace("_", "-") for module in modules_with(Path(__file__).parent, '    name = "{name}"')),
        key=lambda name: name != "stabilization",
    )
)


def find_paradigm(name: str, source: str = "") -> type[Paradigm]:
    """A built-in paradigm, or the one defined by `source`, the text of the user's file `name`."""
    if source:
        module = run_source(name, source)
    elif name in BUILT_IN:
        module = importlib.import_module(f"gazelock.paradigms.{name.replace('-', '_')}")
    else:
        raise GazelockError(
            f"'{name}' is not a built-in paradigm, a protocol (.toml) or a paradigm file (.py). "
            + suggest(name, BUILT_IN)
        )
    defined = subclasses_in(module, Paradigm)
    if len(defined) != 1:
        raise GazelockError(f"{name} must define exactly one subclass of Paradigm; it has {len(defined)}.")
    missing = [part for part in ("name", "instructions", "keys", "level") if not hasattr(defined[0], part)]
    missing += [
        part for part in ("design", "task", "trial") if getattr(defined[0], part) is getattr(Paradigm, part)
    ]
    if missing:
        raise GazelockError(f"{name}: add {', '.join(missing)} to the class {defined[0].__name__}.")
    return defined[0]


def run_source(path: str, source: str) -> ModuleType:
    """Run a file that the user named, under a module name that collides with none."""
    name = f"gazelock_user_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    with blame_file(path):
        exec(compile(source, path, "exec"), vars(module))
    return module


@contextmanager
def blame_file(path: str) -> Iterator[None]:
    """Report an exception raised from a user's file by its line."""
    try:
        yield
    except SyntaxError as error:
        raise GazelockError(f"{path}, line {error.lineno}: {error.msg}. Fix that line.") from None
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        if not lines:
            raise
        raise GazelockError(f"{path}, line {lines[-1]}: {type(error).__name__}: {error}") from None
