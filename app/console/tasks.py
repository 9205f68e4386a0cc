"""The commands that Review offers. Each field is an option of that name, so a form and a command follow."""

from collections.abc import Sequence
from typing import Any, ClassVar, Final, Literal

from pydantic import Field

from gazelock.app.console.field_text import to_text
from gazelock.paradigms.errors import Settings

FILE: Final[dict[str, Any]] = {"browse": ["file"]}
FILE_OR_FOLDER: Final[dict[str, Any]] = {"browse": ["file", "folder"]}
PAIRS: Final = "KEY=VALUE, separated by semicolons"


class Task(Settings):
    command: ClassVar[str]
    ending: ClassVar[str]
    """Of the name that is suggested for what it writes."""
    pairs: ClassVar[tuple[str, ...]] = ()
    """Fields that hold several KEY=VALUE."""

    def arguments(self, recordings: Sequence[str]) -> list[str]:
        options = []
        for name, value in self.model_dump(exclude_defaults=True, exclude={"source"}).items():
            option = f"--{name.replace('_', '-')}"
            items = value.split(";") if name in self.pairs else value if isinstance(value, tuple) else [value]
            options += [
                option if item is True else f"{option}={to_text(item).strip()}"
                for item in items
                if item != ""
            ]
        return [self.command, *options, "--", *recordings]


class Import(Task):
    """Make a recording from EyeLink, Pupil Labs, Tobii, Gazepoint, ioHub, XDF or BIDS data, or any table."""

    command, ending, pairs = "import", ".h5", ("column",)

    source: str = Field(description="A tracker's file or folder", json_schema_extra=FILE_OR_FOLDER)
    out: str = Field(title="Save as", description="The new recording")
    participant: str = Field("", description="A code, unless the source has one")
    session: str = ""
    rig: str = Field(
        "", description="For the screen's geometry, or else give it below", json_schema_extra=FILE
    )
    screen_px: str = Field("", description="Such as 1024x768, unless the source states it")
    screen_cm: str = Field("", description="Such as 38x30")
    distance_cm: float | None = Field(None, description="From the eye to the screen")
    column: str = Field("", title="Columns", description="Of a table, such as time_ms=Timestamp; x_px=2")
    origin: Literal["top-left", "bottom-left", "centre", "centre-y-down"] | None = Field(
        None, description="Where positions count from"
    )
    unit: Literal["pix", "height", "norm", "cm", "deg"] | None = Field(None, description="Of an ioHub file")
    lost: str = Field("", description="The x and y of a lost eye, or none")
    select: str = Field("", description="Which stream or session, of several")
    head: bool = Field(False, description="A table's angles are relative to the head")
    camera_deg: str = Field("", description="A head-worn camera's field of view, such as 103x77")

    def arguments(self, recordings: Sequence[str]) -> list[str]:
        return super().arguments([self.source])


class Replay(Task):
    """Show the recording's trials, or a paradigm driven by its gaze, to networks."""

    command, ending, pairs = "replay", "_replay.h5", ("set", "what_if")

    model: tuple[str, ...] = Field(
        (),
        title="Networks",
        description="femnet, cd-cnn, gain-field, convlstm, a model file or FILE.py:NAME; if empty, the usual",
        json_schema_extra=FILE,
    )
    out: str = Field(title="Save as", description="The new recording")
    what_if: str = Field(
        "", description="gaze=frozen, gaze=other-trial, scale=K, delay_s=S, movement_signal=cut"
    )
    paradigm: str = Field("", description="Drive new trials of this with the gaze", json_schema_extra=FILE)
    trials: int | None = Field(None, description="Of that paradigm")
    set: str = Field("", title="Parameters", description=PAIRS)
    rig: str = Field("", description="For that paradigm's screen", json_schema_extra=FILE)
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"


class Export(Task):
    """Write tables, a BIDS data set, retinal movies or video."""

    command, ending = "export", "_export"

    format: Literal["csv", "parquet", "bids", "tensors", "video"] = "csv"
    out: str = Field(title="Folder", description="Nothing in it is overwritten")
    trial: tuple[int, ...] = Field((), title="Trials", description="For tensors and video, such as 3, 4")
    model: str = Field("", title="Network", description="For tensors: whose retina")
    slowdown: float = Field(1, description="For video: times slower than real time")
    random_codes: bool = Field(False, description="Replace participants' codes with random ones")
    key: str = Field("", description="A file in which to keep those codes, outside the export")
    codes: str = Field("", description="Or take new codes from a table, old,new", json_schema_extra=FILE)


class Report(Task):
    """One page, with people and networks side by side. It opens in the browser, which is bright."""

    command, ending = "report", "_report.html"

    out: str = Field(title="Save as")
    max_tracking_error_arcmin: float | None = Field(None, description="Also exclude trials with a larger one")
