"""Estimates with 95 % intervals, and the two rules that turn them into verdicts.

A sample is (networks, seeds), with NaN for a flight that failed. With one row, an interval is over the seeds. A
learner has a row for each training seed, and those differ far more than its flights do: its interval is over the
rows' means. Two learners with the same seeds start from the same networks and noise, so their rows are paired.
"""

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.reporting.statistics import MIN_SEEDS, Estimate, mean_estimate, ratio_estimate

HOLDS, SMALLER, FAILS, UNDECIDED = "holds", "smaller", "does not hold", "undecided"
TOLERANCE = 0.25  # of a published number
SHARE = 0.5  # of a published lead
LEAST_LEAD = 0.01
RULES = (
    f"A published number holds if our 95 % interval lies within {100 * TOLERANCE:g} % of it, and does not hold if the"
    " interval lies wholly outside that band or a flight failed."
    " A lead is the share by which one mean is better than its rival's."
    f" A claim holds if the whole interval of our lead reaches {100 * SHARE:g} % of the published lead, and"
    f" {100 * LEAST_LEAD:g} % in any case. Otherwise it is 'smaller' if the whole interval reaches"
    f" {100 * LEAST_LEAD:g} %, and does not hold if none of the interval reaches the mark, or if the claimed winner"
    " fails more flights. Anything else is undecided, as is every flight's verdict on fewer than"
    f" {MIN_SEEDS} seeds. A time that never comes counts as the rest of the flight, and is marked ≥."
)
_NOTHING: Estimate = {"value": None, "low": None, "high": None}


def mean_of(sample: Floats) -> Estimate:
    """The mean of a (networks, seeds) sample, with its 95 % interval."""
    if len(sample) > 1:
        return _difference(_row_means(sample), np.zeros(1))
    estimate = mean_estimate(sample[0])
    return {key: estimate[key] for key in _NOTHING}


def lead_of(better: Floats, rival: Floats, higher: bool = False) -> Estimate:
    """The fraction of the rival's mean by which `better` is lower, or `higher`. Undefined if that mean is 0."""
    ours, theirs = _row_means(better), _row_means(rival)
    if not ours.size or not theirs.size or not theirs.mean():
        return dict(_NOTHING)
    if len(better) == len(rival) == 1:
        change = _mapped(ratio_estimate(better[0], rival[0]), 1.0, -1.0)
    elif len(ours) == len(theirs) == len(better) == len(rival):
        change = _mapped(_difference(ours - theirs, np.zeros(1)), 1.0 / abs(theirs.mean()))
    else:
        change = _mapped(_difference(ours, theirs), 1.0 / abs(theirs.mean()))
    return change if higher else _mapped(change, -1.0)


def number_verdict(ours: Estimate, published: float, failed: bool = False) -> str:
    """Whether our interval supports a published number, by RULES."""
    least, most = published - TOLERANCE * abs(published), published + TOLERANCE * abs(published)
    if failed:
        return FAILS
    if ours["low"] is None:
        return UNDECIDED
    if least <= ours["low"] and ours["high"] <= most:
        return HOLDS
    return FAILS if ours["high"] < least or ours["low"] > most else UNDECIDED


def claim_verdict(ours: Estimate, published: float | None, fails_more: bool = False) -> str:
    """Whether the interval of our lead supports a published lead, by RULES."""
    mark = max(SHARE * (published or 0.0), LEAST_LEAD)
    if fails_more:
        return FAILS
    if ours["low"] is None:
        return UNDECIDED
    if ours["low"] >= LEAST_LEAD:
        return HOLDS if ours["low"] >= mark else SMALLER
    return FAILS if ours["high"] < mark else UNDECIDED


def _row_means(sample: Floats) -> Floats:
    return np.ma.masked_invalid(sample).mean(axis=1).compressed()


def _difference(ours: Floats, theirs: Floats) -> Estimate:
    """Of the means, by Welch's test. A side that does not vary is taken as exact."""
    from scipy import stats

    if not ours.size:
        return dict(_NOTHING)
    value = float(ours.mean() - theirs.mean())
    varied = [side for side in (ours, theirs) if np.ptp(side) > 1e-9 * abs(side.mean())]
    if len(varied) == 2:
        low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    else:
        low, high = stats.ttest_1samp(varied[0], 0.0).confidence_interval() if varied else (0.0, 0.0)
    reach = float(high - low) / 2
    return {"value": value, "low": value - reach, "high": value + reach}


def _mapped(estimate: Estimate, factor: float, offset: float = 0.0) -> Estimate:
    value, low, high = (None if estimate[key] is None else float(factor * estimate[key] + offset) for key in _NOTHING)
    return {"value": value, "low": low, "high": high} if factor > 0 else {"value": value, "low": high, "high": low}
