"""Active disturbance rejection control on height, roll, pitch and yaw.

Each channel is taken as ÿ = f + b₀ u, with f unknown. A tracking differentiator shapes the setpoint into (v₁, v₂), an
extended state observer estimates (z₁, z₂, z₃) = (y, ẏ, f), and the law is u = (β₁ fal(e₁) + β₂ fal(e₂) − z₃) / b₀.
Gains are in units of acceleration. On an attitude task b₀ is the paper's: one over the mass or the inertia. On a
position task `pid`'s position loop sets roll and pitch, and b₀ follows the attitude too, or steep banks would diverge.
"""

import collections
import math
from typing import Annotated

import numpy as np

from mjquad.baselines.pid import HorizontalGains, PositionMemory, horizontal_loop
from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import euler_rates, to_euler, wrap
from mjquad.compiled.vectors import Elementwise, Vec, Wrench, torque_of
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal, command_for, wrench_of
from mjquad.control.steering import steer_by_angles, total_mass, wrench_inertia
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

DELTA = 0.05  # the half-width of fal's linear part
_FASTEST_OBSERVER = 0.8  # ω h; Euler's method loses the observer's triple pole not far above this


class Channels(Elementwise, collections.namedtuple("_Channels", "height roll pitch yaw")):  # type: ignore[misc]
    """One value for each channel."""


class Gains(HorizontalGains):
    speed: Annotated[
        Channels, Gain((10.0, 300.0, 300.0, 10.0), (1.0, 1.0, 1.0, 0.05), (40.0, 1000.0, 1000.0, 100.0))
    ]  # r
    beta1: Annotated[Channels, Gain((15.0, 70.0, 70.0, 10.0), (3.0, 15.0, 15.0, 2.0), (100.0, 1500.0, 1500.0, 100.0))]
    beta2: Annotated[Channels, Gain((8.0, 18.0, 18.0, 6.0), (2.0, 6.0, 6.0, 2.0), (40.0, 100.0, 100.0, 30.0))]
    bandwidth: Annotated[Channels, Gain((15.0, 30.0, 30.0, 15.0), (4.0, 10.0, 10.0, 4.0), (60.0, 160.0, 160.0, 80.0))]


class Memory(PositionMemory):
    started: int
    v1: Annotated[Floats, 4]
    v2: Annotated[Floats, 4]
    applied: Wrench  # the wrench that the rotors are thought to give
    estimate: Annotated[Floats, 4]  # z₁
    rate_estimate: Annotated[Floats, 4]  # z₂
    disturbance_estimate: Annotated[Floats, 4]  # z₃


@inline
def fal(error: float, power: float, delta: float) -> float:
    """sgn(e) |e|ᵃ, made linear within ±δ."""
    return error * max(abs(error), delta) ** (power - 1.0)


@inline
def fhan(x1: float, x2: float, r: float, h: float) -> float:
    """The time-optimal control, within ±r, that brings a double integrator with step h from (x₁, x₂) to rest."""
    d, a0 = r * h * h, h * x2
    y = x1 + a0
    a = a0 + y if abs(y) <= d else a0 + np.sign(y) * (math.sqrt(d * (d + 8.0 * abs(y))) - d) / 2.0
    return -r * a / d if abs(a) <= d else -r * np.sign(a)


@inline
def track(v1: float, v2: float, setpoint: float, r: float, h: float) -> tuple[float, float]:
    """One step of the tracking differentiator."""
    return v1 + h * v2, v2 + h * fhan(v1 - setpoint, v2, r, 2.0 * h)


@inline
def observe(
    z1: float, z2: float, z3: float, y: float, push: float, omega: float, h: float
) -> tuple[float, float, float]:
    """One step of the observer, with `push` = b₀ u. Within ±δ its three poles are at −ω. The input never enters z₃."""
    e = z1 - y
    return (
        z1 + h * (z2 - 3.0 * omega * e),
        z2 + h * (z3 - 3.0 * omega**2 * DELTA**0.5 * fal(e, 0.5, DELTA) + push),
        z3 - h * omega**3 * DELTA**0.75 * fal(e, 0.25, DELTA),
    )


@inline
def feedback(e1: float, e2: float, z3: float, beta1: float, beta2: float) -> float:
    """b₀ u."""
    return beta1 * fal(e1, 0.75, DELTA) + beta2 * e2 - z3


