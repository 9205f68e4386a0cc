"""Commands that train and study networks."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import Data, Device, Effort, RecipeOptions, api, pairs, unused_folder
from gazelock.app.cli.jobs import JobMinutes, Jobs, Sbatch, Slurm, Sweep, conclude_jobs, job_options

commands = typer.Typer()


@commands.command()
def train(
    model: Annotated[str, Argument(help="NETWORK or NETWORK:RECIPE.")],
    out: Annotated[Path, Option(help="The weights to write (.safetensors).")],
    seed: int = 0,
    effort: Effort = 1.0,
    data: Data = None,
    gaze: Annotated[list[Path] | None, Option(help="Train on this recording's eye movements.")] = None,
    set_: RecipeOptions = None,
    sweep: Sweep = None,
    jobs: Jobs = 2,
    job_minutes: JobMinutes = 120,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
    device: Device = "auto",
) -> None:
    """Train a network. The same command again resumes from its checkpoint."""
    options = {
        "seed": seed,
        "effort": effort,
        "data": data,
        "gaze": gaze or (),
        "options": pairs(set_, "--set"),
        "device": device,
    }
    if sweep or slurm or sbatch:
        many = job_options(sweep, jobs, job_minutes, slurm, sbatch)
        conclude_jobs(api().train_many(model, out, **many, **options))
        return
    card = api().train(model, out, **options)
    print(*(f"{name}: {score}" for name, score in card["test_scores"].items()), sep="\n")


@commands.command()
def match(
    recording: Path,
    model: Annotated[str, Option(help="The network to fit.")],
    out: Annotated[Path, Option(help="The model file to write (.toml).")],
    block: Annotated[str | None, Option(help="Default: the first.")] = None,
    condition: Annotated[str | None, Option(help="Default: the first that the paradigm lists.")] = None,
    device: Device = "auto",
) -> None:
    """Fit a network's receptor noise to a participant's accuracy, and freeze it."""
    spec = api().match(recording, model, out, block=block, condition=condition, device=device)
    fitted = "{accuracy:.1%} on {trials} '{condition}' trials of block '{block}'".format(**spec.matched_to)
    print(f"Receptor noise {spec.noise_sd} matches {fitted}. Use it with --model {out}")


@commands.command()
def reproduce(
    study: Annotated[str, Argument(help="benucci, femnet, pouget or cohen-duwek.")],
    out: Annotated[Path | None, Option(help="A folder for the figures and the table.")] = None,
    data: Data = None,
    seeds: int | None = None,
    effort: Effort = 1.0,
    quick: Annotated[bool, Option("--quick", help="Only check that it runs.")] = False,
    set_: RecipeOptions = None,
    device: Device = "auto",
) -> None:
    """Repeat a published study, and set its results beside ours."""
    folder = out or unused_folder(f"gazelock-{study}")
    table = api().reproduce(
        study,
        folder,
        data=data,
        seeds=seeds,
        effort=effort,
        quick=quick,
        options=pairs(set_, "--set"),
        device=device,
    )
    print(table.to_string(index=False, na_rep="", float_format="{:.4g}".format))
    print(f"\n{'A quick run: these numbers mean nothing. ' if quick else ''}Figures and table: {folder}")
