"""The reward: a product of factors in (0, 1], one for each error."""

import math
from typing import TYPE_CHECKING

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import maximum, minimum, sqrt
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import inverse
from mjquad.compiled.vectors import Pair, PerRotor, Vec, dot, total
from mjquad.model.episodes import cached
from mjquad.model.spec import Angle, Positive, Spec
from mjquad.physics.state import State
from mjquad.tasks.references import Target

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

_CHATTER_WINDOW, _JUMP_MEMORY = 0.25, 0.1  # s


class Reward(Spec):
    """The size of each error that alone would halve the reward. `none` leaves an error out."""

    position: Positive | None = 0.25
    yaw: Angle | None = 0.5
    tilt: Angle | None = None
    swing: Angle | None = 0.1
    command_rate: Positive | None = 15.0  # RMS over the rotors, in command units a second


class Tracking(Record):
    """What is held against the target."""

    axes: Vec  # 1 for each axis whose position counts
    payload: int  # whether it is the payload
    hang: Vec  # from the payload's target to the vehicle's
    lowest: float  # a target below the ground is met by standing on it


class RewardParams(Record):
    """The weights, 1/scale² each."""

    position: float
    yaw: float
    tilt: float
    swing: float
    command_change: float
    window_memory: float  # the share of a sum that a step keeps
    jump_memory: float


class Chatter(Record):
    """The recent changes of the command."""

    sizes: float
    squares: float
    latest_squares: float
    charged: float  # a squared change


@cached
def tracking_of(task: "Task") -> Tracking:
    """What a task holds against its target."""
    return Tracking(
        axes=(0.0, 0.0, 1.0) if task.reference.tracks == "attitude" else (1.0, 1.0, 1.0),
        payload=task.reference.tracks == "payload",
        hang=task.hang,
        lowest=task.vehicle.standing_height,
    )


def reward_params(task: "Task") -> RewardParams:
    """The weights of a task's scales."""
    weights = {name: 0.0 if scale is None else scale**-2 for name, scale in task.reward}
    return RewardParams(
        command_change=weights.pop("command_rate") / task.dt**2 / task.vehicle.rotors.count,
        window_memory=math.exp(-task.dt / _CHATTER_WINDOW),
        jump_memory=math.exp(-task.dt / _JUMP_MEMORY),
        **weights,
    )


@inline
def position_error(tracking: Tracking, position: Vec, payload_position: Vec, target: Vec) -> Vec:
    """Of the body that the task judges, on the axes that it judges, m."""
    if tracking.payload:
        position = payload_position + tracking.hang
    return tracking.axes * (position - Vec(target.x, target.y, maximum(target.z, tracking.lowest)))


@inline
def chatter_factor(weights: RewardParams, squared_change: float) -> float:
    """The reward's factor for a change of the rotor commands in one step, given as its squared length."""
    return 1.0 / (1.0 + weights.command_change * squared_change)


@inline
def follow_chatter(weights: RewardParams, chatter: Chatter, command_change: PerRotor) -> None:
    """Takes in this step's change of the rotor commands, and sets the change that is charged for.

    With c the length of each step's change, and sums that forget over the window, that is Σc² / Σc: the mean change,
    with each weighted by its own size. So a step in which the command is held does not lower it. It is at most √Σc²
    over a shorter memory, so that a lone jump is soon forgotten.
    """
    squared = total(command_change * command_change) + 1e-30
    chatter.sizes = weights.window_memory * chatter.sizes + sqrt(squared)
    chatter.squares = weights.window_memory * chatter.squares + squared
    chatter.latest_squares = weights.jump_memory * chatter.latest_squares + squared
    mean = chatter.squares / chatter.sizes
    chatter.charged = minimum(mean * mean, chatter.latest_squares)


@inline
def reward(weights: RewardParams, offset: Vec, state: State, target: Target, swing: Pair) -> float:
    """Π 1 / (1 + (error / scale)²) over the position's `offset`, yaw, tilt and `swing`. `chatter_factor` multiplies it.

    The attitude error is split into a tilt and a turn about the thrust axis, each measured by its chord, 2 sin(θ/2).
    """
    w, x, y, z = inverse(target.orientation) * state.orientation
    return 1.0 / (
        (1.0 + weights.position * dot(offset, offset))
        * (1.0 + weights.yaw * 4.0 * z * z / (w * w + z * z + 1e-30))
        * (1.0 + weights.tilt * 4.0 * (x * x + y * y))
        * (1.0 + weights.swing * (swing.x * swing.x + swing.y * swing.y))
    )
