"""One recording's own part of the page."""

from collections.abc import Mapping
from typing import Any

from gazelock.recordings.analysis.comparison import Table, observer_label, result_tables
from gazelock.recordings.analysis.runs import Run
from gazelock.recordings.analysis.scoring import WHO
from gazelock.recordings.format import Metadata


def recording_details(run: Run) -> dict[str, Any]:
    about = run.metadata
    return {
        "about": about,
        "file": run.path.name,
        "overview": _overview(run),
        "results": result_tables(run, intervals=True) if run.rows("trials") else {},
        "answers": _answers(run),
        "provenance": _provenance(about),
        "settings": _flat({"parameters": about.parameters, "rig": about.rig}),
    }


def _overview(run: Run) -> dict[str, str]:
    about, trials = run.metadata, run.table("trials")
    facts = {"Imported" if about.mode == "import" else "Started": about.segments[0].started_utc}
    if about.task is None:
        return facts
    counted = trials[trials["block"] > 0]
    methods = {block["name"]: block["method"] for block in about.protocol.get("blocks", ())}
    blocks = [
        f"{name} ({methods.get(name, 'unlisted')}, {rows['valid'].sum()} valid of {len(rows)})"
        for name, rows in counted.groupby("block_name", sort=False)
    ]
    return facts | {"Blocks": "; ".join(blocks) or "none", "Practice trials": str(len(trials) - len(counted))}


def _answers(run: Run) -> Table:
    rows = []
    for who, own in run.trials().query("block > 0 and valid == 1").groupby(WHO, sort=False):
        counts = (len(own), (own["response"] == "").sum(), own["replayed"].sum())
        rows.append([observer_label(dict(zip(WHO, who, strict=True))), *map(str, counts)])
    return Table("Answers on valid trials", ["", "trials", "no response", "filled in by replay"], rows)


def _provenance(about: Metadata) -> dict[str, str]:
    facts = {"Run": about.run} | ({} if about.mode == "import" else {"Seed": str(about.seed)})
    facts |= _flat({"source": about.source, "replay": about.replay})
    for observer in about.observers:
        if digest := observer.get("weights_sha256"):
            name = f"Weights of {observer['name']}, instance {observer.get('instance', 0)} (SHA-256)"
            # A replay with other weights adds an entry under the same name.
            facts[name] = f"{facts[name]}, {digest}" if facts.get(name, digest) != digest else digest
    for number, segment in enumerate(about.segments, start=1):
        versions = ", ".join(f"{name} {version}" for name, version in segment.software.items())
        facts[f"Sitting {number}"] = f"{segment.started_utc}; {versions}"
        facts |= _flat({f"Sitting {number}": segment.facts})
    return facts


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            flat[prefix + name] = ", ".join(map(str, value))
        elif value not in ("", None):
            flat[prefix + name] = repr(value) if str(value).isspace() else str(value)
    return flat
