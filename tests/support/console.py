"""Using the console from outside, as a person does: with the pointer and the keys of a real X server."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from PIL import ImageGrab

PROBE = Path(__file__).with_name("console_probe.py")
# Wide enough that the participant's window, in the middle, is clear of the console at the left.
DESK_PX = (4100, 800)


def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True, timeout=60)


class Console:
    """`home` holds its settings, its state and its default folder."""

    def __init__(self, home, prefix=()):
        self.home, self._prefix = home, prefix
        self._probe = home / "probe.json"
        self._errors = home / "errors.txt"
        self.open()

    def open(self):
        self._probe.unlink(missing_ok=True)
        places = {"HOME": "", "XDG_STATE_HOME": "state", "XDG_CONFIG_HOME": "config"}
        environment = {**os.environ, **{name: str(self.home / part) for name, part in places.items()}}
        with self._errors.open("a") as errors:
            self.process = subprocess.Popen(
                [*self._prefix, sys.executable, PROBE],
                env={**environment, "CONSOLE_PROBE": str(self._probe), "BROWSER": "true"},
                cwd=self.home,
                stderr=errors,
                start_new_session=True,
            )
        self.until(self._probe.exists, "the console to open")

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        for process in self.session_processes().values():
            with suppress(psutil.Error):
                process.kill()
        assert exception[0] or "Traceback" not in self._errors.read_text(), self._errors.read_text()

    def session_processes(self):
        """Those that this console started, by name."""
        found = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CONSOLE_PROBE") == str(self._probe) and "-c" in process.cmdline():
                    command = process.cmdline()
                    found[command[-2] if "live.entry" in command[2] else command[3]] = process
        return found

    @property
    def state(self):
        return json.loads(self._probe.read_text())

    def widget(self, name):
        return self.state["widgets"].get(name, {"text": "", "enabled": False})

    def text(self, name):
        return self.widget(name)["text"]

    def until(self, condition, what, limit_s=90):
        deadline_s = time.monotonic() + limit_s
        while not (result := condition()):
            errors = self._errors.read_text()[:3000]
            if time.monotonic() > deadline_s or self.process.poll() is not None or "Traceback" in errors:
                shown = self.state["widgets"] if self._probe.exists() else {}
                said = {name: about["text"] for name, about in shown.items()}
                raise AssertionError(f"Waited in vain for {what}.\n{said}\n{errors}")
            time.sleep(0.03)
        return result

    def says(self, name, words):
        self.until(lambda: words in self.text(name), f"'{words}' in '{name}'")
        return self.text(name)

    def ready(self, name):
        self.until(lambda: self.widget(name)["enabled"], f"'{name}' to be enabled")

    def settle(self):
        """Until the console has reported twice, and so has dealt with what was sent before."""
        for _ in range(2):
            seen = self._probe.stat().st_mtime_ns
            self.until(lambda seen=seen: self._probe.stat().st_mtime_ns != seen, "the console to respond")

    def click(self, name, across=0.5):
        self.ready(name)
        self.settle()
        while scroll := self.widget(name).get("scroll"):
            xdotool("mousemove", *scroll[:2], "click", "--repeat", 2, "--delay", 1, scroll[2])
            self.settle()
        left, top, width, height = self.widget(name)["box"]
        xdotool("mousemove", int(left + across * width), top + height // 2, "click", 1)

    def tick(self, name):
        self.click(name, across=0.05)

    def enter(self, name, text):
        self.click(name)
        self._take_focus()
        xdotool("key", "ctrl+a", "BackSpace", "type", "--delay", 2, "--", text)
        self.until(lambda: self.text(name) == str(text), f"'{text}' in '{name}'")

    def choose(self, name, words):
        self.click(name)
        self.until(lambda: self.state["popup"], f"the list of '{name}'")
        index = next(i for i, option in enumerate(self.widget(name)["options"]) if words in option)
        xdotool("key", "--delay", 2, "Home", *["Down"] * index, "Return")
        self.until(lambda: not self.state["popup"], "the list to close")

    def press(self, *keys):
        self._take_focus()
        xdotool("key", *keys)

    def _take_focus(self):
        """There is no window manager to give it."""
        if self.state["focus"] is None:
            xdotool("search", "--name", "^gazelock console$", "windowfocus")
            self.until(lambda: self.state["focus"] is not None, "the focus")

    def screenshot(self, path):
        self.settle()
        ImageGrab.grab((0, 0, 1366, 768), xdisplay=os.environ["DISPLAY"]).save(path)
