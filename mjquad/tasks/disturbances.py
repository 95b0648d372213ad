"""Wind, forces and torques from outside: steps, sines and random processes, each on its own stream of chance."""

import math
import zlib

from mjquad.compiled.chance import normal_vec, stream, uniform
from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import ZERO, Pair, Vec
from mjquad.physics.world import Surroundings
from mjquad.tasks.spec import Disturbance, Task

_WIND, _VEHICLE, _PAYLOAD, _TORQUE = range(4)
_STEP, _SINE, _RANDOM = range(3)
_ACTS_ON = ("wind", "vehicle", "payload", "torque")
_SHAPES = ("step", "sine", "random")


class Pattern(Record):
    """A disturbance as the task declares it, with time in control steps and force in newtons."""

    acts_on: int
    shape: int
    label: int  # its name's hash, so that adding another leaves its draws alone
    amplitude: Vec
    onset: float
    onset_spread: float
    length: float
    turn: float  # the largest angle that a seed turns it by
    frequency: float  # rad a step
    memory: float  # the correlation of one step's random value with the next


class Gust(Record):
    """One episode's instance of a pattern."""

    key: int
    onset: int
    heading: Pair  # the cosine and sine of the angle that it is turned by
    noise: Vec  # of unit variance


def pattern_of(name: str, disturbance: Disturbance, task: Task) -> Pattern:
    masses = {"vehicle": task.vehicle.mass, "payload": task.payload.mass if task.payload else 0.0}
    return Pattern(
        acts_on=_ACTS_ON.index(disturbance.acts_on),
        shape=_SHAPES.index(disturbance.shape),
        label=zlib.crc32(name.encode()),
        amplitude=Vec(*disturbance.amplitude) * masses.get(disturbance.acts_on, 1.0),
        onset=disturbance.onset / task.dt,
        onset_spread=task.randomize * disturbance.onset_spread / task.dt,
        length=max(1, round(disturbance.duration / task.dt)) if disturbance.duration else math.inf,
        turn=math.pi * (task.randomize and disturbance.any_direction),
        frequency=2 * math.pi * task.dt / disturbance.period,
        memory=math.exp(-task.dt / disturbance.time_constant) if disturbance.time_constant else 0.0,
    )


@inline
def draw_gust(pattern: Pattern, gust: Gust, key: int) -> None:
    key = stream(key, pattern.label)
    angle = pattern.turn * uniform(key, 0)
    gust.heading = Pair(math.cos(angle), math.sin(angle))
    gust.onset = max(0, math.floor(pattern.onset + pattern.onset_spread * uniform(key, 1) + 0.5))
    gust.noise = normal_vec(key, 1)
    gust.key = stream(key, 2)


@inline
def blow(pattern: Pattern, gust: Gust, step: int, surroundings: Surroundings) -> None:
    """Adds what the gust does during control step `step`. Call it once for each step, in order."""
    age = step - gust.onset
    if not 0 <= age < pattern.length:
        return
    value = pattern.amplitude
    if pattern.shape == _SINE:
        value = value * math.sin(pattern.frequency * (age + 0.5))  # at the middle of the step that it is held for
    elif pattern.shape == _RANDOM:
        # The Ornstein-Uhlenbeck process, stepped exactly, so that its statistics do not depend on the rate.
        gust.noise = pattern.memory * gust.noise + math.sqrt(1.0 - pattern.memory**2) * normal_vec(gust.key, age)
        value = value * gust.noise
    cosine, sine = gust.heading
    value = Vec(cosine * value.x - sine * value.y, sine * value.x + cosine * value.y, value.z)
    if pattern.acts_on == _WIND:
        surroundings.wind += value
    elif pattern.acts_on == _VEHICLE:
        surroundings.force += value
    elif pattern.acts_on == _PAYLOAD:
        surroundings.payload_force += value
    else:
        surroundings.torque += value


@inline
def calm(surroundings: Surroundings) -> None:
    surroundings.wind = surroundings.force = surroundings.payload_force = surroundings.torque = ZERO
