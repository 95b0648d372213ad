"""The cascade under the setpoint actions: velocity → acceleration → attitude → body rates → torque.

Each loop is proportional. Those on velocity and attitude also integrate, and the step from an acceleration to an
attitude and a thrust has no feedback. All use the nominal vehicle.
"""

from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.maths import clip, clip_axes
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import body_up, from_euler, pointing
from mjquad.compiled.vectors import Vec, Wrench, dot, torque_of, with_torque
from mjquad.control.nominal import Nominal, rigid_body_torque
from mjquad.control.steering import attitude_error, hook_torque, lift_within, total_mass
from mjquad.physics.state import Measurement
from mjquad.tasks.action_modes import ACTION_MODES

ROTORS, WRENCH, BODY_RATES, ATTITUDE, ACCELERATION, VELOCITY = range(len(ACTION_MODES))
MAX_BODY_RATES = Vec(12.0, 12.0, 6.0)
# An integral sees at most this error, so that a large step does not wind it up, and gives at most this much.
_ATTITUDE_ERROR, _ATTITUDE_AUTHORITY = 0.1, 6.0  # rad, rad/s
_VELOCITY_ERROR, _VELOCITY_AUTHORITY = 0.5, 8.0  # m/s, m/s²


class Integrals(Record):
    attitude: Vec  # rad/s
    velocity: Vec  # m/s²


@inline
def rate_loop(nominal: Nominal, rates: Vec, measured: Measurement) -> Vec:
    """τ = J k (ω_d − ω) + ω × J ω."""
    return rigid_body_torque(
        nominal, measured.angular_velocity, nominal.inner.rate * (rates - measured.angular_velocity)
    )


@subroutine
def setpoint_loops(
    nominal: Nominal, mode: int, setpoint: Wrench, measured: Measurement, integrals: Integrals
) -> Wrench:
    """The wrench for the four values of `attitude`, `acceleration` or `velocity`, in their own units."""
    gains, (x, y, z, yaw) = nominal.inner, setpoint
    if mode == ATTITUDE:
        thrust, wanted = setpoint.thrust, from_euler(torque_of(setpoint))
    else:
        acceleration = Vec(x, y, z)
        if mode == VELOCITY:
            error = Vec(x, y, z) - measured.velocity
            growth = gains.velocity * gains.velocity_integral * nominal.dt * clip_axes(error, _VELOCITY_ERROR)
            integrals.velocity = clip_axes(integrals.velocity + growth, _VELOCITY_AUTHORITY)
            acceleration = clip_axes(gains.velocity * error + integrals.velocity, gains.max_acceleration)
        lift = lift_within(nominal, acceleration, gains.max_lean)
        thrust, wanted = total_mass(nominal) * dot(lift, body_up(measured.orientation)), pointing(lift, yaw)
    error = attitude_error(measured.orientation, wanted)
    growth = gains.attitude * gains.attitude_integral * nominal.dt * clip_axes(error, _ATTITUDE_ERROR)
    integrals.attitude = clip_axes(integrals.attitude + growth, _ATTITUDE_AUTHORITY)
    rates = clip(gains.attitude * error + integrals.attitude, -MAX_BODY_RATES, MAX_BODY_RATES)
    return with_torque(thrust, rate_loop(nominal, rates, measured) + hook_torque(nominal, measured))
