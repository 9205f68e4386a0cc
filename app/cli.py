"""The command line. Heavy modules are imported only by the command that needs them."""

import re
import shlex
import sqlite3
import sys
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Gaze-contingent psychophysics on people and neural networks, in lockstep.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Paradigm = Annotated[str, Argument(help="A built-in name, a protocol (.toml) or your own paradigm (.py).")]
Recordings = Annotated[list[Path], Argument(help="Recordings (.h5).")]
Out = Annotated[Path, Option(help="What to write. It must not exist.")]
Rig = Annotated[str, Option(help="A rig file, or sim-dpi-240, sim-eyelink-144 or sim-neon-60.")]
Trials = Annotated[int | None, Option(help="Valid trials in each block.")]
Models = Annotated[
    list[str] | None,
    Option("--model", help="A network, FILE.py:NAME, a model file, or none. Default: the paradigm's."),
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A parameter, or a rig setting as rig.SECTION.KEY."),
]
Device = Annotated[str, Option(help="Where networks run: auto, cpu, cuda or mps.")]
Data = Annotated[Path | None, Option(help="The folder of pictures, where it needs one.")]
RecipeOptions = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option of the recipe.")
]
Effort = Annotated[float, Option(help="Scales the length of training.")]


def _api() -> Any:
    from gazelock.app import api

    return api


def _pairs(items: list[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not equals or not key.strip():
            raise typer.BadParameter(f"'{item}' is not KEY=VALUE.", param_hint=option)
        pairs[key.strip()] = value.strip()
    return pairs


def _size(text: str, option: str) -> tuple[float, float]:
    found = re.fullmatch(r"(\d+\.?\d*)\s*[xX×]\s*(\d+\.?\d*)", text.strip())
    if not found:
        raise typer.BadParameter(f"'{text}' is not WIDTHxHEIGHT, such as 1024x768.", param_hint=option)
    return float(found[1]), float(found[2])


def _unused(name: str) -> Path:
    folders = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _conclude(path: Path) -> None:
    print(f"{_api().comparison(path)}\n\nRecording: {path}")


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="A folder for the recording and the report.")] = None,
) -> None:
    """Simulate retinal stabilization, compare observer and network, and write a report."""
    folder = out or _unused("gazelock-demo")
    print(
        "Simulating retinal stabilization: a simulated observer and femnet see the same trials.\n", flush=True
    )
    recording = _api().simulate("stabilization", folder / "stabilization.h5", trials=360)
    _conclude(recording)
    print(f"Report: {_api().report([recording], folder / 'report.html')}")


@app.command()
def simulate(
    paradigm: Paradigm,
    out: Out,
    trials: Trials = None,
    seed: int = 0,
    rig: Rig = "sim-dpi-240",
    model: Models = None,
    set_: Sets = None,
    device: Device = "auto",
) -> None:
    """Run a session on the simulated eye and observer, with no window."""
    settings = _pairs(set_, "--set")
    _conclude(
        _api().simulate(
            paradigm, out, trials=trials, seed=seed, rig=rig, models=model, settings=settings, device=device
        )
    )


@app.command()
def run(
    paradigm: Paradigm,
    rig: Rig,
    participant: Annotated[str, Option(help="A code, not a name.")],
    out: Out,
    session: str = "1",
    trials: Trials = None,
    seed: Annotated[int | None, Option(help="Default: a new one, which is stored.")] = None,
    model: Models = None,
    set_: Sets = None,
    device: Device = "auto",
    resume: Annotated[bool, Option("--resume", help="Go on with a stopped or crashed session.")] = False,
    pilot: Annotated[bool, Option("--pilot", help="Mark every row as not for analysis.")] = False,
) -> None:
    """Run a live session in a window. P pauses it and Esc stops it."""
    result = _api().run(
        paradigm,
        out,
        rig=rig,
        participant=participant,
        session=session,
        trials=trials,
        seed=seed,
        models=model,
        settings=_pairs(set_, "--set"),
        device=device,
        resume=resume,
        pilot=pilot,
    )
    _conclude(result.path)
    if not result.is_complete:
        again = shlex.join([word for word in sys.argv[1:] if word != "--resume"])
        print(f"Stopped early. To go on: gazelock {again} --resume")


