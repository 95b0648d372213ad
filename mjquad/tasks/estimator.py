"""An error-state extended Kalman filter, which integrates the IMU and fuses one number at a time.

The errors are of position, velocity, attitude (δθ, in the world frame: R = exp(δθ) R̂), the two biases, and the drifts
of GPS and the barometer. With f the specific force,

    δp' = δv        δv' = δθ × R f − R δb_a        δθ' = −R δb_g

A late sample is compared with the estimate integrated back to its time, so latency costs no lag.
"""

import math
from typing import Annotated, NamedTuple

from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.records import Floats, Record, elements, local
from mjquad.compiled.rotations import from_rotation_vector, inverse, normalised, rotation_vector, to_body, to_world
from mjquad.compiled.vectors import UP, ZERO, Quat, Vec, cross, dot
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.imu import ImuReading

AXES = Vec(1.0, 0.0, 0.0), Vec(0.0, 1.0, 0.0), UP
_LEAST_VARIANCE = 1e-12


class ErrorState(Record):
    """One value for each error."""

    position: Vec
    velocity: Vec
    attitude: Vec
    accelerometer_bias: Vec
    gyro_bias: Vec
    gps_drift: Vec
    barometer_drift: float
    spare: float  # so that a row fills whole SIMD registers


SIZE = ErrorState.size
_P, _V, _THETA, _BA, _BG, _GPS = range(0, 18, 3)


class Filter(Record):
    mean: ErrorState  # the estimate, but for the attitude
    orientation: Quat
    correction: ErrorState  # from this step's samples so far
    last_force: Vec  # world frame
    covariance: Annotated[Floats, SIZE, SIZE]


class Past(NamedTuple):
    """The estimate `lag` seconds ago, and the velocity that the specific force has added since."""

    position: Vec
    velocity: Vec
    orientation: Quat
    lag: float
    pushed: Vec


@inline
def _get(matrix: Floats, row: int, column: int) -> Vec:
    return Vec(matrix[row, column], matrix[row + 1, column], matrix[row + 2, column])


@inline
def _put(matrix: Floats, row: int, column: int, value: Vec) -> None:
    matrix[row, column], matrix[row + 1, column], matrix[row + 2, column] = value


@subroutine
def _transition(p: Floats, q: Quat, force: Vec, dt: float, memory: Floats) -> None:
    """P ← (Φ P)ᵀ."""
    x, y, z = to_world(q, AXES[0]), to_world(q, AXES[1]), to_world(q, AXES[2])
    for column in range(SIZE):
        a, g, velocity = _get(p, _BA, column), _get(p, _BG, column), _get(p, _V, column)
        attitude, turn = _get(p, _THETA, column), -dt * (g.x * x + g.y * y + g.z * z)
        change = dt * (cross(attitude + 0.5 * turn, force) - (a.x * x + a.y * y + a.z * z))
        _put(p, _P, column, _get(p, _P, column) + dt * (velocity + 0.5 * change))
        _put(p, _V, column, velocity + change)
        _put(p, _THETA, column, attitude + turn)
    for row in range(_BA, SIZE):
        for column in range(SIZE):
            p[row, column] *= memory[row]
    for row in range(SIZE):
        for column in range(row):
            p[row, column], p[column, row] = p[column, row], p[row, column]


@inline
def predict(ekf: Filter, imu: ImuReading, dt: float, lead: float, memory: ErrorState, spread: ErrorState) -> None:
    """Integrates one reading.

    Args:
        lead: s by which the velocity that moves the position is ahead of its mean over the step.
        memory, spread: the share of each slow error that outlasts the step, and its standard deviation.
    """
    mean, p, kept, sizes = ekf.mean, ekf.covariance, elements(memory, 0, SIZE), elements(spread, 0, SIZE)
    half = from_rotation_vector(0.5 * dt * (imu.gyro - mean.gyro_bias))
    midway = ekf.orientation * half
    force = to_world(midway, imu.accelerometer - mean.accelerometer_bias)
    change, jolt = dt * (force - GRAVITY * UP), force - ekf.last_force
    mean.position += dt * mean.velocity + (0.5 * dt + lead) * change
    mean.velocity += change
    ekf.orientation, ekf.last_force = normalised(midway * half), force
    _transition(p, midway, force, dt, kept)
    _transition(p, midway, force, dt, kept)
    for axis in range(3):  # a force that changes within the step moves the position by what no reading shows
        p[_P + axis, _P + axis] += (dt * dt / 12.0 * jolt[axis]) ** 2
        p[_V + axis, _V + axis] += dt * dt * imu.accelerometer_variance
        p[_THETA + axis, _THETA + axis] += dt * dt * imu.gyro_variance
    for index in range(_BA, SIZE):
        elements(mean, 0, SIZE)[index] *= kept[index]
        p[index, index] += (1.0 - kept[index] ** 2) * sizes[index] ** 2


