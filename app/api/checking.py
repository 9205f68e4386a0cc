"""Checking a rig."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazelock.app.plan import draft_plan
from gazelock.paradigms.catalog import BUILT_IN
from gazelock.paradigms.errors import GazelockError

if TYPE_CHECKING:
    from gazelock.app.check.checking import Check


def check(
    rig: str | Path,
    paradigm: str | Path | None = None,
    *,
    models: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    stored: bool = False,
) -> "Check":
    """Judge one paradigm, or the built-in ones. A real rig is measured first, unless `stored`."""
    from gazelock.app.check.checking import check_rig

    if paradigm is None and (models or any(not key.startswith("rig.") for key in settings or ())):
        raise GazelockError("Networks and parameters belong to one paradigm. Name it.")
    options: dict[str, Any] = {"seed": 0, "participant": "check0", "session": "1", "trials": None}
    options |= {"models": models, "settings": settings, "device": device, "pilot": True}
    names = BUILT_IN if paradigm is None else (paradigm,)
    return check_rig(
        [draft_plan("run", name, rig, **options) for name in names],
        None if stored or not Path(rig).is_file() else Path(rig),
        lambda: draft_plan("run", names[0], rig, **options).rig,
        remedies=paradigm is not None,
    )
