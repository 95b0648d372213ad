import numpy as np
import pytest
from scipy import stats

from mjquad.reporting.statistics import MIN_SEEDS, mean_estimate, rank, ratio_estimate

TRIALS = 2000
LEVEL = 0.95 - 3 * np.sqrt(0.95 * 0.05 / TRIALS)  # less three standard errors of the count


def covered(estimates, truth):
    return np.mean([each["low"] <= truth <= each["high"] for each in estimates])


def test_the_interval_of_a_symmetric_sample_is_students():
    values = np.array([1.0, 4, 5, 6, 9, 3, 7])
    ours, theirs = mean_estimate(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (ours["value"], ours["low"], ours["high"]) == pytest.approx((5, *theirs))


@pytest.mark.parametrize("seeds", [2, 3, 6, 20, 100])
def test_intervals_hold_their_level_at_every_count(seeds):
    samples = np.random.default_rng(seeds).normal(5, 2, (TRIALS, seeds))
    assert LEVEL < covered(map(mean_estimate, samples), 5) < 0.98


@pytest.mark.parametrize("seeds", [6, 20, 100])
def test_intervals_hold_their_level_on_skewed_scores_and_on_ratios(seeds):
    random = np.random.default_rng(seeds)
    assert covered(map(mean_estimate, 1000 - random.exponential(50, (5 * TRIALS, seeds))), 950) > LEVEL
    shared, top, bottom = random.normal(0, 1, (3, TRIALS, seeds))
    assert covered(map(ratio_estimate, 6 + shared + top, 10 + shared + bottom), 0.6) > LEVEL


@pytest.mark.parametrize("seeds", [MIN_SEEDS, 10, 20])
@pytest.mark.parametrize("crash_rate", [0, 0.05, 0.3])
def test_equal_controllers_are_told_apart_one_time_in_twenty_at_most(seeds, crash_rate):
    random, shape = np.random.default_rng(seeds), (TRIALS, 2, seeds, 3)
    scores = random.normal(800, 30, shape) * (random.uniform(size=shape) >= crash_rate)
    assert np.mean([rank(dict(enumerate(pair)))[1][0]["distinct"] for pair in scores]) < 1 - LEVEL


def test_what_never_happened_is_not_a_number_and_an_interval_keeps_its_bounds():
    assert mean_estimate(np.array([1, np.nan, 3]), 0, 10) == {"value": 2, "low": 0, "high": 10, "episodes": 2}
    assert mean_estimate(np.array([np.nan, 2, np.nan])) == {"value": 2, "low": None, "high": None, "episodes": 1}
    assert mean_estimate(np.full(3, np.nan))["value"] is None


def test_failing_one_task_in_four_costs_a_quarter():
    steady, quitter = np.full((20, 4), 800.0), np.full((20, 4), 950.0)
    quitter[:, 2] = 0.0
    overall, _ = rank({"quitter": quitter, "steady": steady})
    assert {name: each["value"] for name, each in overall.items()} == {"steady": 800, "quitter": 712.5}
    assert list(overall) == ["steady", "quitter"]


def test_pairing_tells_apart_what_overlapping_intervals_cannot():
    random = np.random.default_rng(0)
    base = random.normal(500, 100, (20, 5))
    overall, pairs = rank({"base": base, "better": base + 3, "shuffled": base[::-1] + 1})
    assert list(overall) == ["better", "shuffled", "base"]
    assert overall["better"]["low"] < overall["base"]["value"]
    assert [(pair["better"], pair["worse"]) for pair in pairs if pair["distinct"]] == [("better", "base")]


def test_one_crash_lowers_the_rank_and_a_few_seeds_decide_nothing():
    steady, risky = np.full((20, 1), 900.0), np.full((20, 1), 920.0)
    risky[7] = 0.0
    assert list(rank({"risky": risky, "steady": steady})[0]) == ["steady", "risky"]
    assert not rank({"risky": risky[:3], "steady": steady[:3]})[1][0]["distinct"]
