"""A program that unpacks the samples and messages of the EDF file in its working folder."""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any, Final

import numpy as np

SOURCE: Final = "source.edf"
SAMPLES: Final = "samples.bin"
ABOUT: Final = "about.json"
KEPT: Final = np.dtype([("time", "u4"), ("flags", "u2"), ("gx", "2f4"), ("gy", "2f4"), ("pa", "2f4")])

SAMPLE, BLINK_END, SACCADE_START, MESSAGE, BUTTON, INPUT, RECORDING = 200, 4, 5, 24, 25, 28, 30
# The library's "check and fix" would fill gaps with made-up samples.
AS_STORED: Final = 0
BATCH: Final = 50_000


def dump(drop_last: bool) -> None:
    """`drop_last` is for a truncated file, whose last record was completed with zeros."""
    from eyelinkio.edf import _edf2py as library

    error = ctypes.c_int(1)
    file = library.edf_open_file(SOURCE.encode(), AS_STORED, 1, 1, ctypes.byref(error))
    if not file or error.value:
        sys.exit("it is damaged")
    layout = np.dtype(library.FSAMPLE)
    about: dict[str, Any] = {"messages": [], "blinks": [], "recording": False, "pupil": ""}
    batch: list[bytes] = []
    # The tracker wraps a blink in a saccade, so all losses inside one saccade are one blink.
    lid_fell_ms: dict[int, int] = {}
    count = last_kind = 0
    with Path(SAMPLES).open("wb") as out:

        def write() -> None:
            np.frombuffer(b"".join(batch), layout)[list(KEPT.names or ())].astype(KEPT).tofile(out)
            batch.clear()

        while kind := library.edf_get_next_data(file):
            data, last_kind = library.edf_get_float_data(file), kind
            if kind == SAMPLE:
                if len(batch) == BATCH:
                    write()
                batch.append(ctypes.string_at(data, layout.itemsize))
                count += 1
            elif kind == RECORDING:
                lid_fell_ms.clear()
                about["recording"] = bool(data.contents.rec.state)
                about["pupil"] = "diameter" if data.contents.rec.pupil_type else "area"
            elif kind == BLINK_END:
                event = data.contents.fe
                first_ms = lid_fell_ms.setdefault(event.eye, event.sttime)
                about["blinks"].append((event.eye, first_ms, event.entime))
            elif kind == SACCADE_START:
                lid_fell_ms.pop(data.contents.fe.eye, None)
            elif kind in (MESSAGE, INPUT, BUTTON):
                event = data.contents.fe
                about["messages"] += [(count, event.sttime, text) for text in _texts(kind, event)]
        if drop_last and last_kind in (MESSAGE, INPUT, BUTTON):
            del about["messages"][-1:]
        elif drop_last and about["recording"]:
            del batch[-1:]
        write()
    Path(ABOUT).write_text(json.dumps(about))


def _texts(kind: int, event: Any) -> list[str]:
    """As edf2asc writes them."""
    if kind == INPUT:
        return [f"INPUT {event.input}"]
    if kind == BUTTON:
        changed = [bit for bit in range(8) if event.buttons >> 8 + bit & 1]
        return [f"BUTTON {bit + 1} {event.buttons >> bit & 1}" for bit in changed]
    text = event.message.contents
    raw = ctypes.string_at(ctypes.addressof(text) + 2, max(0, text.len)).partition(b"\0")[0]
    return ["\n".join(line.rstrip() for line in raw.decode(errors="backslashreplace").rstrip().split("\n"))]


if __name__ == "__main__":
    dump("--drop-last" in sys.argv)
