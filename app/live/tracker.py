"""The process that owns the source of gaze."""

import queue
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from gazelock.app.live.setup import DEVICE_CLOSE_LIMIT_S
from gazelock.app.live.worker import Worker
from gazelock.hardware.trackers.base import Surroundings
from gazelock.hardware.trackers.feed import Feed
from gazelock.hardware.trackers.mouse import MouseTracker
from gazelock.hardware.trackers.simulated import SimulatedTracker
from gazelock.paradigms.geometry import Floats, Point
from gazelock.paradigms.seeds import derive_seed

LONGEST_SLEEP_S: Final = 0.02


def serve(worker: Worker) -> None:
    plan, clock = worker.setup.plan, worker.clock
    settings, device = plan.rig.tracker, worker.publisher("device", None)
    # A driver's threads may speak, and a publisher belongs to one thread.
    said: queue.SimpleQueue[str] = queue.SimpleQueue()

    def mark(kind: str, body: Mapping[str, Any]) -> None:
        device.push_message(kind, body)
        if kind == "message":
            worker.channel.send("news", text=body["text"])

    def pass_on_what_was_said() -> None:
        while not said.empty():
            mark("message", {"time_s": clock.now_s(), "text": said.get()})

    seed = derive_seed(plan.seed, "eye", worker.life)
    tracker = settings.open(Surroundings(plan.rig, clock, Path(worker.setup.out), seed, said.put, _read_gaze))
    if settings.is_real:
        worker.orphan_grace_s = DEVICE_CLOSE_LIMIT_S
    try:
        feed = Feed(tracker, settings.delay_s if settings.is_real else None, mark)
        mark("facts", {"tracker": {"rate_hz": tracker.rate_hz, **tracker.facts}})
        gaze = worker.publisher("gaze", "gaze", tracker.rate_hz)
        true_eye = worker.publisher("true_eye", "true_eye", 1000) if plan.rig.is_simulated else None
        # A display that was showing the last tracker process's calibration can stop waiting.
        worker.channel.send("vendor_screen", done=True)
        worker.channel.send("ready", rate_hz=tracker.rate_hz, markers=list(tracker.markers))
        while not worker.stop_requested:
            gaze.push_rows(feed.read(clock.now_s()))
            if true_eye and isinstance(tracker, SimulatedTracker):
                for block in tracker.take_true_eye():
                    true_eye.push_rows(block)
            _obey(worker, feed)
            pass_on_what_was_said()
            worker.resend_overdue()
            tracker.wait(clock, LONGEST_SLEEP_S)
    finally:
        if settings.is_real:
            worker.channel.send("closing")
        tracker.close()
        mark("facts", {"tracker": {"rate_hz": tracker.rate_hz, **tracker.facts}})
        pass_on_what_was_said()


def _obey(worker: Worker, feed: Feed) -> None:
    for letter in worker.letters():
        if letter.kind == "calibrate":
            feed.tracker.calibrate(_LentScreen(worker))
            worker.channel.send("vendor_screen", done=True)
        elif letter.kind == "window" and isinstance(feed.tracker, MouseTracker):
            feed.tracker.place_window(**letter.fields)
        else:
            feed.obey(letter.kind, letter.fields)


class _LentScreen:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.show()

    def show(self, target_deg: Point | None = None, text: str = "") -> None:
        self._worker.channel.send("vendor_screen", target_deg=target_deg, text=text)

    def keys(self) -> list[str]:
        letters = list(self._worker.letters())
        # A new window means that the display which lent us its own has died.
        if self._worker.stop_requested or any(letter.kind == "window" for letter in letters):
            return ["escape"]
        return [name for letter in letters if letter.kind == "keys" for name in letter.fields["names"]]


def _read_gaze(path: Path) -> tuple[Floats, Floats]:
    # Only playback should wait for the importers to load.
    from gazelock.recordings.importing import read_gaze

    return read_gaze(path)
