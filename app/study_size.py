"""The effect to expect, and the trials and participants needed to find it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Final, NamedTuple

import pandas as pd

from gazelock.app.plan import Plan
from gazelock.app.planning import simulated_contrast
from gazelock.paradigms.effects import Effect
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.protocol import Protocol
from gazelock.recordings.analysis import scoring
from gazelock.recordings.analysis.comparison import Table, as_text
from gazelock.recordings.analysis.contrast import Contrast, contrast
from gazelock.recordings.analysis.groups import stacked
from gazelock.recordings.analysis.power import FEWEST_TRIALS, MOST_PARTICIPANTS, MOST_TRIALS, Assumptions
from gazelock.recordings.analysis.runs import distinct_runs
from gazelock.recordings.analysis.units import t_interval
from gazelock.recordings.reader import Recording

SPREAD_SHARE: Final = 0.5
"""Of the effect: the SD between people, for want of a measurement."""
ENOUGH_FOR_A_SPREAD: Final = 10
SESSION_SCALES: Final = (0.25, 0.5, 1, 2)


class Session(NamedTuple):
    trials: int
    useful_share: float
    """Of its valid trials, those that measure the effect."""


class Evidence(NamedTuple):
    source: str
    people: list[Contrast]
    valid_share: float


@dataclass(frozen=True)
class StudySize:
    """Effects are in points of accuracy, test minus reference. Print it for the same in words."""

    effect: Effect
    source: str
    points: float
    ci_low: float
    ci_high: float
    valid_share: float
    power: float
    assumptions: Assumptions
    spread_source: str
    is_effect_given: bool
    trials_for_one: int | None
    table: pd.DataFrame
    """For each count of valid `trials` a session: the `participants` needed, and `participants_if_small`,
    were the effect at its interval's end nearer zero. Empty if there is no effect to plan for."""

    def __str__(self) -> str:
        effect, assumed = self.effect, self.assumptions
        parts = [
            f"Effect: {effect.name}. Expect {self.points:+.1f} points of accuracy "
            f"(95% interval {self.ci_low:+.1f} to {self.ci_high:+.1f}).",
            f"Source: {self.source} {self.valid_share:.0%} of the trials were valid.",
            *([f"Published: {effect.published} ({effect.source})"] if effect.published else []),
        ]
        if self.table.empty:
            parts.append(
                "That interval includes zero, so no count of trials follows from it. Gather more evidence "
                "(--trials, --pilot-data), use a faster rig, or name the least effect that matters with "
                "--effect-points."
            )
            return "\n\n".join(fill(part, 100, break_on_hyphens=False) for part in parts)
        parts.append(
            f"Assumed: a mean effect of {abs(assumed.effect_points):.1f} points"
            f"{', as you gave it' * self.is_effect_given}, which varies normally between people with an "
            f"SD of {assumed.spread_points:.1f} ({self.spread_source}); independent trials; "
            "a two-sided test at 5%."
        )
        headings = ["valid trials a session", "participants", "if the effect is at its interval's near end"]
        rows = [
            [
                str(trials),
                *(f"over {MOST_PARTICIPANTS}" if pd.isna(count) else str(count) for count in counts),
            ]
            for trials, *counts in self.table.itertuples(index=False)
        ]
        needed = Table(
            f"For {self.power:.0%} power to find the group's mean effect", headings[: len(rows[0])], rows
        )
        one = self.trials_for_one or f"over {MOST_TRIALS:,}"
        alone = f"To find it in one person who has that effect: {one} valid trials."
        return "\n\n".join(
            [*(fill(part, 100, break_on_hyphens=False) for part in parts), as_text(needed), alone]
        )


def check_targets(
    power: float, effect_points: float | None, spread_points: float | None, trials: int
) -> None:
    if not FEWEST_TRIALS <= trials <= MOST_TRIALS:
        raise GazelockError(f"--trials cannot be {trials}. Give {FEWEST_TRIALS} to {MOST_TRIALS:,}.")
    if not 0.5 <= power <= 0.999:
        raise GazelockError(f"--power cannot be {power:g}. Give a share from 0.5 to 0.999, such as 0.8.")
    if effect_points is not None and not 0 < abs(effect_points) <= 100:
        raise GazelockError(
            "--effect-points must be above 0 and at most 100. Give points of accuracy, such as 10."
        )
    if spread_points is not None and not 0 <= spread_points <= 100:
        raise GazelockError(
            "--spread-points must be from 0 to 100. Give an SD in points of accuracy, such as 5."
        )


def from_simulation(plan: Plan, effect: Effect, trials: int) -> Evidence:
    found, valid_share = simulated_contrast(plan, effect, trials)
    if found is None:
        raise GazelockError(
            f"On {plan.rig.name}, {valid_share:.0%} of the simulated trials were valid, which leaves none to "
            "compare. Raise --trials, or see with `gazelock simulate` why they fail on this rig."
        )
    source = (
        f"the simulated observer on {plan.rig.name}, in {found.n_reference + found.n_test} trials. It is a "
        "model made to behave like people, and no measurement of them; --pilot-data replaces it."
    )
    return Evidence(source, [found], valid_share)


