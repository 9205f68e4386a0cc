"""A short session with an emulated person and tracker, and what must hold of its recording."""

import os
import signal
import threading
from contextlib import contextmanager

import numpy as np

from faults.person import Person
from gazelock.app import api
from gazelock.paradigms.tables import ROWS_PER_LIFE
from support.live import Run, sets, wait_until, write_driver_rig

NAME = "a.h5"
QUICK = ("fixation_s=0.1", "iti_s=0.1", "isi_s=0.3", "practice_trials=0", "max_dropped_fraction=1")
UNCALIBRATED = {"at_start": False}
CALIBRATED = {"points": 5, "target_s": 0.8}


def command(folder, device, *settings, trials=4, calibration=UNCALIBRATED, out=None, models=("none",)):
    rig = write_driver_rig(folder, device, calibration=calibration)
    named = ["--rig", rig, "--participant", "P1", "--out", out or folder / NAME, "--trials", trials]
    named += [word for model in models for word in ("--model", model)]
    return ["vernier", "--pilot", *named, *sets([*QUICK, *settings])]


@contextmanager
def sitting(arguments, device, on_phase=lambda body: False):
    with Run(*arguments) as run, Person(device, "Up", on_phase) as person:
        yield run, person
        wait_until(lambda: not run.members(), 20)


def ctrl_c(run):
    """A terminal signals the whole group."""
    os.killpg(run.process.pid, signal.SIGINT)


class Cue:
    """An `on_phase` that acts once, as the named phase begins, and from then on may keep the person still."""

    def __init__(self, name, trial=None, act=lambda: None, stills=False):
        self._wanted, self._act, self._stills = (name, trial), act, stills
        self.came = threading.Event()

    def __call__(self, body):
        if (body["name"], body.get("trial")) == self._wanted and not self.came.is_set():
            self._act()
            self.came.set()
        return self._stills and self.came.is_set()

    def wait(self, run):
        wait_until(lambda: self.came.is_set() or not run.is_running, 180)
        assert self.came.is_set(), run.finish()


def check_kept(path, announced, is_whole=True):
    """Each of these trials is stored as announced, and nothing else is in the folder.

    `is_whole` asks for every sample too, from the first that a sitting took to its last.
    """
    with api.open_recording(path) as recording:
        trials, gaze = recording.table("trials").set_index("trial"), recording.table("gaze")
        answers = recording.table("answers").query("observer == 'human'").set_index("trial")
    for body in announced:
        row = {name: value for name, value in body["row"].items() if value == value}
        number = row.pop("trial")
        assert trials.loc[number, list(row)].to_dict() == row
        assert answers.loc[number, "response"] == body["answer"]["response"]
    assert gaze["time_s"].is_monotonic_increasing
    for _, rows in gaze.groupby(gaze["counter"] // ROWS_PER_LIFE) if is_whole else ():
        assert (np.diff(rows["left_pupil"]) == 1).all()
    assert files_in(path.parent) == {path.name}, files_in(path.parent)
    return trials


def announced_by(person):
    return [message["body"] for message in person.markers("trial")]


def files_in(folder):
    return {path.name for path in folder.iterdir() if path.suffix not in (".toml", ".edf")}


def finish_by_resume(arguments, device, path, announced, is_whole=True):
    with sitting([*arguments, "--resume"], device) as (run, person):
        output = run.finish()
    assert "Stopped early" not in output
    trials = check_kept(path, announced + announced_by(person), is_whole)
    assert sorted(trials.query("valid == 1")["slot"]) == list(
        range(arguments[arguments.index("--trials") + 1])
    )
