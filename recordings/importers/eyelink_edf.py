"""EyeLink's own binary files, through SR Research's library as eyelinkio ships it.

`eyelinkio.read_edf` closes the gaps between blocks, so `edf_dump` calls the library itself. It runs in a
process of its own, because the library prints, and can crash or hang on a damaged file.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Final

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers import edf_dump
from gazelock.recordings.importers.base import CHUNK_SAMPLES, Chunk, Chunks, Found, Request
from gazelock.recordings.importers.eyelink import Pixels

EYE_FLAGS: Final = {"left": 0x8000, "right": 0x4000}
HAS_GAZE: Final = 0x0400
HALF_MS_LATER: Final = 0x0002
MISSING: Final = (1e8, -32768)
BASE_LIMIT_S: Final = 30
SLOWEST_BYTES_S: Final = 200_000
# Longer than any record. A zero where a record would start ends the file.
PADDING: Final = bytes(2**17)


def recognizes(request: Request) -> bool:
    return request.start.startswith(b"SR_RESEARCH")


def read(request: Request, found: Found) -> Chunks:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A copy also spares the library a path that is not ASCII.
        shutil.copyfile(request.source, folder / edf_dump.SOURCE)
        if _dump(folder, request.source):
            with (folder / edf_dump.SOURCE).open("ab") as copy:
                copy.write(PADDING)
            if failure := _dump(folder, request.source, "--drop-last"):
                raise GazelockError(
                    f"{request.source} cannot be read by SR Research's library ({failure}). "
                    "Copy it again from the tracker's PC, or convert it with `edf2asc -failsafe`."
                )
            found.cut_short(request.source, "it ends inside a record")
        about = json.loads((folder / edf_dump.ABOUT).read_text())
        if about["recording"]:
            found.cut_short(request.source, "it ends inside a recording block")
        found.how["pupil"] = about["pupil"]
        found.messages += [(time_ms / 1000, text) for _, time_ms, text in about["messages"]]
        yield from _chunks(folder / edf_dump.SAMPLES, about, request, found)


def _dump(folder: Path, source: Path, *options: str) -> str:
    """Why it failed, or nothing."""
    limit_s = BASE_LIMIT_S + source.stat().st_size / SLOWEST_BYTES_S
    command = [sys.executable, "-m", edf_dump.__name__, *options]
    try:
        ended = subprocess.run(
            command,
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=limit_s,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"no end after {limit_s:.0f} s"
    said = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (said[:200] or "it crashed") if ended.returncode else ""


def _chunks(path: Path, about: dict[str, Any], request: Request, found: Found) -> Chunks:
    found.place = "sample"
    pixels, count = Pixels(request.source, found), path.stat().st_size // edf_dump.KEPT.itemsize
    coords = [(row, text) for row, _, text in about["messages"] if pixels.concerns(text)]
    starts = sorted({*range(0, count, CHUNK_SAMPLES), *(row for row, _ in coords if row < count)})
    with path.open("rb") as file:
        for start, stop in zip(starts, [*starts[1:], count], strict=False):
            while coords and coords[0][0] <= start:
                pixels.note(coords.pop(0)[1])
            samples = np.fromfile(file, edf_dump.KEPT, stop - start)
            flags = samples["flags"]
            if not (flags & HAS_GAZE).any():
                raise GazelockError(
                    f"{request.source} has samples without gaze. Record with GAZE in file_sample_data."
                )
            values = {"time_ms": samples["time"] + 0.5 * (flags & HALF_MS_LATER > 0)}
            for side, (eye, flag) in enumerate(EYE_FLAGS.items()):
                if (tracked := flags & flag > 0).any():
                    # As edf2asc does: positions between the losses of one blink are of the lid.
                    spans_ms = [(first, last + 1) for own, first, last in about["blinks"] if own == side]
                    for first, last in np.searchsorted(samples["time"], spans_ms):
                        tracked[first:last] = False
                    for ours, theirs in (("x_px", "gx"), ("y_px", "gy"), ("pupil", "pa")):
                        column = samples[theirs][:, side].astype(float)
                        values[f"{eye}_{ours}"] = np.where(
                            tracked & ~np.isin(column, MISSING), column, np.nan
                        )
            if len(values) == 1:
                raise GazelockError(
                    f"{request.source}, sample {start + 1}: it is of neither eye. Copy it again."
                )
            yield Chunk(pixels.from_top_left(values), np.arange(start, stop) + 1)
            request.progress(stop, count)
