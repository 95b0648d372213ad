"""The control step, as stages, on any kind of number. Every interface calls these, around whichever engine it has.

    start    draw → the engine takes up the state → sense
    step     (a controller) → actuate → disturb → the engine sums the forces and integrates → judge and reward → sense

Code here branches on what a task's episodes share, and chooses between states with `where`. `target` is the reference
at the end of the step. `delays` is the episode's delay
buffer: a ring with a row of `Delayed` for each of the latest `tick`s. A tick counts control steps, from any origin.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from mjquad.compiled.jit import call, inline
from mjquad.compiled.maths import any_of, clip, where
from mjquad.compiled.records import Floats, Record, assign, elements, local, view
from mjquad.compiled.rng import fold_in
from mjquad.compiled.vectors import NO_WRENCH, STOPPED, ZERO, Pair, PerRotor, resized, total
from mjquad.control.actions import to_command
from mjquad.control.inner_loops import Integrals
from mjquad.control.nominal import command_for, hover_wrench, in_rotor_units, rotor_speeds, stop_command
from mjquad.model.battery import BatteryParams, load_of, powered, voltage_of
from mjquad.physics.state import CRASHED, DIVERGED, FLYING, OK, EngineHandle, ExternalLoads, Measurement, State, World
from mjquad.sim.compiled_task import TaskParams
from mjquad.tasks import disturbances
from mjquad.tasks.contacts import Contacts, contact_factor, follow_load, follow_vehicle, forget_contacts
from mjquad.tasks.mismatch import Deviations, draw_plant
from mjquad.tasks.plant_change import change_plant
from mjquad.tasks.references import Target
from mjquad.tasks.reward import Chatter, chatter_factor, follow_chatter, position_error, reward
from mjquad.tasks.sensors import Observation, corrupt, show_target
from mjquad.tasks.start import draw_state
from mjquad.tasks.termination import NAN_COMMAND, NO_CAUSE, judge

_PLANT, _START, _DISTURBANCES, _SENSORS, RANGES = range(5)  # what is folded into an episode's key for each
_OBSERVED, _MEASURED = Observation.size, Measurement.size


class Episode(Record):
    """All that changes in flight, but for the delay buffer."""

    world: World
    observation: Observation
    action: PerRotor  # for the next step, in [−1, 1]
    command: PerRotor  # the latest, before any delay
    command_change: PerRotor  # in rotor units
    reward: float
    step: int  # control steps done
    status: int
    cause: int
    chatter: Chatter
    integrals: Integrals  # of the inner loops
    added: ExternalLoads  # by hooks, for the next step
    deviations: Deviations
    sensor_key: int
    seed: int
    number: int  # of this episode among its seed's; the first is 0
    row: int  # in its batch
    contacts: Contacts
    disturbances: Annotated[Sequence[disturbances.DisturbanceState], disturbances.MAX_SOURCES]


class Delayed(Record):
    measurement: Measurement
    command: PerRotor


@inline
def episode_key(seed: int, number: int) -> int:
    """From which an episode draws all that is random."""
    return fold_in(fold_in(0, seed), number)


@inline
def draw(params: TaskParams, target: Target, episode: Episode) -> None:
    """Draws the episode that its seed and number name, with the rotors at trim. Nothing earlier survives."""
    key, world, nominal = episode_key(episode.seed, episode.number), episode.world, params.nominal
    episode.step, episode.status, episode.cause, episode.reward, world.fault = 0, FLYING, NO_CAUSE, 0.0, 0
    episode.chatter.sizes = episode.chatter.squares = episode.chatter.latest_squares = 0.0
    episode.sensor_key, world.standing = fold_in(key, _SENSORS), params.start.standing
    assign(world.plant, params.plant)
    episode.deviations = draw_plant(params.mismatch, world.plant, fold_in(key, _PLANT))
    draw_state(params.start, world.plant, world.state, fold_in(key, _START))
    for index in range(params.disturbance_count):
        disturbances.draw_disturbance(
            params.disturbances[index], episode.disturbances[index], fold_in(key, _DISTURBANCES)
        )
    disturbances.calm(world.external)
    disturbances.calm(episode.added)
    episode.action, episode.integrals.attitude, episode.integrals.velocity = STOPPED, ZERO, ZERO
    if params.contacts.present:
        forget_contacts(params.shape, episode.contacts, world.state)
    episode.command = stop_command(nominal) if params.start.standing else command_for(nominal, hover_wrench(nominal))
    if params.battery.present:
        load = load_of(params.battery, rotor_speeds(nominal, episode.command))
        world.state.charge = params.battery.charge
        world.state.voltage = voltage_of(params.battery, params.battery.charge, load)
    world.control = _control(params, episode, episode.command)
    world.state.rotor_speed = (0.0 if nominal.ideal else 1.0) * world.control
    world.marker = target.position


@inline
def _control(params: TaskParams, episode: Episode, command: PerRotor) -> PerRotor:
    if params.nominal.ideal:
        strength = 1.0 + episode.deviations.thrust
        return resized(strength * params.nominal.wrench_span * resized(command, NO_WRENCH), command)
    speeds = rotor_speeds(params.nominal, command)
    return powered(params.battery, episode.world.state.voltage, speeds) if params.battery.present else speeds


@inline
def discharge(battery: BatteryParams, state: State) -> None:
    """Takes one control step's charge, and sets the voltage that holds over the next."""
    load = load_of(battery, state.rotor_speed)
    state.charge = state.charge - battery.drain * load
    state.voltage = voltage_of(battery, state.charge, load)


