"""Gaze age at the flip: our loop beside the usual one, in whole live sessions."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from gazelock.app.live.launch import run_live
from gazelock.app.plan import make_plan
from gazelock.recordings.reader import Recording


def measure_latency(
    refresh_hz: float, usual_loop: bool, trials: int, window_px: tuple[int, int]
) -> dict[str, Any]:
    """Stabilized trials on a 1 kHz simulated tracker with no delay, beside femnet and the recorder."""
    width_px, height_px = window_px
    screen = {
        "refresh_hz": refresh_hz,
        "width_px": width_px,
        "height_px": height_px,
        "width_cm": width_px * 0.0275,
        "height_cm": height_px * 0.0275,
    }
    settings = {f"rig.screen.{name}": value for name, value in screen.items()}
    settings |= {"rig.tracker.delay_s": 0, "rig.eye.blinks_per_min": 0, "max_dropped_fraction": 1}
    plan = make_plan(
        "run",
        "stabilization",
        "sim-dpi-240",
        seed=0,
        participant="bench",
        session="1",
        trials=trials,
        models=None,
        settings={**settings, "conditions": "stabilized"},
    )
    with tempfile.TemporaryDirectory() as folder:
        path = run_live(plan, Path(folder) / "bench.h5", usual_loop=usual_loop).path
        with Recording(path) as recording:
            frames, phases = recording.table("frames"), recording.table("phases")
            renderer = recording.metadata.segments[0].facts["renderer"]
    in_trial = frames["trial"].notna()
    stimulus = frames[in_trial & frames["scene"].isin(phases.loc[phases["name"] == "stimulus", "scene"])]
    age_ms = 1000 * (stimulus["flip_s"] - stimulus["gaze_time_s"])
    refreshes = np.round(frames["flip_s"].diff()[in_trial] * refresh_hz)
    return {
        "refresh_hz": refresh_hz,
        "loop": "usual" if usual_loop else "gazelock",
        "age_ms": age_ms.median(),
        "age_p99_ms": age_ms.quantile(0.99),
        "draw_ms": 1000 * stimulus["draw_s"].median(),
        "missed_percent": 100 * (1 - len(refreshes) / refreshes.sum()),
        "frames": len(refreshes),
        "renderer": renderer,
    }
