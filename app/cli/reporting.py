"""Commands that give results."""

import typer

from gazelock.app.cli.common import Out, Recordings, api

commands = typer.Typer()


@commands.command()
def report(recordings: Recordings, out: Out) -> None:
    """Write one HTML page with the participant and the networks side by side."""
    print(api().report(recordings, out))