@inline
def _measure(params: TaskParams, target: Target, episode: Episode) -> None:
    measurement = view(episode.observation, Measurement)
    assign(measurement, episode.world.state)
    if params.sensors.count:
        corrupt(params.sensors, measurement, episode.sensor_key, episode.step)
    show_target(episode.observation, target)


@inline
def sense_first(params: TaskParams, target: Target, episode: Episode, delays: Floats) -> None:
    """Makes the first observation. It and the first command fill the delay buffer, until later ones arrive."""
    _measure(params, target, episode)
    for index in range(len(delays)):
        row = view(delays[index], Delayed, episode)
        assign(row.measurement, episode.observation)
        row.command = episode.command


@inline
def _row(delays: Floats, tick: int, episode: Episode) -> Delayed:
    return view(delays[tick % len(delays)], Delayed, episode)


@inline
def _copy_where(condition: bool, source: Floats, target: Floats) -> None:
    for index in range(len(target)):
        target[index] = where(condition, source[index], target[index])


@inline
def sense(params: TaskParams, target: Target, episode: Episode, delays: Floats, tick: int) -> None:
    """Makes the observation."""
    _measure(params, target, episode)
    delay, seen = params.sensor_delay, episode.observation
    if delay.steps or delay.varies:
        assign(_row(delays, tick, episode).measurement, seen)
        assign(seen, _row(delays, tick - delay.steps, episode).measurement)
        for lag in range(1, len(delays) * delay.varies):
            earlier = _row(delays, tick - lag, episode).measurement
            _copy_where(delay.drawn == lag, elements(earlier, 0, _MEASURED), elements(seen, 0, _MEASURED))


@inline
def actuate(params: TaskParams, episode: Episode, delays: Floats, tick: int, mode: int) -> None:
    """Sets the engine's control from the episode's action, which is clipped to [−1, 1]."""
    world, nominal, before = episode.world, params.nominal, episode.command
    episode.action = action = clip(episode.action, -1.0, 1.0)
    command = to_command(nominal, mode, action, episode.observation, episode.integrals)
    sound = abs(total(command)) <= 8.0
    if any_of(where(sound, False, True)):  # a compiled controller gave NaN, which MuJoCo would take for zero
        command, world.fault = where(sound, command, before), where(sound, world.fault, DIVERGED)
        episode.cause = where(sound, NO_CAUSE, NAN_COMMAND)
    if params.contacts.lands:
        command = where(episode.contacts.landed > 0.0, stop_command(nominal), command)
        before = where(episode.contacts.landed > 0.0, command, before)
    episode.command, episode.command_change = command, in_rotor_units(nominal, command - before)
    delay = params.command_delay
    if delay.steps or delay.varies:
        _row(delays, tick, episode).command = command
        command = _row(delays, tick - delay.steps, episode).command
        for lag in range(1, len(delays) * delay.varies):  # between whole steps, it blends the two on either side
            share, earlier = clip(delay.drawn + 1.0 - lag, 0.0, 1.0), _row(delays, tick - lag, episode).command
            command = (1.0 - share) * command + share * earlier
    world.control = _control(params, episode, command)


