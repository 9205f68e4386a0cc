"""The replay command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import Device, Models, Sets, Trials, api, conclude, pairs
from gazelock.app.cli.jobs import JobMinutes, Jobs, Sbatch, Slurm, Sweep, conclude_jobs, job_options

commands = typer.Typer()


@commands.command()
def replay(
    recording: Annotated[Path, Argument(help="A recording (.h5), or a folder of them.")],
    out: Annotated[Path, Option(help="The new recording; a folder for a folder or a sweep.")],
    model: Models = None,
    paradigm: Annotated[str | None, Option(help="Drive new trials of this with the recorded gaze.")] = None,
    settings: Sets = None,
    trials: Trials = None,
    rig: Annotated[
        str | None, Option(help="Gives the screen and the tracker's delay for --paradigm.")
    ] = None,
    seed: Annotated[int, Option(help="Of new trials, and of gaze=other-trial.")] = 0,
    what_if: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="gaze=frozen, gaze=other-trial, scale=K, delay_s=S or movement_signal=cut.",
        ),
    ] = None,
    layer: Annotated[list[str] | None, Option(help="Store the output of this module of the network.")] = None,
    sweep: Sweep = None,
    jobs: Jobs = 2,
    job_minutes: JobMinutes = 120,
    slurm: Slurm = False,
    sbatch: Sbatch = None,
    device: Device = "auto",
) -> None:
    """Show a recording's trials, or a paradigm driven by its gaze, to networks."""
    options = {
        "models": model,
        "paradigm": paradigm,
        "settings": pairs(settings, "--set"),
        "trials": trials,
        "rig": rig,
        "seed": seed,
        "what_if": pairs(what_if, "--what-if"),
        "layers": layer or (),
        "device": device,
    }
    if recording.is_dir() or sweep or slurm or sbatch:
        many = job_options(sweep, jobs, job_minutes, slurm, sbatch)
        conclude_jobs(api().replay_many(recording, out, **many, **options))
    else:
        conclude(api().replay(recording, out, **options))
