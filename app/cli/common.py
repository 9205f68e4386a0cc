"""Options and helpers that commands share."""

import importlib
import re
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

Paradigm = Annotated[str, Argument(help="A built-in name, a protocol (.toml) or your own paradigm (.py).")]
Recordings = Annotated[list[Path], Argument(help="Recordings (.h5), or folders of them.")]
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


def api() -> Any:
    return importlib.import_module("gazelock.app.api")


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    found = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not equals or not key.strip():
            raise typer.BadParameter(f"'{item}' is not KEY=VALUE.", param_hint=option)
        found[key.strip()] = value.strip()
    return found


def size(text: str, option: str) -> tuple[float, float]:
    found = re.fullmatch(r"(\d+\.?\d*)\s*[xX×]\s*(\d+\.?\d*)", text.strip())
    if not found:
        raise typer.BadParameter(f"'{text}' is not WIDTHxHEIGHT, such as 1024x768.", param_hint=option)
    return float(found[1]), float(found[2])


def unused_folder(name: str) -> Path:
    folders = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def conclude(path: Path) -> None:
    print(f"{api().comparison(path)}\n\nRecording: {path}")
