"""Importing other programs' gaze files."""

from collections.abc import Mapping
from pathlib import Path

from gazelock.app.progress import progress_bar
from gazelock.hardware.rig import load_rig
from gazelock.paradigms.errors import GazelockError, validated
from gazelock.paradigms.geometry import Geometry


def import_gaze(
    source: str | Path,
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    rig: str | Path | None = None,
    screen_px: tuple[float, float] | None = None,
    screen_cm: tuple[float, float] | None = None,
    distance_cm: float | None = None,
    participant: str = "unknown",
    session: str = "1",
) -> Path:
    """Make a recording from a gaze file. Pixels need a rig, or else the screen's sizes and distance."""
    from gazelock.recordings import importing

    geometry: Geometry | None = None
    if rig is not None and (screen_px, screen_cm, distance_cm) == (None, None, None):
        geometry = load_rig(rig).screen
    elif rig is None and screen_px and screen_cm and distance_cm is not None:
        values = dict(zip(Geometry.model_fields, (*screen_px, *screen_cm, distance_cm), strict=True))
        geometry = validated(Geometry, values, "The screen")
    elif (screen_px, screen_cm, distance_cm) != (None, None, None):
        raise GazelockError("Give either --rig, or all of --screen-px, --screen-cm and --distance-cm.")
    with progress_bar("Importing") as progress:
        importing.import_gaze(
            Path(source),
            Path(out),
            geometry=geometry,
            columns=columns or {},
            participant=participant,
            session=session,
            progress=progress,
        )
    return Path(out)
