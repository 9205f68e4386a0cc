"""Other programs' gaze files, as a recording or as samples to play back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final

import h5py
import numpy as np

from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.geometry import Floats, Geometry
from gazelock.recordings.events import add_gaze_events, add_messages
from gazelock.recordings.files import new_file
from gazelock.recordings.format import NO_CODE, Metadata
from gazelock.recordings.importers.base import CHUNK_SAMPLES, Found, Options, Request, Values, joined
from gazelock.recordings.importers.catalog import find_importer, format_name, takes
from gazelock.recordings.importers.checks import checked_gaze
from gazelock.recordings.importers.eyes import with_position
from gazelock.recordings.importers.units import ORIGINS
from gazelock.recordings.provenance import file_sha256, new_id, new_segment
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
    geometry: Geometry | Mapping[str, float] | None,
    columns: Mapping[str, str],
    participant: str | None,
    session: str | None,
    progress: Callable[[int, int], None],
    options: Options | None = None,
) -> list[str]:
    """Make a recording of every sample in `source`, on the source's own clock, and find its events.

    `geometry` may be only the fields that the source does not state. Returns what the user should know.
    """
    screen = (
        geometry.model_dump(include=set(Geometry.model_fields))
        if isinstance(geometry, Geometry)
        else geometry
    )
    request, found = Request(source, screen or {}, columns, options or Options(), progress), Found()
    try:
        with _opened(request, found) as chunks, new_file(out) as partial, RecordingWriter(partial) as writer:
            for gaze in _regrouped(chunks):
                writer.append(
                    "gaze", {**gaze, "counter": writer.rows("gaze") + np.arange(len(gaze["time_s"]))}
                )
            if found.frame == "head":
                found.notes.append("The gaze is relative to the head, not on a screen, and is marked so.")
            add_gaze_events(writer, blinks_s=found.blinks_s)
            add_messages(writer, found.messages)
            writer.set_metadata(
                Metadata(
                    participant=participant or found.identity.get("participant") or NO_CODE,
                    session=session or found.identity.get("session") or "1",
                    run=new_id(),
                    mode="import",
                    segments=(new_segment(float(writer.file["gaze"]["time_s"][0])),),
                    source=_described(source, found),
                    gaze_frame=found.frame,
                )
            )
    except OSError as error:
        raise GazelockError(
            f"{source} could not be imported to {out} ({error}). Check the paths, permissions and free space."
        ) from None
    return found.notes


def read_gaze(source: Path) -> tuple[Floats, Floats]:
    """Times and N x 2 positions in degrees, NaN where the eye was lost, from a recording or a gaze file."""
    found = Found()
    try:
        if source.is_file() and h5py.is_hdf5(source) and source.suffix.lower() != ".mat":
            with Recording(source) as recording:
                found.frame = recording.metadata.gaze_frame
                starts = range(0, recording.rows("gaze"), CHUNK_ROWS)
                blocks = (recording.array("gaze", PLAYED_COLUMNS, slice(s, s + CHUNK_ROWS)) for s in starts)
                samples = _gathered(blocks, source)
        else:
            with _opened(Request(source), found) as chunks:
                samples = _gathered((np.column_stack([g[n] for n in PLAYED_COLUMNS]) for g in chunks), source)
    except OSError as error:
        raise GazelockError(f"{source} cannot be read ({error}). Check its permissions.") from None
    if found.frame == "head":
        raise GazelockError(
            f"{source} has gaze relative to the head, not on a screen. Play back another file."
        )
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
def _opened(request: Request, found: Found) -> Iterator[Iterator[Values]]:
    source, options = request.source, request.options
    if not source.is_file() and not source.is_dir():
        raise GazelockError(f"There is no file or folder {source}. Check the path.")
    if (size := source.stat().st_size) > MAX_SOURCE_BYTES:
        raise GazelockError(
            f"{source} is {size / 1e9:.1f} GB, and the limit is {MAX_SOURCE_BYTES / 1e9:g} GB. Split it."
        )
    if options.origin not in (None, *ORIGINS):
        raise GazelockError(f"--origin cannot be '{options.origin}'. {suggest(str(options.origin), ORIGINS)}")
    if not all(0 < side_deg < 180 for side_deg in options.camera_deg or ()):
        raise GazelockError(
            "--camera-deg is the camera's field of view. Give two angles below 180, as in 103x77."
        )
    importer, request = find_importer(request)
    found.how["format"] = format_name(importer)
    if request.source.is_file():
        found.files.append(request.source)
    if request.options.head or (options.camera_deg and takes(importer, "head")):
        found.frame = "head"
    # A damaged number may overflow on its way to the checks, which refuse it.
    with closing(importer.read(request, found)) as chunks, np.errstate(all="ignore"):
        yield with_position(checked_gaze(chunks, request, found))


def _regrouped(chunks: Iterator[Values]) -> Iterator[Values]:
    """Each write recompresses the ends of the columns, so a file of many short blocks is written in few."""
    held: list[Values] = []
    rows = 0
    for gaze in chunks:
        if held and (rows >= CHUNK_SAMPLES or gaze.keys() != held[0].keys()):
            yield joined(held, held[0])
            held, rows = [], 0
        held.append(gaze)
        rows += len(gaze["time_s"])
    if held:
        yield joined(held, held[0])


def _described(source: Path, found: Found) -> dict[str, Any]:
    hashes = {path.name: file_sha256(path) for path in dict.fromkeys(found.files)}
    about = {"name": source.absolute().name, "sha256": next(iter(hashes.values())), **found.how}
    return (
        about
        | ({"files": hashes} if len(hashes) > 1 else {})
        | {"truncated": found.truncated, "notes": found.notes}
    )


def _gathered(blocks: Iterable[Floats], source: Path) -> Floats:
    kept: list[Floats] = [np.empty((0, len(PLAYED_COLUMNS)))]
    for block in blocks:
        kept.append(block)
        if sum(map(len, kept)) > MAX_PLAYED_SAMPLES:
            raise GazelockError(
                f"Playback holds {MAX_PLAYED_SAMPLES:,} samples at most. Use a part of {source}."
            )
    return np.concatenate(kept)
