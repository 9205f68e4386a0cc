"""Commands that measure gazelock itself."""

from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import size

commands = typer.Typer()


@commands.command()
def bench(
    parts: Annotated[
        list[str] | None, Argument(help="latency, foveation, throughput, networks or training. Default: all.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Too short to quote.")] = False,
    window_px: Annotated[str, Option(metavar="WxH")] = "800x600",
    device: Annotated[str, Option(help="cuda or mps: check and time only the networks, there.")] = "cpu",
) -> None:
    """Measure the display beside PsychoPy's usual ways, and the speed of simulation and networks."""
    from gazelock.app.bench.suite import Options, run_benchmarks

    width_px, height_px = size(window_px, "--window-px")
    for table in run_benchmarks(parts or (), Options(quick, (int(width_px), int(height_px)), device)):
        print(table, end="\n\n", flush=True)
