"""The slip that simulated sessions store, against the truth that only a simulation knows."""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd

from gazelock.app import api
from gazelock.app.bench.prediction import (
    ADDED_NOISE,
    TRACKER_DELAY_S,
    Trace,
    aoslo,
    frames_of,
    predicted_deg,
    with_noise,
)
from gazelock.paradigms import tables
from gazelock.paradigms.gaze.estimate import true_eye_path
from gazelock.paradigms.gaze.slip import audit_slip
from gazelock.paradigms.geometry import ARCMIN_DEG, Floats
from gazelock.paradigms.view import View, ViewNote
from gazelock.recordings.views import stored_views

TOLERANCE: Final = 0.2
TRACKER_KEYS: Final = ("rate_hz", "noise_arcmin", "correlated_noise_arcmin", "noise_memory_s")
TRACKERS: Final = {
    "1000 Hz, 0.1′ white": (1000, 0.1, 0, 0.004),
    "1000 Hz, 0.5′ white": (1000, 0.5, 0, 0.004),
    "1000 Hz, 2′ white": (1000, 2, 0, 0.004),
    "1000 Hz, 1′ white, 2′ for 4 ms": (1000, 1, 2, 0.004),
    "500 Hz, 0.3′ white, 1′ for 20 ms": (500, 0.3, 1, 0.02),
    "200 Hz, 3′ white, 3′ for 20 ms": (200, 3, 3, 0.02),
}
REFRESH_HZ_AND_DELAY_S: Final = ((240, 0.001), (144, 0.002), (60, 0.002), (60, 0.03))
MEASURES: Final = ("slip_arcmin", "tracking_error_arcmin")


def audited_and_true(settings: Mapping[str, Any], trials: int, seed: int) -> pd.DataFrame:
    """A row for each valid trial of a `stabilization` session; the true measures start with `true_`."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "slip.h5"
        api.simulate("stabilization", out, trials=trials, seed=seed, models=[], settings=settings)
        with api.open_recording(out) as recording:
            stored = recording.table("trials").query("valid == 1").set_index("trial")
            true_eye = recording.array("true_eye", list(tables.TRUE_EYE))
            for view, _ in stored_views(recording, set(stored.index)):
                near = slice(*np.searchsorted(true_eye[:, tables.TIME], view.note.gaze_span_s))
                eye_deg = true_eye_path(view.note, true_eye[near])
                trial = stored.loc[view.note.trial].to_dict()
                for measure, gain in zip(MEASURES, (trial["gain"], 1), strict=True):
                    trial[f"true_{measure}"] = _rms_arcmin(gain * view.drawn_for_deg - eye_deg)
                rows.append(trial)
    return pd.DataFrame(rows)


def on_real_drift(trace: Trace, refresh_hz: float) -> pd.DataFrame:
    """A row for each unbroken half second of a trace, as if a stimulus had followed it."""
    frames = frames_of(trace, refresh_hz, TRACKER_DELAY_S, phases=1)
    drawn_deg, flip_s = predicted_deg(trace, frames), frames.middle_s - 0.5 / refresh_hz
    gaze, true_eye = (
        np.column_stack([np.arange(len(path_deg)), trace.time_s, path_deg])
        for path_deg in (trace.gaze_deg, trace.eye_deg)
    )
    rows, count = [], round(refresh_hz / 2)
    for start_s, end_s in zip(flip_s[::count], flip_s[count::count], strict=False):
        if end_s - start_s < (count + 0.5) / refresh_hz:
            fields = {"trial": 0, "panel_delay_s": 0, "noise_seed": 0, "scenes": {}, "noise": trace.noise}
            note = ViewNote.model_validate({"start_s": start_s, "end_s": end_s, **fields})
            shown_deg = drawn_deg[np.searchsorted(flip_s, note.grid_s) - 1]
            true_arcmin = _rms_arcmin(shown_deg - true_eye_path(note, true_eye))
            audit = audit_slip(View(note, {}, np.zeros(len(shown_deg)), shown_deg), gaze)
            rows.append({**audit, "true_tracking_error_arcmin": true_arcmin})
    return pd.DataFrame(rows)


def _rms_arcmin(on_retina_deg: Floats) -> float:
    return float(np.sqrt(np.nanvar(on_retina_deg, axis=0).sum())) / ARCMIN_DEG


def rig_settings(tracker: Sequence[float], refresh_hz: float, delay_s: float) -> dict[str, Any]:
    settings = {f"rig.tracker.{key}": value for key, value in zip(TRACKER_KEYS, tracker, strict=True)}
    return {**settings, "rig.tracker.delay_s": delay_s, "rig.screen.refresh_hz": refresh_hz}


def _cells(trials: pd.DataFrame, measure: str) -> str:
    true = trials[f"true_{measure}"]
    ratio = trials[measure] / true
    return f"{true.median():.2f}′ | {ratio.median():.2f} | {((ratio - 1).abs() <= TOLERANCE).mean():.0%}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Score the slip audit against simulated eyes.")
    parser.add_argument("--trials", type=int, default=120, help="for each rig")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--real", type=Path, help="use instead the drift in this folder's gaze/fixation_aoslo"
    )
    options = parser.parse_args(arguments)
    print("The median true slip, the median of audited over true, and the trials within 20% of the truth")
    if options.real:
        try:
            eye = aoslo(options.real, "test")
        except OSError as error:
            parser.error(str(error))
        print("| Added noise | 240 Hz | Ratio | Within | 60 Hz | Ratio | Within |\n" + "|---" * 7 + "|")
        for name, added in ADDED_NOISE.items():
            trace = with_noise(*eye, added, np.random.default_rng(options.seed))
            cells = [_cells(on_real_drift(trace, rate_hz), "tracking_error_arcmin") for rate_hz in (240, 60)]
            print(f"| {name} | {' | '.join(cells)} |")
        return
    print("| Tracker | Refresh, delay | Stabilized | Ratio | Within | Normal | Ratio | Within |")
    print("|---" * 8 + "|")
    for name, tracker in TRACKERS.items():
        for refresh_hz, delay_s in REFRESH_HZ_AND_DELAY_S:
            trials = audited_and_true(
                rig_settings(tracker, refresh_hz, delay_s), options.trials, options.seed
            )
            cells = [
                _cells(trials[trials["condition"] == condition], "slip_arcmin")
                for condition in ("stabilized", "normal")
            ]
            print(f"| {name} | {refresh_hz} Hz, {delay_s * 1000:.0f} ms | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
