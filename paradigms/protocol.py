"""A protocol: one paradigm, its parameters and the blocks of a session."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from gazelock.paradigms.catalog import blame_file, find_paradigm
from gazelock.paradigms.errors import GazelockError, Settings, suggest, validated
from gazelock.paradigms.paradigm import Paradigm, Task
from gazelock.paradigms.toml_file import read_toml


class Threshold(Settings):
    factors: dict[str, Any]
    level: float


class Block(Settings):
    name: str = Field(min_length=1)
    trials: int | None = Field(None, ge=1, description="Default: the paradigm's `trials`")
    method: Literal["constant", "staircase", "quest"] = "constant"
    target_correct: float = Field(0.8, gt=0, le=0.95, description="The accuracy that an adaptive block seeks")
    parameters: dict[str, Any] = Field(default_factory=dict)
    feedback: bool = False
    double_pass: bool = Field(False, description="Show each stimulus twice, once in each half")
    levels_from: str = Field("", description="An earlier adaptive block, or a recording that holds one")
    levels_block: str = Field("", description="Which of that recording's adaptive blocks, if it has several")
    level_scales: tuple[Annotated[float, Field(gt=0)], ...] = Field((1.0,), min_length=1)
    thresholds: tuple[Threshold, ...] = Field((), description="Filled in from the recording in `levels_from`")

    @model_validator(mode="after")
    def _fixed_levels_only(self) -> "Block":
        if self.method != "constant" and (self.double_pass or self.levels_from):
            raise ValueError("An adaptive block sets its own levels; remove 'double_pass' and 'levels_from'")
        if (self.level_scales != (1,) and not self.levels_from) or (
            self.levels_block and not self.reads_recording
        ):
            raise ValueError(
                "'level_scales' needs 'levels_from', and 'levels_block' needs it to be a recording"
            )
        return self

    @property
    def reads_recording(self) -> bool:
        return self.levels_from.endswith(".h5")


class Protocol(Settings):
    paradigm: str
    source: str = Field("", description="The text of a user's paradigm file")
    parameters: dict[str, Any] = Field(default_factory=dict)
    networks: tuple[str, ...] | None = None
    blocks: tuple[Block, ...] = Field((Block(name="main"),), min_length=1)
    counterbalance: tuple[str, ...] = Field((), description="Blocks whose order rotates over participants")
    stimulus_seed: int | None = Field(None, description="Gives every participant the same stimuli")

    @model_validator(mode="after")
    def _names_resolve(self) -> "Protocol":
        names = [block.name for block in self.blocks]
        for listed in (names, self.counterbalance):
            if len(set(listed)) < len(listed):
                raise ValueError("A block's name is used twice; give each block its own")
        for name in set(self.counterbalance) - set(names):
            raise ValueError(f"'counterbalance' names no block '{name}'. {suggest(name, names)[:-1]}")
        for index, block in enumerate(self.blocks):
            if not block.levels_from or block.reads_recording:
                continue
            if block.levels_from not in [b.name for b in self.blocks[:index] if b.method != "constant"]:
                raise ValueError(
                    f"Block '{block.name}' takes its levels from '{block.levels_from}', "
                    "which must be an earlier adaptive block or a recording (.h5)"
                )
            movable = [names.index(name) for name in self.counterbalance]
            source_at = names.index(block.levels_from)
            latest_source = max(movable) if source_at in movable else source_at
            if latest_source >= (min(movable) if index in movable else index):
                raise ValueError(f"Counterbalancing could run '{block.name}' before '{block.levels_from}'")
        return self

    @cached_property
    def base(self) -> Paradigm:
        kind = find_paradigm(self.paradigm, self.source)
        return validated(kind, self.parameters, f"Paradigm '{kind.name}'")

    def changed(self, **changes: Any) -> "Protocol":
        """Checked anew. `model_copy` would keep the `base` of the old parameters."""
        return type(self)(**{name: getattr(self, name) for name in Protocol.model_fields} | changes)

    def paradigm_in(self, block: Block) -> Paradigm:
        values = {**self.parameters, **block.parameters, **({"trials": block.trials} if block.trials else {})}
        return validated(type(self.base), values, f"Block '{block.name}'")

    def task(self) -> Task:
        """One task for the whole session, so that no observer learns from it which block it is in."""
        with blame_file(self.paradigm):
            tasks = [self.paradigm_in(block).task() for block in self.blocks]
        if len({(task.kind, task.responses, task.templates) for task in tasks}) > 1:
            raise GazelockError(
                "The blocks differ in their responses or images. Run them as separate sessions."
            )
        hints = {
            name: tuple(sorted({v for task in tasks for v in task.hints[name]})) for name in tasks[0].hints
        }
        return tasks[0].model_copy(update={"hints": hints})

    def ordered_blocks(self, participant_number: int) -> list[Block]:
        """Counterbalancing uses a Williams square, so each block follows each other equally often."""
        count = len(self.counterbalance)
        first_row = [(step + 1) // 2 if step % 2 else (count - step // 2) % count for step in range(count)]
        order = [(index + participant_number) % count for index in first_row]
        if count % 2 and participant_number // count % 2:
            order.reverse()
        named = {block.name: block for block in self.blocks}
        rotated = (named[self.counterbalance[index]] for index in order)
        return [next(rotated) if block.name in self.counterbalance else block for block in self.blocks]


def load_protocol(name: str | Path, parameters: Mapping[str, Any] | None = None) -> Protocol:
    """From a built-in name, a protocol file or a paradigm file. `parameters` win over the file's."""
    path = Path(name)
    if path.suffix.lower() in (".toml", ".py") and not path.is_file():
        raise GazelockError(f"There is no file {path}. Check the path.")
    values: dict[str, Any] = {"paradigm": str(name)}
    folder = Path()
    if path.suffix.lower() == ".toml":
        values, folder = read_toml(path), path.parent
    protocol = validated(Protocol, values, f"Protocol '{name}'")
    parameters = dict(parameters or {})
    changes: dict[str, Any] = {"parameters": {**protocol.parameters, **parameters}, "source": ""}
    if protocol.paradigm.lower().endswith(".py"):
        file = folder / protocol.paradigm
        if not file.is_file():
            raise GazelockError(f"Protocol '{name}': there is no file {file}. Check 'paradigm'.")
        changes |= {"paradigm": str(file), "source": file.read_text("utf-8-sig", "replace") or "\n"}
    changes["blocks"] = tuple(
        block.model_copy(
            update={
                "parameters": {
                    key: value for key, value in block.parameters.items() if key not in parameters
                },
                "trials": None if "trials" in parameters else block.trials,
                "levels_from": str(folder / block.levels_from)
                if block.reads_recording
                else block.levels_from,
            }
        )
        for block in protocol.blocks
    )
    return protocol.model_copy(update=changes)