@inline
def _start(memory: Memory, nominal: Nominal, observation: Observation, measured: Channels) -> None:
    """At the measured state and in a hover. From zero, the first steps would ask for a spike of torque."""
    roll, pitch, yaw = euler_rates(to_euler(observation.orientation), observation.angular_velocity)
    rates = Channels(observation.velocity.z, roll, pitch, yaw)
    for channel in range(4):
        memory.v1[channel] = memory.estimate[channel] = measured[channel]
        memory.rate_estimate[channel] = rates[channel]
    memory.disturbance_estimate[0] = -GRAVITY
    memory.started, memory.applied = 1, Wrench(total_mass(nominal) * GRAVITY, 0.0, 0.0, 0.0)


@inline
def _channel(
    gains: Gains, memory: Memory, nominal: Nominal, channel: int, y: float, setpoint: float, push: float
) -> float:
    h, pace = nominal.dt, nominal.agility
    v1, z1 = memory.v1[channel], memory.estimate[channel]
    if channel:  # an angle: take the turn nearest to the one that is held
        y, setpoint = z1 + wrap(y - z1), v1 + wrap(setpoint - v1)
    v1, v2 = track(v1, memory.v2[channel], setpoint, gains.speed[channel] * pace**2, h)
    omega = min(gains.bandwidth[channel] * pace, _FASTEST_OBSERVER / h)
    z1, z2, z3 = observe(z1, memory.rate_estimate[channel], memory.disturbance_estimate[channel], y, push, omega, h)
    memory.v1[channel], memory.v2[channel] = v1, v2
    memory.estimate[channel], memory.rate_estimate[channel], memory.disturbance_estimate[channel] = z1, z2, z3
    return feedback(v1 - z1, v2 - z2, z3, gains.beta1[channel] * pace**2, gains.beta2[channel] * pace)


@inline
def _in_channels(nominal: Nominal, measured: Channels, body: Wrench) -> Channels:
    """The accelerations of height, roll, pitch and yaw that accelerations along and about the body's axes give."""
    if nominal.tracks_attitude:
        return Channels(*body)
    angles = Vec(measured.roll, measured.pitch, measured.yaw)
    roll, pitch, yaw = euler_rates(angles, torque_of(body))
    return Channels(body.thrust * math.cos(angles.x) * math.cos(angles.y), roll, pitch, yaw)


@inline
def _in_body(nominal: Nominal, measured: Channels, channels: Channels) -> Wrench:
    """The inverse, with no thrust while it would point at the ground."""
    if nominal.tracks_attitude:
        return Wrench(*channels)
    (climb, roll, pitch, yaw), sine, cosine = channels, math.sin(measured.roll), math.cos(measured.roll)
    upright, level_yaw = cosine * math.cos(measured.pitch), yaw * math.cos(measured.pitch)
    return Wrench(
        climb * upright / max(upright * upright, 0.1),
        roll - yaw * math.sin(measured.pitch),
        pitch * cosine + level_yaw * sine,
        level_yaw * cosine - pitch * sine,
    )


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    _, wanted = steer_by_angles(nominal, observation, horizontal_loop(gains, memory, nominal, observation))
    roll, pitch, yaw = to_euler(observation.orientation)
    measured = Channels(observation.position.z, roll, pitch, yaw)
    setpoints = Channels(observation.target_position.z, wanted.x, wanted.y, wanted.z)
    if not memory.started:
        _start(memory, nominal, observation, measured)
    inertia = wrench_inertia(nominal)  # 1 / b₀
    push = _in_channels(nominal, measured, memory.applied / inertia)
    asked = Channels(
        _channel(gains, memory, nominal, 0, measured.height, setpoints.height, push.height),
        _channel(gains, memory, nominal, 1, measured.roll, setpoints.roll, push.roll),
        _channel(gains, memory, nominal, 2, measured.pitch, setpoints.pitch, push.pitch),
        _channel(gains, memory, nominal, 3, measured.yaw, setpoints.yaw, push.yaw),
    )
    wrench = inertia * _in_body(nominal, measured, asked)
    # The observer is told what the rotors can give, after saturation and lag. Else it takes both for a disturbance.
    command = command_for(nominal, wrench)
    catch_up = 1.0 - math.exp(-nominal.dt / nominal.time_constant) if nominal.time_constant else 1.0
    memory.applied += catch_up * (wrench_of(nominal, command) - memory.applied)
    return wrench


ADRC = Baseline(
    "Active disturbance rejection on height, roll, pitch and yaw",
    law,
    Gains,
    Memory,
    logged=("estimate", "rate_estimate", "disturbance_estimate"),
)
