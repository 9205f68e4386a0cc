"""Naming another program's LSL stream and its channels, without loading liblsl."""

from collections.abc import Sequence
from typing import Annotated, Final, Literal, TypeAlias

from pydantic import Field, model_validator

from gazelock.paradigms.errors import GazelockError, Settings, suggest

HOST_PATTERN: Final = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"

Channel: TypeAlias = Annotated[int, Field(strict=True, ge=0)] | Annotated[str, Field(min_length=1)]
"""A label, or an index from 0."""


class StreamChoice(Settings):
    name: str | None = Field(None, min_length=1, description="The stream's name")
    type: str | None = Field(None, min_length=1, description="Its type")
    source_id: str | None = Field(None, min_length=1, description="Its source_id")
    host: str | None = Field(
        None, pattern=HOST_PATTERN, description="The name or IPv4 address of its machine, if not this one"
    )
    timestamps: Literal["stream", "arrival"] = Field(
        "stream", description="'arrival' for a stream whose stamps are not on LSL's clock"
    )

    @model_validator(mode="after")
    def _is_named(self) -> "StreamChoice":
        if not self.wanted:
            raise ValueError("Say which stream to read, by 'name', 'type' or 'source_id'")
        return self

    @property
    def wanted(self) -> dict[str, str]:
        return {key: value for key in ("name", "type", "source_id") if (value := getattr(self, key))}


def channel_index(channel: int | str, labels: Sequence[str]) -> int:
    """`labels` has one entry for each channel, empty where the stream gives none."""
    if isinstance(channel, int):
        if channel >= len(labels):
            raise GazelockError(
                f"The stream has no channel {channel}. Its {len(labels)} channels count from 0."
            )
        return channel
    if labels.count(channel) > 1 or not any(labels):
        raise GazelockError(
            f"The stream's labels do not single out '{channel}'. Give the channel's index, counted from 0."
        )
    if channel not in labels:
        raise GazelockError(
            f"The stream has no channel '{channel}'. {suggest(channel, filter(None, labels))}"
        )
    return labels.index(channel)
