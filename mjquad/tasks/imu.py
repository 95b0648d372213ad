"""An IMU with white noise, biases that drift, and the rotors' vibration.

A reading is the mean of the samples since the last one, as an autopilot integrates them. Each bias is a first-order
Gauss-Markov process. Each rotor shakes the sensor once a turn, with an amplitude that goes as its speed squared.
"""

import math
from typing import Annotated

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record
from mjquad.compiled.rng import normal_vec, uniform
from mjquad.compiled.rotations import from_rotation_vector, inverse, rotation_vector, to_body
from mjquad.compiled.vectors import MAX_ROTORS, UP, ZERO, Quat, Vec
from mjquad.model.spec import NonNegative, Positive, Spec, mistaken_for
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.state import Measurement

Spin = Annotated[NonNegative, mistaken_for("degrees a second", 1.0, "in rad/s", math.pi / 180)]


class Imu(Spec):
    rate: Positive = 1000.0  # Hz
    accelerometer_noise: NonNegative = 0.002  # m/s² / √Hz
    gyro_noise: Spin = 0.0002  # rad/s / √Hz
    accelerometer_bias: NonNegative = 0.05  # the standard deviation at any time
    gyro_bias: Spin = 0.003
    bias_time: Positive = 100.0  # s in which a bias forgets its value
    accelerometer_vibration: NonNegative = 1.0  # the amplitude from each rotor in hover
    gyro_vibration: Spin = 0.02


class ImuReading(Record):
    accelerometer: Vec
    gyro: Vec
    accelerometer_variance: float  # of the noise and the vibration in it
    gyro_variance: float


class ImuState(Record):
    accelerometer_bias: Vec
    gyro_bias: Vec
    velocity: Vec  # at the last reading
    orientation: Quat
    angles: Annotated[Floats, MAX_ROTORS]  # of the rotors


@inline
def drifted(value: Vec, deviation: Vec | float, memory: float, draw: Vec) -> Vec:
    """The next value of a Gauss-Markov process, which keeps the share `memory` of the last. With none it starts."""
    return memory * value + math.sqrt(1.0 - memory * memory) * draw * deviation


@inline
def _vibration(imu: Imu, state: ImuState, truth: Measurement, hover_speed: float, period: float) -> tuple[Vec, float]:
    """The mean over a reading's samples, for an amplitude of 1, and its variance on each axis. It turns the rotors."""
    samples, shake, variance = max(round(imu.rate * period), 1), ZERO, 0.0
    for index, speed in enumerate(truth.rotor_speed):
        if speed > 0.0:
            half = 0.5 * speed * period / samples
            kept = math.sin(samples * half) / (samples * math.sin(half)) if abs(math.sin(half)) > 1e-9 else 1.0
            size, angle = kept * (speed / hover_speed) ** 2, state.angles[index] + (samples + 1) * half
            cosine, sine = math.cos(angle), math.sin(angle)
            shake += size * Vec(cosine, sine, math.sqrt(0.5) * (cosine + (1 - index % 2 * 2) * sine))
            state.angles[index], variance = (state.angles[index] + speed * period) % math.tau, variance + size**2 / 2
    return shake, variance


@inline
def read_imu(
    imu: Imu,
    state: ImuState,
    truth: Measurement,
    hover_speed: float,
    period: float,
    first: bool,
    key: int,
    out: ImuReading,
) -> None:
    """The reading for the `period` that has just ended. The `first` is of this instant, and draws the biases."""
    force, rate, memory = truth.accelerometer, truth.angular_velocity, 0.0
    if first:
        for index, speed in enumerate(truth.rotor_speed):
            state.angles[index] = math.pi * uniform(key, 12 + index) - speed * period
    else:
        turn, memory = (
            rotation_vector(inverse(state.orientation) * truth.orientation),
            math.exp(-period / imu.bias_time),
        )
        midway = state.orientation * from_rotation_vector(0.5 * turn)
        force, rate = to_body(midway, (truth.velocity - state.velocity) / period + GRAVITY * UP), turn / period
    state.velocity, state.orientation = truth.velocity, truth.orientation
    state.accelerometer_bias = drifted(state.accelerometer_bias, imu.accelerometer_bias, memory, normal_vec(key, 0))
    state.gyro_bias = drifted(state.gyro_bias, imu.gyro_bias, memory, normal_vec(key, 1))
    (shake, variance), white = _vibration(imu, state, truth, hover_speed, period), 1.0 / math.sqrt(period)
    force += imu.accelerometer_noise * white * normal_vec(key, 2) + imu.accelerometer_vibration * shake
    rate += imu.gyro_noise * white * normal_vec(key, 3) + imu.gyro_vibration * Vec(shake.y, shake.z, shake.x)
    out.accelerometer, out.gyro = force + state.accelerometer_bias, rate + state.gyro_bias
    out.accelerometer_variance = imu.accelerometer_noise**2 / period + imu.accelerometer_vibration**2 * variance
    out.gyro_variance = imu.gyro_noise**2 / period + imu.gyro_vibration**2 * variance
