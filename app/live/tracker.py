"""The process that owns the source of gaze."""

from pathlib import Path
from typing import Final

from gazelock.app.live.worker import Worker
from gazelock.hardware.trackers.base import Surroundings, Tracker
from gazelock.hardware.trackers.mouse import MouseTracker
from gazelock.hardware.trackers.simulated import SimulatedTracker
from gazelock.paradigms.seeds import derive_seed

LONGEST_SLEEP_S: Final = 0.02


def serve(worker: Worker) -> None:
    tracker, clock = _open(worker), worker.clock
    gaze = worker.publisher("gaze", "gaze", tracker.rate_hz)
    true_eye = (
        worker.publisher("true_eye", "true_eye", 1000) if isinstance(tracker, SimulatedTracker) else None
    )
    worker.channel.send("ready", rate_hz=tracker.rate_hz)
    while not worker.stop_requested:
        gaze.push_rows(tracker.read(clock.now_s()))
        if true_eye and isinstance(tracker, SimulatedTracker):
            for block in tracker.take_true_eye():
                true_eye.push_rows(block)
        for letter in worker.letters():
            if letter.kind == "look_at" and isinstance(tracker, SimulatedTracker):
                tracker.eye.look_at(letter.fields["target_deg"], letter.fields["seen_at_s"])
            elif letter.kind == "window" and isinstance(tracker, MouseTracker):
                tracker.window_centre_px = letter.fields["centre_px"]
        worker.resend_overdue()
        tracker.wait(clock, LONGEST_SLEEP_S)


def _open(worker: Worker) -> Tracker:
    plan = worker.setup.plan
    from gazelock.recordings.importing import read_gaze

    seed = derive_seed(plan.seed, "eye", worker.life)
    return plan.rig.tracker.open(
        Surroundings(
            plan.rig, worker.clock, Path(worker.setup.spool).with_suffix(""), seed, read_gaze=read_gaze
        )
    )
