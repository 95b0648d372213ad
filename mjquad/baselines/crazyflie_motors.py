"""What the Crazyflie's two stock controllers share: the gyro's filter, and the way from counts to rotor commands."""

import math

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, exp, maximum, where
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import PerRotor, Vec, smallest
from mjquad.control.baseline import needs_position
from mjquad.control.nominal import Nominal, ceiling
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

FULL_COUNTS, FULL_THRUST = 65535.0, 0.12  # the firmware asks one motor for so many N at full scale
_GYRO_CORNER = 2 * math.pi * 80.0  # rad/s
_LIGHTEST = 0.015  # kg


class GyroMemory(Record):
    started: float
    gyro: Vec


def needs_crazyflie(task: Task) -> str | None:
    """Their gains are in counts, so they suit one size of vehicle."""
    vehicle, heaviest = task.vehicle, 4 * FULL_THRUST / GRAVITY
    levers = np.abs(vehicle.allocation[1:3])
    is_x = task.plant == "rotors" and vehicle.rotors.count == 4 and levers.min() > 0.5 * levers.max()
    if is_x and _LIGHTEST <= task.mass < heaviest:
        return needs_position(task)
    return (
        f"its gains are for an x quadrotor of {1000 * _LIGHTEST:g} to {1000 * heaviest:.0f} g with its load, such as"
        " vehicle=crazyflie or nanobench"
    )


@inline
def filter_gyro(memory: GyroMemory, nominal: Nominal, observation: Observation) -> Vec:
    """Low-passes `memory.gyro`, and returns its rate of change, rad/s²."""
    before = where(memory.started > 0.0, memory.gyro, observation.angular_velocity)
    change = (1.0 - exp(-_GYRO_CORNER * nominal.dt)) * (observation.angular_velocity - before)
    memory.started, memory.gyro = 1.0, before + change
    return change / nominal.dt


@inline
def _sign(values: PerRotor) -> PerRotor:
    return values / (abs(values) + 1e-18)


@inline
def distribute(nominal: Nominal, observation: Observation, thrust: float, torque: Vec) -> PerRotor:
    """A motor gets thrust ± roll / 2 ± pitch / 2 ± yaw counts. If one would pass full PWM, all are lowered alike.

    The firmware corrects for the voltage first, so that limit is the thrust that the battery allows now.
    """
    allocation, most = nominal.allocation, ceiling(nominal, observation.voltage)
    counts = thrust + 0.5 * (torque.x * _sign(allocation.roll) + torque.y * _sign(allocation.pitch))
    shares = (counts + torque.z * _sign(allocation.yaw)) * (FULL_THRUST / FULL_COUNTS / allocation.max_thrust)
    shares -= maximum(-smallest(-shares) - most, 0.0)
    return clip(2.0 * shares - 1.0, -1.0, 1.0)
