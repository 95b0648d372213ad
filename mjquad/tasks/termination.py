"""What ends an episode early, and the sentence that says why."""

import enum

from mjquad.compiled.jit import inline
from mjquad.compiled.rotations import body_up
from mjquad.compiled.vectors import dot
from mjquad.physics.geometry import clearance
from mjquad.physics.state import CONTACT, CRASHED, DIVERGED, FLYING, CollisionShape, Status, World
from mjquad.tasks.references import Target
from mjquad.tasks.reward import Rules, position_error
from mjquad.tasks.spec import Task

_UNSTABLE = 1e4  # m/s or rad/s; no sound flight comes near


class Cause(enum.IntEnum):
    """Why an episode crashed or diverged."""

    NONE = 0
    GROUND = 1
    STRAYED = 2
    TILTED = 3
    HARD_TOUCH = 4
    TILTED_TOUCH = 5
    DROPPED = 6
    NAN_COMMAND = 7
    PRESET_LIMIT = 8


# As plain integers, for compiled code.
NO_CAUSE, GROUND, STRAYED, TILTED, HARD_TOUCH, TILTED_TOUCH, DROPPED, NAN_COMMAND, _ = map(int, Cause)

_CAUSES = {
    Cause.GROUND: "The vehicle hit the ground",
    Cause.STRAYED: "It strayed more than termination.distance = {task.termination.distance:g} m from the target",
    Cause.TILTED: "It tilted by more than termination.tilt = {task.termination.tilt:g} rad",
    Cause.HARD_TOUCH: "The vehicle met the ground faster than landing.max_speed allows",
    Cause.TILTED_TOUCH: "The vehicle met the ground more tilted than landing.max_tilt allows",
    Cause.DROPPED: "The load met the ground faster than delivery.max_speed = {task.delivery.max_speed:g} m/s",
    Cause.NAN_COMMAND: "The controller's command was NaN",
    Cause.PRESET_LIMIT: "An angle or its rate passed the limit of the gain-tuning preset",
}
_STATUSES = {
    Status.DIVERGED: "The simulation became unstable",
    Status.CONTACT: "It reached the ground, which only engine=mujoco models",
    Status.SLACK: "The cable went slack, which only engine=mujoco models",
    Status.SINGULAR: "The cable lay along y, which only engine=mujoco models",
}


def reason_of(task: Task, status: Status, cause: int) -> str:
    """A sentence that says why an episode ended early; empty if it did not."""
    sentence = _CAUSES[Cause(cause)].format(task=task) if cause else _STATUSES.get(status)
    return f"{sentence}." if sentence else ""


@inline
def judge(
    rules: Rules, outline: CollisionShape, world: World, target: Target, engine_has_contact: int
) -> tuple[int, int]:
    """The `Status` and the `Cause` that the state alone gives."""
    state = world.state
    motion = dot(state.velocity, state.velocity) + dot(state.angular_velocity, state.angular_velocity)
    if world.fault:
        return world.fault, NO_CAUSE
    if not motion < _UNSTABLE * _UNSTABLE:
        return DIVERGED, NO_CAUSE
    grounded = state.position.z < outline.reach and clearance(outline, state) <= 0.0
    if not engine_has_contact and (grounded or state.payload_position.z < outline.payload_radius):
        return CONTACT, NO_CAUSE
    if grounded and rules.ground_is_crash:
        return CRASHED, GROUND
    offset = position_error(rules, state, target)
    if dot(offset, offset) > rules.max_distance * rules.max_distance:
        return CRASHED, STRAYED
    if body_up(state.orientation).z < rules.min_uprightness:
        return CRASHED, TILTED
    return FLYING, NO_CAUSE
