"""Incremental nonlinear dynamic inversion, on both the linear and the angular acceleration.

Each command is the last one that acted, plus the model's answer to the acceleration that is still missing:
F = F_f + m (a_c − a_f) and τ = τ_f + J (α_c − α_f). What acted comes from the measured rotor speeds, and one low-pass
filter serves both sides of each difference. a_c and α_c are those of `geometric` for the vehicle alone.
"""

import math
from typing import Annotated

from mjquad.baselines import geometric, pid
from mjquad.baselines.flatness import ahead, carried_mass, drag
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip_axes, where
from mjquad.compiled.rotations import to_world
from mjquad.compiled.vectors import UP, Vec, Wrench, resized, torque_of, with_torque
from mjquad.control.actions import to_action
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.inner_loops import WRENCH
from mjquad.control.nominal import Nominal, hover_wrench
from mjquad.control.steering import acting_wrench, wrench_for
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

_MOST_SURPRISE = 2.0 * GRAVITY  # m/s²: a cable's snap or a landing's jolt is over before it could be answered


class Gains(geometric.TrackingGains):
    force_filter: Annotated[float, Gain(8.0, 0.5, 60.0)]  # the low-pass corners, rad/s
    torque_filter: Annotated[float, Gain(15.0, 0.2, 300.0)]


class Memory(pid.Memory):
    started: int
    last_rates: Vec
    last_acting: Wrench
    last_output: Wrench
    unmodelled_force: Vec  # m a_f − F_f, less what the model expects
    unmodelled_torque: Vec  # J α_f − τ_f, likewise


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    started, now = memory.started > 0, ahead(preview, nominal, observation, 0.0)
    last_rates = where(started, memory.last_rates, observation.angular_velocity)
    acting = acting_wrench(nominal, observation, where(started, memory.last_output, hover_wrench(nominal)))
    mean = acting if nominal.ideal else where(started, 0.5 * (acting + memory.last_acting), acting)

    load = carried_mass(nominal, observation, now) * (now.acceleration + GRAVITY * UP)
    surprise = to_world(observation.orientation, nominal.mass * observation.accelerometer - acting.thrust * UP)
    surprise = clip_axes(surprise + load - drag(nominal, now), nominal.mass * _MOST_SURPRISE)
    measured = wrench_for(nominal, observation, 0.0, (observation.angular_velocity - last_rates) / nominal.dt)
    step = nominal.agility * nominal.dt
    memory.unmodelled_force += (1.0 - math.exp(-gains.force_filter * step)) * (surprise - memory.unmodelled_force)
    memory.unmodelled_torque += (1.0 - math.exp(-gains.torque_filter * step)) * (
        torque_of(measured - mean) - memory.unmodelled_torque
    )

    motion = ahead(preview, nominal, observation, gains.lead)
    force = geometric.free_thrust(gains, memory, nominal, observation, motion) - memory.unmodelled_force
    thrust, angular_acceleration = geometric.attitude_law(gains, memory, nominal, observation, force, motion)
    wrench = wrench_for(nominal, observation, thrust, angular_acceleration)
    wrench -= with_torque(0.0, memory.unmodelled_torque)
    memory.started, memory.last_rates, memory.last_acting = 1, observation.angular_velocity, acting
    memory.last_output = nominal.wrench_centre + nominal.wrench_span * resized(
        to_action(nominal, WRENCH, wrench), wrench
    )
    return wrench


INDI = Baseline(
    "Incremental nonlinear dynamic inversion, from the accelerometer and rotor speeds",
    law,
    Gains,
    Memory,
    logged=("unmodelled_force", "unmodelled_torque"),
    lookahead=lambda gains: gains.lead,
)
