"""The offset between a log's two clocks: that of the IMU and the commands, and that of motion capture."""

import numpy as np
from scipy import ndimage, signal
from scipy.spatial.transform import Rotation

from mjquad.compiled.records import Floats
from mjquad.logs.flight_logs import Log, Mask

LONGEST_OFFSET = 1.0  # s, either way
_SMOOTHING, _LEAST_CORRELATION = 0.04, 0.7


def shifted(values: Floats, rows: float) -> Floats:
    """The values `rows` later, along the first axis, interpolated linearly. Past an end, that end's value holds."""
    whole, index = int(np.floor(rows)), np.arange(len(values))
    before, after = (values.take(index + whole + step, axis=0, mode="clip") for step in (0, 1))
    return before + (rows - whole) * (after - before)


def body_rates(orientation: Floats, period: float) -> Floats:
    """(n, 3) rad/s, by central differences of quaternions (n, 4) with w first."""
    attitude = Rotation.from_quat(orientation, scalar_first=True)
    return np.pad((attitude[:-2].inv() * attitude[2:]).as_rotvec(), ((1, 1), (0, 0)), "edge") / (2 * period)


def clock_offset(log: Log, flying: Mask, stride: int) -> float | None:
    """By how much motion capture trails the IMU, s: the shift at which its body rates best match the gyroscope's.

    None if the log lacks either, or turns too little for them to match. Every `stride`-th row is used.
    """
    if log.gyro is None or log.orientation is None:
        return None
    period, weight = log.period * stride, flying[::stride, np.newaxis].astype(float)
    own, seen = (
        ndimage.gaussian_filter1d(rates, _SMOOTHING / period, axis=0)
        for rates in (log.gyro[::stride], body_rates(log.orientation[::stride], period))
    )
    own = weight * (own - np.average(own, axis=0, weights=weight[:, 0]))
    seen = seen.clip(-2.0 * np.abs(own).max(), 2.0 * np.abs(own).max())  # a swapped marker is a spike
    reach = min(round(LONGEST_OFFSET / period), len(own) // 4)

    def correlated(first: Floats, second: Floats) -> Floats:
        return signal.fftconvolve(first, second[::-1], axes=0).sum(axis=1)[len(own) - 1 - reach : len(own) + reach]

    energy = correlated(seen**2, weight) - correlated(seen.mean(axis=0) ** 2 + 0.0 * seen, weight)
    match = correlated(seen, own) / np.sqrt(np.maximum(energy * (own**2).sum(), 1e-12))
    best = int(match.argmax())
    if match[best] < _LEAST_CORRELATION or best in (0, len(match) - 1):
        return None
    before, peak, after = match[best - 1 : best + 2]
    return float(period * (best - reach + 0.5 * (before - after) / (before - 2.0 * peak + after)))
