"""A gaze stream in LabRecorder's XDF, with every stream of text as messages."""

import io
import logging
import re
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, Final

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunks, Found, Request, by_time, in_chunks
from gazelock.recordings.importers.layout import checked_columns, match_columns
from gazelock.recordings.importers.streams import Stream
from gazelock.recordings.importers.units import PER_SECOND, is_position, what_is_lacking

OPTIONS: Final = ("column", "select", "head")
# pyxdf holds what it reads in memory, several times over.
MAX_BYTES: Final = 10**9
HEADER, SAMPLES, CLOCK_OFFSET, FOOTER = 2, 3, 4, 6
GAZE: Final = re.compile("gaze|eye|pupil|tobii", re.IGNORECASE)
HEAD_WORN: Final = re.compile("neon|pupil_capture|invisible|glasses", re.IGNORECASE)
RAY: Final = re.compile("ray|direction", re.IGNORECASE)


def recognizes(request: Request) -> bool:
    return request.start.startswith(b"XDF:")


def read(request: Request, found: Found) -> Chunks:
    source = request.source
    headers = _load(_kept_chunks(source, None, found), source, found)
    chosen = _choose(headers, request)
    labels = _labels(chosen)
    columns = _columns(chosen, labels, request)
    texts = [stream for stream in headers if _fact(stream, "channel_format") == "string"]
    wanted = {stream["info"]["stream_id"] for stream in (chosen, *texts)}
    streams = _load(_kept_chunks(source, wanted, found), source, found)
    for stream in streams:
        if stream["info"]["stream_id"] == chosen["info"]["stream_id"]:
            chosen = stream
        else:
            found.messages += zip(stream["time_stamps"], map("\t".join, stream["time_series"]), strict=True)
    if "footer" not in chosen:
        found.cut_short(source, "the gaze stream has no footer")
    # gazelock's own stream is on the screen, whatever tracker it is named after.
    if HEAD_WORN.search(_fact(chosen, "name")) and "counter" not in labels:
        found.frame = "head"
    found.may_hold_codes = "counter" not in labels
    found.how |= {
        "stream": _fact(chosen, "name"),
        "columns": {name: labels[at] for name, at in columns.items()},
    }
    values = {name: chosen["time_series"][:, at] for name, at in columns.items()}
    time = next((name for name in values if name in PER_SECOND), "time_s")
    if time in values:
        values.setdefault("device_time_s", values.pop(time).astype(float) / PER_SECOND[time])
    yield from in_chunks(by_time(values | {"time_s": chosen["time_stamps"]}, "time_s", found), request, found)


def _kept_chunks(source: Path, wanted: set[int] | None, found: Found) -> io.BytesIO:
    """The whole chunks of these streams, or else only the headers. pyxdf fails on a chunk that is cut."""
    kept = io.BytesIO()
    with io.BufferedReader(Stream(source)) as file:
        kept.write(file.read(4))
        while width := file.read(1):
            length = file.read(width[0])
            size = int.from_bytes(length, "little")
            body = file.read(size) if width[0] in (1, 4, 8) and 2 <= size <= MAX_BYTES else b""
            if not body or len(body) < size:
                found.cut_short(source, "a chunk is incomplete or damaged")
                break
            tag, stream = int.from_bytes(body[:2], "little"), int.from_bytes(body[2:6], "little")
            if (
                tag == HEADER
                if wanted is None
                else tag in (HEADER, SAMPLES, CLOCK_OFFSET, FOOTER) and stream in wanted
            ):
                kept.write(width + length + body)
            if kept.tell() > MAX_BYTES:
                raise GazelockError(
                    f"{source} has over {MAX_BYTES / 1e9:g} GB of gaze, the limit. Export it as a table."
                )
    kept.seek(0)
    return kept


def _load(file: io.BytesIO, source: Path, found: Found) -> list[dict[str, Any]]:
    import pyxdf

    log, handler = logging.getLogger("pyxdf"), BufferingHandler(10**6)
    log.addHandler(handler)
    try:
        # Dejittering would move samples to times at which none was taken.
        streams: list[dict[str, Any]] = pyxdf.load_xdf(file, dejitter_timestamps=False)[0]
    except Exception as error:
        raise GazelockError(f"{source} is a damaged XDF file ({error!r}). Copy it again.") from None
    finally:
        log.removeHandler(handler)
    if damaged := sum(record.levelno >= logging.ERROR for record in handler.buffer):
        found.cut_short(source, f"{damaged} of its chunks are damaged, and reading stopped there")
    return streams


def _fact(stream: dict[str, Any], name: str) -> str:
    return str((stream["info"].get(name) or [""])[0] or "")


def _choose(streams: list[dict[str, Any]], request: Request) -> dict[str, Any]:
    numeric = [stream for stream in streams if _fact(stream, "channel_format") != "string"]
    if request.options.select:
        fitting = [
            s for s in numeric if request.options.select in (_fact(s, "name"), str(s["info"]["stream_id"]))
        ]
    else:
        fitting = [stream for stream in numeric if _fact(stream, "type").lower() == "gaze"] or [
            stream for stream in numeric if GAZE.search(f"{_fact(stream, 'type')} {_fact(stream, 'name')}")
        ]
    if len(fitting) == 1:
        return fitting[0]
    listed = "; ".join(f"{s['info']['stream_id']}: {_fact(s, 'name')} ({_fact(s, 'type')})" for s in streams)
    problem = (
        "has several gaze streams"
        if fitting
        else "has no such stream"
        if request.options.select
        else "has no gaze in it"
    )
    raise GazelockError(
        f"{request.source} {problem}. Its streams are {listed or 'none'}. To import one, give its name or "
        "number to --select."
    )


def _labels(stream: dict[str, Any]) -> list[str]:
    count = np.shape(stream["time_series"])[1]
    try:
        labels = [str(c["label"][0]) for c in stream["info"]["desc"][0]["channels"][0]["channel"]]
    except (TypeError, LookupError):
        labels = []
    return labels if len(labels) == count else [str(number + 1) for number in range(count)]


def _columns(stream: dict[str, Any], labels: list[str], request: Request) -> dict[str, int]:
    given = checked_columns(request.columns)
    columns = match_columns(labels, given)
    columns.pop("message", None)
    name = f"{request.source}: the stream '{_fact(stream, 'name')}'"
    if not given and not any(map(is_position, columns)) and any(map(RAY.search, labels)):
        raise GazelockError(
            f"{name} holds 3-D rays, which are not places on a screen, and nothing says how their axes lie. "
            f"Turn them into angles, and import those as a table with --head. "
            f"Its channels: {', '.join(labels)}."
        )
    absent = [f"'{label}'" for ours, label in given.items() if ours not in columns]
    lacking = what_is_lacking([*columns, "time_s"])
    if absent or lacking:
        raise GazelockError(
            f"{name} has no channel {', '.join(absent) or 'for ' + lacking}. "
            f"Its channels are {', '.join(labels)}. "
            "Say which is which, and its unit, as in --column x_px=1 --column y_px=2."
        )
    return columns
