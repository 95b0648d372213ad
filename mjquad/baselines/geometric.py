"""Geometric control on SE(3), with feed-forward from flatness; with a payload, its cable-suspended form.

Without a load: F = m (a_d + g + Kp e + Ki ∫e + Kd ė) less the nominal drag. With one, that law steers the load: it
sets the force along the cable and the cable's wanted direction, and a PD law on the sphere sets the force across it.
The attitude loop follows the thrust's direction with the reference's angular velocity and acceleration fed forward.
"""

from typing import Annotated

from mjquad.baselines import pid
from mjquad.baselines.flatness import Motion, ahead, body_motion, carried_mass, drag, flat
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import any_of, clip_axes, where
from mjquad.compiled.vectors import UP, ZERO, Vec, Wrench, dot, norm
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal
from mjquad.control.steering import attitude_error, load_hangs, steer, total_mass, wrench_for
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import cable_motion
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

_MOST_CORRECTION = 6.0  # m/s² of the load, which keeps the cable taut and well below the horizontal


class TrackingGains(pid.Gains):
    latency: Annotated[float, Gain(0.005, 0.0, 0.03)]  # s by which the measured position is carried forward
    lead: Annotated[float, Gain(0.02, 0.0, 0.2)]  # s by which the feed-forward is taken early


class Gains(TrackingGains):
    load_kp: Annotated[float, Gain(2.0, 0.3, 15.0)]
    load_ki: Annotated[float, Gain(0.3, 0.05, 10.0)]
    load_kd: Annotated[float, Gain(1.5, 0.3, 8.0)]
    cable_kp: Annotated[float, Gain(14.0, 2.0, 80.0)]
    cable_kd: Annotated[float, Gain(5.0, 0.5, 14.0)]
    cable_lead: Annotated[float, Gain(0.08, 0.0, 0.3)]  # the same, for the thrust that swings the cable


@inline
def free_thrust(
    gains: TrackingGains, memory: pid.Memory, nominal: Nominal, observation: Observation, motion: Motion
) -> Vec:
    """The force that steers the vehicle itself along `motion`, N."""
    feedback = pid.position_loop(gains, memory, nominal, observation, -gains.latency * observation.velocity)
    mass = nominal.mass + carried_mass(nominal, observation, motion)
    return mass * (feedback - observation.target_acceleration + motion.acceleration + GRAVITY * UP) - drag(
        nominal, motion
    )


@inline
def slung_thrust(
    gains: Gains, memory: pid.Memory, nominal: Nominal, observation: Observation, preview: Preview
) -> tuple[Vec, Vec]:
    """The force that steers the load along the path that hangs below the target, N, and the rate of its feedback."""
    length, pace = nominal.cable_length, nominal.agility
    now, early = ahead(preview, nominal, observation, 0.0), ahead(preview, nominal, observation, gains.cable_lead)
    q, q_rate = cable_motion(observation.swing, observation.swing_rate)
    velocity = observation.velocity + length * q_rate
    error = now.position - (observation.position + length * (q + UP) + gains.latency * velocity)
    kp = Vec(gains.load_kp, gains.load_kp, gains.vertical_kp)
    ki = Vec(gains.load_ki, gains.load_ki, gains.vertical_ki)
    kd = Vec(gains.load_kd, gains.load_kd, gains.vertical_kd)
    correction = clip_axes(pid.feedback(kp, ki, kd, memory, nominal, error, now.velocity - velocity), _MOST_CORRECTION)
    wanted = now.acceleration + correction + GRAVITY * UP
    along = total_mass(nominal) * dot(wanted, q) + nominal.mass * length * dot(q_rate, q_rate)

    feed = flat(nominal, early, nominal.payload_mass, ZERO, 1.0)
    rate = flat(nominal, now, nominal.payload_mass, ZERO, 1.0).cable_rate
    swing = gains.cable_kp * pace**2 * (-wanted / norm(wanted) - q) + gains.cable_kd * pace * (rate - q_rate)
    across = -nominal.mass * length * (swing - dot(swing, q) * q)
    # The feed-forward for the cable, and for where the thrust must point by the time that the vehicle has turned.
    lead = feed.thrust - total_mass(nominal) * (now.acceleration + GRAVITY * UP)
    # The thrust turns with the cable. An attitude loop that was not told so would lag, and feed the swing.
    stiffness = nominal.mass * length * gains.cable_kp * pace**2
    pull = -norm(wanted) * q - now.acceleration - GRAVITY * UP  # the load's acceleration, less the reference's
    steering = (kp * pace**2 * (now.velocity - velocity) - kd * pace * pull) / norm(wanted)
    return along * q + across + lead, (along + stiffness) * (q_rate - rate) + stiffness * (
        steering - dot(steering, q) * q
    )


@inline
def attitude_law(
    gains: TrackingGains, memory: pid.Memory, nominal: Nominal, observation: Observation, force: Vec, motion: Motion
) -> tuple[float, Vec]:
    """The thrust, and the angular acceleration that turns the vehicle toward `force`."""
    thrust, wanted = steer(nominal, observation, force / total_mass(nominal) - GRAVITY * UP)
    rate, acceleration = body_motion(motion, observation.orientation)
    error = attitude_error(observation.orientation, wanted)
    return thrust, pid.attitude_feedback(gains, memory, nominal, observation, error, rate) + acceleration


@inline
def law(gains: Gains, memory: pid.Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    motion = ahead(preview, nominal, observation, gains.lead)
    slung = not nominal.tracks_attitude and load_hangs(nominal, observation)
    force, integral = ZERO, memory.position_integral
    if any_of(where(slung, False, True)):
        force = free_thrust(gains, memory, nominal, observation, motion)
    if any_of(slung):  # exported code runs both forms, from the same integral, and keeps one
        free_integral, memory.position_integral = memory.position_integral, integral
        slung_force, rate = slung_thrust(gains, memory, nominal, observation, preview)
        force = where(slung, slung_force, force)
        memory.position_integral = where(slung, memory.position_integral, free_integral)
        position, velocity, acceleration, jerk, snap, yaw, yaw_rate = motion
        jerk = where(slung, jerk + rate / total_mass(nominal), jerk)
        motion = Motion(position, velocity, acceleration, jerk, snap, yaw, yaw_rate)
    thrust, angular_acceleration = attitude_law(gains, memory, nominal, observation, force, motion)
    return wrench_for(nominal, observation, thrust, angular_acceleration)


GEOMETRIC = Baseline(
    "Geometric control on SE(3) with flatness; with a load, its cable form",
    law,
    Gains,
    pid.Memory,
    lookahead=lambda gains: max(gains.lead, gains.cable_lead),
)
