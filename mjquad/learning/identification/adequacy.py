"""Tests whether the plant can be the truth behind some logs."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from mjquad.compiled.records import Floats
from mjquad.learning.identification.noise_model import band_passed
from mjquad.learning.identification.residuals import Point, Weight
from mjquad.learning.identification.stretches import AXES, Stretch

_POLES = (0.0, 0.5, 0.8, 0.95)
_CLEAR_MISFIT, _LIKELY_MISFIT = 120.0, 55.0  # as χ² with about 20 degrees of freedom
_LEAST_MISFIT = 0.01  # as a share of the innovation


def _table(stretch: Stretch, residual: Floats, noise: Weight, axis: int) -> Floats:
    """Rows: the past predictions and velocities; the noise model's own terms; the innovation."""
    velocity = np.zeros_like(stretch.rates) if stretch.velocity is None else stretch.velocity
    error, *signals = (
        it - it.mean() for it in (residual[axis], *np.nan_to_num(stretch.motion - residual)[2:], *velocity)
    )
    white = noise.whiten(np.array(signals))
    past = [signal.lfilter([0.0, 1.0 - pole], [1.0, -pole], white[: len(AXES)]) for pole in _POLES]
    table = np.vstack([*past, white[len(AXES) :], noise.sensitivities(error), noise.whiten(error)])
    return signal.detrend(table)[:, stretch.fitted]


def _predicts_worse_than_nothing(point: Point, stretches: Sequence[Stretch]) -> bool:
    """In the band, on some axis. Strong gusts can do that to the truth, but a wrong fit does it more often."""

    def energy(signals: Sequence[Floats]) -> Floats:
        passed = (band_passed(it.bridged(own[2:]), it.period) for it, own in zip(stretches, signals, strict=True))
        return np.nansum(np.hstack(list(passed)) ** 2, axis=1)

    return bool((energy(point.residuals) > 1.2 * energy([each.motion for each in stretches])).any())


def lacks_physics(point: Point, stretches: Sequence[Stretch]) -> bool:
    """Whether something that is known acts in a way that the plant cannot, as on a real vehicle it usually does.

    If the plant can be the truth, neither its past predictions nor the velocity foretell any axis's innovation.
    """
    known = len(_POLES) * len(AXES) + 3
    least = _LIKELY_MISFIT if _predicts_worse_than_nothing(point, stretches) else _CLEAR_MISFIT
    for axis in AXES.values():
        parts = zip(stretches, point.residuals, (each[axis] for each in point.noise), strict=True)
        if tables := [_table(stretch, residual, noise, axis) for stretch, residual, noise in parts if noise]:
            gram = sum(table @ table.T for table in tables) + 1e-6 * np.eye(len(tables[0]))
            before, after = (1.0 / np.linalg.inv(each)[-1, -1] for each in (gram[known:, known:], gram))
            if before - after > max(least, _LEAST_MISFIT * before):
                return True
    return False
