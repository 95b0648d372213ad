"""The landing paper's super-twisting controller, alone and with Cheeseman and Bennett's formula.

With e the position error and s = ė + Λ e on each axis, it asks for the acceleration

    a = a_target + Λ ė + k1 |s|^½ sgn(s) − Y − f̂ / m,    Y' = −k2 sgn(s)

where f̂ is its estimate of ground effect. The PID's attitude loop points the thrust. f̂ depends on the command that
is being computed, so it is taken at the last one: a fixed-point iteration, at one pass each control step.
"""

import dataclasses
import math
from typing import Annotated

from mjquad.baselines import pid
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip_axes
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import body_up, to_world
from mjquad.compiled.vectors import UP, PerRotor, Vec, Wrench
from mjquad.control.baseline import Baseline, Gain, needs_position
from mjquad.control.nominal import Nominal, command_for, hover_wrench, nominal_of
from mjquad.control.steering import total_mass
from mjquad.model.mixer import mix, unmix
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.ground_effect import cheeseman_bennett
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

_PID = pid.PID.declared


class Gains(Record):
    horizontal_lambda: Annotated[float, Gain(1.5, 0.3, 8.0)]
    horizontal_k1: Annotated[float, Gain(1.8, 0.3, 8.0)]
    horizontal_k2: Annotated[float, Gain(0.8, 0.02, 10.0)]
    vertical_lambda: Annotated[float, Gain(2.5, 0.5, 15.0)]
    vertical_k1: Annotated[float, Gain(3.0, 0.5, 12.0)]
    vertical_k2: Annotated[float, Gain(3.0, 0.05, 30.0)]
    # Within this of s = 0 the law is linear, so that rotor lag does not make it chatter. The paper's is 0. In m/s.
    horizontal_layer: Annotated[float, Gain(0.25, 0.005, 1.0)]
    vertical_layer: Annotated[float, Gain(0.1, 0.005, 1.0)]
    authority: Annotated[float, Gain(5.0)]  # the limit on Y, m/s²
    tilt_kp: Annotated[float, _PID["tilt_kp"]]
    tilt_ki: Annotated[float, _PID["tilt_ki"]]
    tilt_kd: Annotated[float, _PID["tilt_kd"]]
    yaw_kp: Annotated[float, _PID["yaw_kp"]]
    yaw_ki: Annotated[float, _PID["yaw_ki"]]
    yaw_kd: Annotated[float, _PID["yaw_kd"]]
    gyro_filter: Annotated[float, _PID["gyro_filter"]]


class Memory(pid.Memory):
    """Its position integral is Y."""

    sliding: Vec  # s
    ground_effect: float  # f̂, in weights
    command: PerRotor  # the last, for each rotor
    rotor_radius: float
    rotor_centre: Vec  # body frame


@inline
def twist(sliding: float, k1: float, k2: float, layer: float) -> tuple[float, float]:
    """One axis of k1 |s|^½ sgn(s), and of Y' = −k2 sgn(s)."""
    size = max(abs(sliding), layer, 1e-300)
    return k1 * sliding / math.sqrt(size), -k2 * sliding / size


@inline
def acceleration(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation) -> Vec:
    """The law, but for f̂. Time is scaled by the vehicle's agility."""
    pace = nominal.agility
    slope = Vec(gains.horizontal_lambda, gains.horizontal_lambda, gains.vertical_lambda) * pace
    closing = observation.target_velocity - observation.velocity
    memory.sliding = closing + slope * (observation.target_position - observation.position)
    s = memory.sliding / pace
    x, rate_x = twist(s.x, gains.horizontal_k1, gains.horizontal_k2, gains.horizontal_layer)
    y, rate_y = twist(s.y, gains.horizontal_k1, gains.horizontal_k2, gains.horizontal_layer)
    z, rate_z = twist(s.z, gains.vertical_k1, gains.vertical_k2, gains.vertical_layer)
    integral = memory.position_integral
    memory.position_integral = clip_axes(integral + pace**3 * nominal.dt * Vec(rate_x, rate_y, rate_z), gains.authority)
    return observation.target_acceleration + slope * closing + pace**2 * Vec(x, y, z) - integral


@inline
def rotor_height(memory: Memory, observation: Observation) -> float:
    """In rotor radii."""
    return (observation.position + to_world(observation.orientation, memory.rotor_centre)).z / memory.rotor_radius


@inline
def compensated(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, estimate: float) -> Wrench:
    """The wrench, given the estimate f̂ in weights. The ideal plant has no rotors for the ground to act on."""
    memory.ground_effect = 0.0 if nominal.ideal else estimate
    wanted = acceleration(gains, memory, nominal, observation) - memory.ground_effect * GRAVITY * UP
    wrench = pid.attitude_loop(gains, memory, nominal, observation, wanted)  # type: ignore[arg-type]
    memory.command = mix(nominal.allocation, wrench)
    return wrench


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    return compensated(gains, memory, nominal, observation, 0.0)


@inline
def formula_law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench, with Cheeseman and Bennett's estimate of ground effect."""
    lift = unmix(nominal.allocation, memory.command).thrust * body_up(observation.orientation).z
    extra = (cheeseman_bennett(rotor_height(memory, observation)) - 1.0) * lift
    return compensated(gains, memory, nominal, observation, extra / (total_mass(nominal) * GRAVITY))


def prepare(gains: Gains, memory: Memory, task: Task) -> None:
    """Writes the rotors' geometry and the trim command."""
    rotors = task.vehicle.rotors
    memory.rotor_radius, memory.rotor_centre = rotors.radius, Vec(*task.vehicle.hubs.mean(axis=0))
    memory.command = command_for(nominal_of(task), hover_wrench(nominal_of(task)))


SUPER_TWISTING = Baseline(
    "Super-twisting sliding mode",
    law,
    Gains,
    Memory,
    logged=("sliding", "ground_effect"),
    refusal=needs_position,
    prepare=prepare,
)
SUPER_TWISTING_CB = dataclasses.replace(
    SUPER_TWISTING, description="Super-twisting, less Cheeseman and Bennett's ground effect", law=formula_law
)
