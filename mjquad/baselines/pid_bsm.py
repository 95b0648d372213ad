"""Position PID with feed-forward, over backstepping sliding-mode attitude control.

A third-order finite-time differentiator turns the wanted roll, pitch and yaw into a smooth angle with two derivatives.
There are 18 gains: (Kp, Ki, Kd) for x, y and z, and (c, ρ, ε) for roll, pitch and yaw. Five more are not the paper's,
and its presets turn them off: a filter on the gyro, an observer of the torque, a guard against windup, a way out
of upsets, and tilt for the heading that it has.
"""

import math
from typing import Annotated

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip_axes
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import body_up, euler_rates, from_euler, pointing, to_euler, wrap
from mjquad.compiled.vectors import ZERO, Vec, Wrench, torque_of, total, with_torque
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal, rigid_body_torque
from mjquad.control.steering import acting_wrench, attitude_error, hook_torque, steer_by_angles, wrench_inertia
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

BOUNDARY = 0.1  # Δ, the sliding variable at which sat(s / Δ) saturates, rad/s
_MAX_INTEGRAL = 2.0  # m·s
_SUBSTEPS = 2
_POWER = 0.95  # of the differentiator; at 1 it is a linear triple pole
_ANGLE_SCALE = 0.02  # rad: it is quicker than that pole for smaller errors


class Gains(Record):
    kp: Annotated[Vec, Gain((6.0, 6.0, 10.0), 1.0, (40.0, 40.0, 150.0))]
    ki: Annotated[Vec, Gain((0.05, 0.05, 0.5), 0.01, (100.0, 100.0, 1500.0))]
    kd: Annotated[Vec, Gain((4.2, 4.2, 6.0), 0.5, (15.0, 15.0, 30.0))]
    c: Annotated[Vec, Gain((8.0, 8.0, 4.0), 0.5, 60.0)]
    rho: Annotated[Vec, Gain((1.0, 1.0, 0.3), 0.01, (200.0, 200.0, 5.0))]
    epsilon: Annotated[Vec, Gain((8.0, 8.0, 4.0), 0.5, 80.0)]
    bandwidth: Annotated[Vec, Gain((30.0, 30.0, 5.0))]  # of the differentiator, rad/s
    gyro_filter: Annotated[float, Gain(40.0, 2.0, 400.0, off=0.0)]  # the corner at which the gyro corrects ω̂, rad/s
    observer: Annotated[float, Gain(4.0, 0.1, 150.0, off=0.0)]  # that at which the torque's estimate follows, rad/s
    integral_error: Annotated[float, Gain(0.1, 0.005, 1.0, off=0.0)]  # the most error that the integral sees, m
    upset: Annotated[float, Gain(1.2, off=0.0)]  # the tilt past which errors are taken in the body frame, rad
    own_heading: Annotated[float, Gain(1.0, off=0.0)]  # 1 to find roll and pitch for the actual yaw, 0 for the target's


class Memory(Record):
    started: int
    integral: Vec  # of the position error
    wanted_acceleration: Vec  # of the angles
    wanted_rate: Vec
    wanted_attitude: Vec
    sliding: Vec
    rate: Vec  # ω̂
    disturbance: Vec  # the angular acceleration that the rotors do not explain
    wrench: Wrench  # the last that was asked for


@inline
def _signed_power(value: float, power: float) -> float:
    return math.copysign(abs(value) ** power, value)


@inline
def differentiate(x1: float, x2: float, x3: float, signal: float, omega: float, h: float) -> tuple[float, float, float]:
    """One step of ẋ₁ = x₂, ẋ₂ = x₃, ẋ₃ = −ω³ (⌈x₁ − v⌋^a₁ + 3 ⌈x₂/ω⌋^a₂ + 3 ⌈x₃/ω²⌋^a₃), in units of a typical angle.

    With a₃ = a, a₂ = a / (2 − a) and a₁ = a / (3 − 2a) it is homogeneous of negative degree, and so arrives in finite
    time. Its gain has no bound near rest, where a whole control period in one step would chatter.
    """
    h /= _SUBSTEPS
    for _ in range(_SUBSTEPS):
        pull = (
            _signed_power(wrap(x1 - signal) / _ANGLE_SCALE, _POWER / (3.0 - 2.0 * _POWER))
            + 3.0 * _signed_power(x2 / (omega * _ANGLE_SCALE), _POWER / (2.0 - _POWER))
            + 3.0 * _signed_power(x3 / (omega * omega * _ANGLE_SCALE), _POWER)
        )
        x3 -= h * omega**3 * _ANGLE_SCALE * pull
        x2 += h * x3
        x1 += h * x2
    return x1, x2, x3


