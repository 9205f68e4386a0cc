"""Other programs' gaze files, as a recording or as samples to play back."""

import hashlib
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final

import h5py
import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats, Geometry
from gazelock.recordings import importers
from gazelock.recordings.events import add_gaze_events
from gazelock.recordings.files import new_file
from gazelock.recordings.format import Metadata
from gazelock.recordings.importers import table
from gazelock.recordings.importers.base import Reader, Request
from gazelock.recordings.importers.checks import checked_gaze
from gazelock.recordings.importers.eyes import Gaze, with_position
from gazelock.recordings.provenance import new_id, new_segment
from gazelock.recordings.reader import CHUNK_ROWS, Recording
from gazelock.recordings.writer import RecordingWriter

MAX_SOURCE_BYTES: Final = 4 * 10**9
# Playback holds every sample in memory.
MAX_PLAYED_SAMPLES: Final = 20_000_000
FEWEST_PLAYED_SAMPLES: Final = 100
PLAYED_COLUMNS: Final = ("time_s", "x_deg", "y_deg")


def import_gaze(
    source: Path,
    out: Path,
    *,
    geometry: Geometry | None,
    columns: Mapping[str, str],
    participant: str,
    session: str,
    progress: Callable[[int, int], None],
) -> None:
    """Make a recording of every sample in `source`, on the source's own clock, and find its events."""
    try:
        with (
            _opened(Request(source, geometry, columns, progress)) as (how, chunks),
            new_file(out) as partial,
            RecordingWriter(partial) as writer,
        ):
            for gaze in chunks:
                writer.append(
                    "gaze", {**gaze, "counter": writer.rows("gaze") + np.arange(len(gaze["time_s"]))}
                )
            add_gaze_events(writer)
            about = {"name": source.name, "sha256": _sha256(source), **how}
            if geometry is not None:
                about["geometry"] = geometry.model_dump(include=set(Geometry.model_fields))
            writer.set_metadata(
                Metadata(
                    participant=participant,
                    session=session,
                    run=new_id(),
                    mode="import",
                    segments=(new_segment(float(writer.file["gaze"]["time_s"][0])),),
                    source=about,
                )
            )
    except OSError as error:
        raise GazelockError(
            f"{source} could not be imported to {out} ({error}). Check the paths, permissions and free space."
        ) from None


def read_gaze(source: Path) -> tuple[Floats, Floats]:
    """Times and N x 2 positions in degrees, NaN where the eye was lost, from a recording or a gaze file."""
    try:
        if source.is_file() and h5py.is_hdf5(source) and source.suffix.lower() != ".mat":
            with Recording(source) as recording:
                starts = range(0, recording.rows("gaze"), CHUNK_ROWS)
                blocks = (recording.array("gaze", PLAYED_COLUMNS, slice(s, s + CHUNK_ROWS)) for s in starts)
                samples = _gathered(blocks, source)
        else:
            with _opened(Request(source)) as (_, chunks):
                samples = _gathered((np.column_stack([g[n] for n in PLAYED_COLUMNS]) for g in chunks), source)
    except OSError as error:
        raise GazelockError(f"{source} cannot be read ({error}). Check its permissions.") from None
    time_s, position_deg = samples[:, 0], samples[:, 1:]
    tracked = np.isfinite(position_deg).all(axis=1)
    position_deg[~tracked] = np.nan
    if tracked.sum() < FEWEST_PLAYED_SAMPLES:
        raise GazelockError(
            f"{source} has {tracked.sum()} tracked samples, and playback needs {FEWEST_PLAYED_SAMPLES}. "
            "Use a longer recording, or one in which the eye was found."
        )
    return time_s, position_deg


@contextmanager
def _opened(request: Request) -> Iterator[tuple[dict[str, Any], Iterator[Gaze]]]:
    source = request.source
    if not source.is_file():
        raise GazelockError(f"There is no file {source}. Check the path, and name a file, not a folder.")
    if (size := source.stat().st_size) > MAX_SOURCE_BYTES:
        raise GazelockError(
            f"{source} is {size / 1e9:.1f} GB, and the limit is {MAX_SOURCE_BYTES / 1e9:g} GB. Split it."
        )
    reading = _reader_for(source)(request)
    with closing(reading.chunks):
        yield reading.how, with_position(checked_gaze(reading, request))


def _reader_for(source: Path) -> Reader:
    for found in pkgutil.iter_modules(importers.__path__):
        module = importlib.import_module(f"{importers.__name__}.{found.name}")
        if source.name.lower().endswith(getattr(module, "SUFFIXES", ())):
            reader: Reader = module.read
            return reader
    if h5py.is_hdf5(source):
        raise GazelockError(
            f"{source} is an HDF5 file. A gazelock recording needs no import; "
            "from another program, export the samples as CSV."
        )
    return table.read


def _gathered(blocks: Iterable[Floats], source: Path) -> Floats:
    kept: list[Floats] = [np.empty((0, len(PLAYED_COLUMNS)))]
    for block in blocks:
        kept.append(block)
        if sum(map(len, kept)) > MAX_PLAYED_SAMPLES:
            raise GazelockError(
                f"Playback holds {MAX_PLAYED_SAMPLES:,} samples at most. Use a part of {source}."
            )
    return np.concatenate(kept)


def _sha256(source: Path) -> str:
    digest = hashlib.sha256()
    with source.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
