"""Drag on airspeed v, which is a body's velocity less the wind. Forces are in the world frame, N."""

from mjquad.compiled.jit import inline
from mjquad.compiled.vectors import PerRotor, Vec, dot, norm, total


@inline
def quadratic_drag(coefficient: float, airspeed: Vec) -> Vec:
    """−c |v| v."""
    return -coefficient * norm(airspeed) * airspeed


@inline
def rotor_drag(coefficient: float, airspeed: Vec, up: Vec, speed: PerRotor) -> Vec:
    """−d Σω v⊥, where v⊥ is the part of v across the thrust axis `up`."""
    return -coefficient * total(speed) * (airspeed - dot(airspeed, up) * up)


@inline
def drag_by_axis(body: Vec, rotor: Vec, airspeed: Vec, speed: PerRotor) -> Vec:
    """Both, with a coefficient for each body axis. Here v and the force are in the body frame."""
    return -1.0 * (body * norm(airspeed) + rotor * total(speed)) * airspeed
