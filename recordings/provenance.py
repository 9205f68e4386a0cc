"""When, and with what software, a segment was made."""

import platform
import uuid
from datetime import datetime, timezone
from importlib import metadata
from typing import Final

from gazelock.recordings.format import Segment

PACKAGES: Final = ("gazelock", "numpy", "scipy", "torch", "psychopy", "pylsl", "h5py")


def new_id() -> str:
    return uuid.uuid4().hex[:12]


def new_segment(start_s: float = 0.0, clock_origin_s: float = 0.0) -> Segment:
    software = {"python": platform.python_version(), "platform": platform.platform()}
    return Segment(
        id=new_id(),
        started_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        start_s=start_s,
        clock_origin_s=clock_origin_s,
        software=software | {name: metadata.version(name) for name in PACKAGES},
    )
