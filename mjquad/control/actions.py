"""The action modes, and how each becomes the plant's command.

rotors      a value in [−1, 1] for each rotor, linear in thrust
wrench      thrust (N) and roll, pitch and yaw torque (N·m)
body_rates  thrust (N) and the body rates to hold (rad/s)

The command lies in [−1, 1]: rotor commands or, on the ideal plant, the wrench over its limits. An environment's action
is the chosen mode scaled to [−1, 1]. Both are held in a `PerRotor`.
"""

import functools

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, sqrt
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import (
    NO_WRENCH,
    ZERO,
    Inertia,
    PerRotor,
    Vec,
    Wrench,
    cross,
    resized,
    times,
    torque_of,
    with_torque,
)
from mjquad.model.mixer import Allocation, Mixer, mix, shares, unmix
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.state import nominal_plant
from mjquad.tasks.spec import ACTION_MODES, Task

ROTORS, WRENCH, BODY_RATES = range(len(ACTION_MODES))
MAX_BODY_RATES = Vec(12.0, 12.0, 6.0)


class Nominal(Record):
    """All that a compiled controller knows of the plant and the task."""

    dt: float
    ideal: int
    tracks_attitude: int
    tracks_payload: int
    allocation: Allocation
    present: PerRotor  # 1 for each rotor
    max_speed: float
    wrench_centre: Wrench  # the wrench's limits are centre ± span
    wrench_span: Wrench
    rate_gain: float  # of the body-rate loop, 1/s
    mass: float
    inertia: Inertia
    time_constant: float  # of the rotors; zero on the ideal plant
    # Bandwidth scale in (0, 1]: min(1, 45 ms / (motor lag + control period)). Baselines scale time by it, so that one
    # set of gains flies any vehicle.
    agility: float
    rotor_drag: float  # 1/s at hover
    payload_mass: float
    cable_length: float
    hook: Vec
    payload_radius: float
    body_drag: float  # N / (m/s)²
    angular_drag: float
    rotor_momentum: PerRotor  # about body z, for one rad/s of each


@functools.lru_cache(maxsize=16)
def nominal_of(task: Task) -> Nominal:
    """Callers share the result, so they must not change it."""
    vehicle, rotors, ideal = task.vehicle, task.vehicle.rotors, task.plant == "ideal"
    mixer, lag = Mixer(vehicle), 0.0 if ideal else rotors.time_constant
    plant = nominal_plant(task)
    span = np.array(task.ideal_limits) if ideal else 0.5 * rotors.max_thrust * np.abs(mixer.matrix).sum(axis=1)
    # With the centre of mass off the middle, the rotors' torque is not centred on zero, and its range is widened.
    span[1:] += 0.0 if ideal else 0.5 * rotors.max_thrust * np.abs(mixer.matrix[1:].sum(axis=1)).round(12)
    return Nominal(
        dt=task.dt,
        ideal=ideal,
        tracks_attitude=task.reference.tracks == "attitude",
        tracks_payload=task.reference.tracks == "payload",
        allocation=mixer.allocation,
        present=np.ones(rotors.count),
        max_speed=rotors.max_speed,
        wrench_centre=(0.0 if ideal else span[0], 0.0, 0.0, 0.0),
        wrench_span=span,
        rate_gain=0.5 / (lag + task.dt),  # a damping ratio of 0.7
        mass=vehicle.mass,
        inertia=plant.inertia,
        time_constant=lag,
        agility=min(1.0, 0.045 / (lag + task.dt)),
        rotor_drag=0.0 if ideal else vehicle.drag.rotor,
        payload_mass=plant.payload_mass,
        cable_length=plant.cable_length,
        hook=plant.hook,
        payload_radius=task.payload.radius if task.payload else 0.0,
        body_drag=plant.body_drag,
        angular_drag=plant.angular_drag,
        rotor_momentum=rotors.inertia * np.array(rotors.spins) * rotors.directions[:, 2],
    )


@inline
def hover_wrench(nominal: Nominal) -> Wrench:
    """What holds the nominal vehicle level and still, with its load hanging from the hook."""
    load = nominal.payload_mass * GRAVITY
    return Wrench(nominal.mass * GRAVITY + load, load * nominal.hook.y, -load * nominal.hook.x, 0.0)


@inline
def rigid_body_torque(nominal: Nominal, angular_velocity: Vec, angular_acceleration: Vec) -> Vec:
    """J α + ω × J ω, N·m."""
    return times(nominal.inertia, angular_acceleration) + cross(
        angular_velocity, times(nominal.inertia, angular_velocity)
    )


@inline
def _span(nominal: Nominal, mode: int) -> Wrench:
    """The half-width of the range of the wrench or body-rate mode."""
    return nominal.wrench_span if mode == WRENCH else with_torque(nominal.wrench_span.thrust, MAX_BODY_RATES)


@inline
def to_action(nominal: Nominal, mode: int, output: PerRotor | Wrench) -> PerRotor:
    """A controller's output, in its own units, scaled to [−1, 1] and clipped."""
    action = resized(output, nominal.present)
    if mode != ROTORS:
        action = resized((resized(output, NO_WRENCH) - nominal.wrench_centre) / _span(nominal, mode), action)
    return clip(action, -1.0, 1.0)


@inline
def to_command(nominal: Nominal, mode: int, action: PerRotor, angular_velocity: Vec) -> PerRotor:
    """The command for an action in [−1, 1]. The body-rate loop sees the measured `angular_velocity`."""
    if mode == (WRENCH if nominal.ideal else ROTORS):
        return action
    wrench = nominal.wrench_centre + _span(nominal, mode) * resized(action, NO_WRENCH)
    if mode == ROTORS:
        wrench = unmix(nominal.allocation, action)
    elif mode == BODY_RATES:
        angular_acceleration = nominal.rate_gain * (torque_of(wrench) - angular_velocity)
        wrench = with_torque(wrench.thrust, rigid_body_torque(nominal, angular_velocity, angular_acceleration))
    return to_action(nominal, WRENCH, wrench) if nominal.ideal else mix(nominal.allocation, wrench)


@inline
def command_for(nominal: Nominal, wrench: Wrench) -> PerRotor:
    """The command that comes nearest to a wrench."""
    return to_command(nominal, WRENCH, to_action(nominal, WRENCH, wrench), ZERO)


@inline
def wrench_of(nominal: Nominal, command: PerRotor) -> Wrench:
    """The wrench that a command gives the nominal plant, once the rotors have caught up."""
    return resized(command, NO_WRENCH) * nominal.wrench_span if nominal.ideal else unmix(nominal.allocation, command)


@inline
def stop_command(nominal: Nominal) -> PerRotor:
    """The command for no thrust."""
    return 0.0 * nominal.present - (0.0 if nominal.ideal else 1.0)


@inline
def rotor_speeds(nominal: Nominal, command: PerRotor) -> PerRotor:
    """That rotor commands ask for, rad/s."""
    return nominal.max_speed * nominal.present * sqrt(0.5 * (command + 1.0))


@inline
def command_of_speeds(nominal: Nominal, speeds: PerRotor) -> PerRotor:
    """The inverse of `rotor_speeds`."""
    share = speeds / nominal.max_speed
    return 2.0 * share * share - 1.0


@inline
def in_rotor_units(nominal: Nominal, change: PerRotor) -> PerRotor:
    """A change of command as real rotors would feel it, so that both plants pay alike for chatter."""
    if nominal.ideal:
        change = 2.0 * shares(nominal.allocation, resized(change, NO_WRENCH) * nominal.wrench_span)
    return nominal.present * change
