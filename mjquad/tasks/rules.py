"""The reward, and what ends an episode."""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import body_up, compose, inverse
from mjquad.compiled.vectors import Four, Vec, dot, total
from mjquad.physics.geometry import clearance
from mjquad.physics.world import CONTACT, CRASHED, DIVERGED, FLYING, Outline, State, World
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task

_UNSTABLE = 1e4  # m/s or rad/s; no sound flight comes near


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
    # The limits.
    ground_is_crash: int
    max_distance: float
    min_uprightness: float  # the cosine of the tilt


def rules_of(task: Task) -> Rules:
    weights = {name: scale**-2 if scale else 0.0 for name, scale in task.reward}
    limits = task.termination
    return Rules(
        axes=(0.0, 0.0, 1.0) if task.reference.tracks == "attitude" else (1.0, 1.0, 1.0),
        tracks_payload=task.reference.tracks == "payload",
        hang=task.hang,
        lowest=task.vehicle.standing_height,
        command_change=weights.pop("command_rate") / task.dt**2 / 4,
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
def reward(rules: Rules, state: State, target: Target, command_change: Four, hanging: bool) -> float:
    """Π 1 / (1 + (error / scale)²) over position, yaw, tilt, swing and the rate of the command.

    The attitude error is split into a tilt and a turn about the thrust axis, each measured by its chord, 2 sin(θ/2).
    Swing counts only while the load is `hanging` clear of the ground.
    """
    offset, turn = position_error(rules, state, target), compose(inverse(target.orientation), state.orientation)
    return 1.0 / (
        (1.0 + rules.position * dot(offset, offset))
        * (1.0 + rules.yaw * 4.0 * turn.z * turn.z / (turn.w * turn.w + turn.z * turn.z + 1e-300))
        * (1.0 + rules.tilt * 4.0 * (turn.x * turn.x + turn.y * turn.y))
        * (1.0 + hanging * rules.swing * (state.swing.x * state.swing.x + state.swing.y * state.swing.y))
        * (1.0 + rules.command_change * total(command_change * command_change))
    )


@inline
def judge(rules: Rules, outline: Outline, world: World, target: Target, engine_has_contact: int) -> int:
    """The `Status` that the state alone gives."""
    state = world.state
    motion = dot(state.velocity, state.velocity) + dot(state.angular_velocity, state.angular_velocity)
    if world.fault:
        return world.fault
    if not motion < _UNSTABLE * _UNSTABLE:
        return DIVERGED
    grounded = state.position.z < outline.reach and clearance(outline, state) <= 0.0
    if not engine_has_contact and (grounded or state.payload_position.z < outline.payload_radius):
        return CONTACT
    offset = position_error(rules, state, target)
    lost = dot(offset, offset) > rules.max_distance * rules.max_distance
    if lost or (grounded and rules.ground_is_crash) or body_up(state.orientation).z < rules.min_uprightness:
        return CRASHED
    return FLYING
