"""The second engine: the generated equations under the same force laws as MuJoCo's plugins, on any kind of number.

It has no ground and no slack cable. An episode that reaches either ends with a status that says so.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from mjquad.compiled.jit import callback, inline
from mjquad.compiled.layouts import Layout, laid_out
from mjquad.compiled.maths import any_of, exp, minimum, where
from mjquad.compiled.records import view
from mjquad.compiled.rotations import body_up, normalised, to_body, to_world
from mjquad.compiled.vectors import NO_WRENCH, UP, ZERO, PerRotor, Quat, Vec, cross, dot, norm, resized, torque_of
from mjquad.kane import generated_rates
from mjquad.model.episodes import cached, is_set
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.forces import Loads, total_loads
from mjquad.physics.geometry import cable_motion, hang_payload, measure_swing
from mjquad.physics.ground_effect import GroundEffectParams, extra_thrust, ground_effect_params
from mjquad.physics.state import ADVANCE, SLACK, Airframe, EngineHandle, ExternalLoads, Plant, World, airframe_of


class Motion(NamedTuple):
    """The state that is integrated, or its rate. `cable` is the unit vector from the hook to the payload."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec
    cable: Vec
    cable_rate: Vec
    rotor_speed: PerRotor


class KaneModel(EngineHandle):
    """The engine's constants."""

    timestep: float
    hooked: int  # whether the hook is off the centre of mass
    airframe: Airframe
    ground: GroundEffectParams


@cached
def kane_model(scene: Scene) -> KaneModel:
    """The engine's constants for a scene."""
    return KaneModel(
        timestep=scene.timestep,
        hooked=is_set(*scene.vehicle.hook_offset),
        airframe=airframe_of(scene),
        ground=ground_effect_params(scene),
    )


@inline
def loads_on(model: KaneModel, plant: Plant, external: ExternalLoads, motion: Motion, control: Any) -> Loads:
    """`control` is the speed that each rotor runs toward, or the wrench that drives the ideal plant."""
    position, velocity, q, omega, _, cable_rate, speed = motion
    ground_effect, payload_velocity = 0.0, velocity
    if model.ground.law and any_of(position.z < model.ground.ceiling):
        ground_effect = extra_thrust(model.ground, position.z, q, speed)
    if model.airframe.slung:
        payload_velocity += plant.cable_length * cable_rate
        if model.hooked:
            payload_velocity += to_world(q, cross(omega, plant.hook))
    force, torque, pull = total_loads(
        model.airframe,
        plant,
        external,
        q,
        velocity,
        omega,
        payload_velocity,
        speed,
        resized(control, speed),
        ground_effect,
    )
    if model.airframe.ideal:
        drive = resized(control, NO_WRENCH)
        force, torque = force + drive.thrust * body_up(q), torque + torque_of(drive)
    return Loads(force, torque, pull)


@inline
def accelerations(model: KaneModel, plant: Plant, motion: Motion, loads: Loads) -> tuple[Vec, Vec, Vec, float]:
    """Linear, angular and of the cable's direction, and the cable's tension."""
    rigid = (
        motion.angular_velocity,
        loads.force,
        loads.torque,
        GRAVITY,
        plant.mass,
        plant.inertia,
        plant.inverse_inertia,
    )
    if not model.airframe.slung:
        return generated_rates.free(*rigid)
    cable = (motion.cable, motion.cable_rate, loads.payload_force, plant.payload_mass, plant.cable_length, plant.hook)
    arguments = rigid + (motion.orientation,) + cable
    return generated_rates.slung(*arguments) if model.hooked else generated_rates.centred(*arguments)


@inline
def _evaluate(model: KaneModel, world: World, motion: Motion) -> tuple[Vec, Vec, Vec, float]:
    loads = loads_on(model, world.plant, world.external, motion, world.control)
    return accelerations(model, world.plant, motion, loads)


@inline
def _motion_of(model: KaneModel, world: World) -> Motion:
    s, cable, cable_rate = world.state, ZERO, ZERO
    if model.airframe.slung:
        cable, cable_rate = world.cable, world.cable_rate
    return Motion(s.position, s.velocity, s.orientation, s.angular_velocity, cable, cable_rate, s.rotor_speed)


@inline
def _store(
    model: KaneModel, world: World, motion: Motion, linear: Vec, tension: float, least: float, finish: bool
) -> None:
    """`least` is the lowest tension since the last call."""
    state = world.state
    state.position, state.velocity, state.orientation = motion.position, motion.velocity, motion.orientation
    if finish:
        state.orientation = normalised(motion.orientation)
    state.angular_velocity, state.rotor_speed = motion.angular_velocity, motion.rotor_speed
    state.accelerometer = to_body(state.orientation, linear + GRAVITY * UP)
    if model.airframe.slung:
        world.cable, world.cable_rate, state.tension = motion.cable, motion.cable_rate, tension
        world.fault = where(world.fault, world.fault, where(least < 0.0, SLACK, 0))
        hang_payload(world.plant, state, motion.cable, motion.cable_rate)
        measure_swing(state, motion.cable, motion.cable_rate)


