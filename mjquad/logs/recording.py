"""What every reader of flight logs gives: channels on clocks of their own, and their samples on one even clock."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.records import Floats
from mjquad.errors import InputError

Mask = NDArray[np.bool_]
MAX_BYTES = 500_000_000
MAX_SAMPLES = 4_000_000  # over an hour at 1 kHz
LEAST_SAMPLES = 100
_GAP_PERIODS, _GAP_TIME = 5.5, 0.025  # a long gap is over both; the second is in s
_JITTER = 0.3  # periods by which a time stamp may be off an even clock, and its sample be taken as it is
_HELD = ("setpoint", "setpoint_yaw")  # these stand until the next is sent


class Channel(NamedTuple):
    """One quantity as it was logged."""

    time: Floats  # (samples,) s, rising
    values: Floats  # (samples, components)
    name: str  # the file's own, for messages

    @property
    def period(self) -> float:
        """The usual time between samples, s. Unlike the median, it is not biased by stamps that are rounded."""
        steps = np.diff(self.time)
        median = np.percentile(steps, 50, method="lower")
        return float(steps[(steps > 0.45 * median) & (steps < 1.55 * median)].mean())


@dataclasses.dataclass
class Recording:
    """A log's channels, by their names in a Log. Commands are 0 to 1; the rest is in the file's frame and units."""

    path: Path
    channels: dict[str, Channel]
    frame: str = "enu"
    accelerometer_unit: str | None = None  # None where the file does not say
    gyro_unit: str | None = None
    notes: list[str] = dataclasses.field(default_factory=list)


class Resampled(NamedTuple):
    """A recording on the even clock of its accelerometer."""

    period: float  # s
    values: dict[str, Floats]  # (n, components)
    gaps: Mask  # (n,) in a long gap of some channel
    logged_at: Floats  # (n,) s on the file's clock; NaN where the accelerometer has no sample within half a period


def resample(recording: Recording) -> Resampled:
    """Interpolates linearly, over the time in which both the accelerometer and the commands were logged."""
    channels = recording.channels
    clock, commands = channels["accelerometer"], channels["commands"]
    stamps = clock.time[(clock.time >= commands.time[0]) & (clock.time <= commands.time[-1])]
    if len(stamps) < LEAST_SAMPLES:
        raise InputError(
            f"{recording.path}: it is too short; {len(stamps)} samples have both the accelerometer and the commands,"
            f" and {LEAST_SAMPLES} are needed"
        )
    period = clock.period
    if (span := stamps[-1] - stamps[0]) / period > MAX_SAMPLES:
        raise InputError(
            f"{recording.path}: {span:.6g} s at {1 / period:.4g} Hz is over the limit of {MAX_SAMPLES:,} samples; split"
            f" it (its longest gap is {np.diff(stamps).max():.3g} s)"
        )
    period, grid = _even_clock(stamps, period)
    values, gaps = {}, np.zeros(len(grid), bool)
    for key, channel in channels.items():
        if key in _HELD:
            values[key] = channel.values[np.maximum(np.searchsorted(channel.time, grid, "right") - 1, 0)]
            continue
        missing = _in_long_gap(channel, grid) if key != "voltage" else np.zeros(len(grid), bool)
        if key not in ("accelerometer", "commands") and (missing & ~gaps).mean() > 0.5:
            recording.notes.append(f"did without {channel.name}, which is missing for {missing.mean():.0%} of the log")
            continue
        samples = (
            _one_hemisphere(channel.values) if key == "orientation" and channel.values.shape[1] == 4 else channel.values
        )
        values[key] = np.column_stack([np.interp(grid, channel.time, column) for column in samples.T])
        gaps |= missing
    if count := int((np.diff(gaps.astype(int), prepend=0) > 0).sum()):
        recording.notes.append(f"passed over gaps in time ({count}, of {gaps.sum() * period:.3g} s in all)")
    nearest = stamps[np.interp(grid, stamps, np.arange(len(stamps))).round().astype(int)]
    return Resampled(period, values, gaps, np.where(np.abs(nearest - grid) > 0.5 * period, np.nan, grid))


def _even_clock(stamps: Floats, period: float) -> tuple[float, Floats]:
    """The period, and the times at which to sample. Stamps that are even but for jitter and lost rows are kept."""
    ticks = np.append(0.0, np.cumsum(np.maximum(np.round(np.diff(stamps) / period), 1.0)))
    fitted = float((stamps[-1] - stamps[0]) / ticks[-1])
    if np.abs(stamps - stamps[0] - fitted * ticks).max() <= _JITTER * fitted:
        return fitted, np.interp(np.arange(ticks[-1] + 1), ticks, stamps)
    return period, stamps[0] + period * np.arange(int((stamps[-1] - stamps[0]) / period) + 1)


def _in_long_gap(channel: Channel, grid: Floats) -> Mask:
    """(n,) whether each time lies inside a long gap, or long before the first sample or after the last."""
    if len(channel.time) < 2:
        return np.ones(len(grid), bool)
    edges = np.concatenate([[min(grid[0], channel.time[0])], channel.time, [max(grid[-1], channel.time[-1])]])
    after = np.searchsorted(channel.time, grid)
    long = np.diff(edges) > max(_GAP_PERIODS * channel.period, _GAP_TIME)
    return long[after] & (grid != channel.time[np.minimum(after, len(channel.time) - 1)])


def _one_hemisphere(quaternions: Floats) -> Floats:
    """q and −q are one rotation; this picks the sign that is nearer to the sample before."""
    flips = np.einsum("ij,ij->i", quaternions[1:], quaternions[:-1]) < 0.0
    return quaternions * np.append(1.0, np.where(np.cumsum(flips) % 2, -1.0, 1.0))[:, None]
