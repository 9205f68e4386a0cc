"""Eye position from retinal video, as ReVAS saves it: `timeSec` and `positionDeg` in a MATLAB file."""

import zlib
from collections.abc import Generator
from typing import Final

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunk, Reading, Request

SUFFIXES: Final = (".mat",)
# A MATLAB variable cannot be read in pieces.
MAX_SAMPLES: Final = 10_000_000
CHUNK_SAMPLES: Final = 100_000
VARIABLES: Final = ("timeSec", "positionDeg")


def read(request: Request) -> Reading:
    source = request.source
    if request.columns:
        raise GazelockError(f"{source} is a MATLAB file, whose columns are fixed. Leave out --column.")
    try:
        _check_layout(request)
        stored = loadmat(str(source), variable_names=VARIABLES)
        time_s, position_deg = (np.asarray(stored[name], float) for name in VARIABLES)
    except (
        MatReadError,
        NotImplementedError,
        ValueError,
        TypeError,
        LookupError,
        OSError,
        zlib.error,
    ) as error:
        raise GazelockError(
            f"{source} cannot be read as a MATLAB file ({error}). Copy it again, or save it with -v7."
        ) from None

    def chunks() -> Generator[Chunk, None, None]:
        for start in range(0, time_s.size, CHUNK_SAMPLES):
            rows = slice(start, start + CHUNK_SAMPLES)
            x_deg, y_deg = position_deg[rows].T
            values = {"time_s": time_s.ravel()[rows], "x_deg": x_deg, "y_deg": y_deg}
            yield Chunk(values, start + 1 + np.arange(len(x_deg)))
            request.progress(start + len(x_deg), time_s.size)

    columns = {"time_s": "timeSec", "x_deg": "positionDeg(:, 1)", "y_deg": "positionDeg(:, 2)"}
    return Reading({"format": "revas", "columns": columns, "axes": "as stored"}, chunks(), "sample")


def _check_layout(request: Request) -> None:
    shapes = {name: tuple(shape) for name, shape, _ in whosmat(str(request.source))}
    count = shapes.get("positionDeg", (0,))[0]
    if shapes.get("timeSec") not in ((count, 1), (1, count)) or shapes.get("positionDeg") != (count, 2):
        found = ", ".join(f"{name} ({' × '.join(map(str, shape))})" for name, shape in shapes.items())
        raise GazelockError(
            f"{request.source} holds {found or 'nothing'}, not timeSec (N × 1) and positionDeg (N × 2). "
            "Save those two, or write a table with the columns time_s, x_deg and y_deg."
        )
    if count > MAX_SAMPLES:
        raise GazelockError(
            f"{request.source} has {count:,} samples, and the limit for a MATLAB file is {MAX_SAMPLES:,}. "
            "Split it, or write it as a text table."
        )
