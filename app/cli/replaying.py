"""The replay command."""

from pathlib import Path

import typer

from gazelock.app.cli.common import Device, Models, Out, api, conclude

commands = typer.Typer()


@commands.command()
def replay(recording: Path, out: Out, model: Models = None, device: Device = "auto") -> None:
    """Copy a recording, with its trials shown to networks again."""
    conclude(api().replay(recording, out, models=model, device=device))
