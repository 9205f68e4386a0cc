"""Calibration, validation and drift checks, in the window and at the task's luminance."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Final

import numpy as np

from gazelock.app.engine.memory import Memory
from gazelock.app.engine.prompts import Prompts
from gazelock.app.engine.stage import Stage
from gazelock.hardware.calibration import EYE_COLUMNS, VALIDATION_REACH, fit_correction, targets_deg
from gazelock.hardware.rig import Rig
from gazelock.paradigms import patterns, tables
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.gaze.noise import measure_noise
from gazelock.paradigms.gaze.quality import fixation_quality
from gazelock.paradigms.geometry import Floats, Point
from gazelock.paradigms.scene import Layer
from gazelock.paradigms.view import between

BRIEFING: Final = "Calibration.\nLook at the middle of each dot until it moves.\n\nPress SPACE to start."
AGAIN_OR_ACCEPT: Final = {"c": "recalibrate", "space": "recalibrate", "a": "go_on"}
TARGET_DEG: Final = 0.4
# Dim in the dark, to spare the eye's adaptation.
DARK_BACKGROUND, TARGET_IN_THE_DARK = 0.15, 0.1
MOST_DATA_LOSS: Final = 0.3
TRIES_WITHOUT_A_PERSON: Final = 2
VENDOR_LIMIT_S: Final = 1800.0
VENDOR_ANSWER_S: Final = 10.0


class Calibrator:
    def __init__(self, stage: Stage, prompts: Prompts, rig: Rig, memory: Memory, seed: int) -> None:
        self._stage, self._prompts, self._rig, self._memory = stage, prompts, rig, memory
        self._rng = np.random.default_rng(seed)

    def calibrate(self) -> None:
        """Until a validation passes, or the operator accepts one that did not."""
        method = self._rig.tracker.calibration
        if method == "none" and not self._rig.tracker.is_real:
            return
        by_person, limit_deg = not self._rig.is_simulated, self._rig.calibration.max_error_deg
        if by_person:
            self._prompts.wait_for_person("calibration", BRIEFING, {"space": "go_on"})
        tries = 0
        while True:
            self._prompts.wait_for_tracker()
            self._stage.world.show_status("calibrating", "Calibrating.")
            if method != "none":
                self._run_vendors() if method == "own" else self._fit_ours()
            error_deg, loss = self._validate()
            self._memory.forget_fixations()
            self._stage.controls.take("recalibrate")
            tries += 1
            if error_deg <= limit_deg and loss <= MOST_DATA_LOSS:
                return
            found = f"is off by {error_deg:.2f}°" if math.isfinite(error_deg) else "lost the eye"
            text = (
                f"The calibration {found}, with {loss:.0%} of samples missing. The limits are {limit_deg:g}° "
                f"and {MOST_DATA_LOSS:.0%}.\nAdjust the camera or the head.\n\n"
                "Press SPACE to calibrate again, or A to accept it."
            )
            if by_person:
                if self._prompts.wait_for_person("poor calibration", text, AGAIN_OR_ACCEPT) == "go_on":
                    self._stage.say("operator: accepted a calibration outside the limits")
                    return
            elif tries == TRIES_WITHOUT_A_PERSON:
                return

    def check_drift(self) -> None:
        """A second look rules out a blink or a lapse."""
        self._stage.world.show_status("calibrating", "Checking for drift.")
        for _ in range(2):
            self._prompts.wait_for_tracker()
            targets = [(0.0, 0.0)]
            error_deg, _ = self._record("drift_check", targets, self._collect("drift check", targets))
            if error_deg <= self._rig.calibration.max_drift_deg:
                return
        self._stage.say("The drift check failed twice.")
        self.calibrate()

    def _fit_ours(self) -> None:
        world = self._stage.world
        world.tell_tracker("correct", correction={})
        targets = self._shuffled(1.0)
        world.tell_tracker(
            "correct", correction=fit_correction(targets, self._collect("calibration", targets))
        )

    def _run_vendors(self) -> None:
        stage, controls = self._stage, self._stage.controls
        stage.display.load([patterns.ring(TARGET_DEG)])
        shown: Mapping[str, Any] = {}
        stage.vendor_screen = shown
        stage.world.tell_tracker("calibrate")
        controls.presses.clear()
        controls.keys_are_lent, until_s = True, stage.display.now_s() + VENDOR_LIMIT_S

        def has_changed() -> bool:
            if controls.presses:
                stage.world.tell_tracker("keys", names=[key for key, _ in controls.presses])
                controls.presses.clear()
            return stage.vendor_screen is not shown

        try:
            while not (shown := stage.vendor_screen).get("done"):
                layers = [self._target(shown["target_deg"])] if shown.get("target_deg") else []
                limit_s = until_s - stage.display.now_s() if shown else VENDOR_ANSWER_S
                if not self._prompts.show("calibration", has_changed, limit_s, shown.get("text", ""), layers):
                    raise GazelockError("The tracker's own calibration did not end. Restart the tracker.")
        finally:
            controls.keys_are_lent = False
        self._prompts.show("interval", lambda: not stage.gaze.silent, VENDOR_ANSWER_S)

    def _validate(self) -> tuple[float, float]:
        self._prompts.wait_for_tracker()
        targets = self._shuffled(VALIDATION_REACH)
        samples = self._collect("validation", targets)
        error_deg, loss = self._record("validation", targets, samples)
        if loss <= MOST_DATA_LOSS and not self._rig.is_simulated:
            # An eye that was never steady leaves the last measurement standing.
            with suppress(GazelockError):
                self._tune(samples)
        return error_deg, loss

    def _tune(self, samples: list[Floats]) -> None:
        noise = measure_noise([rows[:, tables.POSITION] for rows in samples], self._stage.world.gaze_rate_hz)
        self._stage.world.mark("facts", {"tracker_noise": noise.model_dump()})
        self._stage.gaze.tune(noise)

    def _shuffled(self, reach: float) -> list[Point]:
        """The centre comes first, where the eye already is."""
        centre, *others = targets_deg(
            self._rig.screen, self._rig.calibration, reach, self._stage.display.markers
        )
        return [centre, *(others[index] for index in self._rng.permutation(len(others)))]

    def _target(self, at_deg: Sequence[float]) -> Layer:
        background = self._prompts.background
        amplitude = TARGET_IN_THE_DARK if background < DARK_BACKGROUND else min(background, 1 - background)
        return Layer(patterns.ring(TARGET_DEG), (at_deg[0], at_deg[1]), amplitude)

    def _collect(self, name: str, targets: list[Point]) -> list[Floats]:
        """The gaze through the second half of each target's time, however poor it is."""
        stage, half_s = self._stage, self._rig.calibration.target_s / 2
        stage.display.load([patterns.ring(TARGET_DEG)])
        stage.forget_latch()
        spans_s = []
        with stage.gaze.keeping() as kept:
            for target in targets:
                onset_s = stage.display.now_s()
                stage.world.tell_tracker("look_at", target_deg=target, seen_at_s=onset_s, closely=True)
                self._prompts.show(name, lambda: False, 2 * half_s, layers=[self._target(target)])
                spans_s.append((onset_s + half_s, onset_s + 2 * half_s))
            self._prompts.show("interval", lambda: stage.gaze.newest_time_s >= spans_s[-1][1], 0.3)
        rows = np.concatenate([np.empty((0, len(tables.GAZE))), *kept])
        return [between(rows, span_s) for span_s in spans_s]

    def _record(self, kind: str, targets: list[Point], samples: list[Floats]) -> tuple[float, float]:
        """Returns the driving eye's mean error, infinite if it was never seen, and its data loss."""
        stage = self._stage
        expected, now_s = stage.world.gaze_rate_hz * self._rig.calibration.target_s / 2, stage.display.now_s()
        rows: list[dict[str, Any]] = [
            {
                **{"kind": kind, "time_s": now_s, "eye": eye, "target_x_deg": x_deg, "target_y_deg": y_deg},
                **fixation_quality(gaze[:, columns], (x_deg, y_deg), math.floor(expected))._asdict(),
            }
            for eye, columns in EYE_COLUMNS.items()
            if eye == "driving" or any(np.isfinite(gaze[:, columns]).any() for gaze in samples)
            for (x_deg, y_deg), gaze in zip(targets, samples, strict=True)
        ]
        for row in rows:
            stage.world.mark("validation", {name: value for name, value in row.items() if value == value})
        driving = rows[: len(targets)]
        errors_deg = [row["accuracy_deg"] for row in driving if math.isfinite(row["accuracy_deg"])]
        error_deg = float(np.mean(errors_deg)) if errors_deg else math.inf
        loss = float(np.mean([row["data_loss"] for row in driving]))
        stage.say(f"{kind.replace('_', ' ')}: error {error_deg:.2f}°, data loss {loss:.0%}")
        return error_deg, loss