@inline
def disturb(params: TaskParams, episode: Episode) -> None:
    """Sets the loads that act from outside over the next control step."""
    if params.hooked:
        assign(episode.world.external, episode.added)
    elif params.disturbance_count:
        disturbances.calm(episode.world.external)
    for index in range(params.disturbance_count):
        disturbances.apply(
            params.disturbances[index], episode.disturbances[index], episode.step, episode.world.external
        )


@inline
def score(params: TaskParams, target: Target, episode: Episode, has_contact: int) -> None:
    """Judges and rewards the state that the engine has reached."""
    state, contacts, shape = episode.world.state, episode.contacts, params.shape
    offset = position_error(params.tracking, state.position, state.payload_position, target.position)
    status, cause = judge(params.limits, shape, episode.world, offset, has_contact)
    follow_chatter(params.reward, episode.chatter, episode.command_change)
    factor, swing = chatter_factor(params.reward, episode.chatter.charged), Pair(0.0, 0.0)
    if shape.slung:  # a load on the ground does not swing
        swing = where(state.payload_position.z > shape.payload_radius, state.swing, swing)
    if params.contacts.present:
        hit = follow_vehicle(params.contacts, shape, contacts, state)
        if params.contacts.delivers:
            hit = follow_load(params.contacts, shape, contacts, state, hit)
        hit = where(status == DIVERGED, NO_CAUSE, hit)
        status, cause = where(hit == NO_CAUSE, status, CRASHED), where(hit == NO_CAUSE, cause, hit)
        factor = factor * contact_factor(params.contacts, shape, contacts, state, target, episode.step)
    episode.reward = where(status == FLYING, factor * reward(params.reward, offset, state, target, swing), 0.0)
    episode.status = where(status == FLYING, where(episode.step == params.steps, OK, FLYING), status)
    episode.cause = where(episode.cause == NO_CAUSE, cause, episode.cause)


@inline
def before_physics(params: TaskParams, target: Target, episode: Episode, delays: Floats, tick: int, mode: int) -> None:
    """The first half of `step`, for an interface that advances the engine itself."""
    actuate(params, episode, delays, tick, mode)
    disturb(params, episode)
    episode.step = episode.step + 1
    episode.world.marker = target.position


@inline
def after_physics(
    params: TaskParams, target: Target, episode: Episode, delays: Floats, tick: int, has_contact: int
) -> None:
    """The second half. A state that has diverged means nothing, so there the last observation stands."""
    last = local(Observation, episode)
    if params.battery.present:
        discharge(params.battery, episode.world.state)
    score(params, target, episode, has_contact)
    if params.change.present:
        change_plant(params.change, episode.world.plant, episode.step)
    diverged = episode.status == DIVERGED
    if any_of(diverged):
        assign(last, episode.observation)
    sense(params, target, episode, delays, tick + 1)
    if any_of(diverged):
        _copy_where(diverged, elements(last, 0, _OBSERVED), elements(episode.observation, 0, _OBSERVED))


@inline
def advance_by_address(engine: EngineHandle, world: World, steps: int) -> None:
    """The `advance` of one float64 episode, on either engine."""
    call(engine.advance, (engine, world, steps), None)


@inline
def step(
    params: TaskParams,
    target: Target,
    episode: Episode,
    delays: Floats,
    tick: int,
    mode: int,
    engine: Any,
    advance: Callable[[Any, World, int], None],
) -> None:
    """One control step with the episode's action, which is of `mode`. `advance(engine, world, steps)` integrates."""
    before_physics(params, target, episode, delays, tick, mode)
    advance(engine, episode.world, params.substeps)
    after_physics(params, target, episode, delays, tick, engine.contact)
