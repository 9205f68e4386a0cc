"""Eye position from retinal video, as ReVAS saves it: `timeSec` and `positionDeg` in a MATLAB file."""

import zlib
from typing import Final

import numpy as np

from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.importers.base import Chunks, Found, Request, in_chunks

# A MATLAB variable cannot be read in pieces.
MAX_SAMPLES: Final = 10_000_000
VARIABLES: Final = ("timeSec", "positionDeg")


def recognizes(request: Request) -> bool:
    # The oldest MATLAB files start with no signature.
    return request.start.startswith(b"MATLAB ") or (
        request.source.suffix.lower() == ".mat" and not request.lines
    )


def read(request: Request, found: Found) -> Chunks:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    source = request.source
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

    columns = {"time_s": "timeSec", "x_deg": "positionDeg(:, 1)", "y_deg": "positionDeg(:, 2)"}
    found.how |= {"columns": columns, "axes": "as stored"}
    values = {"time_s": time_s.ravel(), "x_deg": position_deg[:, 0], "y_deg": position_deg[:, 1]}
    yield from in_chunks(values, request, found)


def _check_layout(request: Request) -> None:
    from scipy.io import whosmat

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
