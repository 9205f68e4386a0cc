"""Commands for setting up a rig."""

from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import Device, Models, Out, Rig, Sets, api, pairs

commands = typer.Typer()


@commands.command()
def check(
    rig: Rig,
    paradigm: Annotated[str | None, Argument(help="Default: all the built-in ones.")] = None,
    model: Models = None,
    set_: Sets = None,
    device: Device = "auto",
    stored: Annotated[bool, Option("--stored", help="Judge the last measurements; take none.")] = False,
    json_: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure a rig, and say which paradigms it can deliver. Exits with 1 if none of those checked."""
    found = api().check(
        rig, paradigm, models=model, settings=pairs(set_, "--set"), device=device, stored=stored
    )
    print(found.as_json() if json_ else found.as_text())
    if not any(map(found.passes, found.verdicts)):
        raise typer.Exit(1)


@commands.command()
def greys(rig: Rig) -> None:
    """Fill the rig's screen with one grey after another, for a photometer."""
    from gazelock.app.check.greys import show_greys

    print(show_greys(rig))


@commands.command()
def markers(rig: Rig, out: Out) -> None:
    """Write a Neon rig's bezel markers as a PDF, to print at true size."""
    from gazelock.hardware.neon.sheet import write_marker_sheet
    from gazelock.hardware.rig import load_rig

    write_marker_sheet(load_rig(rig), out)
    print(out)
