"""The offset between a log's two clocks: that of the IMU and the commands, and that of motion capture."""

import numpy as np
from scipy import ndimage, signal
from scipy.spatial.transform import Rotation

from mjquad.compiled.records import Floats
from mjquad.logs.flight_logs import Log, Mask

LONGEST_OFFSET = 1.0  # s, either way
_SMOOTHING, _LEAST_CORRELATION = 0.04, 0.7


def shifted(values: Floats, rows: float, axis: int = 0) -> Floats:
    """The values `rows` later along an axis, interpolated linearly. Past an end, that end's value holds."""
    if not rows:
        return values
    whole, count, values = int(np.floor(rows)), values.shape[axis], np.moveaxis(values, axis, -1)
    before, after = min(max(-whole, 0), count + 1), min(max(whole + 1, 0), count + 1)
    parts = values[..., :1].repeat(before, -1), values[..., max(whole, 0) : max(count + whole + 1, 0)]
    padded = np.concatenate([*parts, values[..., -1:].repeat(after, -1)], axis=-1)
    return np.moveaxis(padded[..., :-1] + (rows - whole) * np.diff(padded), -1, axis)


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
    reach = min(round(LONGEST_OFFSET / period), len(own) // 4)
    weight[:reach] = weight[-reach:] = 0.0
    own = weight * (own - (weight * own).sum(axis=0) / (count := max(weight.sum(), 1.0)))
    seen = seen.clip(-2.0 * np.abs(own).max(), 2.0 * np.abs(own).max())  # a swapped marker is a spike

    def correlated(first: Floats, second: Floats) -> Floats:
        return signal.fftconvolve(first, second[::-1], axes=0)[len(own) - 1 - reach : len(own) + reach]

    energy = (correlated(seen**2, weight) - correlated(seen, weight) ** 2 / count).sum(axis=1)
    match = correlated(seen, own).sum(axis=1) / np.sqrt(np.maximum(energy * (own**2).sum(), 1e-12))
    best = int(match.argmax())
    if match[best] < _LEAST_CORRELATION or best in (0, len(match) - 1):
        return None
    before, peak, after = match[best - 1 : best + 2]
    return float(period * (best - reach + 0.5 * (before - after) / (before - 2.0 * peak + after)))
