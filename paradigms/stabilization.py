"""Selective retinal stabilization (Rucci, Iovin, Poletti & Santini 2007): which way does the grating lean?"""

from typing import Annotated, ClassVar, Final, Literal

from pydantic import Field, model_validator

from gazelock.paradigms import patterns
from gazelock.paradigms.geometry import Geometry
from gazelock.paradigms.paradigm import Factors, Paradigm, Task, Trial, require_fit, require_pixels
from gazelock.paradigms.phases import After, Answer, Fixation, Landing, Phase, Phases
from gazelock.paradigms.scene import Layer

Contrast = Annotated[float, Field(ge=0, le=1)]

TILT_DEG: Final = {"left": -45.0, "right": 45.0}
NOISE_UNDER_HIGH_CPD: Final = (0.0, 5.0)
NOISE_OVER_LOW_CPD: Final = (10.0, 16.0)
MASK_CPD: Final = (2.0, 16.0)
# Few enough phases and masks that a recording stores each once, enough that none can be learned.
GRATING_PHASES: Final = 16
MASKS: Final = 16


class Stabilization(Paradigm):
    name = "stabilization"
    instructions = (
        "Look at the dot. If it jumps, look at its new place.\n"
        "A faint striped patch appears there. Keep your eyes still and do not blink.\n\n"
        "Press the LEFT arrow if the stripes lean left ( \\ ),\nand the RIGHT arrow if they lean right ( / )."
    )
    keys: ClassVar = {"left": "left", "right": "right"}
    networks = ("femnet",)
    level = "contrast"

    conditions: tuple[Literal["normal", "stabilized"], ...] = Field(
        ("normal", "stabilized"), min_length=1, description="Viewing conditions, interleaved"
    )
    gain: tuple[Annotated[float, Field(ge=-2, le=2)], ...] = Field(
        (1.0,),
        min_length=1,
        description="How far the stimulus follows the gaze when stabilized: 0 not at all, 1 fully",
    )
    frequencies: tuple[Literal["high", "low"], ...] = Field(
        ("high", "low"), min_length=1, description="Gratings to show"
    )
    high_sf_cpd: float = Field(11.0, gt=5, le=16, description="The grating in noise below 5 c/deg")
    low_sf_cpd: float = Field(4.0, ge=1, lt=10, description="The grating in noise of 10 to 16 c/deg")
    high_contrasts: tuple[Contrast, ...] = Field(
        (0.025, 0.03, 0.036), min_length=1, description="Michelson contrasts of the high grating"
    )
    low_contrasts: tuple[Contrast, ...] = Field(
        (0.033, 0.04, 0.048), min_length=1, description="Michelson contrasts of the low grating"
    )
    noise_rms: float = Field(0.2, ge=0, le=0.24, description="RMS contrast of the noise")
    window_sd_deg: float = Field(0.35, ge=0.15, le=0.7, description="SD of the Gaussian window")
    saccade: bool = Field(True, description="Saccade to a cue first; false shows the stimulus at fixation")
    cue_eccentricity_deg: float = Field(3.0, ge=2, description="Distance of the cue, to the left or right")
    fixation_s: float = Field(0.5, ge=0.05, le=4, description="Fixation needed to start")
    stimulus_s: float = Field(1.0, ge=0.05, le=10, description="Duration of the stimulus")
    mask_s: float = Field(0.3, ge=0.05, le=10, description="Duration of the mask")

    @model_validator(mode="after")
    def _stay_in_range(self) -> "Stabilization":
        room = self.level_range()[1]
        if max(self.high_contrasts + self.low_contrasts) > room:
            raise ValueError(
                f"'high_contrasts' and 'low_contrasts' cannot pass {room:.2f} beside this 'noise_rms', "
                "or the display would clip. Lower one of them"
            )
        return self

    def design(self) -> list[Factors]:
        gratings = {
            "high": (self.high_sf_cpd, self.high_contrasts),
            "low": (self.low_sf_cpd, self.low_contrasts),
        }
        return [
            {"condition": condition, "gain": gain, "sf_cpd": gratings[frequency][0], "contrast": contrast}
            for condition in self.conditions
            for gain in (self.gain if condition == "stabilized" else (0.0,))
            for frequency in self.frequencies
            for contrast in gratings[frequency][1]
        ]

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
        if "high" in self.frequencies:
            require_pixels(screen, "high_sf_cpd", 1 / self.high_sf_cpd, 4)
        require_pixels(screen, "the mask", 1 / MASK_CPD[1], 2)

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

        centre = (0.0, 0.0)
        fixation = self.scene(Layer(dot, centre, -self.background))
        ready = yield Phase("fixate", fixation, Fixation(centre, hold_s=self.fixation_s), look_at_deg=centre)
        if self.saccade:
            cue = self.scene(Layer(dot, at_deg, -self.background))
            ready = yield Phase("cue", cue, Landing(at_deg), look_at_deg=at_deg)
        shown = self.scene(*(layer.stabilized(trial.factors["gain"], ready.gaze_deg) for layer in stimulus))
        yield Phase("stimulus", shown, After(self.stimulus_s), viewed=True, steady=True)
        masked = self.scene(Layer(mask, at_deg, self.background / patterns.NOISE_PEAK_IN_RMS))
        yield Phase("mask", masked, After(self.mask_s))
        yield Phase("answer", self.scene(), Answer())
