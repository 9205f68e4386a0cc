"""Independent random streams, each named by what it is for."""

import hashlib


def derive_seed(seed: int, *purpose: str | int) -> int:
    """The same on every machine, and small enough to be exact in a float64 or a spreadsheet."""
    return int(hashlib.sha256(":".join(map(str, (seed, *purpose))).encode()).hexdigest()[:12], 16)
