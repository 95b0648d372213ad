"""The reward, and the task's limits."""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import compose, inverse
from mjquad.compiled.vectors import Four, Vec, dot, total
from mjquad.physics.state import State
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task

_CHATTER_WINDOW, _JUMP_MEMORY = 0.25, 0.1  # s


class Rules(Record):
    axes: Vec  # 1 for each axis whose position counts
    tracks_payload: int
    hang: Vec  # from the payload's target to the vehicle's
    lowest: float  # a target below the ground is met by standing on it
    # The reward's weights, 1/scale² each.
    position: float
    yaw: float
    tilt: float
    swing: float
    command_change: float
    window_memory: float  # the share of a sum that a step keeps
    jump_memory: float
    # The limits.
    ground_is_crash: int
    max_distance: float
    min_uprightness: float  # the cosine of the tilt


class Chatter(Record):
    """The recent changes of the command."""

    sizes: float
    squares: float
    latest_squares: float
    charged: float  # a squared change


def rules_of(task: Task) -> Rules:
    weights = {name: scale**-2 if scale else 0.0 for name, scale in task.reward}
    limits = task.termination
    return Rules(
        axes=(0.0, 0.0, 1.0) if task.reference.tracks == "attitude" else (1.0, 1.0, 1.0),
        tracks_payload=task.reference.tracks == "payload",
        hang=task.hang,
        lowest=task.vehicle.standing_height,
        command_change=weights.pop("command_rate") / task.dt**2 / 4,
        window_memory=math.exp(-task.dt / _CHATTER_WINDOW),
        jump_memory=math.exp(-task.dt / _JUMP_MEMORY),
        **weights,
        ground_is_crash=limits.ground and not task.landing and not task.start.standing,
        max_distance=limits.distance or math.inf,
        min_uprightness=math.cos(limits.tilt) if limits.tilt and limits.tilt < math.pi else -math.inf,
    )


@inline
def position_error(rules: Rules, state: State, target: Target) -> Vec:
    x, y, z = target.position
    position = state.payload_position + rules.hang if rules.tracks_payload else state.position
    return rules.axes * (position - Vec(x, y, max(z, rules.lowest)))


@inline
def chatter_factor(rules: Rules, squared_change: float) -> float:
    """The reward's factor for a change of the four rotor commands in one step, given as its squared length."""
    return 1.0 / (1.0 + rules.command_change * squared_change)


@inline
def follow_chatter(rules: Rules, chatter: Chatter, command_change: Four) -> None:
    """Takes in this step's change of the rotor commands, and sets the change that is charged for.

    With c the length of each step's change, and sums that forget over the window, that is Σc² / Σc: the mean change,
    with each weighted by its own size. So a step in which the command is held does not lower it. It is at most √Σc²
    over a shorter memory, so that a lone jump is soon forgotten.
    """
    squared = total(command_change * command_change) + 1e-30
    chatter.sizes = rules.window_memory * chatter.sizes + math.sqrt(squared)
    chatter.squares = rules.window_memory * chatter.squares + squared
    chatter.latest_squares = rules.jump_memory * chatter.latest_squares + squared
    chatter.charged = min((chatter.squares / chatter.sizes) ** 2, chatter.latest_squares)


@inline
def reward(rules: Rules, state: State, target: Target, hanging: bool) -> float:
    """Π 1 / (1 + (error / scale)²) over position, yaw, tilt and swing. `chatter_factor` multiplies it.

    The attitude error is split into a tilt and a turn about the thrust axis, each measured by its chord, 2 sin(θ/2).
    Swing counts only while the load is `hanging` clear of the ground.
    """
    offset, turn = position_error(rules, state, target), compose(inverse(target.orientation), state.orientation)
    return 1.0 / (
        (1.0 + rules.position * dot(offset, offset))
        * (1.0 + rules.yaw * 4.0 * turn.z * turn.z / (turn.w * turn.w + turn.z * turn.z + 1e-300))
        * (1.0 + rules.tilt * 4.0 * (turn.x * turn.x + turn.y * turn.y))
        * (1.0 + hanging * rules.swing * (state.swing.x * state.swing.x + state.swing.y * state.swing.y))
    )
