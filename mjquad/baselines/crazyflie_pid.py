"""The Crazyflie's stock cascade, with its stock gains: position → velocity → angle → rate → counts.

Angles are in degrees, as the gains are. The two outer loops run at 100 Hz, in the frame of the vehicle's heading, and
the inner two at the control rate, which is 500 Hz on the vehicle. Only the target's position and yaw are used.
"""

import math
from typing import Annotated

from mjquad.baselines.crazyflie_motors import FULL_COUNTS, GyroMemory, distribute, filter_gyro, needs_crazyflie
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, cos, maximum, sin, where
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import to_euler, wrap
from mjquad.compiled.vectors import PerRotor, Vec
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

_DEGREES, _OUTER_PERIOD, _LEAST_THRUST = 180.0 / math.pi, 0.01, 20000.0
_MOST_SPEED, _MOST_TORQUE = 1.1, 32767.0
_MOST_EFFORT = Vec(20.0, 20.0, 32.7)  # degrees of tilt, and thousands of counts
_MOST_ANGLE_INTEGRAL, _MOST_RATE_INTEGRAL = Vec(20.0, 20.0, 360.0), Vec(33.3, 33.3, 166.7)


class Gains(Record):
    position_kp: Annotated[Vec, Gain((2.0, 2.0, 2.0), 0.5, 8.0)]
    height_ki: Annotated[float, Gain(0.5, 0.05, 4.0)]
    velocity_kp: Annotated[Vec, Gain((25.0, 25.0, 25.0), 5.0, 100.0)]
    velocity_ki: Annotated[Vec, Gain((1.0, 1.0, 15.0), 0.1, 100.0)]
    thrust_base: Annotated[float, Gain(36000.0, 20000.0, 62000.0)]
    angle_kp: Annotated[Vec, Gain((6.0, 6.0, 6.0), 1.5, 20.0)]
    angle_ki: Annotated[Vec, Gain((3.0, 3.0, 1.0))]
    yaw_kd: Annotated[float, Gain(0.35)]
    rate_kp: Annotated[Vec, Gain((250.0, 250.0, 120.0), 40.0, 800.0)]
    rate_ki: Annotated[Vec, Gain((500.0, 500.0, 16.7))]
    rate_kd: Annotated[Vec, Gain((2.5, 2.5, 0.0))]


class Memory(GyroMemory):
    wait: float  # until the outer loops run again, s
    height_integral: float
    velocity_integral: Vec
    effort: Vec  # forward tilt, leftward tilt, and thrust
    angle_integral: Vec
    yaw_error: float
    rate_integral: Vec


@inline
def _by_heading(vector: Vec, yaw: float) -> Vec:
    return Vec(cos(yaw) * vector.x + sin(yaw) * vector.y, cos(yaw) * vector.y - sin(yaw) * vector.x, vector.z)


@inline
def _outer_loops(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, yaw: float) -> None:
    due, period = memory.wait < 0.5 * nominal.dt, maximum(_OUTER_PERIOD, nominal.dt)
    memory.wait = memory.wait + where(due, period, 0.0) - nominal.dt
    error = _by_heading(observation.target_position - observation.position, yaw)
    memory.height_integral = memory.height_integral + where(due, period, 0.0) * error.z
    speed = gains.position_kp * error + Vec(0.0, 0.0, gains.height_ki * memory.height_integral)
    error = clip(speed, -_MOST_SPEED, _MOST_SPEED) - _by_heading(observation.velocity, yaw)
    memory.velocity_integral += where(due, period, 0.0) * error
    effort = gains.velocity_kp * error + gains.velocity_ki * memory.velocity_integral
    memory.effort = where(due, clip(effort, -_MOST_EFFORT, _MOST_EFFORT), memory.effort)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> PerRotor:
    """The rotor commands for one control step."""
    dt, (roll, pitch, yaw) = nominal.dt, to_euler(observation.orientation)
    _outer_loops(gains, memory, nominal, observation, yaw)
    forward, leftward, lift = memory.effort

    error = Vec(-leftward - _DEGREES * roll, forward - _DEGREES * pitch, _DEGREES * wrap(observation.target_yaw - yaw))
    turning = memory.started * _DEGREES * wrap((error.z - memory.yaw_error) / _DEGREES) / dt
    memory.yaw_error = error.z
    memory.angle_integral = clip(memory.angle_integral + dt * error, -_MOST_ANGLE_INTEGRAL, _MOST_ANGLE_INTEGRAL)
    rate = gains.angle_kp * error + gains.angle_ki * memory.angle_integral + Vec(0.0, 0.0, gains.yaw_kd * turning)

    acceleration = _DEGREES * filter_gyro(memory, nominal, observation)
    error = rate - _DEGREES * memory.gyro
    memory.rate_integral = clip(memory.rate_integral + dt * error, -_MOST_RATE_INTEGRAL, _MOST_RATE_INTEGRAL)
    torque = gains.rate_kp * error + gains.rate_ki * memory.rate_integral - gains.rate_kd * acceleration
    thrust = clip(gains.thrust_base + 1000.0 * lift, _LEAST_THRUST, FULL_COUNTS)
    return distribute(nominal, observation, thrust, clip(torque, -_MOST_TORQUE, _MOST_TORQUE))


CRAZYFLIE_PID = Baseline(
    "The Crazyflie firmware's PID cascade, with its stock gains", law, Gains, Memory, "rotors", refusal=needs_crazyflie
)
