"""What `mpc` predicts with, and what it is charged for: the generated Kane equations, and errors from the reference."""

import math
from typing import Annotated

from mjquad.baselines.flatness import Flat
from mjquad.baselines.steering import attitude_error
from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.records import Floats, Record
from mjquad.compiled.rotations import normalised
from mjquad.compiled.vectors import Four, Pair, Quat, Vec
from mjquad.control.actions import Nominal, wrench_of
from mjquad.kane.engine import Motion, moved, rates
from mjquad.physics.geometry import cable_motion
from mjquad.physics.state import World


class Point(Record):
    """The predicted state."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec
    swing: Pair
    swing_rate: Pair
    acting: Four  # the command that the rotors have caught up with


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
    command: Four


STATES, RESIDUALS = Point.size, Residual.size
RIGID = Point.fields["acting"].start


class States(Record):
    values: Annotated[Floats, STATES]


class Residuals(Record):
    values: Annotated[Floats, RESIDUALS]


class Model(Record):
    world: World  # the nominal plant, driven by a wrench; its surroundings are the estimated disturbances
    rotor_speed: Four  # held over the horizon, for the rotors' drag
    time_constant: float


@inline
def lag_shares(model: Model, h: float) -> tuple[float, float]:
    """How much of the gap between the command and what acts is left: on average over a step of h, and at its end."""
    if model.time_constant == 0.0:
        return 0.0, 0.0
    left = math.exp(-h / model.time_constant)
    return model.time_constant / h * (1.0 - left), left


@subroutine
def coast(model: Model, start: Point, wrench: Four, h: float, end: Point) -> None:
    """The bodies after h under a constant wrench, by the midpoint rule."""
    model.world.control = wrench
    s = start
    first = motion = Motion(
        s.position, s.velocity, s.orientation, s.angular_velocity, s.swing, s.swing_rate, model.rotor_speed
    )
    for stage in range(2):
        position, velocity, q, omega, swing, rate, speed = moved(
            first, h if stage else 0.5 * h, rates(model.world, motion, 0.0)[0]
        )
        motion = Motion(position, velocity, normalised(q), omega, swing, rate, speed)
    end.position, end.velocity, end.orientation = motion.position, motion.velocity, motion.orientation
    end.angular_velocity, end.swing, end.swing_rate = motion.angular_velocity, motion.swing, motion.swing_rate


@inline
def predict(model: Model, nominal: Nominal, start: Point, command: Four, h: float, end: Point) -> None:
    """One step. The rotors' lag is quicker than a long step, so it is taken exactly; its mean drives the bodies."""
    (mean, left), gap = lag_shares(model, h), start.acting - command
    coast(model, start, wrench_of(nominal, command + mean * gap), h, end)
    end.acting = command + left * gap


@inline
def set_aim(aim: Aim, target: Flat, orientation: Quat, angular_velocity: Vec, command: Four) -> None:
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
    if model.world.plant.payload_mass > 0.0:
        cable, cable_rate = cable_motion(point.swing, point.swing_rate)
    length = model.world.plant.cable_length
    out.position, out.velocity = weights.position * offset, weights.velocity * drift
    out.attitude = weights.attitude * attitude_error(point.orientation, aim.orientation)
    out.angular_velocity = weights.angular_velocity * (point.angular_velocity - aim.angular_velocity)
    out.load_position = weights.load_position * (offset + length * (cable - aim.cable))
    out.load_velocity = weights.load_velocity * (drift + length * (cable_rate - aim.cable_rate))
    out.cable = weights.cable * (cable - aim.cable)
