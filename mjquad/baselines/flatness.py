"""Differential flatness: the whole state and the thrust that a reference asks for, with or without a payload."""

from typing import NamedTuple

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, maximum, sqrt, where
from mjquad.compiled.rotations import to_body
from mjquad.compiled.vectors import UP, ZERO, Quat, Vec, cross, dot, norm
from mjquad.control.nominal import Nominal
from mjquad.control.steering import load_hangs
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.preview import Preview, preview_steps
from mjquad.tasks.sensors import Observation


class Motion(NamedTuple):
    """A point of the reference."""

    position: Vec
    velocity: Vec
    acceleration: Vec
    jerk: Vec
    snap: Vec
    yaw: float
    yaw_rate: float


class Flat(NamedTuple):
    position: Vec  # of the vehicle
    velocity: Vec
    thrust: Vec  # as a force in the world frame
    cable: Vec  # the unit vector from the hook to the load
    cable_rate: Vec
    cable_acceleration: Vec


@inline
def ahead(preview: Preview, nominal: Nominal, observation: Observation, seconds: float) -> Motion:
    """The reference `seconds` from now. It is placed by the observed target, which a caller may have moved."""
    steps = clip(seconds / nominal.dt, 0.0, preview_steps(nominal.dt) - 2.0)
    a, b, share = preview.targets[int(steps)], preview.targets[int(steps) + 1], steps - int(steps)
    return Motion(
        a.position + share * (b.position - a.position) + observation.target_position - preview.targets[0].position,
        a.velocity + share * (b.velocity - a.velocity),
        a.acceleration + share * (b.acceleration - a.acceleration),
        a.jerk + share * (b.jerk - a.jerk),
        a.snap + share * (b.snap - a.snap),
        a.attitude.z + share * (b.attitude.z - a.attitude.z) - preview.targets[0].attitude.z + observation.target_yaw,
        a.yaw_rate + share * (b.yaw_rate - a.yaw_rate),
    )


@inline
def direction(f: Vec, rate: Vec, second: Vec) -> tuple[Vec, Vec, Vec]:
    """b = f / |f| and its first two derivatives, from those of f."""
    size = maximum(norm(f), 1e-3)
    b = f / size
    b_rate = (rate - dot(b, rate) * b) / size
    return b, b_rate, (second - 2.0 * dot(b, rate) * b_rate - (dot(b_rate, rate) + dot(b, second)) * b) / size


@inline
def body_motion(motion: Motion, orientation: Quat) -> tuple[Vec, Vec]:
    """The angular velocity and acceleration, in the frame of `orientation`, that keep the thrust along a + g."""
    b, b_rate, second = direction(motion.acceleration + GRAVITY * UP, motion.jerk, motion.snap)
    p, q, _ = to_body(orientation, cross(b, b_rate))
    up = to_body(orientation, UP)  # r = (yaw rate) cos(pitch) / cos(roll) − q tan(roll)
    r = (motion.yaw_rate * (1.0 - up.x * up.x) - q * up.y) / maximum(up.z, 0.3)
    return Vec(p, q, r), to_body(orientation, cross(b, second))


@inline
def drag(nominal: Nominal, motion: Motion) -> Vec:
    """On the nominal vehicle as it follows `motion` through still air."""
    v, lift = motion.velocity, motion.acceleration + GRAVITY * UP
    size = maximum(norm(lift), 1e-3)
    in_plane = v - dot(v, lift) / (size * size) * lift
    return -nominal.rotor_drag * nominal.mass * sqrt(size / GRAVITY) * in_plane - nominal.body_drag * norm(v) * v


@inline
def carried_mass(nominal: Nominal, observation: Observation, motion: Motion) -> float:
    """The load's mass if it hangs, or is due to be lifted; else zero."""
    due = motion.position.z + nominal.hook.z - nominal.cable_length > nominal.payload_radius
    return where(where(due, True, load_hangs(nominal, observation)), nominal.payload_mass, 0.0)


@inline
def flat(nominal: Nominal, motion: Motion, load: float, push: Vec, follow: float) -> Flat:
    """For a `load` in kg that an outside force `push` acts on.

    The cable lies along −(a + g − push / load). With `follow` = 1 the vehicle moves so that the load stays on its
    path; with 0 the vehicle stays on its own.
    """
    lift = motion.acceleration + GRAVITY * UP
    if load == 0.0:
        return Flat(motion.position, motion.velocity, nominal.mass * lift - drag(nominal, motion), -UP, ZERO, ZERO)
    up, rate, second = direction(lift - push / load, motion.jerk, motion.snap)
    reach = follow * nominal.cable_length
    thrust = (nominal.mass + load) * lift + nominal.mass * reach * second - push - drag(nominal, motion)
    return Flat(motion.position + reach * (up - UP), motion.velocity + reach * rate, thrust, -up, -rate, -second)
