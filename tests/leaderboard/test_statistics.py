import numpy as np
import pytest
from scipy import stats

from mjquad.benchmark.statistics import interquartile_mean, mean_estimates, rank


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 16])
def test_interquartile_mean_is_the_trimmed_mean(count):
    values = np.random.default_rng(count).uniform(0, 1000, count)
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))


def test_interval_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(100, 20)
    ours = mean_estimates({"x": values})["x"]
    theirs = stats.bootstrap([values], np.mean, method="percentile", random_state=1).confidence_interval
    assert ours["value"] == pytest.approx(values.mean())
    assert (ours["low"], ours["high"]) == pytest.approx(theirs, abs=0.04 * (theirs.high - theirs.low))


def test_intervals_cover_the_true_mean():
    samples = np.random.default_rng(0).normal(5, 2, (600, 20))
    estimates = mean_estimates(dict(enumerate(samples))).values()
    assert 0.90 < np.mean([each["low"] < 5 < each["high"] for each in estimates]) < 0.97


def test_what_never_happened_is_not_a_number():
    found = mean_estimates({"some": np.array([1, np.nan, 3]), "once": np.array([np.nan, 2, np.nan])})
    assert found["some"] == {"value": 2, "low": 1, "high": 3, "episodes": 2}
    assert found["once"] == {"value": 2, "low": None, "high": None, "episodes": 1}
    assert mean_estimates({"never": np.full(3, np.nan)})["never"]["value"] is None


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
