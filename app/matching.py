"""Fitting a network's receptor noise to a participant, so that its other conditions are predictions."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Final

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from threadpoolctl import threadpool_limits

from gazelock.app.plan import choose_networks
from gazelock.app.progress import progress_bar
from gazelock.app.storage import open_recording
from gazelock.models.loading import load_network
from gazelock.models.lockstep import retinal_input
from gazelock.models.network import NetworkObserver
from gazelock.models.observer import RetinalInput
from gazelock.models.spec import NetworkSpec
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.seeds import derive_seed
from gazelock.recordings.analysis.scoring import wilson_interval
from gazelock.recordings.reader import Recording
from gazelock.recordings.views import stored_views

FEWEST_TRIALS: Final = 30
ANSWERS_A_LEVEL: Final = 400
COARSE_NOISE_SDS: Final = np.geomspace(1e-4, 10, 11)
FINE_LEVELS: Final = 7


def match_network(
    source: Path, model: str, out: Path, block: str | None, condition: str | None, device: str
) -> NetworkSpec:
    """Writes a model file for `--model`. Only this block's trials in the reference condition are used."""
    if out.suffix != ".toml" or out.exists():
        raise GazelockError(f"{out} must be a new file that ends in .toml. Choose another name.")
    with open_recording(source) as recording, progress_bar("Matching") as progress:
        about = recording.metadata
        if about.task is None or model == "none":
            raise GazelockError(
                f"Matching needs a network, and a recording with trials. Check --model and {source}."
            )
        [spec] = choose_networks([model], about.task)
        trials = _reference_trials(recording, block, condition)
        target = float(trials["correct"].mean())
        if (
            wilson_interval(trials["correct"].sum(), len(trials))[0] <= 1 / len(about.task.responses)
            or target > 0.98
        ):
            raise GazelockError(
                f"The participant's {target:.0%} is too near chance or ceiling to fix a noise level. "
                "Use a block near threshold."
            )
        network = load_network(spec, about.task, device)
        with threadpool_limits(1):
            coarse = _accuracies(recording, trials, network, COARSE_NOISE_SDS, 1, progress)
            centre_sd = _crossing(COARSE_NOISE_SDS, coarse, target)
            noise_sds = np.geomspace(centre_sd / 3, centre_sd * 3, FINE_LEVELS)
            repeats = math.ceil(ANSWERS_A_LEVEL / len(trials))
            fine = _accuracies(recording, trials, network, noise_sds, repeats, progress)
    if (best := max(coarse[0], fine[0])) < target:
        raise GazelockError(
            f"Even without noise, {spec.name} gets {best:.0%} where the participant gets {target:.0%}, "
            "so noise cannot match them. Use a stronger network."
        )
    matched_to: dict[str, str | float] = {
        "run": about.run,
        "block": trials["block_name"].iloc[0],
        "condition": trials["condition"].iloc[0],
        "trials": len(trials),
        "accuracy": round(target, 4),
    }
    noise_sd = float(f"{_crossing(noise_sds, fine, target):.4g}")
    matched = spec.model_copy(
        update={"name": f"{spec.name}-matched", "noise_sd": noise_sd, "matched_to": matched_to}
    )
    _write(matched, out)
    return matched


def _reference_trials(recording: Recording, block: str | None, condition: str | None) -> pd.DataFrame:
    about, trials = (
        recording.metadata,
        recording.trials().query("observer_kind != 'network' and valid == 1 and block > 0"),
    )
    trials = trials[trials[about.level] != 0]
    for column, wanted, usual in (
        ("block_name", block, []),
        ("condition", condition, [*about.parameters.get("conditions", ()), "no-blank"]),
    ):
        present = list(trials[column].unique())
        if wanted is not None and wanted not in present:
            raise GazelockError(f"There are no valid trials of '{wanted}'. {suggest(wanted, present)}")
        first = next((name for name in (wanted, *usual, *present) if name in present), None)
        trials = trials[trials[column] == first]
    if len(trials) < FEWEST_TRIALS:
        raise GazelockError(
            f"Matching needs {FEWEST_TRIALS} valid trials of a block's condition, and has {len(trials)}."
        )
    return trials


def _accuracies(
    recording: Recording,
    trials: pd.DataFrame,
    network: NetworkObserver,
    noise_sds: Floats,
    repeats: int,
    progress: Callable[[int, int], None],
) -> Floats:
    """The same noise, scaled, serves every level, which makes the curve smooth. It never rises with noise."""
    about, task = network.description, recording.metadata.task
    assert task is not None
    noiseless = about.model_copy(update={"lattice": about.lattice.model_copy(update={"noise_sd": 0})})
    truths = dict(zip(trials["trial"], trials["truth"].map(task.responses.index), strict=True))
    correct = np.zeros(len(noise_sds))
    for done, (view, eye_deg) in enumerate(stored_views(recording, truths), start=1):
        rng = np.random.default_rng(derive_seed(view.note.noise_seed, "matching"))
        for _ in range(repeats):
            light, movement_deg = retinal_input(view, eye_deg, noiseless, rng)
            noise = rng.standard_normal(light.shape, np.float32)
            decisions = network.decide_many(
                [RetinalInput(light + float(sd) * noise, movement_deg) for sd in noise_sds]
            )
            correct += [decision.choice == truths[view.note.trial] for decision in decisions]
        progress(done, len(truths))
    accuracy: Floats = isotonic_regression(correct / (repeats * len(truths)), increasing=False).x
    return accuracy


def _crossing(noise_sds: Floats, accuracy: Floats, target: float) -> float:
    return float(np.exp(np.interp(-target, -accuracy, np.log(noise_sds))))


def _write(spec: NetworkSpec, out: Path) -> None:
    values = spec.model_dump(exclude_defaults=True, exclude={"matched_to"})
    # A model file's paths are taken from its own folder, which need not be this one.
    for name in ("weights", *(["network"] if spec.is_users_code else [])):
        if name in values:
            values[name] = str(Path(values[name]).absolute())
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]
    lines += [
        "",
        "[matched_to]",
        *(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in spec.matched_to.items()),
    ]
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")
