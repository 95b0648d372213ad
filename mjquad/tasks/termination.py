"""What ends an episode early, and the sentence that says why."""

import enum
import math
from typing import TYPE_CHECKING

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import any_of, minimum, where
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import body_up
from mjquad.compiled.vectors import Vec, dot
from mjquad.model.episodes import either, plain
from mjquad.model.spec import Angle, Positive, Spec
from mjquad.physics.geometry import CollisionShape, clearance
from mjquad.physics.state import CONTACT, CRASHED, DIVERGED, FLYING, Status, World

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

_UNSTABLE = 1e4  # m/s or rad/s; no sound flight comes near


class Termination(Spec):
    """What counts as a crash."""

    ground: bool = True  # the vehicle touches it
    distance: Positive | None = 10.0  # from the target
    tilt: Angle | None = None  # from upright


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
    HOOK = 9


# As plain integers, for compiled code.
NO_CAUSE, GROUND, STRAYED, TILTED, HARD_TOUCH, TILTED_TOUCH, DROPPED, NAN_COMMAND, _, HOOK = map(int, Cause)

_CAUSES = {
    Cause.GROUND: "The vehicle hit the ground",
    Cause.STRAYED: "It strayed more than termination.distance = {task.termination.distance:g} m from the target",
    Cause.TILTED: "It tilted by more than termination.tilt = {task.termination.tilt:g} rad",
    Cause.HARD_TOUCH: "The vehicle met the ground faster than landing.max_speed allows",
    Cause.TILTED_TOUCH: "The vehicle met the ground more tilted than landing.max_tilt allows",
    Cause.DROPPED: "The load met the ground faster than delivery.max_speed = {task.delivery.max_speed:g} m/s",
    Cause.NAN_COMMAND: "The controller's command was NaN",
    Cause.PRESET_LIMIT: "An angle or its rate passed the limit of the gain-tuning preset",
    Cause.HOOK: "It was ended by hooks.terminate = {task.hooks.terminate}",
}
_STATUSES = {
    Status.DIVERGED: "The simulation became unstable",
    Status.CONTACT: "It reached the ground, which only engine=mujoco models",
    Status.SLACK: "The cable went slack, which only engine=mujoco models",
}


def reason_of(task: "Task", status: Status, cause: int) -> str:
    """A sentence that says why an episode ended early; empty if it did not."""
    sentence = _CAUSES[Cause(cause)].format(task=task) if cause else _STATUSES.get(status)
    return f"{sentence}." if sentence else ""


class Limits(Record):
    ground_is_crash: int
    distance: float
    uprightness: float  # the least cosine of the tilt


def limits_of(task: "Task") -> Limits:
    """The constants of a task's termination."""
    limits, tilt = task.termination, either(task.termination.tilt, math.pi)
    return Limits(
        ground_is_crash=limits.ground and not task.landing and not task.start.standing,
        distance=either(limits.distance, math.inf),
        uprightness=plain(np.where(tilt < math.pi, np.cos(tilt), -math.inf)),
    )


@inline
def judge(limits: Limits, shape: CollisionShape, world: World, offset: Vec, has_contact: int) -> tuple[int, int]:
    """The `Status` and the `Cause` that the state alone gives, at `offset` from the target. Later lines prevail."""
    state = world.state
    cause = where(body_up(state.orientation).z < limits.uprightness, TILTED, NO_CAUSE)
    cause = where(dot(offset, offset) > limits.distance * limits.distance, STRAYED, cause)
    lowest = state.position.z - shape.reach
    if any_of(lowest < 0.0):
        lowest = clearance(shape, state)
    if limits.ground_is_crash:
        cause = where(lowest <= 0.0, GROUND, cause)
    status = where(cause != NO_CAUSE, CRASHED, FLYING)
    if not has_contact:
        if shape.slung:
            lowest = minimum(lowest, state.payload_position.z - shape.payload_radius)
        status = where(lowest <= 0.0, CONTACT, status)
    motion = dot(state.velocity, state.velocity) + dot(state.angular_velocity, state.angular_velocity)
    status = where(world.fault != 0, world.fault, where(motion < _UNSTABLE * _UNSTABLE, status, DIVERGED))
    return status, where(status == CRASHED, cause, NO_CAUSE)
