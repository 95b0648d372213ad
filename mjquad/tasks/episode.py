"""One episode, step by step. Every interface calls these functions, around whichever engine it has.

begin, then the engine takes up the state, then `sense`; and for each control step:
actuate, then the engine advances, then `conclude`.
"""

from collections.abc import Sequence
from typing import Annotated

from mjquad.compiled.chance import stream
from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, assign, view
from mjquad.compiled.vectors import IDLE, Four, clip_four, total
from mjquad.physics.world import CRASHED, DIVERGED, FLYING, OK, Measurement, World
from mjquad.tasks.actions import hover_command, in_rotor_units, rotor_speeds, stop_command, to_command
from mjquad.tasks.contacts import Contacts, contact_factor, follow_contacts, forget_contacts
from mjquad.tasks.course import Setup
from mjquad.tasks.disturbances import MAX_PATTERNS, Gust, blow, calm, draw_gust
from mjquad.tasks.references import Target
from mjquad.tasks.rules import Chatter, chatter_factor, follow_chatter, reward
from mjquad.tasks.sensors import Observation, corrupt, show_target
from mjquad.tasks.start import draw_plant, draw_state
from mjquad.tasks.termination import NAN_COMMAND, NO_CAUSE, judge

_PLANT, _START, _DISTURBANCES, _SENSORS = range(4)  # the streams of chance


class Episode(Record):
    world: World
    observation: Observation
    command: Four  # the latest, before any delay
    command_change: Four
    reward: float
    step: int  # control steps done
    status: int
    cause: int
    chatter: Chatter
    strength: float  # the true thrust over the nominal
    sensor_key: int
    seed: int
    number: int  # of this episode among its seed's; the first is 0
    contacts: Contacts
    gusts: Annotated[Sequence[Gust], MAX_PATTERNS]


class Delayed(Measurement):
    """A row of the pipeline, a ring of the latest measurements and commands."""

    command: Four


@inline
def begin(setup: Setup, targets: Floats, episode: Episode, pipeline: Floats) -> None:
    """Draws the episode that its seed and number name, with the rotors at trim. Nothing earlier survives."""
    key, world = stream(stream(0, episode.seed), episode.number), episode.world
    episode.step, episode.status, episode.reward, world.fault = 0, FLYING, 0.0, 0
    episode.cause = NO_CAUSE
    episode.chatter.sizes = episode.chatter.squares = episode.chatter.latest_squares = 0.0
    episode.sensor_key = stream(key, _SENSORS)
    assign(world.plant, setup.plant)
    episode.strength = draw_plant(setup.mismatches, world.plant, stream(key, _PLANT))
    draw_state(setup.starts, world.plant, world.state, stream(key, _START))
    for index in range(setup.disturbances):
        draw_gust(setup.patterns[index], episode.gusts[index], stream(key, _DISTURBANCES))
    world.standing = setup.starts.standing
    calm(world.surroundings)
    forget_contacts(setup.contacts, setup.outline, episode.contacts, world.state)
    episode.command = stop_command(setup.nominal) if setup.starts.standing else hover_command(setup.nominal)
    for row in range(len(pipeline)):
        view(pipeline[row], Delayed).command = episode.command
    world.control = _control(setup, episode, episode.command)
    world.state.rotor_speed = IDLE if setup.nominal.ideal else world.control
    world.marker = view(targets[0], Target).position


@inline
def actuate(setup: Setup, targets: Floats, episode: Episode, pipeline: Floats, level: int, action: Four) -> None:
    """Sets the engine's inputs for the next control step, from an action, which is clipped to [−1, 1]."""
    world, step = episode.world, episode.step
    command = to_command(setup.nominal, level, clip_four(action, -1.0, 1.0), episode.observation.angular_velocity)
    if not abs(total(command)) <= 4.0:  # a compiled controller gave NaN, which MuJoCo would take for zero
        command, world.fault, episode.cause = episode.command, DIVERGED, NAN_COMMAND
    episode.command_change = command - episode.command
    if episode.contacts.landed:
        command, episode.command_change = stop_command(setup.nominal), IDLE
    episode.command = command
    if setup.command_delay:
        view(pipeline[step % len(pipeline)], Delayed).command = command
        command = view(pipeline[(step - setup.command_delay) % len(pipeline)], Delayed).command
    world.control = _control(setup, episode, command)
    world.marker = view(targets[step + 1], Target).position
    if setup.disturbances:
        calm(world.surroundings)
        for index in range(setup.disturbances):
            blow(setup.patterns[index], episode.gusts[index], step, world.surroundings)


@inline
def _control(setup: Setup, episode: Episode, command: Four) -> Four:
    if setup.nominal.ideal:
        return episode.strength * setup.nominal.wrench_span * command
    return rotor_speeds(setup.nominal, command)


@inline
def sense(setup: Setup, targets: Floats, episode: Episode, pipeline: Floats) -> None:
    """Makes the observation. Until a delayed measurement has had time to arrive, the first one stands."""
    step, measurement = episode.step, view(episode.observation, Measurement)
    assign(measurement, episode.world.state)
    if setup.flaws.present:
        corrupt(setup.flaws, measurement, episode.sensor_key, step)
    if setup.sensor_delay:
        assign(view(pipeline[step % len(pipeline)], Measurement), measurement)
        assign(measurement, view(pipeline[max(step - setup.sensor_delay, 0) % len(pipeline)], Measurement))
    show_target(episode.observation, view(targets[step], Target))


@inline
def conclude(setup: Setup, targets: Floats, episode: Episode, pipeline: Floats, engine_has_contact: int) -> None:
    """Judges and rewards the state that the engine has reached, and observes it."""
    episode.step += 1
    target = view(targets[episode.step], Target)
    episode.status, cause = judge(setup.rules, setup.outline, episode.world, target, engine_has_contact)
    episode.cause, episode.reward = episode.cause or cause, 0.0
    state, contacts, factor = episode.world.state, episode.contacts, 1.0
    if setup.contacts.present and episode.status != DIVERGED:
        cause = follow_contacts(setup.contacts, setup.outline, contacts, state)
        if cause:
            episode.status, episode.cause = CRASHED, cause
        factor = contact_factor(setup.contacts, contacts, state, target, episode.step)
    if episode.status == FLYING:
        follow_chatter(setup.rules, episode.chatter, in_rotor_units(setup.nominal, episode.command_change))
        factor *= chatter_factor(setup.rules, episode.chatter.charged)
        hanging = state.payload_position.z > setup.outline.payload_radius
        episode.reward = factor * reward(setup.rules, state, target, hanging)
        if episode.step == setup.steps:
            episode.status = OK
    if episode.status != DIVERGED:  # else the state means nothing, and the last observation stands
        sense(setup, targets, episode, pipeline)
