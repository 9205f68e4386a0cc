"""The process that owns the source of gaze."""

from pathlib import Path
from typing import Final

from gazelock.app.live.worker import Worker
from gazelock.hardware.trackers.base import Tracker
from gazelock.hardware.trackers.mouse import MouseTracker
from gazelock.hardware.trackers.playback import PlaybackTracker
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
        now_s = clock.now_s()
        clock.sleep_until(min(tracker.next_due_s(now_s), now_s + LONGEST_SLEEP_S))


def _open(worker: Worker) -> Tracker:
    plan = worker.setup.plan
    settings = plan.rig.tracker
    if settings.kind == "mouse":
        return MouseTracker(plan.rig.screen, settings.rate_hz)
    if settings.kind == "recording":
        from gazelock.recordings.importing import read_gaze

        time_s, position_deg = read_gaze(Path(settings.path))
        return PlaybackTracker(time_s, position_deg, settings.delay_s, worker.clock.now_s())
    return SimulatedTracker(plan.rig, derive_seed(plan.seed, "eye", worker.life), worker.clock.now_s())
