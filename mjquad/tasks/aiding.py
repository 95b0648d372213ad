"""The sensors that keep an IMU's estimate from drifting: motion capture, GPS, a barometer and a magnetometer.

Each takes a sample at the first control step of each of its periods, and delivers it after its latency.
"""

import math
from typing import Annotated

from pydantic import Field

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rng import normal_vec, uniform
from mjquad.compiled.rotations import from_rotation_vector, to_body
from mjquad.compiled.vectors import Quat, Vec
from mjquad.model.spec import Delay, Fraction, NonNegative, Positive, Spec, Triple, degrees_over, milliseconds_over
from mjquad.tasks.imu import drifted


class Mocap(Spec):
    rate: Positive = 100.0  # Hz
    latency: Delay = 0.01
    position_noise: NonNegative = 0.001
    orientation_noise: Annotated[NonNegative, degrees_over(0.3), Field(le=1)] = 0.005
    dropout: Fraction = 0.01  # the share of the time in which it has lost the vehicle
    dropout_time: Annotated[Positive, milliseconds_over(20.0)] = 0.2  # the mean length of a loss


class Gps(Spec):
    rate: Positive = 10.0
    latency: Delay = 0.1
    position_noise: NonNegative = 0.05
    velocity_noise: NonNegative = 0.05
    drift: NonNegative = 0.8  # the standard deviation of the slow error on x and y
    height_drift: NonNegative = 1.5
    drift_time: Positive = 100.0


class Barometer(Spec):
    rate: Positive = 50.0
    latency: Delay = 0.0
    noise: NonNegative = 0.1  # m
    drift: NonNegative = 0.3
    drift_time: Positive = 100.0


class Magnetometer(Spec):
    rate: Positive = 50.0
    latency: Delay = 0.0
    noise: NonNegative = 0.5  # µT
    field: Triple = (20.0, 0.0, -45.0)  # in the world frame, µT


class Readings(Record):
    """The latest that each sensor has delivered, and the time since that was true, s."""

    imu_accelerometer: Vec
    imu_gyro: Vec
    imu_age: float
    mocap_position: Vec
    mocap_orientation: Quat
    mocap_age: float
    gps_position: Vec
    gps_velocity: Vec
    gps_age: float
    barometer_height: float
    barometer_age: float
    magnetometer_field: Vec  # body frame
    magnetometer_age: float


class AidingState(Record):
    lost: int  # whether motion capture is in a dropout
    gps_drift: Vec
    barometer_drift: float


@inline
def is_due(rate: float, step: int, dt: float) -> bool:
    """Whether one of a sensor's periods begins within the control period that ends at `step`."""
    return step > 0 and math.floor(step * dt * rate + 1e-6) > math.floor((step - 1) * dt * rate + 1e-6)


@inline
def gps_drift(gps: Gps) -> Vec:
    """The standard deviation on each axis, m."""
    return Vec(gps.drift, gps.drift, gps.height_drift)


@inline
def wander(gps: Gps, barometer: Barometer, state: AidingState, dt: float, key: int) -> None:
    """Moves the slow errors on by `dt`. An infinite one draws them afresh."""
    if gps.rate:
        state.gps_drift = drifted(state.gps_drift, gps_drift(gps), math.exp(-dt / gps.drift_time), normal_vec(key, 0))
    if barometer.rate:
        before, memory = Vec(state.barometer_drift, 0.0, 0.0), math.exp(-dt / barometer.drift_time)
        state.barometer_drift = drifted(before, barometer.drift, memory, normal_vec(key, 1)).x


@inline
def keeps_track(mocap: Mocap, state: AidingState, dt: float, key: int) -> bool:
    """Whether this sample arrives. Losses come and go as a Markov chain in continuous time."""
    memory = math.exp(-max(1.0 / mocap.rate, dt) / (mocap.dropout_time * (1.0 - mocap.dropout)))
    state.lost = abs(uniform(key, 6)) < mocap.dropout + memory * (state.lost - mocap.dropout)
    return not state.lost


@inline
def read_mocap(mocap: Mocap, position: Vec, orientation: Quat, key: int, out: Readings) -> None:
    """Of the truth when the sample was taken, as are the next three."""
    out.mocap_position = position + mocap.position_noise * normal_vec(key, 3)
    out.mocap_orientation = from_rotation_vector(mocap.orientation_noise * normal_vec(key, 4)) * orientation


@inline
def read_gps(gps: Gps, state: AidingState, position: Vec, velocity: Vec, key: int, out: Readings) -> None:
    """In the world frame, in metres."""
    out.gps_position = position + state.gps_drift + gps.position_noise * normal_vec(key, 5)
    out.gps_velocity = velocity + gps.velocity_noise * normal_vec(key, 6)


@inline
def read_barometer(barometer: Barometer, state: AidingState, position: Vec, key: int, out: Readings) -> None:
    """As a height."""
    out.barometer_height = position.z + state.barometer_drift + barometer.noise * normal_vec(key, 7).x


@inline
def read_magnetometer(magnetometer: Magnetometer, orientation: Quat, key: int, out: Readings) -> None:
    """Calibrated, so with noise alone."""
    out.magnetometer_field = to_body(orientation, magnetometer.field) + magnetometer.noise * normal_vec(key, 8)  # type: ignore[arg-type]
