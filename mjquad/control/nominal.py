"""The plant as a controller knows it, and the command that the plant takes.

The command lies in [−1, 1]: rotor commands or, on the ideal plant, the wrench over its limits.
"""

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, maximum, sqrt
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import NO_WRENCH, Inertia, PerRotor, Vec, Wrench, cross, resized, times
from mjquad.model.curves import Curve, curve_of, speed_for, value_at
from mjquad.model.episodes import cached, either, parts
from mjquad.model.mixer import Allocation, mix, shares, unmix, vehicle_allocation
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY
from mjquad.physics.state import nominal_plant
from mjquad.tasks.action_modes import InnerLoop
from mjquad.tasks.spec import Task


class InnerGains(Record):
    """An `InnerLoop` with every gain filled in."""

    rate: float
    attitude: Vec
    attitude_integral: float
    velocity: float
    velocity_integral: float
    max_tilt: float
    max_lean: float  # its tangent
    max_acceleration: float
    max_speed: float


class Nominal(Record):
    """All that a compiled controller knows of the plant and the task."""

    dt: float
    ideal: int
    tracks_attitude: int
    tracks_payload: int
    allocation: Allocation
    present: PerRotor  # 1 for each rotor
    max_speed: float
    idle_speed: float
    compensated: int  # whether it has such a battery
    rated_voltage: float  # at which `max_speed` holds
    curved: int  # whether thrust follows `thrust_curve`, and not the square of the speed
    thrust_curve: Curve  # as a share of full thrust
    wrench_centre: Wrench  # the wrench's limits are centre ± span
    wrench_span: Wrench
    inner: InnerGains
    mass: float
    inertia: Inertia
    time_constant: float  # of the rotors; zero on the ideal plant
    motor_delay: float
    # Bandwidth scale in (0, 1]: min(1, 45 ms / (motor lag and delay + control period)). Baselines scale time by it,
    # so that one set of gains flies any vehicle.
    agility: float
    rotor_drag: float  # 1/s at hover
    payload_mass: float
    cable_length: float
    hook: Vec
    payload_radius: float
    body_drag: float  # N / (m/s)²
    angular_drag: float
    rotor_momentum: PerRotor  # about body z, for one rad/s of each


def _agility(lag: float) -> float:
    return np.minimum(1.0, 0.045 / lag)


def inner_gains(loop: InnerLoop, lag: float) -> InnerGains:
    """`lag` is the motors' time constant and delay plus the control period, s."""
    pace = _agility(lag)
    tilt = either(loop.tilt, 6.0 * pace)
    return InnerGains(
        rate=either(loop.rate, 0.5 / lag),  # a damping ratio of 0.7
        attitude=(tilt, tilt, either(loop.yaw, 3.0 * pace)),
        attitude_integral=either(loop.attitude_integral, 1.0 * pace),
        velocity=either(loop.velocity, 2.5 * pace),
        velocity_integral=either(loop.velocity_integral, 0.6 * pace),
        max_tilt=loop.max_tilt,
        max_lean=np.tan(loop.max_tilt),
        max_acceleration=loop.max_acceleration,
        max_speed=loop.max_speed,
    )


