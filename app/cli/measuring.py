"""Commands that measure gazelock itself."""

from typing import Annotated

import typer
from typer import Argument, Option

from gazelock.app.cli.common import size

commands = typer.Typer()


@commands.command()
def bench(
    parts: Annotated[
        list[str] | None,
        Argument(
            help="startup, commands, latency, recording, importing, foveation, throughput, networks, "
            "training, console or console-memory. Default: all, in about half an hour."
        ),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Too short to quote.")] = False,
    window_px: Annotated[str, Option(metavar="WxH")] = "800x600",
    trials: Annotated[
        int, Option(min=100, max=2000, help="The usual input; commands also get ten times it.")
    ] = 100,
    device: Annotated[str, Option(help="cuda or mps: check and time only the networks, there.")] = "cpu",
) -> None:
    """Time the commands, the networks, and the display and recording beside PsychoPy and ioHub."""
    from gazelock.app.bench.suite import Options, run_benchmarks

    width_px, height_px = size(window_px, "--window-px")
    for table in run_benchmarks(parts or (), Options(quick, (int(width_px), int(height_px)), device, trials)):
        print(table, end="\n\n", flush=True)