@inline
def sliding_mode(error: Vec, error_rate: Vec, feed_forward: Vec, c: Vec, rho: Vec, epsilon: Vec) -> tuple[Vec, Vec]:
    """The angular acceleration that gives ṡ = −e − ρ sat(s/Δ) − ε s, and s = ė + c e, for e = actual − wanted."""
    sliding = error_rate + c * error
    return feed_forward - c * error_rate - error - rho * clip_axes(sliding / BOUNDARY, 1.0) - epsilon * sliding, sliding


@inline
def torque_for(nominal: Nominal, acceleration: Vec, rates: Vec, momentum: float) -> Vec:
    """Cancels the inertial coupling, the rotors' gyroscopic torque and the drag, with angle rates for body rates."""
    gyroscopic = Vec(-momentum * rates.y, momentum * rates.x, 0.0)
    return rigid_body_torque(nominal, rates, acceleration) - gyroscopic + nominal.angular_drag * rates


@inline
def _follow(gains: Gains, memory: Memory, nominal: Nominal, wanted: Vec) -> None:
    x1, x2, x3, h = memory.wanted_attitude, memory.wanted_rate, memory.wanted_acceleration, nominal.dt
    omega = gains.bandwidth * nominal.agility
    roll = differentiate(x1.x, x2.x, x3.x, wanted.x, omega.x, h)
    pitch = differentiate(x1.y, x2.y, x3.y, wanted.y, omega.y, h)
    yaw = differentiate(x1.z, x2.z, x3.z, wanted.z, omega.z, h)
    memory.wanted_attitude = Vec(roll[0], pitch[0], yaw[0])
    memory.wanted_rate = Vec(roll[1], pitch[1], yaw[1])
    memory.wanted_acceleration = Vec(roll[2], pitch[2], yaw[2])


@inline
def _estimate(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation) -> None:
    """Predicts the body rates from the rotors' torque, so that filtering them costs no lag, and corrects both."""
    if gains.gyro_filter <= 0.0:
        memory.rate = observation.angular_velocity
        return
    torque = torque_of(acting_wrench(nominal, observation, memory.wrench)) - hook_torque(nominal, observation)
    torque -= torque_for(nominal, ZERO, memory.rate, total(nominal.rotor_momentum * observation.rotor_speed))
    memory.rate += nominal.dt * (torque / torque_of(wrench_inertia(nominal)) + memory.disturbance)
    share = 1.0 - math.exp(-gains.gyro_filter * nominal.agility * nominal.dt)
    correction = share * (observation.angular_velocity - memory.rate)
    memory.rate += correction
    memory.disturbance += gains.observer * nominal.agility * correction


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    pace, angles = nominal.agility, to_euler(observation.orientation)
    if not memory.started:
        memory.started, memory.wanted_attitude, memory.rate = 1, angles, observation.angular_velocity
    _estimate(gains, memory, nominal, observation)
    error = observation.target_position - observation.position
    seen = clip_axes(error, gains.integral_error / pace**2) if gains.integral_error > 0.0 else error
    memory.integral = clip_axes(memory.integral + nominal.dt * seen, _MAX_INTEGRAL / pace**3)
    damping = gains.kd * pace * (observation.target_velocity - observation.velocity)
    acceleration = gains.kp * pace**2 * error + gains.ki * pace**3 * memory.integral + damping
    thrust, wanted = steer_by_angles(nominal, observation, acceleration + observation.target_acceleration)
    if gains.own_heading > 0.0 and not nominal.tracks_attitude:
        tilt = to_euler(pointing(body_up(from_euler(wanted)), angles.z))
        wanted = Vec(tilt.x, tilt.y, wanted.z)
    _follow(gains, memory, nominal, wanted)

    rates, offset = euler_rates(angles, memory.rate), angles - memory.wanted_attitude
    offset = Vec(wrap(offset.x), offset.y, wrap(offset.z))
    if gains.upset > 0.0 and body_up(observation.orientation).z < math.cos(gains.upset):
        # There the angles' rates are nothing like the body's. The differentiator starts again once it is upright.
        rates, offset = memory.rate, -attitude_error(observation.orientation, from_euler(wanted))
        memory.wanted_attitude, memory.wanted_rate, memory.wanted_acceleration = angles, ZERO, ZERO
    angular_acceleration, memory.sliding = sliding_mode(
        offset,
        rates - memory.wanted_rate,
        memory.wanted_acceleration,
        gains.c * pace,
        gains.rho * pace,
        gains.epsilon * pace,
    )
    momentum = total(nominal.rotor_momentum * observation.rotor_speed)
    torque = torque_for(nominal, angular_acceleration - memory.disturbance, rates, momentum)
    memory.wrench = with_torque(thrust, torque + hook_torque(nominal, observation))
    return memory.wrench


PID_BSM = Baseline(
    "Position PID over backstepping sliding-mode attitude control",
    law,
    Gains,
    Memory,
    logged=("wanted_attitude", "sliding"),
)