@app.command()
def replay(recording: Path, out: Out, model: Models = None, device: Device = "auto") -> None:
    """Copy a recording, with its trials shown to networks again."""
    _conclude(_api().replay(recording, out, models=model, device=device))


@app.command("import")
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
    path = _api().import_gaze(
        source,
        out,
        columns=_pairs(column, "--column"),
        rig=rig,
        distance_cm=distance_cm,
        screen_px=_size(screen_px, "--screen-px") if screen_px else None,
        screen_cm=_size(screen_cm, "--screen-cm") if screen_cm else None,
        participant=participant,
        session=session,
    )
    with _api().open_recording(path) as recording:
        print(f"Imported {recording.rows('gaze')} samples to {path}")


@app.command()
def export(
    recordings: Recordings, out: Out, format_: Annotated[str, Option("--format", help="csv")] = "csv"
) -> None:
    """Write recordings as tables, in a folder."""
    for path in _api().export(recordings, out, format=format_):
        print(path)


@app.command()
def report(recordings: Recordings, out: Out) -> None:
    """Write one HTML page with the participant and the networks side by side."""
    print(_api().report(recordings, out))


@app.command()
def train(
    model: Annotated[str, Argument(help="NETWORK or NETWORK:RECIPE.")],
    out: Annotated[Path, Option(help="The weights to write (.safetensors).")],
    seed: int = 0,
    effort: Effort = 1.0,
    data: Data = None,
    gaze: Annotated[list[Path] | None, Option(help="Train on this recording's eye movements.")] = None,
    set_: RecipeOptions = None,
    device: Device = "auto",
) -> None:
    """Train a network. The same command again resumes from its checkpoint."""
    options = _pairs(set_, "--set")
    card = _api().train(
        model, out, seed=seed, effort=effort, data=data, gaze=gaze or (), options=options, device=device
    )
    print(*(f"{name}: {score}" for name, score in card["test_scores"].items()), sep="\n")


@app.command()
def match(
    recording: Path,
    model: Annotated[str, Option(help="The network to fit.")],
    out: Annotated[Path, Option(help="The model file to write (.toml).")],
    block: Annotated[str | None, Option(help="Default: the first.")] = None,
    condition: Annotated[str | None, Option(help="Default: the first that the paradigm lists.")] = None,
    device: Device = "auto",
) -> None:
    """Fit a network's receptor noise to a participant's accuracy, and freeze it."""
    spec = _api().match(recording, model, out, block=block, condition=condition, device=device)
    fitted = "{accuracy:.1%} on {trials} '{condition}' trials of block '{block}'".format(**spec.matched_to)
    print(f"Receptor noise {spec.noise_sd} matches {fitted}. Use it with --model {out}")


@app.command()
def reproduce(
    study: Annotated[str, Argument(help="benucci, femnet, pouget or cohen-duwek.")],
    out: Annotated[Path | None, Option(help="A folder for the figures and the table.")] = None,
    data: Data = None,
    seeds: int | None = None,
    effort: Effort = 1.0,
    quick: Annotated[bool, Option("--quick", help="Only check that it runs.")] = False,
    set_: RecipeOptions = None,
    device: Device = "auto",
) -> None:
    """Repeat a published study, and set its results beside ours."""
    folder = out or _unused(f"gazelock-{study}")
    table = _api().reproduce(
        study,
        folder,
        data=data,
        seeds=seeds,
        effort=effort,
        quick=quick,
        options=_pairs(set_, "--set"),
        device=device,
    )
    print(table.to_string(index=False, na_rep="", float_format="{:.4g}".format))
    print(f"\n{'A quick run: these numbers mean nothing. ' if quick else ''}Figures and table: {folder}")


@app.command()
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

    width_px, height_px = _size(window_px, "--window-px")
    for table in run_benchmarks(parts or (), Options(quick, (int(width_px), int(height_px)), device)):
        print(table, end="\n\n", flush=True)


def main() -> None:
    try:
        app()
    except Exception as error:
        from gazelock.paradigms.errors import GazelockError

        if isinstance(error, GazelockError):
            sys.exit(f"Error: {error}")
        if isinstance(error, OSError | sqlite3.OperationalError):
            sys.exit(f"Error: {error}. Check the path, its permissions and the room on its disk.")
        raise
