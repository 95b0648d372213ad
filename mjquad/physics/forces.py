"""The sum of all forces but gravity and the cable's. MuJoCo's plugin and the Kane engine both call it."""

from typing import NamedTuple

from mjquad.compiled.jit import inline
from mjquad.compiled.rotations import body_up, to_world
from mjquad.compiled.vectors import ZERO, PerRotor, Quat, Vec
from mjquad.physics.drag import quadratic_drag, rotor_drag
from mjquad.physics.rotors import rotor_loads
from mjquad.physics.state import Airframe, ExternalLoads, Plant


class Loads(NamedTuple):
    """In N and N·m."""

    force: Vec  # on the vehicle, in the world frame
    torque: Vec  # in the body frame
    payload_force: Vec


@inline
def total_loads(
    airframe: Airframe,
    plant: Plant,
    external: ExternalLoads,
    orientation: Quat,
    velocity: Vec,
    angular_velocity: Vec,
    payload_velocity: Vec,
    rotor_speed: PerRotor,
    ground_effect: float,
) -> Loads:
    """`ground_effect` is the fraction by which the ground raises the thrust."""
    airspeed, up = velocity - external.wind, body_up(orientation)
    thrust, torque = rotor_loads(airframe, plant, external.rotor_loss, rotor_speed, angular_velocity)
    force = external.force + (1.0 + ground_effect) * thrust.z * up
    if airframe.tilted:
        force += to_world(orientation, Vec(thrust.x, thrust.y, 0.0))
    force += quadratic_drag(plant.body_drag, airspeed) + rotor_drag(plant.rotor_drag, airspeed, up, rotor_speed)
    payload_force = ZERO
    if airframe.slung:
        payload_force = external.payload_force + quadratic_drag(plant.payload_drag, payload_velocity - external.wind)
    return Loads(force, torque + external.torque - plant.angular_drag * angular_velocity, payload_force)
