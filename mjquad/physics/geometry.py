"""Where the hook, the payload and the ground are, given the state."""

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import atan2, cos, maximum, minimum, sin, sqrt
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import to_body, to_world
from mjquad.compiled.vectors import UP, Pair, PerRotor, Vec, cross, dot, smallest
from mjquad.model.mixer import padded
from mjquad.model.scene import Scene
from mjquad.physics.state import Measurement, Plant


class RotorVectors(Record):
    """A vector in the body frame for each rotor. Past the last rotor the first repeats."""

    x: PerRotor
    y: PerRotor
    z: PerRotor


class CollisionShape(Record):
    """The parts that can touch the ground, from the centre of mass."""

    reach: float  # no part is further
    foot_radius: float
    rotor_radius: float
    slung: int
    payload_radius: float
    feet: RotorVectors
    hubs: RotorVectors
    axes: RotorVectors


def collision_shape(scene: Scene) -> CollisionShape:
    """Of a scene's vehicle and payload."""
    vehicle, rotors = scene.vehicle, scene.vehicle.rotors
    points = {"feet": vehicle.feet, "hubs": vehicle.hubs, "axes": rotors.directions}
    farthest = np.maximum(*(np.linalg.norm(points[name], axis=-1).max(-1) for name in ("feet", "hubs")))
    return CollisionShape(
        reach=farthest + rotors.radius + vehicle.foot_radius,
        foot_radius=vehicle.foot_radius,
        rotor_radius=rotors.radius,
        slung=scene.payload is not None,
        payload_radius=scene.payload.radius if scene.payload else 0.0,
        **{
            name: RotorVectors(**{axis: vectors[..., padded(rotors.count), at] for at, axis in enumerate("xyz")})
            for name, vectors in points.items()
        },
    )


@inline
def _along(vectors: RotorVectors, direction: Vec) -> PerRotor:
    return vectors.x * direction.x + vectors.y * direction.y + vectors.z * direction.z


@inline
def clearance(shape: CollisionShape, state: Measurement) -> float:
    """The height of the lowest foot or rotor tip, m. Below zero, the vehicle touches the ground."""
    up = to_body(state.orientation, UP)
    level = _along(shape.axes, up)
    tips = _along(shape.hubs, up) - shape.rotor_radius * (sqrt(maximum(1.0 - level * level, 0.0)) + 0.01 * abs(level))
    return state.position.z + smallest(minimum(_along(shape.feet, up) - shape.foot_radius, tips))


@inline
def hook_motion(hook: Vec, state: Measurement) -> tuple[Vec, Vec]:
    """The hook's position and velocity."""
    return (
        state.position + to_world(state.orientation, hook),
        state.velocity + to_world(state.orientation, cross(state.angular_velocity, hook)),
    )


@inline
def _swing_frame(swing: Pair) -> tuple[Vec, Vec, Vec]:
    """The cable's direction, and its derivatives by α and by β."""
    sin_a, cos_a, sin_b, cos_b = sin(swing.x), cos(swing.x), sin(swing.y), cos(swing.y)
    along_alpha, along_beta = Vec(cos_a * cos_b, 0.0, sin_a * cos_b), Vec(-sin_a * sin_b, cos_b, cos_a * sin_b)
    return Vec(sin_a * cos_b, sin_b, -cos_a * cos_b), along_alpha, along_beta


@inline
def cable_motion(swing: Pair, rate: Pair) -> tuple[Vec, Vec]:
    """The unit vector from the hook to the payload, and its rate."""
    cable, along_alpha, along_beta = _swing_frame(swing)
    return cable, rate.x * along_alpha + rate.y * along_beta


@inline
def swing_acceleration(swing: Pair, rate: Pair, cable_acceleration: Vec) -> Pair:
    """(α̈, β̈), from the second derivative of that unit vector."""
    cable, along_alpha, along_beta = _swing_frame(swing)
    sine, cosine = cable.y, along_beta.y
    alpha = (dot(cable_acceleration, along_alpha) / cosine + 2.0 * rate.x * rate.y * sine) / cosine
    return Pair(alpha, dot(cable_acceleration, along_beta) - rate.x * rate.x * sine * cosine)


@inline
def hang_payload(plant: Plant, state: Measurement, cable: Vec, cable_rate: Vec) -> None:
    """Sets the payload's position and velocity, on a taut cable along the unit vector `cable`."""
    position, velocity = hook_motion(plant.hook, state)
    state.payload_position = position + plant.cable_length * cable
    state.payload_velocity = velocity + plant.cable_length * cable_rate


@inline
def measure_swing(state: Measurement, r: Vec, v: Vec) -> None:
    """Sets the swing and its rate from a vector `r` along the cable, taut or slack, and its rate `v`."""
    across_squared = r.x * r.x + r.z * r.z + 1e-30
    across = sqrt(across_squared)
    state.swing = Pair(atan2(r.x, -r.z), atan2(r.y, across))
    state.swing_rate = Pair(
        (r.x * v.z - r.z * v.x) / across_squared,
        (across * v.y - r.y * (r.x * v.x + r.z * v.z) / across) / (across_squared + r.y * r.y),
    )
