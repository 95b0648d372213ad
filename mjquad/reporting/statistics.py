"""Means over seeds with 95 % intervals, and rankings from paired differences.

A seed is the unit of every statistic, so controllers are paired, and tasks that share a seed's draws stay together.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats

MIN_SEEDS = 6  # with fewer, even winning on every seed has a chance over 5 %
RESOLUTION = 0.01  # of a score; a smaller difference may be rounding
SCORE_RANGE, UNBOUNDED = (0.0, 1000.0), (-math.inf, math.inf)  # with a task's own reward, and with hooks.reward
Estimate = dict[str, Any]  # value, low, high, episodes; None where there is too little to say


def mean_estimate(sample: Floats, low: float = -math.inf, high: float = math.inf) -> Estimate:
    """The mean of the values that are not NaN, their count, and a 95 % interval within the bounds that they have.

    The interval is Student's t, lengthened on the side of a long tail by Hall's cubic correction for skewness.
    """
    from scipy.special import stdtrit

    values = sample[~np.isnan(sample)]
    n = len(values)
    if n < 2:
        return {"value": float(values[0]) if n else None, "low": None, "high": None, "episodes": n}
    mean, deviation, t = float(values.mean()), float(values.std(ddof=1)), float(stdtrit(n - 1, 0.975))
    below = above = t
    if n > 2 and deviation:
        skewness = n / ((n - 1) * (n - 2)) * float(np.sum(((values - mean) / deviation) ** 3))
        a = skewness / (6 * math.sqrt(n))
        if abs(a) > 1e-6:
            lower, upper = ((math.cbrt(1 + 6 * a * (quantile - a)) - 1) / (2 * a) for quantile in (t, -t))
            below, above = max(t, lower), max(t, -upper)
    error = deviation / math.sqrt(n)
    interval = {"low": max(mean - below * error, low), "high": min(mean + above * error, high)}
    return {"value": mean, **interval, "episodes": n}


def ratio_estimate(top: Floats, bottom: Floats) -> Estimate:
    """The ratio of the means of two (seeds,) samples, paired and without NaNs, with a delta-method interval."""
    both = ~np.isnan(top + bottom)
    top, bottom = top[both], bottom[both]
    if not bottom.sum():
        return mean_estimate(np.empty(0))
    ratio = top.mean() / bottom.mean()
    return mean_estimate(ratio + (top - ratio * bottom) / bottom.mean())


def span_of(estimates: Iterable[Estimate]) -> tuple[float, float]:
    """The ends of an axis that holds zero, and the estimates with their intervals."""
    ends = [0.0, *(each[part] or 0.0 for each in estimates for part in ("value", "low", "high"))]
    return (1.04 * min(ends), 1.04 * max(ends)) if any(ends) else (0.0, 1.0)


def rank(
    scores: Mapping[str, Floats], bounds: tuple[float, float] = SCORE_RANGE
) -> tuple[dict[str, Estimate], list[dict[str, Any]]]:
    """From each controller's scores, (seeds, tasks): its mean, best first, and the difference of every pair."""
    by_seed = {name: values.mean(axis=1) for name, values in scores.items()}
    order = sorted(by_seed, key=lambda name: -by_seed[name].mean())
    pairs, widest = [], bounds[1] - bounds[0]
    for better, worse in itertools.combinations(order, 2):
        difference = mean_estimate(by_seed[better] - by_seed[worse], -widest, widest)
        distinct = difference["episodes"] >= MIN_SEEDS and difference["low"] > RESOLUTION
        pairs.append({"better": better, "worse": worse, "difference": difference, "distinct": distinct})
    return {name: mean_estimate(by_seed[name], *bounds) for name in order}, pairs
