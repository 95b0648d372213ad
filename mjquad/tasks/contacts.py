"""Landings and deliveries: how the vehicle and the load meet the ground, and what that does to the reward.

A touch is judged on the engine's own contact, by the speed of the last control step before it.
"""

import math
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import maximum, where
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import tilt_of
from mjquad.compiled.vectors import Vec, norm
from mjquad.model.spec import Angle, NonNegative, Place, Positive, Spec, Time
from mjquad.physics.geometry import CollisionShape, clearance
from mjquad.physics.state import State
from mjquad.tasks.references import Target
from mjquad.tasks.termination import DROPPED, HARD_TOUCH, NO_CAUSE, TILTED_TOUCH

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

LIFTED = 0.1  # m: a load that has been this high has been picked up
_SETTLE = 0.2  # s on the ground, without a break, after which the rotors are stopped


class Landing(Spec):
    """Touching the ground is a landing, or a crash if it is too hard. The rotors stop once the vehicle has settled."""

    max_speed: Positive = 0.5
    max_tilt: Angle = 0.3
    # The size of each that alone would halve the reward from then on.
    speed: Positive = 0.5
    tilt: Angle = 0.2
    bounce: Positive = 0.02
    airborne: Annotated[NonNegative, Field(le=1)] = 0.3  # the reward's factor in the air once the target is down


class Delivery(Spec):
    """The payload is to be set down on a mark. Dropping it is a crash."""

    mark: Place
    by: Time  # from this time the reward counts the load's distance from the mark
    max_speed: Positive = 1.0  # of the load as it meets the ground
    # The size of each that alone would halve the reward from then on.
    distance: Positive = 0.1
    speed: Positive = 0.5


class ContactParams(Record):
    present: int
    lands: int
    fragile: int  # whether a hard touch is a crash
    settle_steps: int
    standing_height: float
    landing: Landing
    delivers: int
    due: float  # a control step
    delivery: Delivery


class Contacts(Record):
    """What has happened so far. A flag is 0 or 1."""

    clearance: float
    approach: float  # the vehicle's speed when it was last clear of the ground
    touched: float
    landed: float
    steps_down: float
    roughness: float  # 1 for a perfect touchdown, and more for a worse one
    bounce: float
    lifted: float
    load_approach: float
    load_roughness: float


def contact_params(task: "Task") -> ContactParams:
    """The constants of a task's landing and delivery."""
    delivery = {"delivers": 1, "due": np.round(it.by / task.dt), "delivery": it} if (it := task.delivery) else {}
    return ContactParams(
        present=task.needs_contact,
        lands=task.landing is not None,
        fragile=task.termination.ground or task.landing is not None,
        settle_steps=math.ceil(_SETTLE / task.dt),
        standing_height=task.vehicle.standing_height,
        landing=task.landing or Landing(),
        **delivery,
    )


@inline
def forget_contacts(shape: CollisionShape, contacts: Contacts, state: State) -> None:
    """Starts an episode's record of contacts from its first state."""
    contacts.touched = contacts.landed = contacts.steps_down = contacts.lifted = 0.0
    contacts.clearance, contacts.approach = clearance(shape, state), norm(state.velocity)
    contacts.roughness, contacts.load_roughness, contacts.bounce, contacts.load_approach = 1.0, 1.0, 0.0, 0.0


@inline
def _penalty(error: float, scale: float) -> float:
    return 1.0 + (error / scale) * (error / scale)


@inline
def follow_vehicle(params: ContactParams, shape: CollisionShape, contacts: Contacts, state: State) -> int:
    """Takes in a new state. Gives a `Cause` if the vehicle has hit the ground too hard."""
    landing, before, contacts.clearance = params.landing, contacts.clearance, clearance(shape, state)
    clear, tilt = contacts.clearance > 0.0, tilt_of(state.orientation)
    touching = where(clear, 0.0, where(before > 1e-9, 1.0, 0.0)) * params.fragile  # in this step, and not the last
    contacts.approach = where(clear, norm(state.velocity), contacts.approach)
    contacts.bounce = maximum(contacts.bounce, contacts.touched * contacts.clearance)
    contacts.touched = maximum(contacts.touched, touching * params.lands)
    roughness = _penalty(contacts.approach, landing.speed) * _penalty(tilt, landing.tilt)
    contacts.roughness = maximum(contacts.roughness, touching * roughness)
    contacts.steps_down = where(clear, 0.0, contacts.steps_down + contacts.touched)
    contacts.landed = where(contacts.steps_down >= params.settle_steps, 1.0, contacts.landed)
    cause = where(touching * tilt > landing.max_tilt, TILTED_TOUCH, NO_CAUSE)
    return where(touching * contacts.approach > landing.max_speed, HARD_TOUCH, cause)


@inline
def follow_load(params: ContactParams, shape: CollisionShape, contacts: Contacts, state: State, cause: int) -> int:
    """The same for a load that is to be delivered, given the vehicle's `cause`."""
    height = state.payload_position.z - shape.payload_radius
    contacts.lifted = where(height > LIFTED, 1.0, contacts.lifted)
    contacts.load_approach = where(height > 0.0, contacts.lifted * norm(state.payload_velocity), contacts.load_approach)
    arrival = where(height > 0.0, 0.0, contacts.load_approach)
    contacts.load_roughness = maximum(contacts.load_roughness, _penalty(arrival, params.delivery.speed))
    return where(arrival > params.delivery.max_speed, DROPPED, cause)


@inline
def contact_factor(
    params: ContactParams, shape: CollisionShape, contacts: Contacts, state: State, target: Target, step: int
) -> float:
    """What the reward is multiplied by."""
    airborne = where(target.position.z < params.standing_height, params.landing.airborne if params.lands else 1.0, 1.0)
    down = 1.0 / (contacts.roughness * _penalty(contacts.bounce, params.landing.bounce))
    factor = where(contacts.steps_down + contacts.landed > 0.0, down, airborne)
    if params.delivers:
        x, y = params.delivery.mark
        miss = _penalty(norm(state.payload_position - Vec(x, y, shape.payload_radius)), params.delivery.distance)
        factor = where(step >= params.due, factor / (contacts.load_roughness * miss), factor)
    return factor
