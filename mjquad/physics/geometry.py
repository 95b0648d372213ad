"""Where the hook, the payload and the ground are, given the state."""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.rotations import to_body, to_world
from mjquad.compiled.vectors import UP, Pair, Vec, cross, dot
from mjquad.physics.state import CollisionShape, Measurement, Plant


@inline
def hook_motion(hook: Vec, state: Measurement) -> tuple[Vec, Vec]:
    """The hook's position and velocity."""
    return (
        state.position + to_world(state.orientation, hook),
        state.velocity + to_world(state.orientation, cross(state.angular_velocity, hook)),
    )


@inline
def cable_motion(swing: Pair, rate: Pair) -> tuple[Vec, Vec]:
    """The unit vector from the hook to the payload, and its rate."""
    sin_a, cos_a, sin_b, cos_b = math.sin(swing.x), math.cos(swing.x), math.sin(swing.y), math.cos(swing.y)
    along_alpha, along_beta = Vec(cos_a * cos_b, 0.0, sin_a * cos_b), Vec(-sin_a * sin_b, cos_b, cos_a * sin_b)
    return Vec(sin_a * cos_b, sin_b, -cos_a * cos_b), rate.x * along_alpha + rate.y * along_beta


@inline
def hang_payload(plant: Plant, state: Measurement) -> None:
    """Sets the payload's position and velocity from the swing, on a taut cable."""
    position, velocity = hook_motion(plant.hook, state)
    direction, turning = cable_motion(state.swing, state.swing_rate)
    state.payload_position = position + plant.cable_length * direction
    state.payload_velocity = velocity + plant.cable_length * turning


@inline
def measure_swing(plant: Plant, state: Measurement) -> None:
    """Sets the swing and its rate from the payload's position and velocity, taut or slack."""
    position, velocity = hook_motion(plant.hook, state)
    r, v = state.payload_position - position, state.payload_velocity - velocity
    across_squared = r.x * r.x + r.z * r.z + 1e-300
    across = math.sqrt(across_squared)
    state.swing = Pair(math.atan2(r.x, -r.z), math.atan2(r.y, across))
    state.swing_rate = Pair(
        (r.x * v.z - r.z * v.x) / across_squared,
        (across * v.y - r.y * (r.x * v.x + r.z * v.z) / across) / (across_squared + r.y * r.y),
    )


@inline
def clearance(outline: CollisionShape, state: Measurement) -> float:
    """The height of the lowest foot or rotor tip. Below zero, the vehicle touches the ground."""
    up = to_body(state.orientation, UP)
    tip = outline.rotor_radius * (math.sqrt(up.x * up.x + up.y * up.y) + 0.01 * abs(up.z))
    lowest = math.inf
    for index in range(4):
        foot = Vec(outline.feet[index, 0], outline.feet[index, 1], outline.feet[index, 2])
        hub = Vec(outline.hubs[index, 0], outline.hubs[index, 1], outline.hubs[index, 2])
        lowest = min(lowest, dot(foot, up) - outline.foot_radius, dot(hub, up) - tip)
    return state.position.z + lowest
