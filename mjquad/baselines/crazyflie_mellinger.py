"""The Crazyflie's stock Mellinger controller, with its stock gains, in SI units. The vehicle runs it at 500 Hz.

    F = m (a + g) + Kp e + Kd ė + Ki ∫e            thrust = c F · z_body
    torque = −Kr e_R + Kω e_ω + Kω' ė_ω − Ki ∫e_R   with e_R = (R_dᵀ R − Rᵀ R_d)ᵛ, which lacks the usual half

m is a gain, and not the vehicle's mass. No body rate is fed forward.
"""

from typing import Annotated

from mjquad.baselines.crazyflie_motors import GyroMemory, distribute, filter_gyro, needs_crazyflie
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, where
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import body_up, inverse, pointing
from mjquad.compiled.vectors import UP, ZERO, PerRotor, Vec, dot
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

_MOST_INTEGRAL, _MOST_TORQUE = Vec(2.0, 2.0, 0.4), 32000.0


class Gains(Record):
    mass: Annotated[float, Gain(0.029, 0.015, 0.05)]
    counts_per_newton: Annotated[float, Gain(132000.0)]
    kp: Annotated[Vec, Gain((0.4, 0.4, 1.25), 0.1, 3.0)]
    kd: Annotated[Vec, Gain((0.2, 0.2, 0.4), 0.05, 1.0)]
    ki: Annotated[Vec, Gain((0.05, 0.05, 0.05), 0.01, 1.0)]
    attitude_kp: Annotated[Vec, Gain((70000.0, 70000.0, 60000.0), 1e4, 2e5)]
    attitude_ki: Annotated[Vec, Gain((0.0, 0.0, 500.0))]
    rate_kp: Annotated[Vec, Gain((20000.0, 20000.0, 12000.0), 3e3, 6e4)]
    rate_kd: Annotated[Vec, Gain((200.0, 200.0, 0.0))]


class Memory(GyroMemory):
    position_integral: Vec
    attitude_integral: Vec


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> PerRotor:
    """The rotor commands for one control step."""
    error = observation.target_position - observation.position
    memory.position_integral = clip(memory.position_integral + nominal.dt * error, -_MOST_INTEGRAL, _MOST_INTEGRAL)
    force = gains.mass * (observation.target_acceleration + GRAVITY * UP) + gains.ki * memory.position_integral
    force += gains.kp * error + gains.kd * (observation.target_velocity - observation.velocity)
    thrust = gains.counts_per_newton * dot(force, body_up(observation.orientation))

    w, x, y, z = inverse(pointing(force, observation.target_yaw)) * observation.orientation
    error = 4.0 * w * Vec(x, y, z)
    memory.attitude_integral += nominal.dt * error
    acceleration = filter_gyro(memory, nominal, observation)
    torque = gains.attitude_kp * error + gains.attitude_ki * memory.attitude_integral
    torque += gains.rate_kp * memory.gyro + gains.rate_kd * acceleration
    return distribute(
        nominal, observation, thrust, where(thrust > 0.0, clip(-torque, -_MOST_TORQUE, _MOST_TORQUE), ZERO)
    )


CRAZYFLIE_MELLINGER = Baseline(
    "The Crazyflie firmware's Mellinger controller, with its stock gains",
    law,
    Gains,
    Memory,
    "rotors",
    refusal=needs_crazyflie,
)
