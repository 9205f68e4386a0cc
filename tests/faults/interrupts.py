"""Esc and Ctrl-C in every phase. Each must end the session soon, in order, with all that it had."""

import json
import time
from functools import partial

from faults.person import SCREEN, numbered_tracker
from faults.sitting import (
    CALIBRATED,
    NAME,
    UNCALIBRATED,
    Cue,
    announced_by,
    check_kept,
    command,
    ctrl_c,
    files_in,
    finish_by_resume,
    sitting,
)
from gazelock.app import api
from support import eyelink_emulator
from support.drivers import environment_of
from support.live import press, wait_until

STOPS = {"Esc": lambda run: press("Escape"), "Ctrl-C": ctrl_c}
STOP_LIMIT_S = 18
# By phase: its trial, and settings that make it come, and last long enough to be hit.
IN_A_SESSION = {
    "fixate": (2, ["fixation_s=1.5"]),
    "dark": (2, ["dark_s=1.5"]),
    "reference": (2, ["bar_s=1"]),
    "isi": (2, ["isi_s=1.5"]),
    "test": (2, ["bar_s=1"]),
    "answer": (2, []),
    "feedback": (2, ["practice_trials=3"]),
    "break": (None, ["break_every=1"]),
}
BEFORE_ANY_TRIAL = ("briefing", "calibration", "validation", "poor calibration", "instructions")


def _stop(run, stop, statuses=(0,)):
    STOPS[stop](run)
    wait_until(lambda: not run.is_running, STOP_LIMIT_S)
    return run.finish(run.process.returncode if run.process.returncode in statuses else statuses[0])


def _check_stopped_in(path, name):
    with api.open_recording(path) as recording:
        phases, events = recording.table("phases"), recording.table("events")
    asked_s = events.query("text == 'operator: stop'")["onset_s"].item()
    assert phases.query(f"onset_s <= {asked_s}")["name"].iloc[-1] == name, phases.tail()


def in_a_session(folder, stop, name):
    trial, settings = IN_A_SESSION[name]
    with numbered_tracker() as device:
        arguments, cue = command(folder, device, *settings), Cue(name, trial, stills=True)
        with sitting(arguments, device, cue) as (run, person):
            cue.wait(run)
            assert "--resume" in _stop(run, stop)
        assert len(check_kept(folder / NAME, announced_by(person))) >= 1
        _check_stopped_in(folder / NAME, name)
        if name == "isi":
            finish_by_resume(arguments, device, folder / NAME, announced_by(person))


def between_trials(folder, stop, name):
    """After one trial, or, in the first interval, with none but its textures sent."""
    checks = {**CALIBRATED, "drift_check_every": 1, "max_error_deg": 5} if name == "drift check" else None
    shown = "interval" if "interval" in name else name.replace("wait for the tracker", "pause")
    with numbered_tracker() as device:
        act = {"pause": partial(press, "p"), "wait for the tracker": device.disconnect}.get(
            name, lambda: None
        )
        first = Cue("instructions") if name == "first interval" else Cue("answer", 1, act)
        cue = Cue(shown, stills=True)
        arguments = command(folder, device, "iti_s=2.5", calibration=checks or UNCALIBRATED)
        with sitting(arguments, device, lambda body: cue(body) if first.came.is_set() else first(body)) as (
            run,
            person,
        ):
            cue.wait(run)
            time.sleep(0.2)
            _stop(run, stop)
    check_kept(folder / NAME, announced_by(person))
    _check_stopped_in(folder / NAME, shown)


def before_any_trial(folder, stop, name):
    cue = Cue("calibration" if name == "briefing" else name, stills=True)

    def on_phase(body):
        is_briefing = body["name"] == "calibration" and not json.loads(body["scene_json"])["layers"]
        return False if is_briefing else cue(body)

    calibration = {**CALIBRATED, "max_error_deg": 1e-6 if name == "poor calibration" else 5}
    with numbered_tracker() as device:
        arguments = command(folder, device, calibration=calibration)
        with sitting(arguments, device, on_phase) as (run, person):
            if name == "briefing":
                person.is_waiting, person.on_phase = False, lambda body: True
                wait_until(lambda: _has_frames(person), 120)
            else:
                cue.wait(run)
            assert "nothing was written" in _stop(run, stop, [1])
    assert not files_in(folder)


def _has_frames(person):
    return any(phase["body"]["name"] == "calibration" for phase in person.markers("phase"))


def in_the_vendors_set_up(folder, stop):
    """The first Esc is the vendor's, and leaves its set-up."""
    with eyelink_emulator.emulate(SCREEN) as device, environment_of(device):
        in_menu, validating = [], Cue("validation", stills=True)

        def on_phase(body):
            in_menu.extend(["EyeLink set-up"] * ("EyeLink set-up" in body["scene_json"]))
            return validating(body) or bool(in_menu)

        with sitting(command(folder, device, calibration=CALIBRATED), device, on_phase) as (run, _):
            wait_until(lambda: in_menu, 120)
            if stop == "Esc":
                press("Escape")
                validating.wait(run)
            assert "nothing was written" in _stop(run, stop, [1])
        assert not device.is_recording
    assert not files_in(folder)


def while_starting(folder, stop, moment):
    """A stopped network holds the start back, as a slow one would."""
    with numbered_tracker() as device:
        arguments = command(folder, device, models=["gain-field"])
        with sitting(arguments, device, lambda body: True) as (run, person):
            person.is_waiting = False
            if moment == "imports":
                wait_until(
                    lambda: "numpy" in "".join(m.path for m in run.members()["supervisor"].memory_maps())
                )
            elif moment == "first process":
                wait_until(lambda: (folder / f"{NAME}.spool").exists())
                time.sleep(0.02)
            else:
                wait_until(lambda: run.members().get("gain-field")).suspend()
                wait_until(lambda: person.markers("facts"))
            _stop(run, stop, [1, 130])
    assert not files_in(folder)


def in_the_build(folder, stop):
    """The window has gone by then, so there is no Esc."""
    with numbered_tracker() as device:
        arguments = command(folder, device, trials=3)
        with sitting(arguments, device) as (run, person):
            wait_until(lambda: person.markers("trial"), 120)
            wait_until((folder / f"{NAME}.partial").exists)
            output = _stop(run, stop)
    assert "is being built" in output, output
    assert files_in(folder) == {NAME}
    assert len(check_kept(folder / NAME, announced_by(person))) >= 3


def twice(folder):
    """The second Ctrl-C waits for nothing, so only what was acknowledged is promised."""
    with numbered_tracker() as device:
        cue = Cue("answer", 3, stills=True)
        with sitting(command(folder, device), device, cue) as (run, person):
            cue.wait(run)
            ctrl_c(run)
            time.sleep(0.1)
            _stop(run, "Ctrl-C")
    check_kept(folder / NAME, announced_by(person)[:2])


def cases():
    for stop in STOPS:
        for moment in ("imports", "first process", "window")[2 if stop == "Esc" else 0 :]:
            yield f"{stop} at start-up: {moment}", partial(while_starting, stop=stop, moment=moment)
        yield f"{stop} in the EyeLink's set-up", partial(in_the_vendors_set_up, stop=stop)
        for case, names in (
            (before_any_trial, BEFORE_ANY_TRIAL),
            (in_a_session, IN_A_SESSION),
            (between_trials, ("first interval", "interval", "drift check", "pause", "wait for the tracker")),
        ):
            for name in names:
                yield f"{stop} in {name}", partial(case, stop=stop, name=name)
    yield "Ctrl-C in the build", partial(in_the_build, stop="Ctrl-C")
    yield "Ctrl-C twice", twice
