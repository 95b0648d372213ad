"""What `mpc` predicts with, and what it is charged for: the generated Kane equations, and errors from the reference."""

import math
from typing import Annotated

from mjquad.baselines.flatness import Flat
from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.records import Floats, Record
from mjquad.compiled.rotations import normalised
from mjquad.compiled.vectors import STOPPED, ZERO, Pair, PerQuadRotor, PerRotor, Quat, Vec, Wrench, resized
from mjquad.control.nominal import Nominal, command_for, wrench_of
from mjquad.control.steering import attitude_error
from mjquad.kane.engine import KaneModel, Motion, accelerations, loads_on
from mjquad.kane.generated_rates import orientation_rate
from mjquad.physics.geometry import cable_motion, swing_acceleration
from mjquad.physics.state import ExternalLoads, Plant


class Point(Record):
    """The predicted state."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec
    swing: Pair
    swing_rate: Pair
    acting: PerQuadRotor  # the command that the rotors have caught up with


class Residual(Record):
    """Errors from the reference, or the square root of the weight of each."""

    position: Vec
    velocity: Vec
    attitude: Vec
    angular_velocity: Vec
    load_position: Vec
    load_velocity: Vec
    cable: Vec


class Aim(Record):
    """The reference at one node of the horizon."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec
    cable: Vec
    cable_rate: Vec
    command: PerQuadRotor


STATES, RESIDUALS = Point.size, Residual.size
RIGID = Point.fields["acting"].start


class States(Record):
    values: Annotated[Floats, STATES]


class Residuals(Record):
    values: Annotated[Floats, RESIDUALS]


class Model(Record):
    """The nominal plant, driven by a wrench."""

    kane: KaneModel
    plant: Plant
    external: ExternalLoads  # the estimated disturbances
    rotor_speed: PerRotor  # held over the horizon, for the rotors' drag
    time_constant: float
    nominal: Nominal  # with four rotors, which stand for any more


NO_COMMAND = PerQuadRotor(0.0, 0.0, 0.0, 0.0)


@inline
def drive(model: Model, command: PerQuadRotor) -> Wrench:
    """The wrench that a command gives."""
    return wrench_of(model.nominal, resized(command, STOPPED))


@subroutine
def command_near(model: Model, wrench: Wrench) -> PerQuadRotor:
    """The command that comes nearest to a wrench."""
    return resized(command_for(model.nominal, wrench), NO_COMMAND)


@inline
def lag_shares(model: Model, h: float) -> tuple[float, float]:
    """How much of the gap between the command and what acts is left: on average over a step of h, and at its end."""
    if model.time_constant == 0.0:
        return 0.0, 0.0
    left = math.exp(-h / model.time_constant)
    return model.time_constant / h * (1.0 - left), left


@subroutine
def coast(model: Model, start: Point, wrench: Wrench, h: float, end: Point) -> None:
    """The bodies after h under a constant wrench, by the midpoint rule."""
    s = start
    position, velocity, q, omega = s.position, s.velocity, s.orientation, s.angular_velocity
    swing, rate = s.swing, s.swing_rate
    for span in (0.5 * h, h):
        cable, cable_rate = cable_motion(swing, rate) if model.kane.airframe.slung else (ZERO, ZERO)
        motion = Motion(position, velocity, q, omega, cable, cable_rate, model.rotor_speed)
        loads = loads_on(model.kane, model.plant, model.external, motion, wrench)
        linear, angular, bending, _ = accelerations(model.kane, model.plant, motion, loads)
        position, q = s.position + span * velocity, normalised(s.orientation + span * orientation_rate(q, omega))
        velocity, omega = s.velocity + span * linear, s.angular_velocity + span * angular
        if model.kane.airframe.slung:
            swing, rate = s.swing + span * rate, s.swing_rate + span * swing_acceleration(swing, rate, bending)
    end.position, end.velocity, end.orientation = position, velocity, q
    end.angular_velocity, end.swing, end.swing_rate = omega, swing, rate


@inline
def predict(model: Model, start: Point, command: PerQuadRotor, h: float, end: Point) -> None:
    """One step. The rotors' lag is quicker than a long step, so it is taken exactly; its mean drives the bodies."""
    (mean, left), gap = lag_shares(model, h), start.acting - command
    coast(model, start, drive(model, command + mean * gap), h, end)
    end.acting = command + left * gap


@inline
def set_aim(aim: Aim, target: Flat, orientation: Quat, angular_velocity: Vec, command: PerQuadRotor) -> None:
    """Writes one node's reference."""
    aim.position, aim.velocity, aim.cable, aim.cable_rate = (
        target.position,
        target.velocity,
        target.cable,
        target.cable_rate,
    )
    aim.orientation, aim.angular_velocity, aim.command = orientation, angular_velocity, command


@subroutine
def residuals(model: Model, point: Point, aim: Aim, weights: Residual, out: Residual) -> None:
    """The weighted errors. The cost is half their squares, summed."""
    offset, drift = point.position - aim.position, point.velocity - aim.velocity
    cable, cable_rate = aim.cable, aim.cable_rate
    if model.plant.payload_mass > 0.0:
        cable, cable_rate = cable_motion(point.swing, point.swing_rate)
    length = model.plant.cable_length
    out.position, out.velocity = weights.position * offset, weights.velocity * drift
    out.attitude = weights.attitude * attitude_error(point.orientation, aim.orientation)
    out.angular_velocity = weights.angular_velocity * (point.angular_velocity - aim.angular_velocity)
    out.load_position = weights.load_position * (offset + length * (cable - aim.cable))
    out.load_velocity = weights.load_velocity * (drift + length * (cable_rate - aim.cable_rate))
    out.cable = weights.cable * (cable - aim.cable)
