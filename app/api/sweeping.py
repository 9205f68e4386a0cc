"""Simulating or training once for each combination of values, here or on Slurm.

The keywords `jobs`, `slurm` and `job_minutes`, and the outcomes, are those of `replay_many`.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gazelock.app.jobs import Outcome, run_jobs
from gazelock.app.sweeps import combinations, plan_sweep, with_values


def simulate_many(
    paradigm: str | Path,
    out: str | Path,
    *,
    sweep: Mapping[str, Sequence[Any]],
    jobs: int = 2,
    slurm: Mapping[str, str] | None = None,
    job_minutes: int = 120,
    **options: Any,
) -> list[Outcome]:
    """`options` are those of `simulate`. A sweep's key is seed, rig, trials, model or a setting."""
    if options.get("models") is not None:
        options["models"] = options["models"] or ["none"]
    variants = {
        name: with_values(options, chosen, ("seed", "rig", "trials", "model"), "settings")
        for name, chosen in combinations(sweep).items()
    }
    planned = plan_sweep(["simulate", str(paradigm)], Path(out), ".h5", options, variants)
    return run_jobs(planned, Path(out, "logs"), at_once=jobs, limit_min=job_minutes, slurm=slurm)


def train_many(
    model: str,
    out: str | Path,
    *,
    sweep: Mapping[str, Sequence[Any]],
    jobs: int = 2,
    slurm: Mapping[str, str] | None = None,
    job_minutes: int = 120,
    **options: Any,
) -> list[Outcome]:
    """`options` are those of `train`. A sweep's key is seed, effort or an option of the recipe.

    Each result gets a model file (.toml) for `--model`, with its seed as its instance.
    """
    variants = {
        name: with_values(options, chosen, ("seed", "effort"), "options")
        for name, chosen in combinations(sweep).items()
    }
    planned = plan_sweep(["train", model], Path(out), ".safetensors", options, variants)
    outcomes = run_jobs(planned, Path(out, "logs"), at_once=jobs, limit_min=job_minutes, slurm=slurm)
    for outcome in outcomes:
        if not outcome.error:
            _write_model_file(outcome.out)
    return outcomes


def _write_model_file(weights: Path) -> None:
    card = json.loads(weights.with_suffix(".json").read_text(encoding="utf-8"))
    values = {"network": card["network"], "weights": weights.name, "instance": abs(card["seed"])}
    if not (path := weights.with_suffix(".toml")).exists():
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
        path.write_text("".join(lines), encoding="utf-8")
