"""The statistics give back known truths, as often as their intervals say."""

import numpy as np
import pandas as pd
import psignifit
import pytest

from gazelock.paradigms.effects import between_conditions
from gazelock.recordings.analysis.consistency import error_consistency
from gazelock.recordings.analysis.contrast import contrast
from gazelock.recordings.analysis.power import Assumptions
from gazelock.recordings.analysis.psychometric import accuracy_at, fit_psychometric
from gazelock.recordings.analysis.units import across_units

LEVELS = np.array([0.5, 1, 2, 4, 8])
EFFECT = between_conditions("b against a", "a", "b")


def answers(rng, levels, threshold, spread=0.5, lapse=0.02, chance=0.5):
    return 1.0 * (
        rng.random(len(levels)) < accuracy_at(np.log(levels), np.log(threshold), spread, lapse, chance)
    )


@pytest.mark.parametrize(
    ("each", "threshold", "spread", "lapse", "chance"),
    [(40, 2.3, 0.5, 0.02, 0.5), (200, 1.5, 0.5, 0.08, 0.5), (20, 2.0, 0.8, 0.01, 0.1)],
)
def test_thresholds_are_recovered_with_the_stated_coverage(each, threshold, spread, lapse, chance):
    rng, levels = np.random.default_rng(0), np.repeat(LEVELS, each)
    fits = [
        fit_psychometric(levels, answers(rng, levels, threshold, spread, lapse, chance), chance)
        for _ in range(400)
    ]
    assert np.nanmedian([fit.threshold for fit in fits]) == pytest.approx(threshold, rel=0.06)
    assert 0.92 <= np.mean([fit.ci_low <= threshold <= fit.ci_high for fit in fits]) <= 0.98
    assert np.mean([fit.spread_low > spread or fit.spread_high < spread for fit in fits]) <= 0.1


def test_a_fit_agrees_with_psignifit():
    levels = np.repeat(LEVELS, 100)
    correct = answers(np.random.default_rng(1), levels, 2.0, 0.7)
    data = np.column_stack([np.log(LEVELS), correct.reshape(5, -1).sum(axis=1), [100] * 5])
    oracle = psignifit.psignifit(data, experiment_type="2AFC", fixed_parameters={"eta": 0})
    fit = fit_psychometric(levels, correct, 0.5)
    assert fit.threshold == pytest.approx(np.exp(oracle.parameter_estimate["threshold"]), rel=0.05)
    assert [fit.ci_low, fit.ci_high] == pytest.approx(
        np.exp(oracle.confidence_intervals["threshold"]["0.95"]), rel=0.08
    )


@pytest.mark.parametrize(
    ("levels", "accuracies", "status"),
    [
        ([1, 2, 4], [1, 1, 1], "below the levels shown"),
        ([1, 2, 4], [0.5, 0.5, 0.5], "above the levels shown"),
        ([1, 1.05], [0.8, 0.8], "not constrained"),
        ([1, 2, 4, 8], [0.5, 0.95, 0.95, 0.55], "poor fit"),
        ([1], [0.75], "one level"),
    ],
)
def test_no_threshold_is_given_that_the_data_do_not_hold(levels, accuracies, status):
    correct = np.concatenate([np.arange(100) < 100 * accuracy for accuracy in accuracies])
    fit = fit_psychometric(np.repeat(levels, 100), 1.0 * correct, 0.5)
    assert fit.status == status
    assert np.isnan([fit.threshold, fit.ci_low, fit.ci_high]).all()


def pairs(rng, count, shared, ease=(0.0, 0.4, 0.8, 1.6, 2.4)):
    """Two observers of equal accuracy, with this share of their noise in common."""
    stratum = np.arange(count) % len(ease)
    common = np.take(ease, stratum) + np.sqrt(shared) * rng.normal(size=count)
    correct, other = 1.0 * (common + np.sqrt(1 - shared) * rng.normal(size=(2, count)) > 0)
    return pd.DataFrame(
        {"correct": correct, "other": other, "cell": 0, "stratum": stratum, "stimulus": range(count)}
    )