def from_pilots(
    recordings: Sequence[Recording], protocol: Protocol, effect: Effect, rig: str | None
) -> Evidence:
    """`rig` is the name of the one that the study will use, if the user gave it."""
    runs, name = distinct_runs(recordings), protocol.base.name
    for run in runs:
        if run.metadata.paradigm != name or run.metadata.mode == "replay":
            raise GazelockError(
                f"{run.path} holds no participant's answers in {name}. Leave it out of --pilot-data."
            )
    if len({run.eye for run in runs}) > 1:
        raise GazelockError("--pilot-data mixes simulated sessions with people's. Name one kind.")
    trials = stacked([scoring.scored(run.trials(), run.metadata)[0] for run in runs])
    own = trials[trials["observer_kind"] != "network"].groupby("participant")
    people = [found for _, rows in own if (found := contrast(rows, effect, runs[0].metadata.factors))]
    if not people:
        raise GazelockError(
            f"The pilot data have no valid trials of constant blocks to measure '{effect.name}'. "
            "Give the parameters that they ran with, by --set or their protocol."
        )
    rigs = dict.fromkeys(
        f"{r.metadata.rig['name']} ({r.metadata.rig['tracker']['kind']} tracker)" for r in runs
    )
    source = (
        f"pilot data from {len(people)} {'simulated ' * (runs[0].eye == 'simulated')}"
        f"participant{'s' * (len(people) > 1)} on {', '.join(rigs)}, in "
        f"{sum(one.n_reference + one.n_test for one in people)} trials."
    )
    if rig and {run.metadata.rig["name"] for run in runs} != {rig}:
        source += f" That is not {rig}, where the effect may differ."
    valid = stacked([run.table("trials") for run in runs]).query("block > 0")["valid"]
    return Evidence(source, people, float(valid.mean()))


def study_size(
    session: Session,
    effect: Effect,
    evidence: Evidence,
    power: float,
    effect_points: float | None,
    spread_points: float | None,
) -> StudySize:
    differences = pd.Series([100 * one.difference for one in evidence.people])
    variances = pd.Series([(100 * one.standard_error) ** 2 for one in evidence.people])
    points, count = float(differences.mean()), len(differences)
    half = scoring.Z_95 * math.sqrt(variances.mean() / count)
    if count > 2:
        half = max(half, t_interval(0, differences.std() / math.sqrt(count), count - 1)[1])
    size = points if effect_points is None else effect_points

    spread, spread_source = (
        SPREAD_SHARE * abs(size),
        "half the effect: a guess, which --spread-points replaces",
    )
    measured = math.sqrt(max(0, differences.var() - variances.mean())) if count > 1 else 0
    if spread_points is not None:
        spread, spread_source = spread_points, "as you gave it"
    # A few people can easily happen to be alike.
    elif count >= ENOUGH_FOR_A_SPREAD or measured > spread:
        spread, spread_source = measured, f"that of the {count} pilot participants, less their sampling error"

    trial_variance = (variances * [one.n_reference + one.n_test for one in evidence.people]).mean()
    assumed = Assumptions(size, spread, math.sqrt(trial_variance / session.useful_share))
    cases = {"participants": assumed}
    if effect_points is None:
        cases["participants_if_small"] = assumed._replace(effect_points=abs(points) - half)
    is_known = effect_points is not None or abs(points) > half
    lengths = sorted({math.ceil(scale * session.trials) for scale in SESSION_SCALES}) if is_known else []
    needed = {name: [case.participants_needed(n, power) for n in lengths] for name, case in cases.items()}
    return StudySize(
        effect=effect,
        source=evidence.source,
        points=points,
        ci_low=points - half,
        ci_high=points + half,
        valid_share=evidence.valid_share,
        power=power,
        assumptions=assumed,
        spread_source=spread_source,
        is_effect_given=effect_points is not None,
        trials_for_one=assumed.trials_needed(power) if is_known else None,
        table=pd.DataFrame({"trials": lengths, **needed}, dtype="Int64"),
    )


def session_trials(protocol: Protocol, effect: Effect) -> Session:
    total, useful = 0, 0.0
    for block in protocol.blocks:
        paradigm = protocol.paradigm_in(block)
        cells = paradigm.design()
        total += paradigm.trials
        if block.method == "constant":
            useful += (
                paradigm.trials * sum(effect.uses(c) and c[paradigm.level] != 0 for c in cells) / len(cells)
            )
    if not useful:
        raise GazelockError(
            "The effect is a difference in accuracy, which adaptive blocks hold level. Plan a constant block."
        )
    return Session(total, useful / total)
