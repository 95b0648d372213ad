"""The second engine: the generated equations under the same force laws as MuJoCo's plugins.

It has no ground and no slack cable. An episode that reaches either ends with a status that says so.
"""

import functools
import math
from typing import Any, NamedTuple

from mjquad.compiled.jit import callback, inline
from mjquad.compiled.records import Record, view
from mjquad.compiled.rotations import normalised, to_body, to_world, wrap
from mjquad.compiled.vectors import IDLE, UP, ZERO, Four, Pair, Quat, Vec, cross
from mjquad.kane import generated_rates
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY
from mjquad.physics import forces
from mjquad.physics.geometry import cable_motion, hang_payload
from mjquad.physics.ground_effect import GroundEffectParams, extra_thrust, ground_effect_params
from mjquad.physics.state import ADVANCE, Plant, Status, World

_SLACK, _SINGULAR = Status.SLACK.value, Status.SINGULAR.value
_MAX_BETA = math.acos(0.1)  # α turns 1 / cos β times as fast as the cable does


class Motion(NamedTuple):
    """The state that is integrated, or its rate."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec
    swing: Pair
    swing_rate: Pair
    rotor_speed: Four


class _Handle(Record):
    timestep: float
    effect: GroundEffectParams


@inline
def parameters(plant: Plant) -> tuple[float, ...]:
    """As the generated functions take them."""
    (jx, jy, jz), (rx, ry, rz) = plant.inertia, plant.hook
    return GRAVITY, plant.mass, jx, jy, jz, plant.payload_mass, plant.cable_length, rx, ry, rz


@inline
def loads(world: World, motion: Motion) -> tuple[Four, Vec, Vec, float]:
    """The wrench, the outside forces on the vehicle and on the payload, and the rotors' angular momentum."""
    plant, around, speed = world.plant, world.external, motion.rotor_speed
    wrench = world.control if plant.ideal else forces.rotor_wrench(plant, around, speed)
    torque = forces.outside_torque(plant, around, motion.angular_velocity)
    force = forces.outside_force(plant, around, motion.orientation, motion.velocity, speed)
    pull = ZERO
    if plant.payload_mass > 0.0:
        at_hook = motion.velocity + to_world(motion.orientation, cross(motion.angular_velocity, plant.hook))
        velocity = at_hook + plant.cable_length * cable_motion(motion.swing, motion.swing_rate)[1]
        pull = forces.payload_force(plant, around, velocity)
    return wrench + Four(0.0, torque.x, torque.y, torque.z), force, pull, forces.rotor_momentum(plant, speed)


@inline
def accelerations(world: World, motion: Motion, extra: float) -> tuple[Vec, Vec, Pair, float]:
    """Linear, angular and swing, and the cable's tension, with the thrust raised by the fraction `extra`."""
    plant, (_, _, q, omega, swing, rate, _) = world.plant, motion
    wrench, force, pull, momentum = loads(world, motion)
    wrench *= Four(1.0 + extra, 1.0, 1.0, 1.0)
    if plant.payload_mass == 0.0:
        return generated_rates.free(q, omega, swing, rate, wrench, force, pull, momentum, parameters(plant))
    if plant.hook.x == 0.0 and plant.hook.y == 0.0 and plant.hook.z == 0.0:
        return generated_rates.centred(q, omega, swing, rate, wrench, force, pull, momentum, parameters(plant))
    return generated_rates.slung(q, omega, swing, rate, wrench, force, pull, momentum, parameters(plant))


@inline
def rates(world: World, motion: Motion, extra: float) -> tuple[Motion, float]:
    """The rate of the whole state, and the tension."""
    linear, angular, swinging, tension = accelerations(world, motion, extra)
    turning = generated_rates.orientation_rate(motion.orientation, motion.angular_velocity)
    spinning = IDLE if world.plant.ideal else (world.control - motion.rotor_speed) / world.plant.time_constant
    return Motion(motion.velocity, linear, turning, angular, motion.swing_rate, swinging, spinning), tension


@inline
def motion_of(world: World) -> Motion:
    s = world.state
    return Motion(s.position, s.velocity, s.orientation, s.angular_velocity, s.swing, s.swing_rate, s.rotor_speed)


