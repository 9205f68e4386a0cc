"""The jobs that replay a folder of recordings, or sweep over values."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Final

from gazelock.app.jobs import MAX_JOBS, Job
from gazelock.app.replay.what_if import WhatIf
from gazelock.paradigms.errors import GazelockError, suggest, validated

OPTIONS_FILE: Final = "replay.json"
FLAGS: Final = {"models": "model", "layers": "layer", "settings": "set", "what_if": "what-if"}
DEFAULTS: Final = {"seed": 0, "device": "auto"}
PLAIN: Final = ("paradigm", "rig", "seed", "trials")


def plan_jobs(
    source: Path, out: Path, sweep: Mapping[str, Sequence[Any]], options: Mapping[str, Any]
) -> list[Job]:
    """Each combination of values gets a folder, so that the recordings in it make one group."""
    sources = _recordings(source)
    count = len(sources) * prod(map(len, sweep.values()))
    if not 0 < count <= MAX_JOBS:
        raise GazelockError(f"That makes {count} jobs. One command takes from 1 to {MAX_JOBS}.")
    folders: dict[Path, list[str]] = {}
    for values in product(*sweep.values()):
        chosen = dict(zip(sweep, values, strict=True))
        name = ",".join(re.sub(r"[^\w.+=-]", "_", f"{key}={value}") for key, value in chosen.items())
        if out / name in folders:
            raise GazelockError(f"Two values of the sweep would share the folder {name}. Give each once.")
        folders[out / name] = list(_arguments(_with_values(options, chosen)))
    for folder, arguments in folders.items():
        _refuse_other_outputs(folder, arguments)
    for folder, arguments in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OPTIONS_FILE).write_text(json.dumps(arguments), encoding="utf-8")
    return [
        Job(
            ["replay", str(path.absolute()), f"--out={folder / _name(path)}", *arguments],
            folder / _name(path),
        )
        for folder, arguments in folders.items()
        for path in sources
    ]


def _recordings(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    # A session that a crash left unfinished has only its spool.
    found = {*source.glob("*.h5"), *(spool.with_suffix("") for spool in source.glob("*.h5.spool"))}
    if not found:
        raise GazelockError(f"{source} is neither a recording nor a folder of them (*.h5). Check the path.")
    return sorted(found)


def _with_values(options: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(options)
    for key, value in chosen.items():
        if key == "model":
            merged["models"] = [value]
        elif key in PLAIN:
            merged[key] = value
        elif key in WhatIf.model_fields:
            merged["what_if"] = {**(merged.get("what_if") or {}), key: value}
        elif options.get("paradigm") or "paradigm" in chosen:
            merged["settings"] = {**(merged.get("settings") or {}), key: value}
        else:
            known = ["model", "seed", *WhatIf.model_fields]
            raise GazelockError(f"Without --paradigm there is no '{key}' to sweep. {suggest(key, known)}")
    validated(WhatIf, merged.get("what_if") or {}, "--what-if")
    return merged


def _arguments(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in sorted(options.items()):
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in sorted(value.items())]
        if value is not None and value != DEFAULTS.get(name):
            yield from (f"--{FLAGS.get(name, name)}={item}" for item in (value if name in FLAGS else [value]))


def _refuse_other_outputs(folder: Path, arguments: list[str]) -> None:
    """Skipping a file is right only if the same options made it."""
    noted = folder / OPTIONS_FILE
    same = noted.is_file() and noted.read_text(encoding="utf-8") == json.dumps(arguments)
    if not same and any(folder.glob("*.h5")):
        raise GazelockError(
            f"{folder} holds recordings that these options did not make. Choose another folder for --out."
        )


def _name(source: Path) -> str:
    return f"{source.stem}.h5"
