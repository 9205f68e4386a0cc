"""Gathering what the report shows, and writing the page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.analysis import scoring
from gazelock.recordings.analysis.comparison import Table, labelled, observer_label, result_tables
from gazelock.recordings.export import require_distinct
from gazelock.recordings.files import new_file
from gazelock.recordings.format import Metadata
from gazelock.recordings.reader import Recording
from gazelock.recordings.report import figures, signals


def write_report(recordings: Sequence[Recording], out: Path) -> None:
    """One section a recording. Nothing is pooled across them."""
    require_distinct(recordings)
    if out.exists():
        raise GazelockError(f"{out} exists already, and is never overwritten. Choose another name.")
    templates = Environment(
        loader=PackageLoader("gazelock.recordings.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with figures.report_style():
        sections = [_section(recording) for recording in recordings]
    page = templates.get_template("report.html.jinja").render(
        sections=sections, max_panels=figures.MAX_PANELS
    )
    try:
        with new_file(out) as partial:
            partial.write_text(page, encoding="utf-8")
    except OSError as error:
        raise GazelockError(
            f"{out} cannot be written ({error}). Check the folder and its free space."
        ) from None


def _section(recording: Recording) -> dict[str, Any]:
    about, trace = recording.metadata, signals.sample_trace(recording)
    return {
        "about": about,
        "banners": _banners(recording),
        "overview": _overview(recording),
        "has_trials": recording.rows("trials") > 0,
        "results": result_tables(recording, intervals=True),
        **_result_figures(recording),
        **_exclusions(recording),
        **_timing(recording),
        "gaze": signals.gaze_facts(recording),
        "trace": trace and {"title": trace.title, "figure": figures.gaze_trace(trace)},
        "provenance": _provenance(about),
        "settings": _flat({"parameters": about.parameters, "rig": about.rig}),
    }


def _banners(recording: Recording) -> list[str]:
    about = recording.metadata
    banners = ["Pilot data: not for analysis."] if about.pilot else []
    kinds = set(recording.table("answers", columns=["observer_kind"])["observer_kind"])
    if about.mode == "simulate" or "simulated" in kinds:
        banners.append(
            "Simulated data: a model stood in for the participant. These are not a person's results."
        )
    elif about.rig.get("tracker", {}).get("kind") == "simulated":
        banners.append("Simulated gaze: the display did not follow the participant's eye.")
    return banners


def _overview(recording: Recording) -> dict[str, str]:
    about, trials = recording.metadata, recording.table("trials")
    facts = {
        "File": recording.path.name,
        "Imported" if about.mode == "import" else "Started": about.segments[0].started_utc,
    }
    if about.task is None:
        return facts | {"Source": str(about.source.get("name", ""))}
    counted = trials[trials["block"] > 0]
    methods = {block["name"]: block["method"] for block in about.protocol.get("blocks", ())}
    blocks = [
        f"{name} ({methods.get(name, 'unlisted')}, {rows['valid'].sum()} valid)"
        for name, rows in counted.groupby("block_name", sort=False)
    ]
    return facts | {
        "Task": f"{about.task.kind}, {len(about.task.responses)} responses",
        "Trials": f"{counted['valid'].sum():,} valid of {len(counted):,}",
        "Practice trials": str(len(trials) - len(counted)),
        "Blocks": "; ".join(blocks) or "none",
        "Networks": ", ".join(
            dict.fromkeys(
                [
                    *(o["name"] for o in about.networks),
                    *(o["name"] for o in about.observers if o.get("kind") == "network"),
                ]
            )
        )
        or "none",
        "Rig": str(about.rig.get("name", "")),
    }


def _result_figures(recording: Recording) -> dict[str, Any]:
    about = recording.metadata
    drawn: dict[str, Any] = dict.fromkeys(("by_cell", "by_level", "tracks"))
    scores = labelled(scoring.accuracy_table(recording), recording)
    if len(scores) and about.task:
        chance = 1 / len(about.task.responses)
        participant_first = scores.sort_values("observer_kind", key=lambda k: k == "network", kind="stable")
        observers = list(participant_first["who"].unique())
        drawn["by_cell"] = figures.accuracy_by_cell(scores, observers, chance)
        levels = labelled(scoring.accuracy_table(recording, by_level=True), recording)
        if about.level in levels and (levels[about.level] > 0).all():
            drawn["by_level"] = figures.accuracy_by_level(levels, observers, about.level, chance)
    tracks = scoring.track_table(recording)
    if len(tracks):
        ordered = ["block_name", *scoring.cell_factors(tracks, about), about.level, "threshold"]
        steps = labelled(tracks[ordered].sort_values(ordered[:-2], kind="stable"), recording)
        drawn["tracks"] = figures.tracks(steps, about.level)
    return drawn


def _exclusions(recording: Recording) -> dict[str, Table]:
    cells = labelled(scoring.invalid_table(recording), recording).to_dict("records")
    answers = []
    for who, rows in recording.trials().query("block > 0 and valid == 1").groupby(scoring.WHO, sort=False):
        counts = (len(rows), (rows["response"] == "").sum(), rows["replayed"].sum())
        answers.append([observer_label(dict(zip(scoring.WHO, who, strict=True))), *map(str, counts)])
    return {
        "reasons": Table(
            "Invalid trials by reason",
            ["", "trials"],
            [[reason, str(count)] for reason, count in scoring.invalid_reasons(recording).items()],
        ),
        "invalid": Table(
            "Invalid trials by condition",
            ["", "run", "invalid", "percent"],
            [
                [c["cell"], str(c["n"]), str(c["n_invalid"]), f"{100 * c['n_invalid'] / c['n']:.1f}"]
                for c in cells
            ],
        ),
        "answers": Table(
            "Answers on valid trials", ["", "trials", "no response", "filled in by replay"], answers
        ),
    }


def _timing(recording: Recording) -> dict[str, Any]:
    frames, dropped, age_s = signals.timing(recording)
    facts = {}
    if frames:
        facts["Frames within trials"] = f"{frames:,}"
        facts["Frames after a missed refresh"] = f"{dropped:,} ({dropped / frames:.2%})"
    if len(age_s):
        median_ms, p95_ms, p99_ms, max_ms = 1000 * np.percentile(age_s, [50, 95, 99, 100])
        facts["Gaze age at the flip, in valid views"] = (
            f"median {median_ms:.2f} ms, 95th percentile {p95_ms:.2f} ms, "
            f"99th {p99_ms:.2f} ms, longest {max_ms:.2f} ms"
        )
    return {"timing": facts, "gaze_age": figures.gaze_age(age_s) if len(age_s) else None}


def _provenance(about: Metadata) -> dict[str, str]:
    facts = {"Run": about.run} | (
        _flat({"source": about.source}) if about.mode == "import" else {"Seed": str(about.seed)}
    )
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
        elif value != "":
            flat[prefix + name] = repr(value) if str(value).isspace() else str(value)
    return flat
