"""The FEMNet study's road signs: 20 × 20 pixels, seen through 3/3 pooling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Final

from matplotlib.figure import Figure

from gazelock.app.reproduce.femnet_figures import bars
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.femnet_glimpse import FREE, HELD, Design, GlimpseNet, StillNet, Viewing
from gazelock.models.training.femnet_glimpse import Schedule, percent_correct, train
from gazelock.models.training.femnet_pictures import SIGN_CLASSES, SIGN_PX, Splits
from gazelock.models.training.trainer import TrainingRun

SIGNS: Final = Design(
    crop_px=18, kernel_px=3, stride_px=3, reach_px=2, channels=3, classes=SIGN_CLASSES, adapts=True
)
IMPROVED: Final = SIGNS._replace(scans=True, pastes=True)
# One schedule for every network, moving or still.
SCHEDULE: Final = Schedule(rounds=900, rate=3e-3, smoothing=0.1, jostles=True)
CONTROLS: Final = {"eye held at test": HELD, "random fixations": Viewing(random_px=SIGN_PX / 2)}
PUBLISHED: Final = {
    "FEMNet": "86.24",
    "FEMNet, eye held at test": "fails (plot only)",
    "recurrent, still": "33",
}


def reproduce(study: Study, runs: Sequence[TrainingRun], source: str, signs: Splits) -> Iterator[Finding]:
    counts = ", ".join(f"{len(part.label):,} for {name}" for name, part in signs._asdict().items())
    study.say(f"{source}: {counts}.")
    scores, validation = defaultdict(list), defaultdict(list)
    for run in runs:
        for name, design in (("FEMNet", SIGNS), ("improved", IMPROVED)):
            network = train(run, name, partial(GlimpseNet, design), signs.training, SCHEDULE)
            scores[name].append(percent_correct(network, signs.test, FREE))
            validation[name].append(percent_correct(network, signs.validation, FREE))
            for control, viewing in CONTROLS.items():
                scores[f"{name}, {control}"].append(percent_correct(network, signs.test, viewing))
        held = train(run, "held", partial(GlimpseNet, IMPROVED), signs.training, SCHEDULE, HELD)
        scores["improved, trained still"].append(percent_correct(held, signs.test, HELD))
        for name, recurrent in (("feed-forward", False), ("recurrent", True)):
            still = train(run, f"{name} signs", partial(StillNet, SIGNS, recurrent), signs.training, SCHEDULE)
            scores[f"{name}, still"].append(percent_correct(still, signs.test))
        scores["untrained"].append(percent_correct(GlimpseNet(SIGNS).to(run.device).eval(), signs.test))
    for name, values in scores.items():
        yield Finding(f"{source}, {name} (%)", PUBLISHED.get(name, "") if study.run.data else "", values)
    for name, values in validation.items():
        yield Finding(f"{source}, {name}, on validation data (%)", "", values)
    figure = Figure((6.5, 3.6), layout="constrained")
    bars(figure.subplots(), scores, f"{source}, 3/3 pooling", chance=100 / SIGN_CLASSES)
    study.save(figure, "femnet-signs")
