"""Show a view to an observer. Live sessions, simulation and replay all come through here."""

from dataclasses import replace
from typing import Any

import numpy as np

from gazelock.models.movement import MovementSense
from gazelock.models.observer import Decision, Description, EyePolicy, Observer, RetinalInput
from gazelock.models.retina import render
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.paradigm import Task
from gazelock.paradigms.seeds import derive_seed
from gazelock.paradigms.view import View


def answer_view(observer: Observer, task: Task, view: View, eye_deg: Floats) -> list[dict[str, Any]]:
    """One row of the answers table for each of the observer's gaze modes.

    `eye_deg` is the estimated path for a network, and the true one for the simulated observer.
    """
    about = observer.description
    rows = []
    for gaze_mode in about.gaze_modes:
        seed = derive_seed(view.note.noise_seed, about.name, about.instance, gaze_mode)
        senses_rng, observer_rng = np.random.default_rng(seed).spawn(2)
        if gaze_mode == "own" and isinstance(observer, EyePolicy):
            decision = _explore(observer, about, view, eye_deg, senses_rng, observer_rng)
        else:
            decision = observer.decide(retinal_input(view, eye_deg, about, senses_rng), observer_rng)
        rows.append(
            {
                "trial": view.note.trial,
                "observer": about.name,
                "instance": about.instance,
                "observer_kind": about.kind,
                "gaze_mode": gaze_mode,
                "response": task.responses[decision.choice],
                "confidence": decision.confidence,
            }
        )
    return rows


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
    for index in range(step[-1] + 1):
        part = slice(*np.searchsorted(step, (index, index + 1)))
        moved_deg[part.start :] = target_deg
        followed = replace(view, drawn_for_deg=view.drawn_for_deg[0] + moved_deg)
        glimpse = render(followed, start_deg + moved_deg, about.lattice, part)
        felt_deg = sense.felt_deg(moved_deg)[index]
        seen = RetinalInput(_with_receptor_noise(glimpse, about, senses_rng), felt_deg[None])
        target_deg, decision = exploring.send(seen)
    return decision