@inline
def take_up(model: KaneModel, world: World) -> None:
    """Readies a state that was set from outside. Advancing by no steps then gives its accelerations."""
    world.catch_up = 0.0 if model.airframe.ideal else 1.0 - exp(-model.timestep / world.plant.time_constant)
    world.cable, world.cable_rate = cable_motion(world.state.swing, world.state.swing_rate)


@inline
def advance_leapfrog(model: KaneModel, world: World, steps: int, finish: bool = True) -> None:
    """Speeds first and then coordinates, with the rotors' lag taken exactly: MuJoCo's order, at one evaluation a step.

    Gyroscopic and centripetal terms see the speeds half a step on. Taken at the old speeds they would add energy.
    Without `finish` it stops short of the last evaluation, and the next call goes on as if there had been no break.
    """
    h, least, slung = model.timestep, 1.0, model.airframe.slung
    position, velocity, q, omega, n, n_rate, speed = _motion_of(model, world)
    linear, angular, bending, tension = ZERO, world.angular_acceleration, ZERO, 0.0
    if slung:
        bending = world.cable_acceleration
    for step in range(steps + finish):
        motion = Motion(position, velocity, q, omega, n, n_rate, speed)
        if step < steps:
            motion = Motion(position, velocity, q, omega + 0.5 * h * angular, n, n_rate + 0.5 * h * bending, speed)
        linear, angular, bending, tension = _evaluate(model, world, motion)
        least = minimum(least, tension)
        if step == steps:
            break
        velocity, omega = velocity + h * linear, omega + h * angular
        position += h * velocity
        q += h * generated_rates.orientation_rate(q, omega)
        q *= 1.5 - 0.5 * (q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z)  # one Newton step to unit length
        speed += world.catch_up * (world.control - speed)
        if slung:  # the direction and its rate turn together, along a great circle
            n_rate += h * bending
            n_rate -= dot(n_rate, n) * n
            n, n_rate = n + h * n_rate, n_rate - h * dot(n_rate, n_rate) * n
            shortening = 1.5 - 0.5 * dot(n, n)
            n, n_rate = shortening * n, shortening * n_rate
    world.angular_acceleration = angular
    if slung:
        world.cable_acceleration = bending
    _store(model, world, Motion(position, velocity, q, omega, n, n_rate, speed), linear, tension, least, finish)


@inline
def _moved(a: Motion, h: float, b: Motion) -> Motion:
    return Motion(
        a.position + h * b.position,
        a.velocity + h * b.velocity,
        a.orientation + h * b.orientation,
        a.angular_velocity + h * b.angular_velocity,
        a.cable + h * b.cable,
        a.cable_rate + h * b.cable_rate,
        a.rotor_speed + h * b.rotor_speed,
    )


@inline
def advance_rk4(model: KaneModel, world: World, steps: int, finish: bool = True) -> None:
    """The classical Runge-Kutta method, with the attitude and the cable put back to unit length at each stage."""
    h, least = model.timestep, 1.0
    start = trial = summed = _motion_of(model, world)
    for evaluation in range(4 * steps + 1):
        stage = evaluation % 4
        position, velocity, q, omega, n, n_rate, speed = trial
        if model.airframe.slung:
            n /= norm(n)
            n_rate -= dot(n_rate, n) * n
        trial = Motion(position, velocity, normalised(q), omega, n, n_rate, speed)
        linear, angular, bending, tension = _evaluate(model, world, trial)
        if stage == 0:
            start, summed, least = trial, trial, minimum(least, tension)
        if evaluation == 4 * steps:
            _store(model, world, trial, linear, tension, least, finish)
        spin = generated_rates.orientation_rate(trial.orientation, omega)
        lag = (1.0 - model.airframe.ideal) * (world.control - speed) / world.plant.time_constant
        rate = Motion(velocity, linear, spin, angular, n_rate, bending, lag)
        summed = _moved(summed, h / (3.0 if 0 < stage < 3 else 6.0), rate)
        trial = summed if stage == 3 else _moved(start, h if stage == 2 else 0.5 * h, rate)


INTEGRATORS: dict[str, Callable[..., None]] = {"implicitfast": advance_leapfrog, "rk4": advance_rk4}


@functools.cache
def _compiled_advance(integrator: str, layout: Layout) -> Any:
    integrate, model_kind, world_kind = INTEGRATORS[integrator], laid_out(KaneModel, layout), laid_out(World, layout)

    def advance(address: int, world_address: int, steps: int) -> None:
        model, world = view(address, model_kind), view(world_address, world_kind)
        if not steps:
            take_up(model, world)
        integrate(model, world, steps)

    return callback(advance, ADVANCE, (integrator, layout))


class KaneEngine:
    """All of its state is in the `World`, so one engine moves any number of them."""

    def __init__(self, scene: Scene, model: KaneModel | None = None) -> None:
        self._scene, self.handle = scene, (model or kane_model(scene.scene())).copy()
        self.handle.advance = _compiled_advance(scene.integrator, Layout(quad=scene.vehicle.rotors.count == 4)).address

    def start(self, world: World) -> None:
        """There is nothing to take up."""

    def reshaped(self, scene: Scene, kane_model: KaneModel) -> "KaneEngine":
        return KaneEngine(scene, kane_model)

    def __reduce__(self) -> tuple[Any, ...]:
        return KaneEngine, (self._scene, self.handle)
