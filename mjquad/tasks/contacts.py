"""Landings and deliveries: how the vehicle and the load meet the ground, and what that does to the reward.

A touch is judged on the engine's own contact, by the speed of the last control step before it.
"""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import Vec, dot, norm
from mjquad.physics.geometry import clearance
from mjquad.physics.state import CollisionShape, State
from mjquad.tasks.parts import Landing
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task
from mjquad.tasks.termination import DROPPED, HARD_TOUCH, NO_CAUSE, TILTED_TOUCH

LIFTED = 0.1  # m: a load that has been this high has been picked up
_SETTLE = 0.2  # s on the ground, without a break, after which the rotors are stopped


class ContactRules(Record):
    present: int
    lands: int
    fragile: int  # whether a hard touch is a crash
    settle_steps: int
    standing_height: float
    max_speed: float
    max_tilt: float
    speed: float  # the reward's scales
    tilt: float
    bounce: float
    airborne: float
    delivers: int
    mark: Vec  # for the load's centre
    due: int  # a control step
    load_max_speed: float
    load_speed: float
    load_distance: float


class Contacts(Record):
    """What has happened so far."""

    clearance: float
    approach: float  # the vehicle's speed when it was last clear of the ground
    touched: int
    landed: int
    steps_down: int
    roughness: float  # 1 for a perfect touchdown, and more for a worse one
    bounce: float
    lifted: int
    load_approach: float
    load_roughness: float


def contact_rules_of(task: Task) -> ContactRules:
    rules = ContactRules(
        present=task.needs_contact,
        lands=task.landing is not None,
        fragile=task.termination.ground or task.landing is not None,
        settle_steps=math.ceil(_SETTLE / task.dt),
        standing_height=task.vehicle.standing_height,
        **dict(task.landing or Landing()),
    )
    if (delivery := task.delivery) and task.payload:
        rules.delivers, rules.mark, rules.due = (
            1,
            Vec(*delivery.mark, task.payload.radius),
            round(delivery.by / task.dt),
        )
        rules.load_max_speed, rules.load_speed, rules.load_distance = (
            delivery.max_speed,
            delivery.speed,
            delivery.distance,
        )
    return rules


@inline
def forget_contacts(rules: ContactRules, outline: CollisionShape, contacts: Contacts, state: State) -> None:
    if rules.present:
        contacts.touched = contacts.landed = contacts.steps_down = contacts.lifted = 0
        contacts.clearance, contacts.approach, contacts.load_approach = (
            clearance(outline, state),
            norm(state.velocity),
            0.0,
        )
        contacts.roughness, contacts.load_roughness, contacts.bounce = 1.0, 1.0, 0.0


@inline
def follow_contacts(rules: ContactRules, outline: CollisionShape, contacts: Contacts, state: State) -> int:
    """Takes in a new state. Gives a `Cause` if the vehicle or the load has hit the ground too hard."""
    was_clear, contacts.clearance = contacts.clearance > 1e-9, clearance(outline, state)
    cause = NO_CAUSE
    if contacts.clearance > 0.0:
        contacts.approach, contacts.steps_down = norm(state.velocity), 0
        contacts.bounce = max(contacts.bounce, contacts.touched * contacts.clearance)
    elif rules.fragile:
        if was_clear:
            tilt = 2.0 * math.asin(min(1.0, math.hypot(state.orientation.x, state.orientation.y)))
            cause = HARD_TOUCH if contacts.approach > rules.max_speed else TILTED_TOUCH * (tilt > rules.max_tilt)
            roughness = (1.0 + (contacts.approach / rules.speed) ** 2) * (1.0 + (tilt / rules.tilt) ** 2)
            contacts.touched, contacts.roughness = rules.lands, max(contacts.roughness, roughness)
        contacts.steps_down += contacts.touched
        contacts.landed |= contacts.steps_down >= rules.settle_steps
    return DROPPED if rules.delivers and not _follow_load(rules, outline, contacts, state) else cause


@inline
def _follow_load(rules: ContactRules, outline: CollisionShape, contacts: Contacts, state: State) -> bool:
    height = state.payload_position.z - outline.payload_radius
    contacts.lifted |= height > LIFTED
    if height > 0.0:
        contacts.load_approach = contacts.lifted * norm(state.payload_velocity)
        return True
    contacts.load_roughness = max(contacts.load_roughness, 1.0 + (contacts.load_approach / rules.load_speed) ** 2)
    return contacts.load_approach <= rules.load_max_speed


@inline
def contact_factor(rules: ContactRules, contacts: Contacts, state: State, target: Target, step: int) -> float:
    """What the reward is multiplied by."""
    factor = 1.0
    if contacts.steps_down or contacts.landed:
        factor = 1.0 / (contacts.roughness * (1.0 + (contacts.bounce / rules.bounce) ** 2))
    elif rules.lands and target.position.z < rules.standing_height:
        factor = rules.airborne
    if rules.delivers and step >= rules.due:
        miss = (state.payload_position - rules.mark) / rules.load_distance
        factor /= contacts.load_roughness * (1.0 + dot(miss, miss))
    return factor
