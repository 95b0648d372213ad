"""Wind, forces, torques and rotor faults: steps, sines and random processes, each on its own stream of chance."""

import math
import zlib

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rng import normal_vec, stream, uniform
from mjquad.compiled.vectors import IDLE, ZERO, Four, Pair, Vec
from mjquad.physics.state import ExternalLoads
from mjquad.tasks.parts import Disturbance
from mjquad.tasks.spec import MAX_DISTURBANCES, Task

MAX_PATTERNS = MAX_DISTURBANCES + 3  # and the steady wind, the turbulence and the rotor fault
_WIND, _VEHICLE, _PAYLOAD, _TORQUE, _ROTOR = range(5)
_STEP, _SINE, _RANDOM, _DRYDEN = range(4)
_ACTS_ON = ("wind", "vehicle", "payload", "torque")
_SHAPES = ("step", "sine", "random")
_ROOT3 = math.sqrt(3.0)
# Dryden's filters are 1 / (1 + τs) along the wind, and (1 + √3 τs) / (1 + τs)² across it and up. With `noise` the
# first lag's output and `lagged` the second's, these weights give each unit variance.
_NOISE_WEIGHT = Vec(1.0, _ROOT3 / math.sqrt(2.0), _ROOT3 / math.sqrt(2.0))
_LAGGED_WEIGHT = Vec(0.0, (1.0 - _ROOT3) / math.sqrt(2.0), (1.0 - _ROOT3) / math.sqrt(2.0))


class DisturbanceParams(Record):
    """A disturbance as the task declares it, with time in control steps and force in newtons."""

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
    frequency: float  # rad a step
    # Two like lags in series, stepped exactly, so that their statistics do not depend on the control rate.
    memory: Vec
    coupling: Vec
    fresh: Vec  # the Cholesky factor of the noise that one step adds
    fresh_shared: Vec
    fresh_lagged: Vec


class DisturbanceState(Record):
    """One episode's instance of a pattern."""

    key: int
    onset: int
    rotor: int
    heading: Pair  # the cosine and sine of the angle that it is turned by
    noise: Vec  # of unit variance
    lagged: Vec


def patterns_of(task: Task) -> list[DisturbanceParams]:
    patterns = [_pattern(f"disturbances.{name}", disturbance, task) for name, disturbance in task.disturbances.items()]
    wind, fault = task.wind, task.rotor_fault
    gusts = Vec(1.0, 1.0, wind.vertical_ratio) * wind.turbulence
    for shape, amplitude in ((_STEP, (wind.speed, 0.0, 0.0)), (_DRYDEN, gusts)):
        if any(amplitude):  # one name for both, so that a seed turns them together
            pattern = _pattern(
                "wind", Disturbance(acts_on="wind", amplitude=amplitude, any_direction=wind.direction is None), task
            )
            pattern.shape, pattern.direction = shape, wind.direction or 0.0
            _set_lags(pattern, task.dt * (wind.airspeed or max(wind.speed, 3.0)) / np.array(wind.scale_lengths))
            patterns.append(pattern)
    if fault.loss:
        step = Disturbance(
            acts_on="wind", amplitude=(fault.loss, 0, 0), onset=fault.onset, onset_spread=fault.onset_spread
        )
        patterns.append(pattern := _pattern("rotor_fault", step, task))
        pattern.acts_on, pattern.rotor = _ROTOR, fault.rotor or (0 if task.randomize else 1)
    return patterns


def _pattern(name: str, disturbance: Disturbance, task: Task) -> DisturbanceParams:
    masses = {"vehicle": task.vehicle.mass, "payload": task.payload.mass if task.payload else 0.0}
    pattern = DisturbanceParams(
        acts_on=_ACTS_ON.index(disturbance.acts_on),
        shape=_SHAPES.index(disturbance.shape),
        label=zlib.crc32(name.encode()),
        amplitude=Vec(*disturbance.amplitude) * masses.get(disturbance.acts_on, 1.0),
        onset=disturbance.onset / task.dt,
        onset_spread=task.randomize * disturbance.onset_spread / task.dt,
        length=max(1, round(disturbance.duration / task.dt)) if disturbance.duration else math.inf,
        turn=math.pi * (task.randomize and disturbance.any_direction),
        frequency=2 * math.pi * task.dt / disturbance.period,
    )
    _set_lags(pattern, np.full(3, task.dt / max(disturbance.time_constant, 1e-3 * task.dt)))
    return pattern


