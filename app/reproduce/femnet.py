"""Kirubeswaran (2023): a glimpse network that learns fixational eye movements."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from gazelock.app.reproduce import femnet_gratings, femnet_signs, femnet_sweeps
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.training.femnet_pictures import generated_signs, gtsrb

INSTANCES: Final = 6
QUICK_EFFORT: Final = 0.005


def reproduce(study: Study) -> Iterator[Finding]:
    if study.quick:
        study = replace(study, run=replace(study.run, effort=QUICK_EFFORT))
    run, runs, signs = study.run, study.runs(INSTANCES), None
    # Read first, so that a wrong folder is refused before any training.
    if run.data:
        signs = "GTSRB", gtsrb(run.data, run.device)
    elif study.quick:
        signs = "Generated shapes", generated_signs(run.rng("signs"), 40, run.device)
    else:
        study.say("Skipping the road signs. To include them, give the GTSRB folder with --data.")
    yield from femnet_gratings.reproduce(study, runs)
    yield from femnet_sweeps.reproduce(study, runs)
    if signs:
        yield from femnet_signs.reproduce(study, runs, *signs)
