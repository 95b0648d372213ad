"""Wind, forces, torques and rotor faults: steps, sines and random processes, each with its own random key."""

import math
import zlib
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import any_of, cos, floor, maximum, signed, sin, where
from mjquad.compiled.records import Floats, Record
from mjquad.compiled.rng import fold_in, normal_vec, uniform
from mjquad.compiled.vectors import MAX_ROTORS, STOPPED, ZERO, Pair, PerRotor, Vec, resized
from mjquad.model.episodes import either, is_set, joined, parts
from mjquad.model.spec import LOWER, PERCENT, SECONDS, THREE, NonNegative, Positive, Radians, Spec, Time, Triple
from mjquad.physics.state import ExternalLoads

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

MAX_DISTURBANCES = 8
MAX_SOURCES = MAX_DISTURBANCES + 3  # and the steady wind, the turbulence and the rotor fault
_NUMBERS = PerRotor(*map(float, range(1, MAX_ROTORS + 1)))
_WIND, _VEHICLE, _PAYLOAD, _TORQUE, _ROTOR = range(5)
_STEP, _SINE, _RANDOM, _DRYDEN = range(4)
_ACTS_ON = ("wind", "vehicle", "payload", "torque")
_SHAPES = ("step", "sine", "random")
_ROOT3 = math.sqrt(3.0)
# Dryden's filters are 1 / (1 + τs) along the wind, and (1 + √3 τs) / (1 + τs)² across it and up. With `noise` the
# first lag's output and `lagged` the second's, these weights give each unit variance.
_NOISE_WEIGHT = Vec(1.0, _ROOT3 / math.sqrt(2.0), _ROOT3 / math.sqrt(2.0))
_LAGGED_WEIGHT = Vec(0.0, (1.0 - _ROOT3) / math.sqrt(2.0), (1.0 - _ROOT3) / math.sqrt(2.0))


class Disturbance(Spec):
    # wind is in m/s and torque in N·m. vehicle and payload are forces, in N for each kg of that body's nominal mass.
    acts_on: Annotated[Literal["wind", "vehicle", "payload", "torque"], LOWER]
    shape: Annotated[Literal["step", "sine", "random"], LOWER] = "step"
    amplitude: Triple  # the standard deviation, if random
    onset: Time = 0.0
    duration: Annotated[Positive, SECONDS] | None = None  # to the end unless given
    period: Positive = 2 * math.pi  # of a sine
    time_constant: NonNegative = 1.0  # of a random one; zero is white noise, drawn anew each control step
    onset_spread: NonNegative = 0.0  # a seed moves the onset by up to this, either way
    any_direction: bool = False  # a seed turns the amplitude about the vertical


class Wind(Spec):
    """Steady wind and Dryden turbulence. Both act through airspeed, on the vehicle and on the payload."""

    speed: Annotated[NonNegative, Field(le=100)] = 0.0
    direction: Radians | None = None  # that it blows toward, from x; a seed draws it unless given
    turbulence: Annotated[NonNegative, Field(le=100)] = 0.0  # the standard deviation along and across the wind, m/s
    # Along, across and up. The defaults are those of MIL-F-8785C at 6 m (20 ft).
    vertical_ratio: NonNegative = 0.518
    scale_lengths: Annotated[tuple[Positive, Positive, Positive], THREE] = (43.8, 43.8, 6.1)
    airspeed: Positive | None = None  # at which eddies pass; the wind's speed, and at least 3 m/s, unless given


class RotorFault(Spec):
    """One rotor loses part of its thrust, and of its reaction torque, for the rest of the flight."""

    loss: Annotated[NonNegative, PERCENT, Field(le=1)] = 0.0
    rotor: Annotated[int, Field(ge=1, le=MAX_ROTORS)] | None = None  # drawn unless given; with randomize=false, 1
    onset: Time = 0.0
    onset_spread: NonNegative = 0.0


