"""The rotors' thrust, reaction torque and gyroscopic torque."""

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import maximum
from mjquad.compiled.vectors import PerRotor, Vec, cross, torque_of, total
from mjquad.model.curves import value_at
from mjquad.model.mixer import wrench_of_thrusts
from mjquad.physics.state import Airframe, Plant


@inline
def rotor_loads(airframe: Airframe, plant: Plant, loss: PerRotor, speed: PerRotor, omega: Vec) -> tuple[Vec, Vec]:
    """The force (N) and the torque (N·m) in the body frame, at angular velocity `omega`.

    Rotor i pushes with k (1 − lossᵢ) ωᵢ² along its axis, and twists the body in proportion. With h the rotors' angular
    momentum, turning the body brings the torque h × ω.
    """
    thrusts, spin = plant.thrust_coefficient * (1.0 - loss) * speed * speed, airframe.momentum * speed
    wrench, upward = wrench_of_thrusts(airframe.rotors, thrusts), total(spin * airframe.rotors.thrust)
    force, torque = Vec(0.0, 0.0, wrench.thrust), torque_of(wrench) + Vec(-upward * omega.y, upward * omega.x, 0.0)
    if airframe.tilted:
        force = Vec(total(thrusts * airframe.forward), total(thrusts * airframe.left), wrench.thrust)
        torque += cross(Vec(total(spin * airframe.forward), total(spin * airframe.left), 0.0), omega)
    return force, torque


@inline
def detailed_rotor_loads(
    airframe: Airframe, plant: Plant, loss: PerRotor, speed: PerRotor, control: PerRotor, airspeed: Vec, omega: Vec
) -> tuple[Vec, Vec]:
    """The same with curves, trim, inflow, and the torque that takes each rotor toward its `control`.

    `airspeed` is in the body frame. Rotor i meets the air at v · aᵢ + ω · (rᵢ × aᵢ) along its axis aᵢ.
    """
    levers, x, y, z = airframe.levers, airframe.forward, airframe.left, airframe.levers.thrust
    strength = plant.thrust_coefficient * (1.0 - loss) * airframe.strength
    inflow = x * airspeed.x + y * airspeed.y + z * airspeed.z
    inflow += levers.roll * omega.x + levers.pitch * omega.y + levers.yaw * omega.z
    thrusts = strength * maximum(value_at(airframe.thrust_curve, speed) - airframe.inflow * speed * inflow, 0.0)
    twist, spin = airframe.spins * strength * value_at(airframe.torque_curve, speed), airframe.momentum * speed
    if airframe.spins_up:
        twist += airframe.momentum * (control - speed) / plant.time_constant
    torque = torque_of(wrench_of_thrusts(levers, thrusts)) - _along_axes(airframe, twist)
    return _along_axes(airframe, thrusts), torque + cross(_along_axes(airframe, spin), omega)


@inline
def _along_axes(airframe: Airframe, sizes: PerRotor) -> Vec:
    """The sum of vectors of these sizes along the rotors' axes."""
    return Vec(total(sizes * airframe.forward), total(sizes * airframe.left), total(sizes * airframe.rotors.thrust))