@inline
def present(ekf: Filter) -> Past:
    """The estimate now."""
    return Past(ekf.mean.position, ekf.mean.velocity, ekf.orientation, 0.0, ZERO)


@inline
def rewind(ekf: Filter, past: Past, imu: ImuReading, dt: float, lead: float) -> Past:
    """Undoes the step of `predict` that took this reading."""
    half = from_rotation_vector(-0.5 * dt * (imu.gyro - ekf.mean.gyro_bias))
    midway = past.orientation * half
    pushed = dt * to_world(midway, imu.accelerometer - ekf.mean.accelerometer_bias)
    change = pushed - dt * GRAVITY * UP
    position = past.position - dt * past.velocity + (0.5 * dt - lead) * change
    return Past(position, past.velocity - change, midway * half, past.lag + dt, past.pushed + pushed)


@subroutine
def _fuse(ekf: Filter, slopes: ErrorState, residual: float, deviation: float) -> None:
    """The Kalman update for residual = slopes · error + noise."""
    p, h, correction = ekf.covariance, elements(slopes, 0, SIZE), elements(ekf.correction, 0, SIZE)
    ph, variance = elements(local(ErrorState), 0, SIZE), deviation * deviation + _LEAST_VARIANCE
    ph[:] = 0.0
    for row in range(SIZE):
        if h[row]:
            residual -= h[row] * correction[row]
            for column in range(SIZE):
                ph[column] += h[row] * p[row, column]
    for row in range(SIZE):
        variance += h[row] * ph[row]
    share = 1.0 / variance
    for row in range(SIZE):
        correction[row] += ph[row] * share * residual
        for column in range(SIZE):
            p[row, column] -= ph[row] * ph[column] * share


@inline
def fuse_position(ekf: Filter, past: Past, axis: Vec, value: float, deviation: float, gps: float, baro: float) -> None:
    """A position along `axis`, which includes the drift of GPS or of the barometer where that weight is 1."""
    slopes, lag, mean = local(ErrorState), past.lag, ekf.mean
    elements(slopes, 0, SIZE)[:] = 0.0
    slopes.position, slopes.velocity, slopes.gps_drift, slopes.barometer_drift = axis, -lag * axis, gps * axis, baro
    slopes.attitude = -0.5 * lag * cross(axis, past.pushed)
    slopes.accelerometer_bias = -0.5 * lag * lag * to_body(past.orientation, axis)
    _fuse(ekf, slopes, value - dot(axis, past.position + gps * mean.gps_drift) - baro * mean.barometer_drift, deviation)


@inline
def fuse_velocity(ekf: Filter, past: Past, velocity: Vec, deviation: float) -> None:
    """A velocity in the world frame."""
    slopes = local(ErrorState)
    elements(slopes, 0, SIZE)[:] = 0.0
    for axis in AXES:
        slopes.velocity, slopes.attitude = axis, cross(axis, past.pushed)
        slopes.accelerometer_bias = past.lag * to_body(past.orientation, axis)
        _fuse(ekf, slopes, dot(axis, velocity - past.velocity), deviation)


@inline
def _fuse_turn(ekf: Filter, past: Past, about: Vec, residual: float, deviation: float) -> None:
    slopes = local(ErrorState)
    elements(slopes, 0, SIZE)[:] = 0.0
    slopes.attitude, slopes.gyro_bias = about, past.lag * to_body(past.orientation, about)
    _fuse(ekf, slopes, residual, deviation)


@inline
def fuse_orientation(ekf: Filter, past: Past, orientation: Quat, deviation: float) -> None:
    """A whole attitude."""
    error = rotation_vector(orientation * inverse(past.orientation))
    for axis in AXES:
        _fuse_turn(ekf, past, axis, dot(axis, error), deviation)


@inline
def fuse_direction(ekf: Filter, past: Past, measured: Vec, known: Vec, deviation: float) -> None:
    """A vector that is `known` in the world frame, and `measured` in the body's."""
    for axis in AXES:
        _fuse_turn(ekf, past, cross(axis, known), dot(axis, to_world(past.orientation, measured) - known), deviation)


@inline
def correct(ekf: Filter) -> None:
    """Moves the estimate by what the samples have shown."""
    ekf.orientation = normalised(from_rotation_vector(ekf.correction.attitude) * ekf.orientation)
    mean, correction = elements(ekf.mean, 0, SIZE), elements(ekf.correction, 0, SIZE)
    for index in range(SIZE):
        mean[index], correction[index] = mean[index] + correction[index], 0.0


@inline
def deviations(ekf: Filter, out: ErrorState) -> None:
    """The standard deviation of each error."""
    for index in range(SIZE):
        elements(out, 0, SIZE)[index] = math.sqrt(max(ekf.covariance[index, index], 0.0))
