"""The export command."""

from typing import Annotated

import typer
from typer import Option

from gazelock.app.cli.common import Out, Recordings, api

commands = typer.Typer()


@commands.command()
def export(
    recordings: Recordings, out: Out, format_: Annotated[str, Option("--format", help="csv")] = "csv"
) -> None:
    """Write recordings as tables, in a folder."""
    for path in api().export(recordings, out, format=format_):
        print(path)
