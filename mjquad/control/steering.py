"""What cascaded controllers share: from a wanted acceleration to a thrust and an attitude, and the attitude's error."""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, maximum, minimum, sqrt, where
from mjquad.compiled.rotations import body_up, from_euler, inverse, pointing, to_body, to_euler
from mjquad.compiled.vectors import UP, Quat, Vec, Wrench, cross, dot, with_torque
from mjquad.control.nominal import Nominal, command_of_speeds, rigid_body_torque, wrench_of
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.state import Measurement
from mjquad.tasks.sensors import Observation

_LEAST_LIFT = 0.2 * GRAVITY  # m/s²: never point the thrust at the ground, and keep some to steer with
_MOST_LEAN = math.tan(1.1)


@inline
def total_mass(nominal: Nominal) -> float:
    """Of the vehicle and its payload, kg."""
    return nominal.mass + nominal.payload_mass


@inline
def wrench_inertia(nominal: Nominal) -> Wrench:
    """What divides a wrench to give accelerations."""
    return Wrench(total_mass(nominal), nominal.inertia.xx, nominal.inertia.yy, nominal.inertia.zz)


@inline
def load_hangs(nominal: Nominal, observation: Observation) -> bool:
    """Whether there is a load that is clear of the ground, by more than a sensor's noise."""
    return nominal.payload_mass > 0.0 and observation.payload_position.z > nominal.payload_radius + 0.01


@inline
def lift_within(nominal: Nominal, acceleration: Vec, lean: float) -> Vec:
    """The thrust for each kilogram that gives `acceleration`, within what the vehicle has. Height comes first.

    `lean` is the tangent of the greatest tilt.
    """
    (x, y, z), most = acceleration, (nominal.wrench_centre.thrust + nominal.wrench_span.thrust) / total_mass(nominal)
    up = clip(z + GRAVITY, _LEAST_LIFT, most)
    spare = maximum(most * most - up * up, 0.0)  # exported code may round the two squares differently
    room = minimum(lean * up, maximum(sqrt(spare), 0.2 * up))
    scale = room / maximum(sqrt(x * x + y * y), room)
    return Vec(scale * x, scale * y, up)


@inline
def feasible_lift(nominal: Nominal, acceleration: Vec) -> Vec:
    """`lift_within` the baselines' greatest tilt."""
    return lift_within(nominal, acceleration, _MOST_LEAN)


@inline
def steer(nominal: Nominal, observation: Observation, acceleration: Vec) -> tuple[float, Quat]:
    """The thrust and the attitude for `acceleration`; on an attitude task, the task's attitude and the height's."""
    up = body_up(observation.orientation)
    if nominal.tracks_attitude:
        thrust = total_mass(nominal) * (acceleration.z + GRAVITY) / maximum(up.z, 0.3)
        return thrust, from_euler(observation.target_attitude)
    lift = feasible_lift(nominal, acceleration)
    return total_mass(nominal) * dot(lift, up), pointing(lift, observation.target_yaw)


@inline
def steer_by_angles(nominal: Nominal, observation: Observation, acceleration: Vec) -> tuple[float, Vec]:
    """`steer`, for laws that work in roll, pitch and yaw."""
    thrust, wanted = steer(nominal, observation, acceleration)
    return thrust, to_euler(wanted)


@inline
def acting_wrench(nominal: Nominal, observation: Observation, commanded: Wrench) -> Wrench:
    """What nominal rotors give at the measured speeds. The ideal plant gives what was `commanded`."""
    return commanded if nominal.ideal else wrench_of(nominal, command_of_speeds(nominal, observation.rotor_speed))


@inline
def hook_torque(nominal: Nominal, observation: Measurement) -> Vec:
    """What cancels the torque of a load that hangs from an offset hook."""
    return cross(nominal.hook, to_body(observation.orientation, nominal.payload_mass * GRAVITY * UP))


@inline
def attitude_error(orientation: Quat, wanted: Quat) -> Vec:
    """The turn to `wanted` in the body frame, as the shortest tilt and then a yaw, each by its chord 2 sin(θ/2).

    Splitting them keeps a large yaw error, which rotors can only correct slowly, out of roll and pitch.
    """
    w, x, y, z = inverse(orientation) * wanted
    size = sqrt(w * w + z * z)
    error = Vec(w * x - y * z, w * y + x * z, where(w >= 0.0, z, -z)) * (2.0 / maximum(size, 1e-9))
    return where(size < 1e-9, Vec(2.0 * x, 2.0 * y, 0.0), error)  # upside down, any way round will do


@inline
def wrench_for(nominal: Nominal, observation: Observation, thrust: float, angular_acceleration: Vec) -> Wrench:
    """With the torque J α + ω × J ω, less that of a load hanging from an offset hook."""
    torque = rigid_body_torque(nominal, observation.angular_velocity, angular_acceleration)
    return with_torque(thrust, torque + hook_torque(nominal, observation))