@inline
def _store(world: World, motion: Motion, linear: Vec, tension: float) -> None:
    state = world.state
    state.position, state.velocity, state.orientation = motion.position, motion.velocity, normalised(motion.orientation)
    state.angular_velocity, state.rotor_speed = motion.angular_velocity, motion.rotor_speed
    state.accelerometer = to_body(state.orientation, linear + GRAVITY * UP)
    if world.plant.payload_mass > 0.0:
        state.swing, state.swing_rate = Pair(wrap(motion.swing.x), motion.swing.y), motion.swing_rate
        state.tension = tension
        hang_payload(world.plant, state)


@inline
def _check_cable(world: World, swing: Pair, tension: float) -> None:
    if tension < 0.0 or abs(swing.y) > _MAX_BETA:
        world.fault = world.fault or (_SLACK if tension < 0.0 else _SINGULAR)


def _advance_leapfrog(address: int, world: World, steps: int) -> None:
    """Speeds first and then coordinates, with the rotors' lag taken exactly: MuJoCo's order, at one evaluation a step.

    Gyroscopic and centripetal terms see the speeds half a step on. Taken at the old speeds they would add energy.
    """
    h, effect = view(address, _Handle).timestep, view(address, _Handle).effect
    position, velocity, q, omega, swing, rate, speed = motion_of(world)
    angular, swinging = (world.turning, world.swinging) if steps else (ZERO, Pair(0.0, 0.0))
    catch_up = 0.0 if world.plant.ideal else 1.0 - math.exp(-h / world.plant.time_constant)
    for step in range(steps + 1):
        lead = 0.5 * h if step < steps else 0.0
        motion = Motion(position, velocity, q, omega + lead * angular, swing, rate + lead * swinging, speed)
        linear, angular, swinging, tension = accelerations(world, motion, extra_thrust(effect, position.z, q, speed))
        _check_cable(world, swing, tension)
        if step == steps:
            world.turning, world.swinging = angular, swinging
            _store(world, motion, linear, tension)
            return
        velocity, omega, rate = velocity + h * linear, omega + h * angular, rate + h * swinging
        position, swing = position + h * velocity, swing + h * rate
        q += h * generated_rates.orientation_rate(q, omega)
        q *= 1.5 - 0.5 * (q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z)  # one Newton step to unit length
        speed += catch_up * (world.control - speed)


@inline
def moved(a: Motion, h: float, b: Motion) -> Motion:
    return Motion(
        a.position + h * b.position,
        a.velocity + h * b.velocity,
        a.orientation + h * b.orientation,
        a.angular_velocity + h * b.angular_velocity,
        a.swing + h * b.swing,
        a.swing_rate + h * b.swing_rate,
        a.rotor_speed + h * b.rotor_speed,
    )


def _advance_rk4(address: int, world: World, steps: int) -> None:
    h, effect = view(address, _Handle).timestep, view(address, _Handle).effect
    start = trial = summed = motion_of(world)
    for evaluation in range(4 * steps + 1):
        stage = evaluation % 4
        position, velocity, q, omega, swing, swing_rate, speed = trial
        trial = Motion(position, velocity, normalised(q), omega, swing, swing_rate, speed)
        rate, tension = rates(world, trial, extra_thrust(effect, position.z, trial.orientation, speed))
        if stage == 0:
            start = summed = trial
            _check_cable(world, swing, tension)
            _store(world, trial, rate.velocity, tension)
        summed = moved(summed, h / (3.0 if 0 < stage < 3 else 6.0), rate)
        trial = summed if stage == 3 else moved(start, h if stage == 2 else 0.5 * h, rate)


@functools.cache
def _compiled_advance(integrator: str) -> Any:
    return callback(_advance_rk4 if integrator == "rk4" else _advance_leapfrog, ADVANCE)


class KaneEngine:
    """All of its state is in the `World`, so one engine moves any number of them."""

    contact = False

    def __init__(self, scene: Scene) -> None:
        self._scene, self.handle = scene, _Handle(timestep=scene.timestep, effect=ground_effect_params(scene))
        self.advance: int = _compiled_advance(scene.integrator).address

    def start(self, world: World) -> None:
        """There is nothing to take up."""

    def __reduce__(self) -> tuple[Any, ...]:
        return KaneEngine, (self._scene,)
