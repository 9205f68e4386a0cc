"""The jobs that replay a folder of recordings, or sweep over values."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final

from gazelock.app.jobs import Job
from gazelock.app.replay.what_if import WhatIf
from gazelock.app.sweeps import arguments, claim_folders, combinations, with_values
from gazelock.paradigms.errors import GazelockError, suggest, validated
from gazelock.recordings.files import recordings_in
from gazelock.recordings.provenance import file_sha256
from gazelock.recordings.reader import Recording

OWN: Final = ("model", "paradigm", "rig", "seed", "trials")


def plan_jobs(
    source: Path, out: Path, sweep: Mapping[str, Sequence[Any]], options: Mapping[str, Any]
) -> list[Job]:
    """Each combination of values gets a folder, so that the recordings in it make one group."""
    if not source.exists():
        raise GazelockError(f"There is no recording or folder {source}. Check the path.")
    sources = recordings_in(source)
    folders = {
        out / name: list(arguments(_with_values(options, chosen)))
        for name, chosen in combinations(sweep, len(sources)).items()
    }
    claim_folders(folders, "replay.json", ".h5")
    for path in sources:
        _refuse_other_source(path, [folder / _name(path) for folder in folders])
    return [
        Job(["replay", str(path.absolute()), f"--out={folder / _name(path)}", *words], folder / _name(path))
        for folder, words in folders.items()
        for path in sources
    ]


def _with_values(options: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    changes = {key: value for key, value in chosen.items() if key in WhatIf.model_fields}
    others = {key: value for key, value in chosen.items() if key not in changes}
    merged = with_values(with_values(options, changes, (), "what_if"), others, OWN, "settings")
    for key in () if merged.get("paradigm") else others.keys() - {"model", "seed"}:
        known = ["model", "seed", *WhatIf.model_fields]
        raise GazelockError(f"Without --paradigm there is no '{key}' to sweep. {suggest(key, known)}")
    validated(WhatIf, merged.get("what_if") or {}, "--what-if")
    return merged


def _refuse_other_source(source: Path, outputs: Sequence[Path]) -> None:
    """Another folder may hold a recording of the same name, and a resumed one has grown."""
    made = [path for path in outputs if path.exists()]
    sha256 = file_sha256(source) if made and source.exists() else ""
    for path in made:
        with Recording(path) as recording:
            if recording.metadata.replay.get("source", {}).get("sha256") != sha256:
                raise GazelockError(
                    f"{path} was not made from {source} as it is now. Remove it, or choose another --out."
                )


def _name(source: Path) -> str:
    return f"{source.stem}.h5"
