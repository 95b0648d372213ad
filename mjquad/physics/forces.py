"""The sum of all forces but gravity and the cable's. MuJoCo's plugin and the Kane engine both call it."""

from typing import NamedTuple

from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.rotations import body_up, to_body, to_world
from mjquad.compiled.vectors import ZERO, PerRotor, Quat, Vec
from mjquad.physics.drag import drag_by_axis, quadratic_drag, rotor_drag
from mjquad.physics.rotors import detailed_rotor_loads, rotor_loads
from mjquad.physics.state import Airframe, ExternalLoads, Plant


class Loads(NamedTuple):
    """In N and N·m."""

    force: Vec  # on the vehicle, in the world frame
    torque: Vec  # in the body frame
    payload_force: Vec


@subroutine
def _detailed_loads(
    airframe: Airframe,
    plant: Plant,
    external: ExternalLoads,
    orientation: Quat,
    airspeed: Vec,
    omega: Vec,
    speed: PerRotor,
    control: PerRotor,
    ground_effect: float,
) -> tuple[Vec, Vec]:
    airspeed = to_body(orientation, airspeed)
    thrust, torque = detailed_rotor_loads(airframe, plant, external.rotor_loss, speed, control, airspeed, omega)
    drag = drag_by_axis(plant.body_drag * airframe.body_drag, plant.rotor_drag * airframe.rotor_drag, airspeed, speed)
    force = to_world(orientation, Vec(thrust.x, thrust.y, (1.0 + ground_effect) * thrust.z) + drag)
    return external.force + force, torque + external.torque - plant.angular_drag * airframe.angular_drag * omega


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
    control: PerRotor,
    ground_effect: float,
) -> Loads:
    """`control` is the speed that each rotor runs toward, and the ground raises the thrust by `ground_effect`."""
    airspeed, omega, payload_force = velocity - external.wind, angular_velocity, ZERO
    if airframe.slung:
        payload_force = external.payload_force + quadratic_drag(plant.payload_drag, payload_velocity - external.wind)
    if airframe.detailed:
        force, torque = _detailed_loads(
            airframe, plant, external, orientation, airspeed, omega, rotor_speed, control, ground_effect
        )
        return Loads(force, torque, payload_force)
    up, (thrust, torque) = body_up(orientation), rotor_loads(airframe, plant, external.rotor_loss, rotor_speed, omega)
    force = external.force + (1.0 + ground_effect) * thrust.z * up
    if airframe.tilted:
        force += to_world(orientation, Vec(thrust.x, thrust.y, 0.0))
    force += quadratic_drag(plant.body_drag, airspeed) + rotor_drag(plant.rotor_drag, airspeed, up, rotor_speed)
    return Loads(force, torque + external.torque - plant.angular_drag * omega, payload_force)
