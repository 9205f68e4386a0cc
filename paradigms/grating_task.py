"""What both stabilization paradigms share: a grating in noise after a saccade. Which way does it lean?"""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Final

from pydantic import Field

from gazelock.paradigms import patterns
from gazelock.paradigms.demands import Abilities, Finding, holds_still
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Geometry
from gazelock.paradigms.paradigm import NOTHING_TO_PLAY, Paradigm, Task, Trial, require_fit, require_pixels
from gazelock.paradigms.phases import After, Answer, Fixation, GazePath, Landing, Phase, Phases
from gazelock.paradigms.scene import Gain, Layer

Contrast = Annotated[float, Field(ge=0, le=1)]

TILT_DEG: Final = {"left": -45.0, "right": 45.0}
NOISE_UNDER_HIGH_CPD: Final = (0.0, 5.0)
NOISE_OVER_LOW_CPD: Final = (10.0, 16.0)
MASK_CPD: Final = (2.0, 16.0)
# Few enough phases and masks that a recording stores each once, enough that none can be learned.
GRATING_PHASES: Final = 16
MASKS: Final = 16
PLAYBACK: Final = "playback"


class GratingTask(Paradigm):
    instructions = (
        "Look at the dot. If it jumps, look at its new place.\n"
        "A faint striped patch appears there. Keep your eyes still and do not blink.\n\n"
        "Press the LEFT arrow if the stripes lean left ( \\ ),\nand the RIGHT arrow if they lean right ( / )."
    )
    keys: ClassVar = {"left": "left", "right": "right"}
    networks = ("femnet",)
    level = "contrast"

    high_sf_cpd: float = Field(11.0, gt=5, le=16, description="The grating in noise below 5 c/deg")
    high_contrasts: tuple[Contrast, ...] = Field(
        (0.025, 0.03, 0.036), min_length=1, description="Its Michelson contrasts"
    )
    noise_rms: float = Field(0.2, ge=0, le=0.24, description="RMS contrast of the noise")
    window_sd_deg: float = Field(0.35, ge=0.15, le=0.7, description="SD of the Gaussian window")
    saccade: bool = Field(True, description="Saccade to a cue first; false shows the stimulus at fixation")
    cue_eccentricity_deg: float = Field(3.0, ge=2, description="Distance of the cue, to the left or right")
    fixation_s: float = Field(0.5, ge=0.05, le=4, description="Fixation needed to start")
    stimulus_s: float = Field(1.0, ge=0.05, le=10, description="Duration of the stimulus")
    mask_s: float = Field(0.3, ge=0.05, le=10, description="Duration of the mask")

    def gain_in(self, trial: Trial) -> float | Gain:
        """How the stimulus follows the gaze, or on a playback trial the borrowed gaze."""
        raise NotImplementedError

    def level_range(self) -> tuple[float, float]:
        return 0.002, 1 - patterns.NOISE_PEAK_IN_RMS * self.noise_rms

    def task(self) -> Task:
        frequencies_cpd = tuple(sorted({cell["sf_cpd"] for cell in self.design()}))
        return Task(kind="tilt", responses=tuple(TILT_DEG), hints={"frequencies_cpd": frequencies_cpd})

    def check(self, screen: Geometry) -> None:
        radius_deg = patterns.PATCH_SIZE_IN_SDS / 2 * self.window_sd_deg
        require_fit(screen, "window_sd_deg", (radius_deg, radius_deg))
        if self.saccade:
            require_fit(screen, "cue_eccentricity_deg", (self.cue_eccentricity_deg + radius_deg, radius_deg))
        for cell in self.design():
            grating = "high" if cell["sf_cpd"] == self.high_sf_cpd else "low"
            require_pixels(screen, f"{grating}_sf_cpd", 1 / cell["sf_cpd"], 4)
            if cell["contrast"] > self.level_range()[1]:
                raise GazelockError(
                    f"'{grating}_contrasts' cannot pass {self.level_range()[1]:.2f} beside this 'noise_rms', "
                    "or the display would clip. Lower one of them."
                )
        require_pixels(screen, "the mask", 1 / MASK_CPD[1], 2)

    def demands(self, rig: Abilities) -> Iterator[Finding]:
        held_cpd = [cell["sf_cpd"] for cell in self.design() if cell["condition"] != "normal"]
        if held_cpd:
            coarser = [
                (f"Set high_sf_cpd={sf_cpd}.", {"high_sf_cpd": sf_cpd})
                for sf_cpd in (8, 6)
                if sf_cpd < max(held_cpd)
            ]
            yield from holds_still(rig, max(held_cpd), *coarser)

    def trial(self, trial: Trial) -> Phases:
        trial.truth = trial.choose(*TILT_DEG)
        at_deg = (trial.choose(-1, 1) * self.cue_eccentricity_deg * self.saccade, 0.0)
        sf_cpd, sd_deg = trial.factors["sf_cpd"], self.window_sd_deg
        phase_cycles = int(trial.rng.integers(GRATING_PHASES)) / GRATING_PHASES
        band_cpd = NOISE_UNDER_HIGH_CPD if sf_cpd == self.high_sf_cpd else NOISE_OVER_LOW_CPD
        grating = trial.load(patterns.gabor(sf_cpd, TILT_DEG[trial.truth], phase_cycles, sd_deg))
        noise = trial.load(patterns.noise_patch(trial.rng, *band_cpd, sd_deg))
        mask = trial.load(patterns.mask_patch(int(trial.rng.integers(MASKS)), *MASK_CPD, sd_deg))
        dot = trial.load(patterns.dot(0.15))
        stimulus = [
            Layer(grating, at_deg, self.background * trial.factors["contrast"]),
            Layer(noise, at_deg, self.background * self.noise_rms),
        ]
        gain = self.gain_in(trial)
        borrowed = self._borrow_path(trial) if trial.factors["condition"].startswith(PLAYBACK) else None

        centre = (0.0, 0.0)
        fixation = self.scene(Layer(dot, centre, -self.background))
        ready = yield Phase("fixate", fixation, Fixation(centre, hold_s=self.fixation_s), look_at_deg=centre)
        if self.saccade:
            cue = self.scene(Layer(dot, at_deg, -self.background))
            ready = yield Phase("cue", cue, Landing(at_deg), look_at_deg=at_deg)
        shown = self.scene(
            *(layer.stabilized(gain, centre if borrowed else ready.gaze_deg) for layer in stimulus)
        )
        yield Phase("stimulus", shown, After(self.stimulus_s), viewed=True, steady=True, playback=borrowed)
        masked = self.scene(Layer(mask, at_deg, self.background / patterns.NOISE_PEAK_IN_RMS))
        yield Phase("mask", masked, After(self.mask_s))
        yield Phase("answer", self.scene(), Answer())

    def _borrow_path(self, trial: Trial) -> GazePath:
        """The gaze of one of the last valid trials, so the stimulus moves as if stabilized on that one."""
        if not trial.recent_paths:
            trial.invalid_reason = NOTHING_TO_PLAY
            return GazePath(0, [0.0], [(0.0, 0.0)])
        path: GazePath = trial.choose(*trial.recent_paths)
        trial.measures["playback_of_trial"] = path.trial
        return path
