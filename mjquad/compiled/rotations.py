"""Unit quaternions (w, x, y, z) from body to world, and roll, pitch and yaw in the z-y-x order."""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.vectors import Quat, Vec, clip, cross


@inline
def compose(p: Quat, q: Quat) -> Quat:
    """The product p ⊗ q."""
    return Quat(
        p.w * q.w - p.x * q.x - p.y * q.y - p.z * q.z,
        p.w * q.x + p.x * q.w + p.y * q.z - p.z * q.y,
        p.w * q.y - p.x * q.z + p.y * q.w + p.z * q.x,
        p.w * q.z + p.x * q.y - p.y * q.x + p.z * q.w,
    )


@inline
def inverse(q: Quat) -> Quat:
    return Quat(q.w, -q.x, -q.y, -q.z)


@inline
def normalised(q: Quat) -> Quat:
    return q * (1.0 / math.sqrt(q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z))


@inline
def to_world(q: Quat, v: Vec) -> Vec:
    axis = Vec(q.x, q.y, q.z)
    turned = 2.0 * cross(axis, v)
    return v + q.w * turned + cross(axis, turned)


@inline
def to_body(q: Quat, v: Vec) -> Vec:
    return to_world(inverse(q), v)


@inline
def body_up(q: Quat) -> Vec:
    """The thrust axis, in the world frame."""
    return Vec(2.0 * (q.x * q.z + q.w * q.y), 2.0 * (q.y * q.z - q.w * q.x), 1.0 - 2.0 * (q.x * q.x + q.y * q.y))


@inline
def from_euler(angles: Vec) -> Quat:
    half = 0.5 * angles
    roll = Quat(math.cos(half.x), math.sin(half.x), 0.0, 0.0)
    pitch = Quat(math.cos(half.y), 0.0, math.sin(half.y), 0.0)
    return compose(Quat(math.cos(half.z), 0.0, 0.0, math.sin(half.z)), compose(pitch, roll))


@inline
def to_euler(q: Quat) -> Vec:
    return Vec(
        math.atan2(2.0 * (q.w * q.x + q.y * q.z), 1.0 - 2.0 * (q.x * q.x + q.y * q.y)),
        math.asin(clip(2.0 * (q.w * q.y - q.z * q.x), -1.0, 1.0)),
        math.atan2(2.0 * (q.w * q.z + q.x * q.y), 1.0 - 2.0 * (q.y * q.y + q.z * q.z)),
    )


@inline
def euler_rates(angles: Vec, angular_velocity: Vec) -> Vec:
    """The rates of roll, pitch and yaw that a body-frame angular velocity gives."""
    p, q, r = angular_velocity
    sine, cosine = math.sin(angles.x), math.cos(angles.x)
    yaw_rate = (q * sine + r * cosine) / max(math.cos(angles.y), 1e-3)
    return Vec(p + yaw_rate * math.sin(angles.y), q * cosine - r * sine, yaw_rate)


@inline
def wrap(angle: float) -> float:
    """The same angle within [−π, π)."""
    return angle - 2.0 * math.pi * math.floor(angle / (2.0 * math.pi) + 0.5)