@cached
def nominal_of(task: Task) -> Nominal:
    """What a task tells its controller."""
    vehicle, rotors, ideal = task.vehicle, task.vehicle.rotors, task.plant == "ideal"
    matrix, lag, plant = vehicle.allocation, 0.0 if ideal else rotors.time_constant, nominal_plant(task)
    half = np.expand_dims(0.5 * rotors.max_thrust, -1)
    # With the centre of mass off the middle, the rotors' torque is not centred on zero, and its range is widened.
    widened = half * np.abs(matrix).sum(-1) + half * np.abs(matrix.sum(-1)).round(12) * (0, 1, 1, 1)
    span = task.ideal_limits if ideal else parts(widened)
    return Nominal(
        dt=task.dt,
        ideal=ideal,
        tracks_attitude=task.reference.tracks == "attitude",
        tracks_payload=task.reference.tracks == "payload",
        allocation=vehicle_allocation(vehicle),
        present=np.ones(rotors.count),
        max_speed=rotors.max_speed,
        idle_speed=rotors.idle_speed,
        compensated=bool(task.battery and task.battery.compensated),
        rated_voltage=task.battery.full - task.battery.sag if task.battery else 0.0,
        curved=rotors.curved,
        thrust_curve=curve_of(rotors.thrust_coefficient, rotors.max_speed, rotors.max_thrust)
        if rotors.curved
        else (0.0,) * 4,
        wrench_centre=(0.0 if ideal else span[0], 0.0, 0.0, 0.0),
        wrench_span=span,
        inner=inner_gains(task.inner_loop, lag + task.motor_delay + task.dt),
        mass=vehicle.mass,
        inertia=plant.inertia,
        time_constant=lag,
        motor_delay=task.motor_delay,
        agility=_agility(lag + task.motor_delay + task.dt),
        rotor_drag=0.0 if ideal else vehicle.drag.level("rotor"),
        payload_mass=plant.payload_mass,
        cable_length=plant.cable_length,
        hook=plant.hook,
        payload_radius=task.payload.radius if task.payload else 0.0,
        body_drag=0.5 * AIR_DENSITY * vehicle.drag.level("area"),
        angular_drag=vehicle.drag.level("angular"),
        rotor_momentum=np.multiply.outer(rotors.inertia, rotors.spins) * rotors.directions[..., 2],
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
def command_for(nominal: Nominal, wrench: Wrench) -> PerRotor:
    """The command that comes nearest to a wrench."""
    scaled = clip((wrench - nominal.wrench_centre) / nominal.wrench_span, -1.0, 1.0)
    if nominal.ideal:
        return resized(scaled, nominal.present)
    return mix(nominal.allocation, nominal.wrench_centre + nominal.wrench_span * scaled)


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
    share = 0.5 * (command + 1.0)
    speeds = speed_for(nominal.thrust_curve, share) if nominal.curved else nominal.max_speed * sqrt(share)
    return nominal.present * (maximum(speeds, nominal.idle_speed) if nominal.allocation.idles else speeds)


@inline
def thrust_shares(nominal: Nominal, speeds: PerRotor) -> PerRotor:
    """Each rotor's thrust at these speeds, over its full thrust."""
    share = speeds / nominal.max_speed
    return value_at(nominal.thrust_curve, speeds) if nominal.curved else share * share


@inline
def ceiling(nominal: Nominal, voltage: float) -> float:
    """The share of its full thrust that a compensated battery lets a rotor give at this voltage. Otherwise 1."""
    if not nominal.compensated:
        return 1.0
    return thrust_shares(
        nominal, nominal.max_speed * clip(voltage / nominal.rated_voltage, 0.1, 1.0) * nominal.present
    )[0]


@inline
def mix_within(nominal: Nominal, wrench: Wrench, voltage: float) -> PerRotor:
    """`mix`, under the battery's `ceiling`. Rotors that met it unawares would lose the mixer's priorities."""
    if not nominal.compensated:
        return mix(nominal.allocation, wrench)
    most = ceiling(nominal, voltage)
    return most * (mix(nominal.allocation, wrench / most) + 1.0) - 1.0


@inline
def command_of_speeds(nominal: Nominal, speeds: PerRotor) -> PerRotor:
    """The inverse of `rotor_speeds`."""
    return 2.0 * thrust_shares(nominal, speeds) - 1.0


@inline
def in_rotor_units(nominal: Nominal, change: PerRotor) -> PerRotor:
    """A change of command as real rotors would feel it, so that both plants pay alike for chatter."""
    if nominal.ideal:
        change = 2.0 * shares(nominal.allocation, resized(change, NO_WRENCH) * nominal.wrench_span)
    return nominal.present * change
