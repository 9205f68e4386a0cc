"""SR Research EyeLink, through pylink."""

import importlib
import io
import math
from collections import deque
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from types import ModuleType
from typing import Annotated, Any, Final

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from gazelock.hardware.clock import Clock
from gazelock.hardware.device_time import rising
from gazelock.hardware.eyelink.files import EdfFiles
from gazelock.hardware.eyelink.host_clock import HostClock
from gazelock.hardware.eyelink.link import Link
from gazelock.hardware.eyelink.setup import run_setup
from gazelock.hardware.trackers.base import NO_SAMPLES, SetupScreen, Surroundings, Tracker, eye_rows
from gazelock.hardware.trackers.settings import TrackerSettings
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats, Point

DRIVING_EYES: Final = {"left": ("left",), "right": ("right",), "both": ("left", "right"), "unknown": ()}
# While it records, an EyeLink sends samples even with no eye in view.
SILENT_S: Final = 1.0
RETRY_S: Final = 1.0
POLL_S: Final = 0.00025
STAMP_SLACK_S: Final = 0.05
MOST_UNSENT_NOTES: Final = 1000


class EyeLinkSettings(TrackerSettings):
    title = "SR Research EyeLink"
    calibration = "own"

    address: str = Field(
        pattern=r"^\d{1,3}(\.\d{1,3}){3}$", description="Of the Host PC, which is usually 100.1.1.1"
    )
    setup_limit_s: float = Field(900, gt=0, le=7200, description="The longest that its set-up may take")
    commands: tuple[Annotated[str, Field(pattern=r"^[ -~]{1,120}$")], ...] = Field(
        (), description="Sent to the Host PC on connecting"
    )

    def open(self, surroundings: Surroundings) -> Tracker:
        try:
            # It prints a banner.
            with redirect_stdout(io.StringIO()):
                pylink = importlib.import_module("pylink")
        except (ImportError, OSError) as error:
            raise GazelockError(
                f"An EyeLink needs SR Research's pylink, which cannot be loaded ({error}). "
                "Install gazelock with its extra 'eyelink', or run: pip install sr-research-pylink"
            ) from None
        if not hasattr(pylink, "EyeLink"):
            raise GazelockError(
                "The installed 'pylink' is not SR Research's. Uninstall it, and install sr-research-pylink."
            )
        return EyeLinkTracker(pylink, self, surroundings)


