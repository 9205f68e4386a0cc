"""Cohen-Duwek, Clark & Ezra Tsur 2025: reconstruction across saccades that land off target."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Final, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.optim import Optimizer

from gazelock.app.reproduce.cohen_duwek_baselines import averaging, registration
from gazelock.app.reproduce.cohen_duwek_figures import by_noise, by_saccade, example
from gazelock.app.reproduce.cohen_duwek_views import (
    BLUR_PX,
    MARGIN_PX,
    SIDE_PX,
    TRAINING_SD_PX,
    VIEWS,
    Pictures,
    explore,
    split_pictures,
)
from gazelock.app.reproduce.study import Finding, Study
from gazelock.models.convlstm_errors import DifferenceErrors
from gazelock.models.convlstm_images import foveate, to_rgb
from gazelock.models.convlstm_reconstructor import SIZES, Design, Reconstruction, Reconstructor
from gazelock.models.training.convlstm_fit import (
    OUR_WEIGHTS,
    Explored,
    LossWeights,
    fit_reconstructor,
    ssim,
)
from gazelock.models.training.convlstm_lpips import Lpips, fetch_lpips
from gazelock.models.training.trainer import TrainingRun, fit
from gazelock.paradigms.errors import GazelockError, Settings, validated

Method: TypeAlias = Callable[[Tensor, Tensor], Reconstruction]

NOISE_SDS_PX: Final = (0.0, 1.5, 2.5, 5.0)
ROUNDS: Final = 1000
BATCH: Final = 4
CROP_PX: Final = 64
WHOLE_PICTURES_EVERY: Final = 20
GENERATED_PICTURES: Final = 500
SCORED_AT_ONCE: Final = 4
DEBLURRING_STEPS: Final = (30, 100, 300)

IMPROVED: Final = "Predictive, improved"
PREDICTIVE: Final = "Predictive, published"
NETWORKS: Final = {
    IMPROVED: Design(),
    "Non-predictive, improved": Design(errors="none"),
    PREDICTIVE: Design(errors="difference", canvas=False),
    "Non-predictive, published": Design(errors="none", canvas=False),
}
# The study gives plots and no numbers, so these are its text's rankings after several saccades.
PUBLISHED: Final = {
    (PREDICTIVE, 0.0): "best of its 3",
    (PREDICTIVE, 1.5): "best of its 3",
    (PREDICTIVE, 5.0): "second of its 3",
    ("Non-predictive, published", 5.0): "best of its 3",
    **{("Averaging", sd_px): "worst of its 3" for sd_px in NOISE_SDS_PX},
}


class Size(Settings):
    size: Literal["small", "paper"] = "small"


class Scale(NamedTuple):
    side_px: int
    generated: int
    tested: int
    """Pictures that each seed scores by SSIM."""
    perceptual: int
    """Those of them that it also scores by LPIPS, which costs far more."""
    deblurring_steps: tuple[int, ...]


FULL: Final = Scale(SIDE_PX, GENERATED_PICTURES, 48, 8, DEBLURRING_STEPS)
QUICK: Final = Scale(48, 10, 2, 0, (2, 4))


def _draw(
    pictures: Tensor, rng: np.random.Generator, crop_px: int | None, mirrored: bool = False
) -> Explored:
    scenes = pictures[rng.integers(len(pictures), size=BATCH).tolist()]
    return explore(scenes.flip(-1) if rng.random() < 0.5 else scenes, TRAINING_SD_PX, rng, crop_px, mirrored)


def _trained(run: TrainingRun, name: str, design: Design, pictures: Tensor, lpips: Lpips | None) -> Method:
    """Every network gets the same batches. The paper's size trains on whole pictures, with LPIPS."""
    run.rng("network")
    network, rounds = Reconstructor(design, BLUR_PX, MARGIN_PX), run.scaled(ROUNDS)
    is_small = design.size == "small"
    whole_every = WHOLE_PICTURES_EVERY if is_small else 1
    fit_reconstructor(
        run,
        network,
        rounds,
        lambda done, _: _draw(pictures, run.rng("batch", done), CROP_PX if done % whole_every else None),
        OUR_WEIGHTS if design.canvas else LossWeights(),
        None if is_small or design.canvas else lpips,
        stage=name,
    )
    return network


def _final_ssim(method: Method, batch: Explored) -> float:
    final = to_rgb(method(batch.views, batch.foveae).scenes[:, -1]).clamp(0, 1)
    return float(ssim(final, to_rgb(batch.scene)).mean())


def _baselines(pictures: Pictures, scale: Scale) -> dict[str, Method]:
    batch = explore(pictures.validation[:8], 2.5, np.random.default_rng(0))
    deblurring = (partial(registration, deblurring_steps=steps) for steps in scale.deblurring_steps)
    return {
        "Averaging": averaging,
        "Registration": registration,
        "Registration, deconvolved": max(deblurring, key=lambda method: _final_ssim(method, batch)),
    }


