"""Finding what a package or a module defines, so that a new part needs no entry in a list."""

from pathlib import Path
from types import ModuleType
from typing import TypeVar

Base = TypeVar("Base")


def modules_with(folder: Path, line_start: str) -> list[str]:
    """Those with a line that starts so. In it, `{name}` stands for the module's name, with hyphens.

    They are read and not run, since some take seconds to import.
    """
    return [
        path.stem
        for path in sorted(folder.glob("[a-z]*.py"))
        if f"\n{line_start.format(name=path.stem.replace('_', '-'))}".encode() in path.read_bytes()
    ]


def subclasses_in(module: ModuleType, base: type[Base]) -> list[type[Base]]:
    """Those that it defines, and not those that it imports."""
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value is not base
        and value.__module__ == module.__name__
    ]