class EyeLinkTracker(Tracker):
    """pylink holds the interpreter's lock while it waits, so a thread would hide none of its waiting.

    While the link is down, each attempt to reconnect therefore holds up `read` for about 2.5 s.
    """

    def __init__(self, pylink: ModuleType, settings: EyeLinkSettings, surroundings: Surroundings) -> None:
        self._pylink, self._settings, self._surroundings = pylink, settings, surroundings
        self._rig, self._clock, self._say = surroundings.rig, surroundings.clock, surroundings.say
        self._link: Link | None = None
        self._arrived: list[Floats] = []
        self._notes: deque[tuple[str, float]] = deque(maxlen=MOST_UNSENT_NOTES)
        self._host_files: list[str] = []
        self._last_s = self._retry_s = -math.inf
        self._overflows = self._reconnections = 0
        self._is_closed = False
        self._obstacle = ""
        self._files = EdfFiles(settings.address, self._say)
        try:
            self._connect(is_first=True)
        except (RuntimeError, OSError, GazelockError) as error:
            self.close()
            if isinstance(error, GazelockError):
                raise
            raise GazelockError(
                f"The EyeLink at {settings.address} cannot be used ({error}). Start the Host PC's tracking "
                "program, and check the cable and this computer's address on that link."
            ) from None

    @property
    def facts(self) -> Mapping[str, Any]:
        return {
            "model": self._model,
            "pylink": self._pylink.__version__,
            "eyes": list(self._eyes),
            "edf_files": {name: self._files.fetched.get(name) for name in self._host_files},
            "queue_overflows": self._overflows,
            "reconnections": self._reconnections,
            **self._host_clock.facts,
        }

    def read(self, now_s: float) -> Floats:
        if self._link is None and now_s >= self._retry_s and not self._is_closed:
            self._reconnect()
        if self._link is not None:
            try:
                self._take(self._link)
                if not self._link.host.isConnected() or now_s > self._heard_s + SILENT_S:
                    raise RuntimeError("no samples")
                self._send_notes(self._link)
            except RuntimeError:
                self._lose()
        arrived, self._arrived = self._arrived, []
        return np.concatenate(arrived) if arrived else NO_SAMPLES

    def wait(self, clock: Clock, limit_s: float) -> None:
        # Samples keep the Host PC's rhythm, so sleeping a whole period would add half of one to their age.
        until_s = clock.now_s() + limit_s
        with suppress(RuntimeError):
            while clock.now_s() < until_s and not (self._link and self._link.host.getDataCount(1, 0)):
                clock.sleep_until(min(clock.now_s() + POLL_S, until_s) if self._link else until_s)

    def note(self, text: str, time_s: float) -> None:
        self._notes.append((text, time_s))

    def calibrate(self, screen: SetupScreen) -> None:
        if (link := self._link) is None:
            self._say("The EyeLink cannot be calibrated while it is disconnected. Calibrate once it is back.")
            return
        try:
            link.host.stopRecording()
            self._take(link)
            link.host.setOfflineMode()
            run_setup(
                self._pylink, link.host, screen, self._target_deg, self._settings.setup_limit_s, self._say
            )
            self._start_recording(link)
        except RuntimeError:
            self._lose()
        if complaint := self._wrong_eye():
            self._say(complaint)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        try:
            if self._link is not None:
                with suppress(RuntimeError):
                    self._send_notes(self._link)
                if not self._link.host.isConnected():
                    self._hang_up()
            if self._host_files:
                self._link = self._link or Link(self._pylink, self._settings.address)
                self._link.end_file()
                self._files.fetch_all(self._link.host)
        except (RuntimeError, OSError):
            self._say(
                f"The EyeLink cannot be reached, so {', '.join(self._files.unfetched)} stays on the Host PC. "
                "The next session with this tracker fetches it."
            )
        finally:
            self._hang_up()
            self._files.release()

    def _connect(self, is_first: bool) -> None:
        self._link = link = Link(self._pylink, self._settings.address)
        self._model = str(link.host.getTrackerVersionString())
        link.end_file()
        if is_first:
            self._files.fetch_all(link.host)
        corners_px = f"0 0 {self._rig.screen.width_px - 1} {self._rig.screen.height_px - 1}"
        area = self._rig.calibration.area_fraction
        link.command(
            [
                f"calibration_type = HV{self._rig.calibration.points}",
                f"calibration_area_proportion = {area:g} {area:g}",
                f"validation_area_proportion = {area:g} {area:g}",
                "enable_automatic_calibration = YES",
                *self._settings.commands,
                # Last, since every position depends on it.
                f"screen_pixel_coords = {corners_px}",
            ]
        )
        # A trial run, so that a refusal leaves no empty file behind.
        self._eyes = link.start_recording(to_file=False)
        link.host.stopRecording()
        link.host.setOfflineMode()
        if is_first and (complaint := self._wrong_eye()):
            raise GazelockError(complaint)
        self._host_files.append(self._files.start(link.host, self._surroundings.recording))
        link.message(f"DISPLAY_COORDS {corners_px}")
        self._start_recording(link)
        self._host_clock = HostClock(link.host.trackerTimeUsec, self._clock)

    def _start_recording(self, link: Link) -> None:
        self._eyes = link.start_recording(to_file=True)
        stated_hz = float(link.host.getSampleRate())
        self.rate_hz = stated_hz if stated_hz > 0 else self._settings.rate_hz
        self._heard_s = self._clock.now_s()

    def _wrong_eye(self) -> str:
        driving_eye = self._rig.room.driving_eye
        if set(DRIVING_EYES[driving_eye]) <= set(self._eyes):
            return ""
        return (
            f"The room's driving_eye is '{driving_eye}', but the EyeLink tracks only the {self._eyes[0]} "
            "eye. Choose the eye on the Host PC, or change 'driving_eye'."
        )

    def _take(self, link: Link) -> None:
        samples, overflows = link.drain()
        if overflows and not self._overflows:
            self._say("The EyeLink's link lost samples, which are still in its EDF. Close other programs.")
        self._overflows += overflows
        if not len(samples):
            return
        self._heard_s = self._clock.now_s()
        self._host_clock.follow(self._heard_s)
        device_time_s, eyes = samples[:, 0] / 1000, samples[:, 1:].reshape(-1, 2, 3)
        eyes[..., :2] = self._to_deg(eyes[..., :2])
        time_s = device_time_s + self._host_clock.offset_s
        # A wild stamp is left for the feed to refuse. Followed, it would drag every later one after it.
        sane = (time_s > self._last_s - STAMP_SLACK_S) & (time_s < self._heard_s + STAMP_SLACK_S)
        time_s[sane] = rising(time_s[sane], self._last_s)
        self._last_s = float(time_s[sane].max(initial=self._last_s))
        driving_eye = self._rig.room.driving_eye
        # A driving eye that is not tracked leaves the gaze missing, and is never replaced by the other.
        used = {
            eye: eyes[:, side]
            for side, eye in enumerate(("left", "right"))
            if eye in self._eyes or eye in DRIVING_EYES[driving_eye]
        }
        self._arrived.append(eye_rows(time_s, used, device_time_s, driving_eye))

    def _to_deg(self, position_px: ArrayLike) -> Floats:
        screen = self._rig.screen
        centre_px = ((screen.width_px - 1) / 2, (screen.height_px - 1) / 2)
        return screen.to_deg(np.subtract(position_px, centre_px) * (1, -1))

    def _target_deg(self, x_px: float, y_px: float) -> Point:
        x_deg, y_deg = self._to_deg((x_px, y_px))
        return float(x_deg), float(y_deg)

    def _send_notes(self, link: Link) -> None:
        while self._notes:
            text, time_s = self._notes[0]
            # By SR Research's convention, a leading number is how many milliseconds ago it happened.
            link.message(f"{round(1000 * (self._clock.now_s() - time_s))} {text}")
            self._notes.popleft()

    def _lose(self) -> None:
        self._say("The EyeLink has stopped sending. Check its cable and the Host PC.")
        self._hang_up()
        self._obstacle = ""

    def _reconnect(self) -> None:
        try:
            self._connect(is_first=False)
        except (RuntimeError, OSError, GazelockError) as error:
            self._hang_up()
            if not isinstance(error, RuntimeError) and str(error) != self._obstacle:
                self._obstacle = str(error)
                self._say(self._obstacle)
        else:
            self._reconnections += 1
            self._say(self._wrong_eye() or "The EyeLink is back. If its Host PC restarted, calibrate again.")

    def _hang_up(self) -> None:
        if self._link is not None:
            with suppress(RuntimeError):
                self._link.host.close()
        self._link, self._retry_s = None, self._clock.now_s() + RETRY_S
