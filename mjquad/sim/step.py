"""One episode, step by step. Every interface calls these functions, around whichever engine it has.

begin, then the engine takes up the state, then `sense`; and for each control step:
actuate, then the engine advances, then `conclude`.
"""

from collections.abc import Sequence
from typing import Annotated

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, assign, view
from mjquad.compiled.rng import stream
from mjquad.compiled.vectors import IDLE, Four, clip_four, total
from mjquad.control.actions import hover_command, in_rotor_units, rotor_speeds, stop_command, to_command
from mjquad.physics.state import CRASHED, DIVERGED, FLYING, OK, Measurement, World
from mjquad.sim.compiled_task import TaskParams
from mjquad.tasks.contacts import Contacts, contact_factor, follow_contacts, forget_contacts
from mjquad.tasks.disturbances import MAX_PATTERNS, DisturbanceState, blow, calm, draw_gust
from mjquad.tasks.references import Target
from mjquad.tasks.reward import Chatter, chatter_factor, follow_chatter, reward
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
    gusts: Annotated[Sequence[DisturbanceState], MAX_PATTERNS]


class Delayed(Measurement):
    """A row of the pipeline, a ring of the latest measurements and commands."""

    command: Four


@inline
def begin(params: TaskParams, targets: Floats, episode: Episode, pipeline: Floats) -> None:
    """Draws the episode that its seed and number name, with the rotors at trim. Nothing earlier survives."""
    key, world = stream(stream(0, episode.seed), episode.number), episode.world
    episode.step, episode.status, episode.reward, world.fault = 0, FLYING, 0.0, 0
    episode.cause = NO_CAUSE
    episode.chatter.sizes = episode.chatter.squares = episode.chatter.latest_squares = 0.0
    episode.sensor_key = stream(key, _SENSORS)
    assign(world.plant, params.plant)
    episode.strength = draw_plant(params.mismatches, world.plant, stream(key, _PLANT))
    draw_state(params.starts, world.plant, world.state, stream(key, _START))
    for index in range(params.disturbances):
        draw_gust(params.patterns[index], episode.gusts[index], stream(key, _DISTURBANCES))
    world.standing = params.starts.standing
    calm(world.external)
    forget_contacts(params.contacts, params.outline, episode.contacts, world.state)
    episode.command = stop_command(params.nominal) if params.starts.standing else hover_command(params.nominal)
    for row in range(len(pipeline)):
        view(pipeline[row], Delayed).command = episode.command
    world.control = _control(params, episode, episode.command)
    world.state.rotor_speed = IDLE if params.nominal.ideal else world.control
    world.marker = view(targets[0], Target).position


@inline
def actuate(params: TaskParams, targets: Floats, episode: Episode, pipeline: Floats, level: int, action: Four) -> None:
    """Sets the engine's inputs for the next control step, from an action, which is clipped to [−1, 1]."""
    world, step = episode.world, episode.step
    command = to_command(params.nominal, level, clip_four(action, -1.0, 1.0), episode.observation.angular_velocity)
    if not abs(total(command)) <= 4.0:  # a compiled controller gave NaN, which MuJoCo would take for zero
        command, world.fault, episode.cause = episode.command, DIVERGED, NAN_COMMAND
    episode.command_change = command - episode.command
    if episode.contacts.landed:
        command, episode.command_change = stop_command(params.nominal), IDLE
    episode.command = command
    if params.command_delay:
        view(pipeline[step % len(pipeline)], Delayed).command = command
        command = view(pipeline[(step - params.command_delay) % len(pipeline)], Delayed).command
    world.control = _control(params, episode, command)
    world.marker = view(targets[step + 1], Target).position
    if params.disturbances:
        calm(world.external)
        for index in range(params.disturbances):
            blow(params.patterns[index], episode.gusts[index], step, world.external)


@inline
def _control(params: TaskParams, episode: Episode, command: Four) -> Four:
    if params.nominal.ideal:
        return episode.strength * params.nominal.wrench_span * command
    return rotor_speeds(params.nominal, command)


@inline
def sense(params: TaskParams, targets: Floats, episode: Episode, pipeline: Floats) -> None:
    """Makes the observation. Until a delayed measurement has had time to arrive, the first one stands."""
    step, measurement = episode.step, view(episode.observation, Measurement)
    assign(measurement, episode.world.state)
    if params.flaws.present:
        corrupt(params.flaws, measurement, episode.sensor_key, step)
    if params.sensor_delay:
        assign(view(pipeline[step % len(pipeline)], Measurement), measurement)
        assign(measurement, view(pipeline[max(step - params.sensor_delay, 0) % len(pipeline)], Measurement))
    show_target(episode.observation, view(targets[step], Target))


@inline
def conclude(params: TaskParams, targets: Floats, episode: Episode, pipeline: Floats, engine_has_contact: int) -> None:
    """Judges and rewards the state that the engine has reached, and observes it."""
    episode.step += 1
    target = view(targets[episode.step], Target)
    episode.status, cause = judge(params.rules, params.outline, episode.world, target, engine_has_contact)
    episode.cause, episode.reward = episode.cause or cause, 0.0
    state, contacts, factor = episode.world.state, episode.contacts, 1.0
    if params.contacts.present and episode.status != DIVERGED:
        cause = follow_contacts(params.contacts, params.outline, contacts, state)
        if cause:
            episode.status, episode.cause = CRASHED, cause
        factor = contact_factor(params.contacts, contacts, state, target, episode.step)
    if episode.status == FLYING:
        follow_chatter(params.rules, episode.chatter, in_rotor_units(params.nominal, episode.command_change))
        factor *= chatter_factor(params.rules, episode.chatter.charged)
        hanging = state.payload_position.z > params.outline.payload_radius
        episode.reward = factor * reward(params.rules, state, target, hanging)
        if episode.step == params.steps:
            episode.status = OK
    if episode.status != DIVERGED:  # else the state means nothing, and the last observation stands
        sense(params, targets, episode, pipeline)
