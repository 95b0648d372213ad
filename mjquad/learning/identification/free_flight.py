"""Which rows of a log show free flight, how often its commands were logged, and whether they explain its turns."""

import dataclasses

import numpy as np
from scipy import ndimage, signal

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.identification.clocks import shifted
from mjquad.learning.identification.noise_model import band_passed
from mjquad.logs.flight_logs import Log, Mask
from mjquad.model.vehicle import GRAVITY

_SHORT_GAP = 0.15  # s
_GROUND_EFFECT = 5.0  # rotor radii above the floor, within which rows are left out
_LOWEST_HOVER = 0.04  # of the command's range
_LAGS, _LEAST_EXPLAINED = (0.02, 0.06, 0.15), 0.85  # s, and a share of the variance


def without_gaps(log: Log) -> Log:
    """With the IMU's readings interpolated across the rows that are not trusted."""
    if log.trusted.all() or not log.trusted.any():
        return log

    def across(values: Floats) -> Floats:
        return np.column_stack([np.interp(log.time, log.time[log.trusted], axis[log.trusted]) for axis in values.T])

    return dataclasses.replace(
        log, accelerometer=across(log.accelerometer), gyro=None if log.gyro is None else across(log.gyro)
    )


def command_rate(log: Log, flying: Mask) -> float:
    """How often the commands were logged, Hz. They run straight between samples, and bend in two rows at each."""
    bends = np.abs(np.diff(log.commands, 2, axis=0, prepend=0.0, append=0.0)).max(axis=1) > 1e-12
    moving = flying & (np.abs(log.commands - shifted(log.commands, -0.25 / log.period)).max(axis=1) > 0.005)
    share = bends[moving].mean() if moving.sum() * log.period > 1.0 else 1.0
    return float((share if share > 0.9 else 0.5 * share) / log.period)


def in_free_flight(log: Log, radius: float) -> Mask:
    """The rows outside long gaps at which neither the ground, its effect on rotors of this radius, nor a blow acts."""

    def rows(seconds: float) -> int:
        return 2 * round(0.5 * seconds / log.period) + 1

    def near(mask: Mask, seconds: float) -> Mask:
        return ndimage.maximum_filter1d(mask, rows(2.0 * seconds))

    command = log.commands.mean(axis=1)
    force = ndimage.uniform_filter1d(np.nan_to_num(log.accelerometer), rows(0.02), axis=0) / GRAVITY
    steady, powered = ndimage.uniform_filter1d(force[:, 2], rows(0.2)), command >= 0.5 * np.percentile(command, 98)
    if np.median(command[powered]) < _LOWEST_HOVER:
        raise InputError("it never flies: the motors are off or idle (or command_range is too wide)")
    hover = np.median(command[powered] / steady[powered].clip(1.0))
    drive = ndimage.maximum_filter1d(command, rows(0.3), origin=rows(0.3) // 2) / hover  # the most of late
    resting = (np.abs(steady - 1.0) < 0.1) & (drive < 0.7)
    if log.gyro is not None:
        resting &= np.linalg.norm(ndimage.uniform_filter1d(log.gyro, rows(0.2), axis=0), axis=1) < 0.3
    struck = (np.hypot(force[:, 0], force[:, 1]) > 3.0) | (force[:, 2] > 1.0 + 1.5 * drive**2) | (force[:, 2] < -1.0)
    flying = near(log.trusted, 0.5 * _SHORT_GAP)
    flying = ~near(~flying, 0.5 * _SHORT_GAP) & ~near(resting | struck | (drive < 0.05), 0.6)
    if log.position is not None and resting.any():
        height = log.position[:, 2]
        flying &= np.abs(height - np.median(height[resting])) > _GROUND_EFFECT * radius
    flying[: rows(0.2)] = False  # the rotors' speed at the start is not known
    return flying


def explains_turns(commands: Floats, accelerations: Floats, flying: Mask, period: float) -> bool:
    """Whether lagged `commands` (rotors, n) explain nearly all of the band's roll and pitch `accelerations` (2, n).

    Rates from an orientation are usable only then. The controller saw more of the turning than they show, so
    whitening cannot take its feedback out, and a fit to what is left would find the controller and not the motors.
    """
    decays = np.exp(-period / np.array(_LAGS))
    lagged = np.vstack([signal.lfilter([1.0 - it], [1.0, -it], commands - commands[:, :1]) for it in decays])
    inputs, outputs = (band_passed(each, period)[:, flying].T for each in (lagged, accelerations))
    left = outputs - inputs @ np.linalg.lstsq(inputs, outputs)[0]
    return bool((left**2).sum() < (1.0 - _LEAST_EXPLAINED) * (outputs**2).sum())
