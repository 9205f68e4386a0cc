"""Measuring a real rig in short live sessions, whose recordings are then thrown away."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Final

import numpy as np
import pandas as pd

from gazelock.app.check.light import onsets_s, photodiode_samples, typical_delay_s
from gazelock.app.engine.routines import LOOP_STEP_DEG
from gazelock.app.live.launch import run_live
from gazelock.app.live.setup import Purpose
from gazelock.app.plan import Plan
from gazelock.hardware.calibration import CalibrationSettings
from gazelock.hardware.measured import FrameTiming, Measured
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.gaze.noise import TrackerNoise
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.protocol import Block
from gazelock.recordings.reader import Recording

TIMED_TRIALS: Final = 4


@contextmanager
def _session(plan: Plan, purpose: Purpose) -> Iterator[Recording]:
    with tempfile.TemporaryDirectory() as folder:
        path, is_complete = run_live(plan, Path(folder) / "check.h5", purpose=purpose)
        if not is_complete:
            raise GazelockError("The check was stopped before its end. Run it again.")
        with Recording(path) as recording:
            yield recording


def missed_fraction(frames: pd.DataFrame, counted: "pd.Series[bool]", refresh_hz: float) -> float:
    between_counted = counted & counted.shift(fill_value=False)
    refreshes = np.maximum(1, np.round(frames["flip_s"].diff()[between_counted] * refresh_hz))
    return float(1 - len(refreshes) / refreshes.sum())


def measure_rig(plan: Plan) -> Measured:
    """Someone has to sit at the tracker. Delays are measured from scratch, whatever the rig states."""
    rig = plan.rig
    bare = {
        "screen": rig.screen.model_copy(update={"panel_delay_s": 0.0}),
        "tracker": rig.tracker.for_check(),
        "predict": False,
    }
    plan = plan.model_copy(update={"rig": rig.model_copy(update=bare), "networks": ()})
    with photodiode_samples(rig) as light, _session(plan, "rig") as recording:
        segment, frames = recording.metadata.segments[0], recording.table("frames")
        phases, gaze = recording.table("phases"), recording.array("gaze", ("time_s", "x_deg", "y_deg"))
        validations = recording.table("validations").query("eye == 'driving'")
    if "tracker_noise" not in segment.facts:
        raise GazelockError("The tracker kept losing the eye, so nothing was measured. Adjust its camera.")
    last = validations[validations["time_s"] == validations["time_s"].max()]
    phase = phases["name"].to_numpy()[np.searchsorted(phases["onset_s"], frames["flip_s"], "right") - 1]
    timed = pd.Series(np.isin(phase, ("timing", "validation")))
    # What is left once the wait for the latch and half a sample are taken out.
    rate_hz = segment.facts["tracker"]["rate_hz"]
    age_s = frames["flip_s"] - frames["gaze_time_s"] - segment.facts["lead_s"] - 0.5 / rate_hz
    samples = np.concatenate(light) - (segment.clock_origin_s, 0, 0) if light else None
    return Measured(
        fingerprint=rig.fingerprint,
        measured_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        refresh_hz=segment.facts["refresh_hz"],
        rate_hz=rate_hz,
        noise=TrackerNoise(**segment.facts["tracker_noise"]),
        accuracy_deg=last["accuracy_deg"].mean(),
        data_loss=last["data_loss"].mean(),
        arrival_s=max(0.0, age_s[timed].median()),
        missed_fraction=missed_fraction(frames, pd.Series(phase == "timing"), segment.facts["refresh_hz"]),
        stale_fraction=segment.facts["stale_fraction"],
        frames=rig.measured.frames if rig.measured else {},
        **({} if samples is None else _delays(samples, phases, gaze)),
    )


def _delays(samples: Floats, phases: pd.DataFrame, gaze: Floats) -> dict[str, float]:
    def onsets_of(name: str) -> Floats:
        return phases.loc[phases["name"] == name, "onset_s"].to_numpy(float)

    flashes_s = onsets_of("flash")
    time_s, light, _ = samples[(samples[:, 0] > flashes_s[0] - 0.1) & (samples[:, 0] < flashes_s[-1] + 0.3)].T
    lit_s = onsets_s(time_s, light, "The photodiode")
    delays = {"panel_delay_s": max(0.0, typical_delay_s(flashes_s, lit_s, "Light"))}
    if len(rests_s := onsets_of("at rest")):
        time_s, light, eye = samples[(samples[:, 0] > rests_s[0]) & (samples[:, 0] < flashes_s[0] - 0.1)].T
        steps_s = onsets_s(time_s, eye, "The eye's channel")
        delays["eye_to_photon_s"] = typical_delay_s(
            steps_s, onsets_s(time_s, light, "The photodiode"), "Light"
        )
        gaze = gaze[gaze[:, 0] > rests_s[0] - 0.02]
        is_away = ~(np.hypot(*(gaze[:, 1:] - gaze[0, 1:]).T) <= LOOP_STEP_DEG)
        first = np.flatnonzero(is_away[1:] & ~is_away[:-1])
        # The step fell somewhere between two samples.
        stamped_s = (gaze[first, 0] + gaze[first + 1, 0]) / 2
        delays["tracker_delay_s"] = min(
            0.15, max(0.0, typical_delay_s(steps_s, stamped_s, "The gaze", -0.02))
        )
    return delays


def measure_frames(plan: Plan) -> FrameTiming:
    """A few trials in the rig's window, on a simulated eye, with the plan's networks running."""
    rig = plan.rig.simulated_twin().model_copy(update={"calibration": CalibrationSettings(at_start=False)})
    block = Block(name="timing", trials=TIMED_TRIALS, parameters=plan.protocol.blocks[0].parameters)
    parameters = {**plan.protocol.parameters, "max_dropped_fraction": 1}
    protocol = plan.protocol.changed(blocks=(block,), counterbalance=(), parameters=parameters)
    with _session(plan.model_copy(update={"rig": rig, "protocol": protocol}), "frames") as recording:
        frames, facts = recording.table("frames"), recording.metadata.segments[0].facts
    return FrameTiming(
        networks=plan.network_names,
        device=plan.device,
        missed_fraction=missed_fraction(frames, frames["trial"].notna(), facts["refresh_hz"]),
        lead_s=facts["lead_s"],
    )
