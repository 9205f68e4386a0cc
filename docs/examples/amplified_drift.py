"""Does fine detail gain from more retinal motion than the eye's own drift gives?"""

from pydantic import Field

from gazelock.paradigms import patterns
from gazelock.paradigms.paradigm import Paradigm, Task, require_pixels
from gazelock.paradigms.phases import After, Answer, Fixation, Phase
from gazelock.paradigms.scene import Layer


class AmplifiedDrift(Paradigm):
    name = "amplified-drift"
    instructions = "Look at the dot. Do the stripes lean LEFT or RIGHT? Press that arrow."
    keys = {"left": "left", "right": "right"}
    networks = ("femnet",)
    level = "contrast"

    motions: tuple[float, ...] = Field((0.0, 1.0, 2.0), description="Retinal motion; 1 is natural")
    contrasts: tuple[float, ...] = (0.015, 0.025)
    sf_cpd: float = Field(11.0, gt=0)
    stimulus_s: float = Field(1.0, gt=0)

    def design(self):
        return [{"motion": motion, "contrast": c} for motion in self.motions for c in self.contrasts]

    def task(self):
        return Task(kind="tilt", responses=("left", "right"), hints={"frequencies_cpd": (self.sf_cpd,)})

    def check(self, screen):
        require_pixels(screen, "sf_cpd", 1 / self.sf_cpd, 4)

    def trial(self, trial):
        trial.truth = trial.choose("left", "right")
        tilt_deg = -45 if trial.truth == "left" else 45
        grating = trial.load(patterns.gabor(self.sf_cpd, tilt_deg, trial.choose(0, 0.25, 0.5, 0.75), 0.35))
        dot = trial.load(patterns.dot(0.15))

        fixation = self.scene(Layer(dot, amplitude=-0.5))
        fixated = yield Phase("fixate", fixation, Fixation((0, 0)), look_at_deg=(0, 0))
        layer = Layer(grating, amplitude=self.background * trial.factors["contrast"])
        layer = layer.stabilized(1 - trial.factors["motion"], fixated.gaze_deg)
        yield Phase("stimulus", self.scene(layer), After(self.stimulus_s), viewed=True, steady=True)
        yield Phase("answer", self.scene(), Answer())
