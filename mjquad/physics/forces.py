"""The force laws. The MuJoCo plugins and the Kane engine both call these."""

from mjquad.compiled.jit import inline
from mjquad.compiled.rotations import body_up
from mjquad.compiled.vectors import Four, Quat, Vec, dot, norm, total
from mjquad.model.mixer import wrench_of_thrusts
from mjquad.physics.state import ExternalLoads, Plant


@inline
def rotor_wrench(plant: Plant, external: ExternalLoads, speed: Four) -> Four:
    """Thrust and body torques, from fᵢ = k (1 − lossᵢ) ωᵢ² at each hub and a reaction torque in proportion."""
    return wrench_of_thrusts(plant, plant.thrust_coefficient * (1.0 - external.rotor_loss) * speed * speed)


@inline
def rotor_momentum(plant: Plant, speed: Four) -> float:
    """The rotors' angular momentum h about body z. Turning the body at ω brings the torque h e_z × ω."""
    return total(plant.rotor_momentum * speed)


@inline
def outside_force(plant: Plant, external: ExternalLoads, orientation: Quat, velocity: Vec, speed: Four) -> Vec:
    """On the vehicle, in the world frame: the disturbance, body drag −c |v| v and rotor drag −d Σω v⊥.

    v is the airspeed and v⊥ its part in the rotor plane.
    """
    airspeed, up = velocity - external.wind, body_up(orientation)
    in_plane = airspeed - dot(airspeed, up) * up
    return external.force - plant.body_drag * norm(airspeed) * airspeed - plant.rotor_drag * total(speed) * in_plane


@inline
def outside_torque(plant: Plant, external: ExternalLoads, angular_velocity: Vec) -> Vec:
    """On the vehicle, in the body frame: the disturbance and angular drag."""
    return external.torque - plant.angular_drag * angular_velocity


@inline
def payload_force(plant: Plant, external: ExternalLoads, velocity: Vec) -> Vec:
    """On the payload, in the world frame: the disturbance and drag −c |v| v on its airspeed."""
    airspeed = velocity - external.wind
    return external.payload_force - plant.payload_drag * norm(airspeed) * airspeed
