"""Unit quaternions (w, x, y, z) from body to world, and roll, pitch and yaw in the z-y-x order."""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import asin, atan2, clip, cos, floor, maximum, minimum, sin, sqrt, where
from mjquad.compiled.vectors import Quat, Vec, cross, norm


@inline
def inverse(q: Quat) -> Quat:
    """The opposite rotation."""
    return Quat(q.w, -q.x, -q.y, -q.z)


@inline
def normalised(q: Quat) -> Quat:
    """At unit length."""
    return q * (1.0 / sqrt(q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z))


@inline
def to_world(q: Quat, v: Vec) -> Vec:
    """A body-frame vector in the world frame."""
    axis = Vec(q.x, q.y, q.z)
    turned = 2.0 * cross(axis, v)
    return v + q.w * turned + cross(axis, turned)


@inline
def to_body(q: Quat, v: Vec) -> Vec:
    """A world-frame vector in the body frame."""
    return to_world(inverse(q), v)


@inline
def body_up(q: Quat) -> Vec:
    """The thrust axis, in the world frame."""
    return Vec(2.0 * (q.x * q.z + q.w * q.y), 2.0 * (q.y * q.z - q.w * q.x), 1.0 - 2.0 * (q.x * q.x + q.y * q.y))


@inline
def from_euler(angles: Vec) -> Quat:
    """From roll, pitch and yaw."""
    half = 0.5 * angles
    roll = Quat(cos(half.x), sin(half.x), 0.0, 0.0)
    pitch = Quat(cos(half.y), 0.0, sin(half.y), 0.0)
    return Quat(cos(half.z), 0.0, 0.0, sin(half.z)) * (pitch * roll)


@inline
def pointing(lift: Vec, yaw: float) -> Quat:
    """The attitude with its thrust axis along `lift` and its nose over heading `yaw`."""
    heading = Quat(cos(0.5 * yaw), 0.0, 0.0, sin(0.5 * yaw))
    x, y, z = to_body(heading, lift)
    across = sqrt(x * x + z * z)
    pitch = Quat(across + z, 0.0, where(across + z > 0.0, x, 1.0), 0.0)  # straight down is half a turn
    return heading * normalised(pitch * Quat(norm(lift) + across, -y, 0.0, 0.0))


@inline
def to_euler(q: Quat) -> Vec:
    """Roll, pitch and yaw."""
    return Vec(
        atan2(2.0 * (q.w * q.x + q.y * q.z), 1.0 - 2.0 * (q.x * q.x + q.y * q.y)),
        asin(clip(2.0 * (q.w * q.y - q.z * q.x), -1.0, 1.0)),
        atan2(2.0 * (q.w * q.z + q.x * q.y), 1.0 - 2.0 * (q.y * q.y + q.z * q.z)),
    )


@inline
def euler_rates(angles: Vec, angular_velocity: Vec) -> Vec:
    """The rates of roll, pitch and yaw that a body-frame angular velocity gives."""
    p, q, r = angular_velocity
    sine, cosine = sin(angles.x), cos(angles.x)
    yaw_rate = (q * sine + r * cosine) / maximum(cos(angles.y), 1e-3)
    return Vec(p + yaw_rate * sin(angles.y), q * cosine - r * sine, yaw_rate)


@inline
def wrap(angle: float) -> float:
    """The same angle within [−π, π)."""
    return angle - 2.0 * math.pi * floor(angle / (2.0 * math.pi) + 0.5)


@inline
def tilt_of(q: Quat) -> float:
    """The angle of the thrust axis from the vertical."""
    return 2.0 * asin(minimum(sqrt(q.x * q.x + q.y * q.y), 1.0))


@inline
def from_rotation_vector(turn: Vec) -> Quat:
    """The rotation about `turn` by its length."""
    angle = norm(turn) + 1e-18
    x, y, z = turn * (sin(0.5 * angle) / angle)
    return Quat(cos(0.5 * angle), x, y, z)


@inline
def rotation_vector(q: Quat) -> Vec:
    """The inverse of `from_rotation_vector`, the shorter way round."""
    axis = Vec(q.x, q.y, q.z)
    sine = norm(axis) + 1e-18
    return axis * (where(q.w < 0.0, -2.0, 2.0) * atan2(sine, abs(q.w)) / sine)
