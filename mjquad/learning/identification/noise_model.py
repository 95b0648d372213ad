"""The filters that weigh a fit's residuals: one that whitens them, and one that passes the band that control uses.

A controller answers gusts and sensor noise, so the commands correlate with a coloured residual, and plain least squares
finds part of the controller's inverse. They cannot correlate with the residual's innovation, which comes after them.
The whitening filter is A(q) / (1 − leak q⁻¹). A leak of 1 undoes the differencing of a gyroscope with white noise.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from mjquad.compiled.records import Floats
from mjquad.logs.flight_logs import Mask

ORDER, BAND = 4, (0.5, 8.0)  # the second in Hz
_LEAKS = (0.0, 0.6, 0.85, 0.94, 0.98, 0.993, 0.998, 1.0)


class NoiseModel(NamedTuple):
    polynomial: Floats  # A, from q⁰ to q^−ORDER
    leak: float
    deviation: float  # of the innovation
    worth: float = 1.0

    def whiten(self, values: Floats) -> Floats:
        """Along the last axis. The innovation comes out with unit variance."""
        return signal.lfilter(self.polynomial / self.deviation, [1.0, -self.leak], values)

    def sensitivities(self, residual: Floats) -> Floats:
        """(ORDER + 1, n): how the innovation changes with each coefficient, and with the leak, up to scale."""
        summed = _summed(residual, [self.leak])[0] / self.deviation
        past = signal.lfilter([0.0, 1.0 - min(self.leak, 0.99)], [1.0, -min(self.leak, 0.99)], self.whiten(residual))
        return np.array([*(np.r_[np.zeros(lag), summed[:-lag]] for lag in range(1, ORDER + 1)), past])


class BandWeight(NamedTuple):
    """Stands in for a NoiseModel, to fit the band alone."""

    period: float
    deviation: float
    worth: float  # of a row, in independent samples

    def whiten(self, values: Floats) -> Floats:
        return band_passed(values, self.period) * (self.worth**0.5 / self.deviation)

    def sensitivities(self, residual: Floats) -> Floats:
        return np.zeros((ORDER + 1, len(residual)))


@functools.cache
def _band_filter(rate: int) -> Floats:
    return signal.butter(2, (BAND[0], min(BAND[1], 0.4 * rate)), "bandpass", fs=rate, output="sos")


def band_passed(values: Floats, period: float) -> Floats:
    """Along the last axis, with no shift in time."""
    padding = min(round(1.0 / period), values.shape[-1] - 1)
    return signal.sosfiltfilt(_band_filter(round(1.0 / period)), values, padtype="even", padlen=padding)


def fit_band(residuals: Sequence[Floats], counted: Sequence[Mask], floor: float, period: float) -> BandWeight:
    """A residual in the band is taken to have five independent samples a second."""
    passed = np.concatenate([band_passed(it, period)[rows] for it, rows in zip(residuals, counted, strict=True)])
    return BandWeight(period, float(np.sqrt(passed @ passed / max(len(passed), 1) + floor**2)), 5.0 * period)


def _summed(residual: Floats, leaks: Sequence[float]) -> Floats:
    """(leaks, n): leaky sums, less their level and slope, which a stretch's offset and its first row's noise decide."""
    centred, ramp = residual - residual.mean(), np.linspace(-1.0, 1.0, len(residual))
    summed = np.array([signal.lfilter([1.0], [1.0, -leak], centred) for leak in leaks])
    return summed - summed.mean(axis=1, keepdims=True) - np.outer(summed @ ramp / (ramp @ ramp), ramp)


def fit_noise(residuals: Sequence[Floats], counted: Sequence[Mask], floor: float) -> NoiseModel:
    """The filter with the least innovation on the `counted` rows, by least squares at each leak.

    White noise of deviation `floor` is taken to be there too, so that a log with no noise does not get infinite weight.
    """
    total, count, models = np.zeros((len(_LEAKS), ORDER + 1, ORDER + 1)), 0, []
    for residual, rows in zip(residuals, counted, strict=True):
        lagged = sliding_window_view(_summed(residual, _LEAKS), ORDER + 1, axis=1)[:, rows[ORDER:], ::-1]
        total, count = total + lagged.mT @ lagged, count + lagged.shape[1]
    for leak, covariance in zip(_LEAKS, total / max(count, 1) + floor**2 * np.eye(ORDER + 1), strict=True):
        polynomial = np.r_[1.0, -np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])]
        models.append(NoiseModel(polynomial, leak, float(np.sqrt(polynomial @ covariance[0]))))
    return min(models, key=lambda model: model.deviation)
