"""Driving the real command from outside, and listening to it as any other LSL program would."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pylsl
import tomlkit

GAZELOCK = str(Path(sys.executable).with_name("gazelock"))

SMALL_SCREEN = """
[screen]
width_px = 800
height_px = 600
width_cm = 22
height_cm = 16.5
distance_cm = 100
refresh_hz = 60
fullscreen = false
virtual_refresh = true
"""
# Short trials, whose validity does not depend on how busy the machine is.
BRIEF = ["fixation_s=0.1", "stimulus_s=0.3", "mask_s=0.1", "iti_s=0.1", "max_dropped_fraction=1"]


def sets(settings):
    return [word for setting in settings for word in ("--set", setting)]


def write_rig(folder, tracker='kind = "simulated"\nnoise_arcmin = 0.1\n[eye]\nblinks_per_min = 0'):
    path = folder / "rig.toml"
    path.write_text(f"{SMALL_SCREEN}\n[tracker]\n{tracker}\n")
    return path


def gazelock(*arguments, **options):
    return subprocess.run(
        [GAZELOCK, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options
    )


def wait_until(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.01)
    return result


def press(key):
    subprocess.run(["xdotool", "key", key], check=True)


class Run:
    def __init__(self, *arguments, command="run"):
        self.process = subprocess.Popen(
            [GAZELOCK, command, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill_all()
        self.process.stdout.close()

    @property
    def is_running(self):
        return self.process.poll() is None

    def members(self):
        """The live processes of the run, orphans included, by name."""
        found = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) == self.process.pid and (command := process.cmdline()):
                    found[command[-2] if command[1] == "-c" else "supervisor"] = process
        return found

    def kill_all(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def finish(self, status=0):
        output, _ = self.process.communicate(timeout=200)
        assert self.process.returncode == status, output
        assert "Traceback" not in output, output
        return output


class Listener:
    """Uses pylsl alone. `on_marker` is called from its thread."""

    def __init__(self, on_marker=None):
        self.infos, self.samples = {}, defaultdict(list)
        self._on_marker = on_marker
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._listen)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        self._thread.join()

    def markers(self, kind, stream="gazelock-markers"):
        return [message for message in list(self.samples[stream]) if message["kind"] == kind]

    def _listen(self):
        resolver, inlets = pylsl.ContinuousResolver(forget_after=2), {}
        while not self._stopping.wait(0.01):
            for found in resolver.results():
                if found.uid() not in inlets:
                    with suppress(RuntimeError):
                        inlet = pylsl.StreamInlet(found, recover=False)
                        inlet.open_stream(timeout=2)
                        self.infos[found.name()] = inlet.info(timeout=2)
                        inlets[found.uid()] = found.name(), inlet
            for name, inlet in inlets.values():
                with suppress(RuntimeError):
                    self._drain(name, inlet)

    def _drain(self, name, inlet):
        while sample := inlet.pull_sample(0.0)[0]:
            sample = json.loads(sample[0]) if isinstance(sample[0], str) else sample
            self.samples[name].append(sample)
            if self._on_marker and name == "gazelock-markers":
                self._on_marker(sample)


@contextmanager
def typist(run, keys, on_marker=None):
    """A participant who presses space at each message and takes turns through `keys` at each question."""
    typed = {}

    def react(message):
        if on_marker:
            on_marker(message)
        if message["kind"] == "phase" and message["body"]["name"] == "answer":
            typed[message["body"]["trial"]] = keys[len(typed) % len(keys)]
            press(typed[message["body"]["trial"]])

    def go_on():
        # The instructions may have appeared before the listener connected.
        while run.is_running:
            if "gazelock-markers" in listener.infos and listener.may_go_on:
                press("space")
            time.sleep(0.3)

    with Listener(react) as listener:
        listener.typed, listener.may_go_on = typed, True
        threading.Thread(target=go_on, daemon=True).start()
        yield listener


def write_driver_rig(folder, device, **tables):
    """For an emulated tracker, with a short calibration."""
    tables = {"tracker": device.settings, "calibration": {"points": 5, "target_s": 0.5}} | tables
    (folder / "rig.toml").write_text(SMALL_SCREEN + tomlkit.dumps(tables))
    return folder / "rig.toml"


def follower(device, error=lambda x_deg, y_deg: (x_deg, y_deg)):
    """An `on_marker` that sends an emulated eye to each target, with the tracker's error."""

    def follow(message):
        body = message["body"]
        if message["kind"] == "phase" and body["name"] in (
            "calibration",
            "validation",
            "drift check",
            "fixate",
            "cue",
        ):
            for layer in json.loads(body["scene_json"])["layers"]:
                device.look_at(*error(*layer["at_deg"]))

    return follow
