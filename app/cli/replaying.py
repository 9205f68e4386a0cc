"""The replay command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import Device, Models, Sets, Trials, api, conclude, pairs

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
    sweep: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Replay with each value of a what-if, model, seed or parameter."),
    ] = None,
    jobs: Annotated[int, Option(help="Jobs that run at once, for a folder or a sweep.")] = 2,
    job_minutes: Annotated[int, Option(help="The time limit of each job.")] = 120,
    slurm: Annotated[bool, Option("--slurm", help="Send the jobs to Slurm.")] = False,
    sbatch: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="An option of sbatch. It implies --slurm.")
    ] = None,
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
    cluster = pairs(sbatch, "--sbatch") if slurm or sbatch else None
    if not recording.is_dir() and not sweep and cluster is None:
        conclude(api().replay(recording, out, **options))
        return
    swept = {key: [v.strip() for v in text.split(",")] for key, text in pairs(sweep, "--sweep").items()}
    outcomes = api().replay_many(
        recording, out, sweep=swept, jobs=jobs, slurm=cluster, job_minutes=job_minutes, **options
    )
    for outcome in outcomes:
        state = "exists, skipped" if outcome.skipped else "written"
        print(f"{outcome.out}: {f'FAILED. {outcome.error}' if outcome.error else state}")
    if failed := sum(bool(outcome.error) for outcome in outcomes):
        raise SystemExit(
            f"Error: {failed} of {len(outcomes)} jobs failed. The same command retries only those."
        )
