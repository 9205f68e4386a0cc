"""The import command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gazelock.app.cli.common import Out, api, pairs, size

commands = typer.Typer()


@commands.command("import")
def import_(
    source: Path,
    out: Out,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=SOURCE", help="Such as time_ms=Timestamp or x_px=2.")
    ] = None,
    rig: Annotated[str | None, Option(help="Take the screen's geometry from a rig.")] = None,
    screen_px: Annotated[str | None, Option(metavar="WxH")] = None,
    screen_cm: Annotated[str | None, Option(metavar="WxH")] = None,
    distance_cm: float | None = None,
    participant: str = "unknown",
    session: str = "1",
) -> None:
    """Make a recording from a table of gaze."""
    path = api().import_gaze(
        source,
        out,
        columns=pairs(column, "--column"),
        rig=rig,
        distance_cm=distance_cm,
        screen_px=size(screen_px, "--screen-px") if screen_px else None,
        screen_cm=size(screen_cm, "--screen-cm") if screen_cm else None,
        participant=participant,
        session=session,
    )
    with api().open_recording(path) as recording:
        print(f"Imported {recording.rows('gaze')} samples to {path}")