class DisturbanceParams(Record):
    """A disturbance as the task declares it, with time in control steps and force in newtons."""

    present: int
    acts_on: int
    shape: int
    label: int  # its name's hash, so that adding another leaves its draws alone
    amplitude: Vec
    onset: float
    onset_spread: float
    length: float
    direction: float  # the angle that it is turned by about the vertical
    turn: float  # the most that a seed adds to that
    rotor: int  # 0 for a seed to choose
    rotor_count: int
    frequency: float  # rad a step
    # Two like lags in series, stepped exactly, so that their statistics do not depend on the control rate.
    memory: Vec
    coupling: Vec
    fresh: Vec  # the Cholesky factor of the noise that one step adds
    fresh_shared: Vec
    fresh_lagged: Vec


class DisturbanceState(Record):
    """One episode's draws for a disturbance, and the state of its filters."""

    key: int
    onset: int  # a control step
    rotor: float
    heading: Pair  # the cosine and sine of the angle that it is turned by
    noise: Vec  # of unit variance
    lagged: Vec


def source_names(task: "Task") -> list[str]:
    """What fills each slot of `disturbance_params`."""
    return [*(f"disturbances.{name}" for name in task.disturbances), "wind", "wind", "rotor_fault"]


def disturbance_params(task: "Task") -> list[DisturbanceParams]:
    """The constants of each source of wind, force, torque or rotor loss. A source keeps its slot if others are off."""
    every = [_params_of(f"disturbances.{name}", disturbance, task) for name, disturbance in task.disturbances.items()]
    wind, fault, off = task.wind, task.rotor_fault, DisturbanceParams()
    gusts = wind.turbulence, wind.turbulence, wind.vertical_ratio * wind.turbulence
    for shape, amplitude in ((_STEP, (wind.speed, 0.0, 0.0)), (_DRYDEN, gusts)):
        if is_set(amplitude[0]):  # one name for both, so that a seed turns them together
            passing = task.dt * either(wind.airspeed, np.maximum(wind.speed, 3.0))
            own = _lags(np.expand_dims(passing, -1) / wind.scale_lengths) if shape == _DRYDEN else {}
            own |= {"shape": shape, "direction": either(wind.direction, 0.0)}
            blowing = _source(amplitude=joined(*amplitude), any_direction=wind.direction is None)
        every.append(_params_of("wind", blowing, task, **own) if is_set(amplitude[0]) else off)
    if is_set(fault.loss):
        loss = _source(amplitude=joined(fault.loss, 0.0, 0.0), onset=fault.onset, onset_spread=fault.onset_spread)
        rotor = fault.rotor or (0 if task.randomize else 1)
        every.append(_params_of("rotor_fault", loss, task, acts_on=_ROTOR, rotor=rotor))
    while every and every[-1] is off:
        every.pop()
    return every


def _source(**fields: Any) -> Disturbance:
    return Disturbance.model_construct(acts_on="wind", **fields)


def _params_of(name: str, disturbance: Disturbance, task: "Task", **own: Any) -> DisturbanceParams:
    masses = {"vehicle": task.vehicle.mass, "payload": task.payload.mass if task.payload else 0.0}
    step = task.dt / np.maximum(disturbance.time_constant, 1e-3 * task.dt)
    fields = {
        "acts_on": _ACTS_ON.index(disturbance.acts_on),
        "shape": _SHAPES.index(disturbance.shape),
        "label": zlib.crc32(name.encode()),
        "amplitude": Vec(*parts(disturbance.amplitude)) * masses.get(disturbance.acts_on, 1.0),
        "onset": disturbance.onset / task.dt,
        "onset_spread": task.randomize * disturbance.onset_spread / task.dt,
        "length": np.maximum(1, np.round(either(disturbance.duration, math.inf) / task.dt)),
        "turn": math.pi * (task.randomize and disturbance.any_direction),
        "rotor_count": task.vehicle.rotors.count,
        "frequency": 2 * math.pi * task.dt / disturbance.period,
    }
    return DisturbanceParams(present=1, **fields | _lags(joined(step, step, step)) | own)


