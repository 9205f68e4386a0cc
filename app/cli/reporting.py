"""Commands that give results, and plan a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import Out, Paradigm, Recordings, Sets, api, pairs

commands = typer.Typer()


@commands.command()
def report(
    recordings: Recordings,
    out: Out,
    max_tracking_error_arcmin: Annotated[
        float | None, Option(help="Also exclude trials whose tracking error is larger, in every condition.")
    ] = None,
) -> None:
    """Write one HTML page about a recording or a group, with people and networks side by side."""
    print(api().report(recordings, out, max_tracking_error_arcmin=max_tracking_error_arcmin))


@commands.command()
def plan(
    paradigm: Paradigm,
    more_pilot_data: Annotated[list[Path] | None, Argument(hidden=True, metavar="F.h5")] = None,
    rig: Annotated[str | None, Option(help="A rig file or a preset. Default: sim-dpi-240.")] = None,
    pilot_data: Annotated[
        list[Path] | None,
        Option(metavar="F.h5...", help="Recordings to take the effect from, not a simulation."),
    ] = None,
    sets: Sets = None,
    power: Annotated[float, Option(help="The chance of finding the effect.")] = 0.8,
    effect_points: Annotated[
        float | None, Option(help="Plan for this effect, in points of accuracy.")
    ] = None,
    spread_points: Annotated[float | None, Option(help="The effect's SD between people.")] = None,
    trials: Annotated[int, Option(help="Trials to simulate.")] = 1000,
    seed: Annotated[int, Option(help="Of the simulation.")] = 0,
) -> None:
    """Estimate the effect to expect on a rig, and the trials and participants needed to find it."""
    if more_pilot_data and not pilot_data:
        raise typer.BadParameter(f"Put --pilot-data before {more_pilot_data[0]}.")
    print(
        api().plan_study(
            paradigm,
            rig=rig,
            pilot_data=[*(pilot_data or ()), *(more_pilot_data or ())],
            settings=pairs(sets, "--set"),
            power=power,
            effect_points=effect_points,
            spread_points=spread_points,
            trials=trials,
            seed=seed,
        )
    )
