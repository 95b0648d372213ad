"""Means over seeds with percentile bootstrap intervals, and rankings from paired differences.

Every statistic of one run resamples the seeds in the same way, so differences between controllers are paired, and
tasks that share a seed's random draws stay together.
"""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats

RESAMPLES = 2000
MIN_SEEDS = 6  # with fewer, even winning on every seed has a chance over 5 %
RESOLUTION = 0.01  # of a score; a smaller difference may be rounding
_BLOCK = 250
Estimate = dict[str, Any]  # value, low, high; None where there is too little to say


@functools.lru_cache(maxsize=1)
def _draws(seeds: int) -> np.ndarray:
    """How often each resample holds each seed, (RESAMPLES, seeds)."""
    random, chances = np.random.default_rng(0), np.full(seeds, 1 / seeds)
    return np.concatenate([random.multinomial(seeds, chances, _BLOCK).astype("u1") for _ in range(RESAMPLES // _BLOCK)])


def _means(columns: Floats) -> Floats:
    """From (seeds, n), the means that pass over NaN: row 0 is of the seeds themselves, and the rest are resamples."""
    present = ~np.isnan(columns)
    both = np.concatenate([np.where(present, columns, 0.0), present], axis=1)
    blocks = np.split(_draws(len(columns)), RESAMPLES // _BLOCK)
    sums, counts = np.hsplit(np.concatenate([both.sum(axis=0, keepdims=True), *(block @ both for block in blocks)]), 2)
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)


def _estimate(statistic: Floats, samples: int) -> Estimate:
    if samples < 2:
        return {"value": float(statistic[0]) if samples else None, "low": None, "high": None}
    ordered = np.sort(statistic[1:][~np.isnan(statistic[1:])])
    tail = int(0.025 * len(ordered))
    return {"value": float(statistic[0]), "low": float(ordered[tail]), "high": float(ordered[-1 - tail])}


def mean_estimates(columns: Mapping[str, Floats]) -> dict[str, Estimate]:
    """Each column's mean and 95 % interval, over the `episodes` in which it is not NaN."""
    values = np.stack(list(columns.values()), axis=1)
    counts = (~np.isnan(values)).sum(axis=0).tolist()
    return {
        name: _estimate(means, count) | {"episodes": count}
        for name, means, count in zip(columns, _means(values).T, counts, strict=True)
    }


def ratio_estimate(top: Floats, bottom: Floats) -> Estimate:
    """The ratio of two means over the seeds that both have, and its 95 % interval. The mean of `bottom` is not 0."""
    both = ~np.isnan(top + bottom)
    above, below = _means(np.where(both[:, None], np.stack([top, bottom], axis=1), np.nan)).T
    return _estimate(np.divide(above, below, out=np.full_like(above, np.nan), where=below != 0), int(both.sum()))


def interquartile_mean(values: Floats) -> Floats:
    """Along the last axis, without the lowest and the highest quarter, rounded down."""
    count = values.shape[-1]
    return np.sort(values, axis=-1)[..., count // 4 : count - count // 4].mean(axis=-1)


def rank(scores: Mapping[str, Floats]) -> tuple[dict[str, Estimate], list[dict[str, Any]]]:
    """From each controller's scores, (seeds, tasks): its interquartile mean across tasks, best first, and every pair.

    A task's score is its mean over the seeds, so that no crash is trimmed away by itself.
    """
    seeds = len(next(iter(scores.values())))
    overall = {name: interquartile_mean(_means(values)) for name, values in scores.items()}
    order = sorted(overall, key=lambda name: -overall[name][0])
    pairs = []
    for better, worse in itertools.combinations(order, 2):
        difference = _estimate(overall[better] - overall[worse], seeds)
        distinct = seeds >= MIN_SEEDS and difference["low"] > RESOLUTION
        pairs.append({"better": better, "worse": worse, "difference": difference, "distinct": distinct})
    return {name: _estimate(overall[name], seeds) for name in order}, pairs
