"""Show a view to an observer. Live sessions, simulation and replay all come through here."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from gazelock.models.movement import MovementSense
from gazelock.models.observer import Batched, Decision, Description, EyePolicy, Observer, RetinalInput
from gazelock.models.retina import render
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.paradigm import Task
from gazelock.paradigms.seeds import derive_seed
from gazelock.paradigms.view import View

# A trial's movies are megabytes. glibc gives such blocks back to the system, to fault them in again in the
# next trial, until it has freed a larger one. Freeing this one saves an eighth of a simulation's time.
np.empty(30_000_000, np.uint8)


def answer_view(observer: Observer, task: Task, view: View, eye_deg: Floats) -> list[dict[str, Any]]:
    """One row of the answers table for each of the observer's gaze modes.

    `eye_deg` is the estimated path for a network, and the true one for the simulated observer.
    """
    return answer_views(observer, task, [(view, eye_deg)])


def answer_views(
    observer: Observer, task: Task, views: Sequence[tuple[View, Floats]]
) -> list[dict[str, Any]]:
    """Several trials at once, in one batch where the observer can."""
    about = observer.description
    decisions = {mode: _decide(observer, mode, views) for mode in about.gaze_modes}
    return [
        {
            "trial": view.note.trial,
            "observer": about.name,
            "instance": about.instance,
            "observer_kind": about.kind,
            "gaze_mode": mode,
            "response": task.responses[decisions[mode][index].choice],
            "confidence": decisions[mode][index].confidence,
        }
        for index, (view, _) in enumerate(views)
        for mode in about.gaze_modes
    ]


def _decide(observer: Observer, gaze_mode: str, views: Sequence[tuple[View, Floats]]) -> list[Decision]:
    about = observer.description
    seeds = (derive_seed(view.note.noise_seed, about.name, about.instance, gaze_mode) for view, _ in views)
    # One stream for the senses, and one for the observer itself.
    trials = list(zip(views, (np.random.default_rng(seed).spawn(2) for seed in seeds), strict=True))
    if gaze_mode == "own" and isinstance(observer, EyePolicy):
        return [_explore(observer, about, *shown, *rngs) for shown, rngs in trials]
    seen = [retinal_input(*shown, about, rngs[0]) for shown, rngs in trials]
    if isinstance(observer, Batched):
        return observer.decide_many(seen)
    return [observer.decide(one, rngs[1]) for one, (_, rngs) in zip(seen, trials, strict=True)]


def retinal_input(view: View, eye_deg: Floats, about: Description, rng: np.random.Generator) -> RetinalInput:
    luminance = _with_receptor_noise(render(view, eye_deg, about.lattice), about, rng)
    return RetinalInput(luminance, MovementSense(about, len(eye_deg), rng).felt_deg(eye_deg))


def _with_receptor_noise(luminance: Floats, about: Description, rng: np.random.Generator) -> Floats:
    if about.lattice.noise_sd:
        luminance += about.lattice.noise_sd * rng.standard_normal(luminance.shape, np.float32)
    return luminance


def _explore(
    policy: EyePolicy,
    about: Description,
    view: View,
    eye_deg: Floats,
    senses_rng: np.random.Generator,
    policy_rng: np.random.Generator,
) -> Decision:
    """The policy's eye starts where the participant's was, and the scene follows it with no delay."""
    known_deg = eye_deg[np.isfinite(eye_deg).all(axis=1)]
    start_deg = known_deg[0] if len(known_deg) else view.drawn_for_deg[0]
    moved_deg = np.zeros_like(eye_deg)
    step = about.lattice.step_of(len(eye_deg))
    sense = MovementSense(about, len(eye_deg), senses_rng)
    exploring = policy.explore(policy_rng)
    target_deg, decision = next(exploring)
    followed, own_deg = replace(view, drawn_for_deg=np.zeros_like(eye_deg)), np.zeros_like(eye_deg)
    for index, edges in enumerate(pairwise(np.searchsorted(step, np.arange(step[-1] + 2)).tolist())):
        part = slice(*edges)
        moved_deg[part] = target_deg
        followed.drawn_for_deg[part] = view.drawn_for_deg[0] + target_deg
        own_deg[part] = start_deg + target_deg
        glimpse = render(followed, own_deg, about.lattice, part)
        felt_deg = sense.felt_in_step_deg(moved_deg, index, part)
        seen = RetinalInput(_with_receptor_noise(glimpse, about, senses_rng), felt_deg[None])
        target_deg, decision = exploring.send(seen)
    return decision