def test_mixed_levels_give_independent_observers_no_consistency():
    table = pairs(np.random.default_rng(0), 40_000, 0)
    assert error_consistency(table, 0.5, interval=False).kappa == pytest.approx(0, abs=0.015)
    pooled = error_consistency(table.assign(stratum=0), 0.5, interval=False).kappa
    first, second = table[["correct", "other"]].mean()
    by_chance = first * second + (1 - first) * (1 - second)
    agreement = (table["correct"] == table["other"]).mean()
    assert pooled == pytest.approx((agreement - by_chance) / (1 - by_chance), abs=1e-4)
    assert pooled > 0.15


@pytest.mark.parametrize("shared", [0, 0.6])
def test_the_bootstrap_interval_covers(shared):
    rng = np.random.default_rng(0)
    truth = error_consistency(pairs(rng, 200_000, shared), 0.5, interval=False).kappa
    found = [error_consistency(pairs(rng, 300, shared), 0.5) for _ in range(200)]
    assert np.mean([one.kappa for one in found]) == pytest.approx(truth, abs=0.015)
    assert 0.90 <= np.mean([one.ci_low <= truth <= one.ci_high for one in found]) <= 0.985


@pytest.mark.parametrize(("ease", "status"), [(3.0, "at ceiling"), (0.0, "at floor")])
def test_consistency_is_undefined_at_ceiling_and_floor(ease, status):
    found = error_consistency(pairs(np.random.default_rng(0), 2000, 0.5, [ease]), 0.5)
    assert found.status == status
    assert np.isnan(found.kappa)


def person(rng, count, effect, repeats=1):
    """Trials of two conditions at three levels. A repeated stimulus gets the same answer."""
    is_test, level = np.arange(count) % 2 == 1, np.arange(count) % 3
    correct = rng.random(count) < 0.7 + 0.08 * level + effect * is_test
    columns = {
        "condition": np.where(is_test, "b", "a"),
        "level": level,
        "correct": correct,
        "stimulus_seed": np.arange(count),
    }
    return pd.DataFrame({name: np.tile(values, repeats) for name, values in columns.items()})


@pytest.mark.parametrize(("count", "repeats"), [(48, 1), (240, 1), (240, 2)])
def test_an_effects_interval_covers(count, repeats):
    rng = np.random.default_rng(0)
    found = [contrast(person(rng, count, -0.15, repeats), EFFECT, ["condition", "level"]) for _ in range(400)]
    assert 0.92 <= np.mean([abs(one.difference + 0.15) < 1.96 * one.standard_error for one in found]) <= 0.98


def test_losing_hard_trials_on_one_side_makes_no_effect():
    trials = person(np.random.default_rng(0), 60_000, 0)
    kept = trials[(trials["condition"] == "a") | (trials["level"] > 0) | (trials.index < 6000)]
    assert np.diff(kept.groupby("condition")["correct"].mean()) > 0.025
    assert contrast(kept, EFFECT, ["condition", "level"]).difference == pytest.approx(0, abs=0.01)


def test_planned_studies_find_the_effect_as_often_as_promised():
    rng, trials = np.random.default_rng(0), 120
    pilot = contrast(person(rng, 60_000, -0.12), EFFECT, ["condition", "level"])
    assumed = Assumptions(-12, 6, 100 * pilot.standard_error * 60_000**0.5)
    people = assumed.participants_needed(trials, 0.8)
    assert assumed.power(trials, people - 1) < 0.8 <= assumed.power(trials, people)
    accuracy = 0.7 + 0.08 * np.arange(3)
    effects = rng.normal(-0.12, 0.06, (600 * people, 1))
    reference, test = (rng.binomial(trials // 6, np.clip(accuracy + e, 0, 1)) for e in (0 * effects, effects))
    study, participant = np.divmod(np.arange(len(effects)), people)
    units = pd.DataFrame(
        {"study": study, "participant": participant, "instance": 0, "ci_low": 0, "ci_high": 0}
    )
    found = across_units(
        units.assign(effect=(test - reference).sum(axis=1) / (trials // 2)), ["study"], "effect"
    )
    assert (found["ci_high"] < 0).mean() == pytest.approx(assumed.power(trials, people), abs=0.045)

    needed = assumed.trials_needed(0.8)
    alone = [contrast(person(rng, needed, -0.12), EFFECT, ["condition", "level"]) for _ in range(500)]
    assert np.mean([one.difference < -1.96 * one.standard_error for one in alone]) == pytest.approx(
        0.8, abs=0.05
    )
