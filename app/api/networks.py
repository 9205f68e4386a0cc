"""Training, matching and reproducing networks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gazelock.models.spec import NetworkSpec


def train(
    model: str,
    out: str | Path,
    *,
    seed: int = 0,
    effort: float = 1.0,
    data: str | Path | None = None,
    gaze: Sequence[str | Path] = (),
    options: Mapping[str, str] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Train NETWORK or NETWORK:RECIPE, write its weights and card, and return the card."""
    from gazelock.app.training import train_network

    folder = Path(data) if data else None
    return train_network(
        model,
        Path(out),
        seed=seed,
        effort=effort,
        data=folder,
        gaze=gaze,
        options=options or {},
        device=device,
    )


def match(
    recording: str | Path,
    model: str,
    out: str | Path,
    *,
    block: str | None = None,
    condition: str | None = None,
    device: str = "auto",
) -> NetworkSpec:
    """Fit a network's receptor noise to the participant's accuracy, and freeze it in a model file."""
    from gazelock.app.matching import match_network

    return match_network(Path(recording), model, Path(out), block, condition, device)


def reproduce(
    study: str,
    out: str | Path,
    *,
    data: str | Path | None = None,
    seeds: int | None = None,
    effort: float = 1.0,
    quick: bool = False,
    options: Mapping[str, str] | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Repeat a study. Writes its figures and table into `out`, and returns the table."""
    from gazelock.app.reproduce.study import reproduce_study

    folder = Path(data) if data else None
    return reproduce_study(
        study,
        Path(out),
        data=folder,
        seeds=seeds,
        effort=effort,
        quick=quick,
        options=options or {},
        device=device,
    )