def _lags(ratio: Floats) -> dict[str, Any]:
    """For a step of `ratio` time constants: Φ = e⁻ʳ [[1, 0], [r, 1]], P = [[1, ½], [½, ½]] and Q = P − Φ P Φᵀ."""
    kept = np.exp(-2 * ratio)
    fresh = np.sqrt(-np.expm1(-2 * ratio))
    shared = (0.5 - kept * (0.5 + ratio)) / fresh
    lagged = np.sqrt(np.maximum(0.5 - kept * (0.5 + ratio + ratio**2) - shared**2, 0.0))
    return {"memory": np.exp(-ratio), "coupling": ratio, "fresh": fresh, "fresh_shared": shared, "fresh_lagged": lagged}


@inline
def draw_disturbance(params: DisturbanceParams, state: DisturbanceState, key: int) -> None:
    """Draws what an episode's seed decides of one source."""
    if not params.present:
        return
    key = fold_in(key, params.label)
    angle = params.direction + params.turn * uniform(key, 0)
    state.heading = Pair(cos(angle), sin(angle))
    state.onset = signed(maximum(floor(params.onset + params.onset_spread * uniform(key, 1) + 0.5), 0.0))
    state.rotor = 1.0 * (params.rotor or 1 + (fold_in(key, 2) & 0xFFFFFFFF) % params.rotor_count)
    state.key = fold_in(key, 9)
    if params.shape >= _RANDOM:  # it starts in its steady state
        state.noise = normal_vec(key, 1)
        state.lagged = 0.5 * (state.noise + normal_vec(key, 2))


@inline
def _filtered_noise(params: DisturbanceParams, state: DisturbanceState, age: int) -> Vec:
    """The next value of a process of unit variance: Ornstein and Uhlenbeck's, or Dryden's. It waits for age 0."""
    draw, before = normal_vec(state.key, 2 * age), state.noise
    state.noise = where(age < 0, before, params.memory * before + params.fresh * draw)
    if params.shape == _RANDOM:
        return state.noise
    fresh = params.fresh_shared * draw + params.fresh_lagged * normal_vec(state.key, 2 * age + 1)
    state.lagged = where(age < 0, state.lagged, params.memory * (state.lagged + params.coupling * before) + fresh)
    return _NOISE_WEIGHT * state.noise + _LAGGED_WEIGHT * state.lagged


@inline
def apply(params: DisturbanceParams, state: DisturbanceState, step: int, external: ExternalLoads) -> None:
    """Adds what the disturbance does during control step `step`. Call it once for each step, in order."""
    if not params.present:
        return
    age = step - state.onset
    acting = where(age < 0, 0.0, where(age < params.length, 1.0, 0.0))
    if not any_of(acting > 0.0):
        return
    value = acting * params.amplitude
    if params.shape == _SINE:
        value = value * sin(params.frequency * (age + 0.5))  # at the middle of the step that it is held for
    elif params.shape >= _RANDOM:
        value = value * _filtered_noise(params, state, age)
    cosine, sine = state.heading
    value = Vec(cosine * value.x - sine * value.y, sine * value.x + cosine * value.y, value.z)
    if params.acts_on == _WIND:
        external.wind += value
    elif params.acts_on == _VEHICLE:
        external.force += value
    elif params.acts_on == _PAYLOAD:
        external.payload_force += value
    elif params.acts_on == _TORQUE:
        external.torque += value
    else:
        external.rotor_loss = value.x * maximum(1.0 - abs(resized(_NUMBERS, external.rotor_loss) - state.rotor), 0.0)


@inline
def calm(external: ExternalLoads) -> None:
    """Clears the external loads."""
    external.wind = external.force = external.payload_force = external.torque = ZERO
    external.rotor_loss = resized(STOPPED, external.rotor_loss)
