"""Cascaded PID: position sets an acceleration, which sets a thrust and an attitude, which sets the torques.

Gains are in units of acceleration and are multiplied by the vehicle's mass and inertia. Time is scaled by its agility.
"""

import math
from typing import Annotated

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip_axes
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import ZERO, Vec, Wrench
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal
from mjquad.control.steering import attitude_error, steer, wrench_for
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation


class HorizontalGains(Record):
    horizontal_kp: Annotated[float, Gain(6.0, 0.5, 30.0)]
    horizontal_ki: Annotated[float, Gain(1.0, 0.05, 30.0)]
    horizontal_kd: Annotated[float, Gain(4.2, 0.5, 20.0)]


class PositionGains(HorizontalGains):
    vertical_kp: Annotated[float, Gain(12.0, 1.0, 250.0)]
    vertical_ki: Annotated[float, Gain(6.0, 1.0, 1500.0)]
    vertical_kd: Annotated[float, Gain(6.5, 1.0, 30.0)]


class Gains(PositionGains):
    tilt_kp: Annotated[float, Gain(150.0, 30.0, 2500.0)]
    tilt_ki: Annotated[float, Gain(20.0, 1.0, 30000.0)]
    tilt_kd: Annotated[float, Gain(20.0, 6.0, 100.0)]
    yaw_kp: Annotated[float, Gain(20.0, 2.0, 200.0)]
    yaw_ki: Annotated[float, Gain(5.0, 0.5, 100.0)]
    yaw_kd: Annotated[float, Gain(8.0, 2.0, 25.0)]
    gyro_filter: Annotated[float, Gain(100.0, 10.0, 1000.0)]  # the low-pass corner, rad/s


class PositionMemory(Record):
    position_integral: Vec  # m/s²


class Memory(PositionMemory):
    attitude_integral: Vec  # rad/s²
    rate_error: Vec  # filtered


# The integrals see at most this much error, so that a large step does not wind them up, and give at most this much.
_POSITION_ERROR, _POSITION_AUTHORITY = 0.1, 5.0
_ATTITUDE_ERROR, _ATTITUDE_AUTHORITY = 0.2, 250.0


@inline
def feedback(kp: Vec, ki: Vec, kd: Vec, memory: PositionMemory, nominal: Nominal, error: Vec, rate: Vec) -> Vec:
    """Kp e + Ki ∫e + Kd ė."""
    pace = nominal.agility
    integral = memory.position_integral + ki * pace**3 * nominal.dt * clip_axes(error, _POSITION_ERROR / pace**2)
    memory.position_integral = clip_axes(integral, _POSITION_AUTHORITY)
    return kp * pace**2 * error + memory.position_integral + kd * pace * rate


@inline
def _pid(
    kp: Vec, ki: Vec, kd: Vec, memory: PositionMemory, nominal: Nominal, observation: Observation, shift: Vec
) -> Vec:
    error, rate = (
        observation.target_position + shift - observation.position,
        observation.target_velocity - observation.velocity,
    )
    return feedback(kp, ki, kd, memory, nominal, error, rate) + observation.target_acceleration


@inline
def position_loop(
    gains: PositionGains, memory: PositionMemory, nominal: Nominal, observation: Observation, shift: Vec
) -> Vec:
    """The acceleration toward the target moved by `shift`."""
    kp = Vec(gains.horizontal_kp, gains.horizontal_kp, gains.vertical_kp)
    ki = Vec(gains.horizontal_ki, gains.horizontal_ki, gains.vertical_ki)
    kd = Vec(gains.horizontal_kd, gains.horizontal_kd, gains.vertical_kd)
    return _pid(kp, ki, kd, memory, nominal, observation, shift)


@inline
def horizontal_loop(gains: HorizontalGains, memory: PositionMemory, nominal: Nominal, observation: Observation) -> Vec:
    """The same for a controller that holds its height by other means."""
    level = Vec(1.0, 1.0, 0.0)
    kp, ki, kd = gains.horizontal_kp * level, gains.horizontal_ki * level, gains.horizontal_kd * level
    return _pid(kp, ki, kd, memory, nominal, observation, ZERO)


@inline
def attitude_feedback(
    gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, error: Vec, rate: Vec
) -> Vec:
    """α = Kp e + Ki ∫e + Kd (rate − ω)."""
    pace = nominal.agility
    kp = Vec(gains.tilt_kp, gains.tilt_kp, gains.yaw_kp) * pace**2
    ki = Vec(gains.tilt_ki, gains.tilt_ki, gains.yaw_ki) * pace**3
    kd = Vec(gains.tilt_kd, gains.tilt_kd, gains.yaw_kd) * pace
    integral = memory.attitude_integral + ki * nominal.dt * clip_axes(error, _ATTITUDE_ERROR)
    memory.attitude_integral = clip_axes(integral, _ATTITUDE_AUTHORITY)
    share = 1.0 - math.exp(-gains.gyro_filter * pace * nominal.dt)
    memory.rate_error += share * (rate - observation.angular_velocity - memory.rate_error)
    return kp * error + memory.attitude_integral + kd * memory.rate_error


@inline
def attitude_loop(
    gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, acceleration: Vec
) -> Wrench:
    """The wrench toward the attitude that gives `acceleration`."""
    thrust, wanted = steer(nominal, observation, acceleration)
    error = attitude_error(observation.orientation, wanted)
    return wrench_for(nominal, observation, thrust, attitude_feedback(gains, memory, nominal, observation, error, ZERO))


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    return attitude_loop(gains, memory, nominal, observation, position_loop(gains, memory, nominal, observation, ZERO))


PID = Baseline("Cascaded position and attitude PID", law, Gains, Memory)
