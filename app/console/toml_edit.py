"""Changing a TOML file that a person wrote, keeping their comments and order."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from gazelock.paradigms.toml_file import read_toml


def read_text(path: Path) -> str:
    """Refuses a file that is not TOML, in the same words as the commands."""
    read_toml(path)
    return path.read_text("utf-8-sig")


def rewritten(text: str, values: Mapping[str, Any]) -> str:
    """`text`, changed as little as it takes to hold exactly `values`."""
    document = tomlkit.parse(text)
    _match(document, values)
    return tomlkit.dumps(document)


def _match(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key in [key for key in table if key not in values]:
        del table[key]
    for key, value in values.items():
        old: Any = table.get(key)
        if isinstance(value, Mapping) and isinstance(old, MutableMapping):
            _match(old, value)
        elif _are_tables(value) and _are_tables(old):
            del old[len(value) :]
            for old_item, item in zip(old, value, strict=False):
                _match(old_item, item)
            for item in value[len(old) :]:
                old.append(item)
        elif old != value or isinstance(old, bool) != isinstance(value, bool):
            table[key] = value


def _are_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, Mapping) for item in value)
