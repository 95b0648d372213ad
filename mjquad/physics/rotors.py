"""The rotors' thrust, reaction torque and gyroscopic torque."""

from mjquad.compiled.jit import inline
from mjquad.compiled.vectors import PerRotor, Vec, cross, torque_of, total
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
