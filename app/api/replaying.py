"""Replaying recordings through networks."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gazelock.app.jobs import Outcome, run_jobs
from gazelock.app.plan import choose_networks
from gazelock.app.progress import progress_bar
from gazelock.app.replay.answers import add_missing_answers, drop_answers, shipped_networks
from gazelock.app.replay.batch import plan_jobs
from gazelock.app.replay.driving import plan_replay, run_trials
from gazelock.app.replay.recorded_eye import RecordedGaze
from gazelock.app.replay.what_if import WhatIf, apply_what_if
from gazelock.app.storage import open_recording
from gazelock.hardware.rig import DEFAULT_RIG
from gazelock.models.spec import NetworkSpec
from gazelock.paradigms.errors import GazelockError, validated
from gazelock.recordings.files import new_file
from gazelock.recordings.provenance import file_sha256, new_id
from gazelock.recordings.reader import Recording
from gazelock.recordings.writer import RecordingWriter


def replay(
    source: str | Path,
    out: str | Path,
    *,
    models: Sequence[str] | None = None,
    device: str = "auto",
    what_if: Mapping[str, Any] | None = None,
    layers: Sequence[str] = (),
    paradigm: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int | None = None,
    rig: str | Path | None = None,
    seed: int = 0,
) -> Path:
    """Copy a recording, with these networks' answers computed anew. By default, the shipped ones it had.

    With a `paradigm`, the recording's gaze drives new trials of it. `what_if` changes the trials first, and
    the outputs of the modules named in `layers` are stored.
    """
    change = validated(WhatIf, what_if, "--what-if") if what_if else None
    if paradigm is None and (settings or trials is not None or rig is not None):
        raise GazelockError(
            "--set, --trials and --rig describe new trials. Add --paradigm, or leave them out."
        )
    with open_recording(source) as recording, new_file(Path(out)) as partial:
        about = recording.metadata
        if "what_if" in about.replay and (change or paradigm):
            raise GazelockError(
                f"{source} is a what-if already. Start from its source, with all the changes."
            )
        origin = {"name": recording.path.name, "sha256": file_sha256(recording.path)}
        origin |= about.model_dump(mode="json", include={"run", "mode", "replay"})
        noted: dict[str, Any] = {"source": origin, "layers": list(layers)}
        if change:
            noted |= {"what_if": change.model_dump(), "what_if_seed": seed}
        if paradigm is None:
            networks = _networks_for(recording, models)
            _answer_copy(recording, partial, networks, device, layers, noted, change, seed)
            return Path(out)
        if about.gaze_frame == "head":
            raise GazelockError(
                f"{source} holds gaze relative to the head. Without the head's movement that is no place on "
                "a screen, so the image on the retina is unknown. Use gaze that was mapped to a screen."
            )
        gaze, rig, settings = RecordedGaze(recording), rig or DEFAULT_RIG, dict(settings or {})
        plan = plan_replay(gaze, paradigm, rig, seed=seed, trials=trials, models=models, settings=settings)
        noted |= {"paradigm": str(paradigm), "rig": str(rig), "seed": seed, "trials": trials}
        noted["settings"] = {key: str(value) for key, value in settings.items()}
        # Beside the output, since a temporary folder may be too small or in memory.
        with tempfile.TemporaryDirectory(prefix=f"{partial.name}.", dir=partial.parent) as folder:
            run_trials(plan, gaze, Path(folder, "trials"))
            with Recording(Path(folder, "trials")) as unanswered:
                _answer_copy(unanswered, partial, plan.networks, device, layers, noted, change, seed)
    return Path(out)


def _networks_for(recording: Recording, models: Sequence[str] | None) -> Sequence[NetworkSpec]:
    about = recording.metadata
    if about.task is None:
        raise GazelockError(
            f"{recording.path} holds imported gaze and no trials. Add --paradigm, such as stabilization."
        )
    networks = choose_networks(models, about.task) if models else shipped_networks(about)
    if not networks:
        cause = "A replay needs a network" if models else f"{recording.path} ran without a shipped network"
        raise GazelockError(f"{cause}. Name one with --model.")
    return networks


def _answer_copy(
    source: Recording,
    copy: Path,
    networks: Sequence[NetworkSpec],
    device: str,
    layers: Sequence[str],
    noted: Mapping[str, Any],
    change: WhatIf | None,
    seed: int,
) -> None:
    if layers and len(networks) > 1:
        names = ", ".join(spec.name for spec in networks)
        raise GazelockError(
            f"Layers belong to one network, and this replay has {names}. Pick it with --model."
        )
    about = source.metadata
    # Other trials than the source's are another run.
    identity = {"mode": "replay", "run": new_id()} if change else {}
    shutil.copyfile(source.path, copy)
    with RecordingWriter(
        copy, about.model_copy(update={**identity, "replay": {**about.replay, **noted}})
    ) as writer:
        if change:
            with progress_bar("Changing the trials") as progress:
                apply_what_if(source, writer, change, seed, progress)
        drop_answers(writer, networks)
        with progress_bar("Replaying") as progress:
            add_missing_answers(writer, networks, device, progress, layers)


def replay_many(
    source: str | Path,
    out: str | Path,
    *,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    jobs: int = 2,
    slurm: Mapping[str, str] | None = None,
    job_minutes: int = 120,
    **options: Any,
) -> list[Outcome]:
    """`replay` each recording of a folder, or one recording, for each combination of the `sweep`'s values.

    `options` are those of `replay`. With `slurm`, which holds sbatch's options, the jobs go to a cluster.
    Outputs that exist are skipped, and a job that fails has its `error` set.
    """
    planned = plan_jobs(Path(source), Path(out), sweep or {}, options)
    return run_jobs(planned, Path(out, "logs"), at_once=jobs, limit_min=job_minutes, slurm=slurm)
