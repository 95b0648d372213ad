"""A network trained by PPO that commands the rotors, or the body rates, with no classical controller under it.

It sees errors in the body frame, scaled to about ±1. Its four outputs are changes from a hover in collective thrust,
roll, pitch and yaw, which a fixed linear map spreads over the rotors.
"""

from typing import Annotated

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import any_of, clip, clip_axes, sqrt, where
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Floats, Record, local, view
from mjquad.compiled.rotations import to_body
from mjquad.compiled.vectors import (
    NO_WRENCH,
    STOPPED,
    UP,
    ZERO,
    PerRotor,
    Vec,
    Wrench,
    dot,
    resized,
    smallest,
    torque_of,
    with_torque,
)
from mjquad.control.baseline import Baseline, Learned
from mjquad.control.inner_loops import BODY_RATES, ROTORS
from mjquad.control.nominal import Nominal, hover_wrench, thrust_shares
from mjquad.control.steering import attitude_error, load_hangs, total_mass
from mjquad.control.weights import Trained, refusal_of, run_network, shipped_weights
from mjquad.model.mixer import shares, wrench_of_thrusts
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

_RATE_UNITS = Vec(4.0, 4.0, 1.0)  # rad/s for an output of 1
_MAX_OUTPUT = 4.0  # beyond what the rotors can give
_INTEGRATED_ERROR, _MAX_INTEGRAL, _LEAK = 0.1, 0.1, 0.2  # m, m·s, 1/s
_STAND_INS = {"slung_sine": "slung_load", "slung_turbulence": "slung_load"}  # the same flight in other winds


class Gains(Record):
    """It has none."""


class _Weights(Trained):
    """With the network in view, which Python would otherwise cut off. Only its first `length` elements exist."""

    network: Annotated[Floats, 2**26]


class Memory(Record):
    integral: Vec  # of the position error
    output: Wrench  # the network's latest


class Features(Record):
    """The network's inputs."""

    position_error: Vec
    velocity_error: Vec
    integral: Vec
    attitude_error: Vec
    up: Vec
    angular_velocity: Vec
    rotors: Wrench  # what they give now, in the units of the output
    output: Wrench
    push: Vec  # the specific force that the thrust does not explain
    target_velocity: Vec
    target_acceleration: Vec
    target_jerk: Vec
    target_snap: Vec
    swing: Vec
    swing_rate: Vec


@inline
def _limited(v: Vec, limit: float) -> Vec:
    """The same direction, with a length that levels off at `limit`."""
    return v / sqrt(1.0 + dot(v, v) / (limit * limit))


@inline
def _unit(nominal: Nominal) -> Wrench:
    """The wrench for outputs of 1: each moves a rotor by a quarter of its full thrust."""
    it = nominal.allocation
    return -0.25 / Wrench(smallest(-it.thrust), smallest(it.roll), smallest(it.pitch), smallest(it.yaw))


@inline
def observe(memory: Memory, nominal: Nominal, observation: Observation, preview: Preview, seen: Features) -> None:
    """Fills `seen`, and moves the integral on by a step."""
    q, target = observation.orientation, preview.targets[0]
    offset, speed = (
        observation.target_position - observation.position,
        observation.target_velocity - observation.velocity,
    )
    if nominal.tracks_attitude:
        offset, speed = offset * UP, speed * UP
    change = clip_axes(offset, _INTEGRATED_ERROR) - _LEAK * memory.integral
    memory.integral = clip_axes(memory.integral + nominal.dt * change, _MAX_INTEGRAL)
    seen.position_error = to_body(q, _limited(3.0 * offset, 3.0))
    seen.velocity_error = to_body(q, _limited(speed, 4.0))
    seen.integral = to_body(q, memory.integral * (0.5 / _MAX_INTEGRAL))
    seen.attitude_error = 2.0 * attitude_error(q, target.orientation)
    seen.up = to_body(q, UP) - UP
    seen.angular_velocity = 0.5 * observation.angular_velocity
    thrusts = thrust_shares(nominal, observation.rotor_speed) * nominal.allocation.max_thrust
    wrench = wrench_of_thrusts(nominal.allocation.rotors, thrusts)
    seen.rotors = NO_WRENCH if nominal.ideal else (wrench - hover_wrench(nominal)) / _unit(nominal)
    seen.output = memory.output
    seen.push = _limited(0.3 * (observation.accelerometer - UP * (wrench.thrust / total_mass(nominal))), 3.0)
    seen.target_velocity = to_body(q, target.velocity) / 5.0
    seen.target_acceleration = to_body(q, target.acceleration) / GRAVITY
    seen.target_jerk = to_body(q, target.jerk) / 30.0
    seen.target_snap = to_body(q, _limited(target.snap / 100.0, 3.0))
    seen.swing = seen.swing_rate = ZERO
    hangs = load_hangs(nominal, observation)
    if any_of(hangs):
        hanging = (observation.payload_position - observation.position) / nominal.cable_length
        moving = (observation.payload_velocity - observation.velocity) / nominal.cable_length
        seen.swing = where(hangs, to_body(q, _limited(8.0 * (hanging + UP), 4.0)), ZERO)
        seen.swing_rate = where(hangs, to_body(q, _limited(2.5 * moving, 4.0)), ZERO)


@inline
def respond(memory: Memory, nominal: Nominal, mode: int, output: Wrench) -> PerRotor:
    """The network's output in the units of an action mode."""
    memory.output = output = clip(output, -_MAX_OUTPUT, _MAX_OUTPUT)
    wrench = hover_wrench(nominal) + _unit(nominal) * output
    if mode == BODY_RATES:
        wrench = with_torque(wrench.thrust, _RATE_UNITS * torque_of(output))
    return 2.0 * shares(nominal.allocation, wrench) - 1.0 if mode == ROTORS else resized(wrench, STOPPED)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> PerRotor:
    """The network's output, in the mode that it was trained in."""
    signals, trained = local(Signals), view(gains, _Weights)
    observe(memory, nominal, observation, preview, view(signals, Features))
    run_network(trained, signals)
    return respond(memory, nominal, trained.mode, resized(signals.values, NO_WRENCH))


def _setting(task: Task) -> tuple[object, ...]:
    """What weights are bound to: the vehicle's constants, and the kind of flight."""
    vehicle = task.vehicle.model_dump(exclude={"name", "description"})
    return vehicle, task.plant, task.payload is None, task.reference.tracks


def _preset(task: Task) -> str | None:
    """The weights that were trained on the task of this name, or on its stand-in, if it is still that setting."""
    trained_on = _STAND_INS.get(task.name, task.name)
    for name, weights in shipped_weights("ppo").items():
        if trained_on in weights.tuning["tasks"] and _setting(task) == _setting(load_task(trained_on)):
            return name
    return None


_LEARNED = Learned(((Features.size, 4),), _preset)
PPO = Baseline(
    "A network that commands the rotors, trained by PPO",
    law,
    Gains,
    Memory,
    action="rotors",
    refusal=lambda task: refusal_of("ppo", _LEARNED, task),
    learned=_LEARNED,
)