def _set_lags(pattern: DisturbanceParams, ratio: np.ndarray) -> None:
    """For a step of `ratio` time constants: Φ = e⁻ʳ [[1, 0], [r, 1]], P = [[1, ½], [½, ½]] and Q = P − Φ P Φᵀ."""
    kept = np.exp(-2 * ratio)
    fresh = np.sqrt(-np.expm1(-2 * ratio))
    shared = (0.5 - kept * (0.5 + ratio)) / fresh
    lagged = np.sqrt(np.maximum(0.5 - kept * (0.5 + ratio + ratio**2) - shared**2, 0.0))
    pattern.memory, pattern.coupling = Vec(*np.exp(-ratio)), Vec(*ratio)
    pattern.fresh, pattern.fresh_shared, pattern.fresh_lagged = Vec(*fresh), Vec(*shared), Vec(*lagged)


@inline
def draw_gust(pattern: DisturbanceParams, gust: DisturbanceState, key: int) -> None:
    key = stream(key, pattern.label)
    angle = pattern.direction + pattern.turn * uniform(key, 0)
    gust.heading = Pair(math.cos(angle), math.sin(angle))
    gust.onset = max(0, math.floor(pattern.onset + pattern.onset_spread * uniform(key, 1) + 0.5))
    gust.rotor = pattern.rotor or 1 + (stream(key, 2) & 3)
    gust.key = stream(key, 9)
    if pattern.shape >= _RANDOM:  # it starts in its steady state
        gust.noise = normal_vec(key, 1)
        gust.lagged = 0.5 * (gust.noise + normal_vec(key, 2))


@inline
def _wander(pattern: DisturbanceParams, gust: DisturbanceState, age: int) -> Vec:
    """The next value of a process of unit variance: Ornstein and Uhlenbeck's, or Dryden's."""
    draw, before = normal_vec(gust.key, 2 * age), gust.noise
    gust.noise = pattern.memory * before + pattern.fresh * draw
    if pattern.shape == _RANDOM:
        return gust.noise
    fresh = pattern.fresh_shared * draw + pattern.fresh_lagged * normal_vec(gust.key, 2 * age + 1)
    gust.lagged = pattern.memory * (gust.lagged + pattern.coupling * before) + fresh
    return _NOISE_WEIGHT * gust.noise + _LAGGED_WEIGHT * gust.lagged


@inline
def blow(pattern: DisturbanceParams, gust: DisturbanceState, step: int, external: ExternalLoads) -> None:
    """Adds what the gust does during control step `step`. Call it once for each step, in order."""
    age = step - gust.onset
    if not 0 <= age < pattern.length:
        return
    value = pattern.amplitude
    if pattern.shape == _SINE:
        value = value * math.sin(pattern.frequency * (age + 0.5))  # at the middle of the step that it is held for
    elif pattern.shape >= _RANDOM:
        value = value * _wander(pattern, gust, age)
    cosine, sine = gust.heading
    value = Vec(cosine * value.x - sine * value.y, sine * value.x + cosine * value.y, value.z)
    if pattern.acts_on == _WIND:
        external.wind += value
    elif pattern.acts_on == _VEHICLE:
        external.force += value
    elif pattern.acts_on == _PAYLOAD:
        external.payload_force += value
    elif pattern.acts_on == _TORQUE:
        external.torque += value
    else:
        loss, rotor = value.x, gust.rotor
        external.rotor_loss = Four(loss * (rotor == 1), loss * (rotor == 2), loss * (rotor == 3), loss * (rotor == 4))


@inline
def calm(external: ExternalLoads) -> None:
    external.wind = external.force = external.payload_force = external.torque = ZERO
    external.rotor_loss = IDLE
