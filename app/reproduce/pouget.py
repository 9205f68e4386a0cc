"""Pouget, Fisher & Sejnowski: head-centred position, gain fields and three stimulation experiments."""

from collections.abc import Iterator
from typing import Final

import numpy as np

from gazelock.app.reproduce import pouget_probes as probes
from gazelock.app.reproduce.pouget_figures import gain_field_figure, stimulation_figure
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.gain_field_maps import RESTING_DRIVE, TYPES, GainFieldMaps
from gazelock.models.training.gain_field_maps import errors_percent, fit_maps
from gazelock.models.training.trainer import TrainingRun

SEEDS: Final = 6
ROUNDS: Final = 150
QUICK_ROUNDS: Final = 3
# The study gives no starting weights, and its third experiment turns out to depend on them.
STARTS: Final = {"quiet": RESTING_DRIVE, "half-active": 0.0}
# A gain field that changes by less than this, of a unit's range from 0 to 1, counts as flat.
LEAST_MODULATION: Final = 0.1
DEPTHS: Final = range(1, len(TYPES) + 1)


def reproduce(study: Study) -> Iterator[Finding]:
    runs = study.runs(SEEDS)
    for start, resting_drive in STARTS.items():
        study.say(f"Training networks whose units start {start}.")
        networks = [_trained(run, resting_drive, study.quick, start) for run in runs]
        study.save(gain_field_figure(probes.gain_fields(networks[0])), f"gain-fields-{start}")
        study.save(stimulation_figure(networks[0]), f"stimulation-{start}")
        measured = [
            [*_fit(run, maps), *_gain_fields(maps), *_stimulation(maps)]
            for run, maps in zip(runs, networks, strict=True)
        ]
        for seeds in zip(*measured, strict=True):
            measure, published, _ = seeds[0]
            yield Finding(f"{start} start: {measure}", published, [value for *_, value in seeds])


def _trained(run: TrainingRun, resting_drive: float, quick: bool, stage: str) -> GainFieldMaps:
    run.rng("weights")
    maps = GainFieldMaps(resting_drive=resting_drive).to(run.device)
    fit_maps(run, maps, QUICK_ROUNDS if quick else run.scaled(ROUNDS), stage)
    return maps


def _fit(run: TrainingRun, maps: GainFieldMaps) -> Iterator[tuple[str, str, float]]:
    for what, empty in (("head-centred position", False), ("eye position in darkness", True)):
        rms = errors_percent(run, maps, empty=empty).square().mean().sqrt()
        yield f"{what}, RMS error (% of range)", "nearly perfect", float(rms)


def _gain_fields(maps: GainFieldMaps) -> Iterator[tuple[str, str, float]]:
    total, visual = map(np.concatenate, zip(*probes.gain_fields(maps), strict=True))
    are_apart = (probes.slopes(total) * probes.slopes(visual)).sum(axis=1) < 0
    for what, published, share in (
        ("with a monotonic gain field", "most", probes.is_monotonic(total)),
        *(
            (f"whose {name} changes by over {LEAST_MODULATION}", "", np.ptp(part, axis=1) > LEAST_MODULATION)
            for name, part in (("total activity", total), ("visual response", visual))
        ),
        ("whose visual and total gains point over 90 deg apart", "some", are_apart),
        ("that light excites", "", visual.mean(axis=1) > 0),
    ):
        yield f"unit types {what} (%)", published, 100 * float(share.mean())


def _stimulation(maps: GainFieldMaps) -> Iterator[tuple[str, str, float]]:
    experiments = [("retina", 0, True)]
    experiments += [(f"one type in map {depth}", depth, False) for depth in DEPTHS]
    experiments += [(f"all types in map {depth}", depth, True) for depth in DEPTHS]
    for name, depth, together in experiments:
        saccades = probes.evoked_saccades(maps, depth, together)
        yield (
            f"stimulating {name}, angle from the site's direction (deg)",
            "follows the site" if together else "not set by the site alone",
            probes.direction_error_deg(saccades),
        )
        yield (
            f"stimulating {name}, change with eye position (% of the saccade)",
            "fixed vector" if together else "",
            100 * probes.eye_dependence(saccades),
        )
