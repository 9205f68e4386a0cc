"""The export command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gazelock.app.cli.common import Recordings, api

commands = typer.Typer()

MOST_PATHS_LISTED = 12


@commands.command()
def export(
    recordings: Recordings,
    out: Annotated[Path, Option(help="The folder to write. Nothing in it is overwritten.")],
    format_: Annotated[str, Option("--format", help="csv, parquet, bids, tensors or video.")] = "csv",
    model: Annotated[
        str | None, Option(help="For tensors: whose retina. Default: the recording's one network.")
    ] = None,
    trial: Annotated[
        list[int] | None,
        Option(help="For tensors (default: all) and video (the first valid one). Repeatable."),
    ] = None,
    slowdown: Annotated[float, Option(help="For video: how many times slower than real time.")] = 1,
    codes: Annotated[
        Path | None, Option(help="Replace participants' codes from a CSV file with the header old,new.")
    ] = None,
    random_codes: Annotated[
        bool, Option("--random-codes", help="Replace participants' codes with random ones.")
    ] = False,
    key: Annotated[Path | None, Option(help="Where to save the random codes, outside the export.")] = None,
) -> None:
    """Write recordings as tables, BIDS, retinal movies or video."""
    paths = api().export(
        recordings,
        out,
        format=format_,
        model=model,
        trials=trial or (),
        slowdown=slowdown,
        codes=codes,
        random_codes=random_codes,
        key=key,
    )
    print("\n".join(map(str, paths)) if len(paths) <= MOST_PATHS_LISTED else f"{len(paths)} files in {out}")
