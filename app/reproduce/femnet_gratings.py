"""The FEMNet study's gratings: selective and partial stabilization, the controls, and where the eye goes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Final

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from gazelock.app.reproduce.femnet_figures import Scores, bars
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.femnet_glimpse import FREE, GRATINGS, HELD, STABILIZED, GlimpseNet, StillNet, Viewing
from gazelock.models.training.femnet_glimpse import Schedule, percent_correct, train, watch
from gazelock.models.training.femnet_pictures import (
    GRATING_PX,
    LOW_CYCLES,
    NYQUIST_CYCLES,
    Pictures,
    gratings,
)
from gazelock.models.training.trainer import TrainingRun
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.palette import COLOURS

SCHEDULE: Final = Schedule(rounds=650)
NOISY: Final = GRATINGS._replace(noise_sd=0.2)
CYCLES: Final = {"High": NYQUIST_CYCLES, "Low": LOW_CYCLES}
VIEWINGS: Final = {
    "free": FREE,
    "eye held": HELD,
    "image stabilized": STABILIZED,
    "random fixations": Viewing(random_px=GRATING_PX / 2),
    "small random fixations": Viewing(random_px=GRATINGS.reach_px),
}
PUBLISHED: Final = {
    ("High", "free"): "high (plot only)",
    ("High", "eye held"): "far lower (plot only)",
    ("High", "random fixations"): "58",
    ("High", "untrained"): "about 50",
    ("Low", "free"): "almost 100",
    ("Low", "eye held"): "almost 100",
    ("Low", "random fixations"): "76",
    ("Low", "untrained"): "about 50",
    ("Low", "feed-forward, still"): "over 80",
    ("No noise", "eye forced"): "about 7",
}
TILTS: Final = ("Leans left", "Leans right")


def training_set(run: TrainingRun, cycles: Sequence[float]) -> Pictures:
    return gratings(run.rng("training gratings"), min(7200, run.scaled(7200, 64)), cycles, run.device)


def unseen_set(run: TrainingRun, cycles: float) -> Pictures:
    return gratings(
        run.rng("test gratings", f"{cycles}"), min(2000, run.scaled(2000, 32)), [cycles], run.device
    )


def onto_axis(label: Tensor, along_bars: bool) -> Tensor:
    """For each grating, the projection onto its bars or across them."""
    # With y down, bars that lean left run along (1, 1).
    slope = (1 - 2 * label) * (1.0 if along_bars else -1.0)
    axis = torch.stack([torch.ones_like(slope), slope], 1)
    return axis[:, :, None] * axis[:, None] / 2


def _partial_scores(network: GlimpseNet, test: Pictures) -> Iterator[tuple[str, float]]:
    for motion in ("orthogonal", "parallel"):
        onto = onto_axis(test.label, along_bars=motion == "parallel")
        yield f"eye forced, {motion}", percent_correct(network, test, Viewing(eye_gain=onto))
        yield f"image follows, {motion}", percent_correct(network, test, Viewing(image_gain=onto))
    yield "free", percent_correct(network, test)


def _across_percent(steps_px: Tensor, label: Tensor) -> float:
    across_px = steps_px @ onto_axis(label, along_bars=False)
    return 100 * float(across_px.square().sum() / steps_px.square().sum())


def reproduce(study: Study, runs: Sequence[TrainingRun]) -> Iterator[Finding]:
    study.say("Gratings: selective and partial stabilization.")
    training = training_set(study.run, list(CYCLES.values()))
    tests = {band: unseen_set(study.run, cycles) for band, cycles in CYCLES.items()}
    selective: dict[str, dict[str, list[float]]] = {band: defaultdict(list) for band in tests}
    one_axis: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    across, angles_rad = defaultdict(list), defaultdict(list)
    for run in runs:
        network = train(run, "gratings", partial(GlimpseNet, GRATINGS), training, SCHEDULE)
        controls: dict[str, GlimpseNet | StillNet] = {
            "untrained": GlimpseNet(GRATINGS).to(run.device).eval(),
            "feed-forward, still": train(
                run, "dense", partial(StillNet, GRATINGS, False), training, SCHEDULE
            ),
            "recurrent, still": train(
                run, "recurrent", partial(StillNet, GRATINGS, True), training, SCHEDULE
            ),
        }
        for band, test in tests.items():
            for name, viewing in VIEWINGS.items():
                selective[band][name].append(percent_correct(network, test, viewing))
            for name, control in controls.items():
                selective[band][name].append(percent_correct(control, test))
            steps_px = watch(network, test).felt_px.diff(dim=1)
            across[band].append(_across_percent(steps_px, test.label))
            for label, tilt in enumerate(TILTS):
                right_px, down_px = steps_px[test.label == label].flatten(0, 1).T.cpu().numpy()
                moved = np.hypot(right_px, down_px) > 0
                angles_rad[band, tilt].append(np.arctan2(-down_px, right_px)[moved])
        noisy = train(run, "noisy", partial(GlimpseNet, NOISY), training, SCHEDULE)
        for noise, tested in (("No noise", network), ("Receptor noise", noisy)):
            for name, score in _partial_scores(tested, tests["High"]):
                one_axis[noise][name].append(score)

    for band, scores in selective.items():
        for name, values in scores.items():
            yield Finding(f"{band} frequency, {name} (%)", PUBLISHED.get((band, name), ""), values)
        yield Finding(f"{band} frequency, squared movement across the bars (%)", "", across[band])
    for noise, scores in one_axis.items():
        for name, values in scores.items():
            if (noise, name) != ("No noise", "free"):
                yield Finding(f"{noise}, {name} (%)", "", values)
        for way in ("eye forced", "image follows"):
            lead = np.subtract(scores[f"{way}, orthogonal"], scores[f"{way}, parallel"]).tolist()
            published = PUBLISHED.get((noise, way), "")
            yield Finding(f"{noise}, {way}, orthogonal minus parallel (points)", published, lead)
    study.save(_stabilization_figure(selective, one_axis), "femnet-stabilization")
    study.save(_angles_figure(angles_rad, len(runs)), "femnet-angles")


def _stabilization_figure(selective: Mapping[str, Scores], one_axis: Mapping[str, Scores]) -> Figure:
    figure = Figure((9, 5.6), layout="constrained")
    top, bottom = figure.subplots(2, 2, sharey="row", height_ratios=(8, 5))
    for axes, (band, scores) in zip(top, selective.items(), strict=True):
        bars(axes, scores, f"{band} frequency")
    for axes, (noise, scores) in zip(bottom, one_axis.items(), strict=True):
        bars(axes, dict(sorted(scores.items())), f"Along one axis: {noise.lower()}")
    return figure


def _angles_figure(angles_rad: Mapping[tuple[str, str], Sequence[Floats]], instances: int) -> Figure:
    figure = Figure((max(5, 2 * instances), 4.8), layout="constrained")
    figure.suptitle("Directions of the steps between fixations")
    grid = figure.subplots(len(CYCLES), instances, subplot_kw={"projection": "polar"}, squeeze=False)
    # Bins are centred on the axes and diagonals, where whole-pixel steps gather.
    edges_rad = (np.arange(17) - 0.5) * np.pi / 8
    for band, row in zip(CYCLES, grid, strict=True):
        for instance, axes in enumerate(row):
            for tilt, colour in zip(TILTS, COLOURS, strict=False):
                wrapped_rad = (angles_rad[band, tilt][instance] - edges_rad[0]) % (2 * np.pi) + edges_rad[0]
                axes.hist(wrapped_rad, edges_rad, color=colour, alpha=0.55, label=tilt)
            axes.set(xticklabels=[], yticks=[], title=f"{band}, instance {instance}")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure
