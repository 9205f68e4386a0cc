"""When, from what and with what software a recording was made."""

import hashlib
import platform
import secrets
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path
from typing import Final

from gazelock.recordings.format import Segment

PACKAGES: Final = ("gazelock", "numpy", "scipy", "torch", "psychopy", "pylsl", "h5py")


def new_id() -> str:
    """It starts with a letter, or a spreadsheet would take one such as 1234e5678901 for a number."""
    return secrets.choice("abcdf") + secrets.token_hex(6)[1:]


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def new_segment(start_s: float = 0.0, clock_origin_s: float = 0.0) -> Segment:
    software = {"python": platform.python_version(), "platform": platform.platform()}
    return Segment(
        id=new_id(),
        started_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        start_s=start_s,
        clock_origin_s=clock_origin_s,
        software=software | {name: metadata.version(name) for name in PACKAGES},
    )
