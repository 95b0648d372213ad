"""The three action levels, and how each becomes the plant's command.

rotors      four values in [−1, 1], linear in thrust
wrench      thrust (N) and roll, pitch and yaw torque (N·m)
body_rates  thrust (N) and the body rates to hold (rad/s)

The command is four values in [−1, 1]: rotor commands or, on the ideal plant, the wrench over its limits. An
environment's action is the chosen level scaled to [−1, 1].
"""

import math

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import IDLE, Four, Vec, clip_four, cross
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
    max_speed: float
    wrench_centre: Four  # the wrench's limits are centre ± span
    wrench_span: Four
    rate_gain: float  # of the body-rate loop, 1/s
    mass: float
    inertia: Vec
    time_constant: float  # of the rotors; zero on the ideal plant
    # At most 1: how fast this vehicle can be flown beside the slowest that the tuned gains bear as they are.
    # Baselines scale time by it, so that one set of gains flies any vehicle.
    agility: float
    rotor_momentum: Four
    rotor_drag: float  # 1/s at hover
    angular_drag: float
    payload_mass: float
    cable_length: float
    hook: Vec
    payload_radius: float
    standing_height: float
    body_drag: float  # N / (m/s)²


def nominal_of(task: Task) -> Nominal:
    vehicle, rotors, ideal = task.vehicle, task.vehicle.rotors, task.plant == "ideal"
    mixer, lag = Mixer(rotors), 0.0 if ideal else rotors.time_constant
    plant = nominal_plant(task)
    span = np.array(task.ideal_limits) if ideal else 0.5 * rotors.max_thrust * np.abs(mixer.matrix).sum(axis=1)
    return Nominal(
        dt=task.dt,
        ideal=ideal,
        tracks_attitude=task.reference.tracks == "attitude",
        tracks_payload=task.reference.tracks == "payload",
        allocation=mixer.allocation,
        max_speed=rotors.max_speed,
        wrench_centre=(0.0 if ideal else span[0], 0.0, 0.0, 0.0),
        wrench_span=span,
        rate_gain=0.5 / (lag + task.dt),  # a damping ratio of 0.7
        mass=vehicle.mass,
        inertia=vehicle.inertia,
        time_constant=lag,
        agility=min(1.0, 0.045 / (lag + task.dt)),
        rotor_momentum=plant.rotor_momentum,
        rotor_drag=0.0 if ideal else vehicle.drag.rotor,
        angular_drag=vehicle.drag.angular,
        payload_mass=task.payload.mass if task.payload else 0.0,
        cable_length=task.payload.cable_length if task.payload else 0.0,
        hook=vehicle.hook,
        payload_radius=task.payload.radius if task.payload else 0.0,
        standing_height=vehicle.standing_height,
        body_drag=plant.body_drag,
    )


@inline
def hover_wrench(nominal: Nominal) -> Four:
    """What holds the nominal vehicle level and still, with its load hanging from the hook."""
    load = nominal.payload_mass * GRAVITY
    return Four(nominal.mass * GRAVITY + load, load * nominal.hook.y, -load * nominal.hook.x, 0.0)


@inline
def _limits(nominal: Nominal, level: int) -> tuple[Four, Four]:
    """The centre and the half-width of the range of the wrench or body-rate level."""
    if level == WRENCH:
        return nominal.wrench_centre, nominal.wrench_span
    return nominal.wrench_centre, Four(nominal.wrench_span.a, MAX_BODY_RATES.x, MAX_BODY_RATES.y, MAX_BODY_RATES.z)


@inline
def to_action(nominal: Nominal, level: int, output: Four) -> Four:
    """A controller's output, in its own units, scaled to [−1, 1] and clipped."""
    if level != ROTORS:
        centre, span = _limits(nominal, level)
        output = (output - centre) / span
    return clip_four(output, -1.0, 1.0)


@inline
def to_command(nominal: Nominal, level: int, action: Four, angular_velocity: Vec) -> Four:
    """The command for an action in [−1, 1]. The body-rate loop sees the measured `angular_velocity`."""
    if level == (WRENCH if nominal.ideal else ROTORS):
        return action
    if level == ROTORS:
        return to_action(nominal, WRENCH, unmix(nominal.allocation, action))
    centre, span = _limits(nominal, level)
    wrench = centre + span * action
    if level == BODY_RATES:
        error = Vec(wrench.b, wrench.c, wrench.d) - angular_velocity
        torque = nominal.rate_gain * nominal.inertia * error + cross(
            angular_velocity, nominal.inertia * angular_velocity
        )
        wrench = Four(wrench.a, torque.x, torque.y, torque.z)
    return to_action(nominal, WRENCH, wrench) if nominal.ideal else mix(nominal.allocation, wrench)


@inline
def wrench_of(nominal: Nominal, command: Four) -> Four:
    """The wrench that a command gives the nominal plant, once the rotors have caught up."""
    return command * nominal.wrench_span if nominal.ideal else unmix(nominal.allocation, command)


@inline
def hover_command(nominal: Nominal) -> Four:
    return to_command(nominal, WRENCH, to_action(nominal, WRENCH, hover_wrench(nominal)), Vec(0.0, 0.0, 0.0))


@inline
def stop_command(nominal: Nominal) -> Four:
    return IDLE if nominal.ideal else IDLE - 1.0


@inline
def rotor_speeds(nominal: Nominal, command: Four) -> Four:
    a, b, c, d = 0.5 * (command + 1.0)
    return nominal.max_speed * Four(math.sqrt(a), math.sqrt(b), math.sqrt(c), math.sqrt(d))


@inline
def command_of_speeds(nominal: Nominal, speeds: Four) -> Four:
    """The inverse of `rotor_speeds`."""
    share = speeds / nominal.max_speed
    return 2.0 * share * share - 1.0


@inline
def in_rotor_units(nominal: Nominal, change: Four) -> Four:
    """A change of command as real rotors would feel it, so that both plants pay alike for chatter."""
    return 2.0 * shares(nominal.allocation, change * nominal.wrench_span) if nominal.ideal else change