@torch.no_grad()
def _scores(
    run: TrainingRun, methods: Mapping[str, Method], test: Tensor, scale: Scale, lpips: Lpips | None
) -> pd.DataFrame:
    """A row for each method, noise level, picture and saccade. All methods get the same views."""
    chosen = (run.seed * scale.tested + torch.arange(min(scale.tested, len(test)))) % len(test)
    tables = []
    for number, indices in enumerate(torch.split(chosen, SCORED_AT_ONCE)):
        truth = to_rgb(test[indices])
        perceptual = lpips if number * SCORED_AT_ONCE < scale.perceptual else None
        reference = perceptual.embed(truth) if perceptual else []
        for sd_px in NOISE_SDS_PX:
            batch = explore(test[indices], sd_px, run.rng("test", number))
            for name, method in methods.items():
                made = method(batch.views, batch.foveae)
                rgb = to_rgb(made.scenes).clamp(0, 1)
                measures = {
                    "picture": indices[:, None].expand(-1, VIEWS),
                    "saccade": torch.arange(1, VIEWS + 1).expand(len(indices), -1),
                    "ssim": ssim(rgb, truth[:, None]),
                    "shift_error_px": (made.errors_px - batch.errors_px).norm(dim=2),
                }
                if perceptual:
                    measures["lpips"] = torch.stack([perceptual(r, reference) for r in rgb.unbind(1)], 1)
                columns = {key: values.flatten().cpu().numpy() for key, values in measures.items()}
                tables.append(pd.DataFrame({"seed": run.seed, "method": name, "sd_px": sd_px, **columns}))
    return pd.concat(tables, ignore_index=True)


def _error_network_alone(run: TrainingRun, pictures: Pictures, mirrored: bool) -> float:
    """The published error network's miss in pixels at its best: when its expectation is the true scene."""
    run.rng("error network")
    network = DifferenceErrors(SIZES["small"][0][0]).to(run.device)
    optimizer = torch.optim.Adam(network.parameters(), 2e-3)

    def miss_px(batch: Explored) -> Tensor:
        views, foveae, errors_px = (part[:, 1:].flatten(0, 1) for part in batch[1:])
        expected = foveate(batch.scene.repeat_interleave(VIEWS - 1, 0), foveae, BLUR_PX)
        distance_px: Tensor = (network(expected, views) - errors_px).norm(dim=1).mean()
        return distance_px

    def losses(done: int, rng: np.random.Generator) -> Iterator[tuple[Optimizer, Tensor]]:
        yield optimizer, miss_px(_draw(pictures.training, rng, CROP_PX, mirrored))

    fit(run, network, [optimizer], run.scaled(ROUNDS), losses, stage=f"errors-{mirrored}")
    with torch.no_grad():
        return float(miss_px(explore(pictures.test, TRAINING_SD_PX, run.rng("edge"), CROP_PX, mirrored)))


def _findings(scores: pd.DataFrame) -> Iterator[Finding]:
    final = scores[scores["saccade"] == VIEWS]
    measures = (
        ("ssim", f"SSIM after {VIEWS} saccades", final),
        ("lpips", f"Uncalibrated LPIPS after {VIEWS} saccades", final),
        ("shift_error_px", "Shift error (px)", scores[scores["saccade"] > 1]),
    )
    for column, label, rows in measures:
        if column not in rows:
            continue
        for name in rows["method"].unique():
            is_shift = column == "shift_error_px"
            if is_shift and name not in (IMPROVED, PREDICTIVE, "Registration", "Averaging"):
                continue
            for sd_px in NOISE_SDS_PX:
                chosen = rows[(rows["method"] == name) & (rows["sd_px"] == sd_px)]
                published = "" if is_shift else PUBLISHED.get((name, sd_px), "")
                each = chosen.groupby("seed")[column].mean().tolist()
                yield Finding(f"{label}, SD {sd_px:g} px: {name}", published, each)


def _lpips_if_any(study: Study) -> Lpips | None:
    if study.quick:
        return None
    try:
        return fetch_lpips(study.run.device)
    except GazelockError as error:
        study.say(f"{error} Going on without LPIPS.")
        return None


def reproduce(study: Study) -> Iterator[Finding]:
    scale, data = (QUICK, None) if study.quick else (FULL, study.run.data)
    size = validated(Size, study.run.options, "--set").size
    if data is None:
        study.say("Using generated pictures. The study used photos: name a folder of them with --data.")
    pictures = split_pictures(data, scale.generated, scale.side_px, study.run.device)
    lpips, baselines = _lpips_if_any(study), _baselines(pictures, scale)
    tables, edge_misses_px = [], []
    for run in study.runs(default_seeds=2):
        run = replace(run, effort=0) if study.quick else run
        networks = {
            name: _trained(run, name, design.model_copy(update={"size": size}), pictures.training, lpips)
            for name, design in NETWORKS.items()
        }
        methods = networks | baselines
        tables.append(_scores(run, methods, pictures.test, scale, lpips))
        pd.concat(tables).to_csv(study.out / "scores.csv", index=False, float_format="%.4g")
        edge_misses_px.append([_error_network_alone(run, pictures, mirrored) for mirrored in (False, True)])
        if len(tables) == 1:
            batch = explore(pictures.test[:1], TRAINING_SD_PX, run.rng("example"))
            with torch.no_grad():
                made = {name: m(batch.views, batch.foveae).scenes[0, -1] for name, m in methods.items()}
            study.save(example(batch.scene[0], batch.views[0], made), "reconstructions")
    scores = pd.concat(tables, ignore_index=True)
    study.save(by_saccade(scores), "by_saccade")
    study.save(by_noise(scores), "by_noise")
    yield from _findings(scores)
    for edge, misses_px in zip(("black", "mirrored"), zip(*edge_misses_px, strict=True), strict=True):
        yield Finding(f"Shift error (px), SD 5 px: published error network alone, {edge} edge", "", misses_px)
