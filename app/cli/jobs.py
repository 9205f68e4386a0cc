"""The options and the output of commands that can run as many jobs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gazelock.app.cli.common import pairs

if TYPE_CHECKING:
    from gazelock.app.jobs import Outcome

Sweep = Annotated[
    list[str] | None,
    Option(metavar="KEY=A,B", help="One job for each value, such as seed=1,2. Then --out is a folder."),
]
Jobs = Annotated[int, Option(help="Jobs that run at once.")]
JobMinutes = Annotated[int, Option(help="The time limit of each job.")]
Slurm = Annotated[bool, Option("--slurm", help="Send the jobs to Slurm.")]
Sbatch = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="An option of sbatch. It implies --slurm.")
]


def job_options(
    sweep: list[str] | None, jobs: int, job_minutes: int, slurm: bool, sbatch: list[str] | None
) -> dict[str, Any]:
    """As the API takes them."""
    swept = {key: [v.strip() for v in text.split(",")] for key, text in pairs(sweep, "--sweep").items()}
    cluster = pairs(sbatch, "--sbatch") if slurm or sbatch else None
    return {"sweep": swept, "jobs": jobs, "job_minutes": job_minutes, "slurm": cluster}


def conclude_jobs(outcomes: Sequence["Outcome"]) -> None:
    for outcome in outcomes:
        state = "exists, skipped" if outcome.skipped else "written"
        print(f"{outcome.out}: {f'FAILED. {outcome.error}' if outcome.error else state}")
    if failed := sum(bool(outcome.error) for outcome in outcomes):
        raise SystemExit(
            f"Error: {failed} of {len(outcomes)} jobs failed. The same command retries only those."
        )
