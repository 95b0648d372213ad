"""Swing-to-position compensation on top of `pid`: the setpoint moves toward the swinging load.

ΔX = Kp e + Ki ∫e + Kd ė on each horizontal axis, with e = α for x and β for y. The gains are those of a 1 m cable, in
metres for each radian; a cable of length l scales lengths by l and times by √l.
"""

import math
from typing import Annotated

from mjquad.baselines import pid
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip_axes
from mjquad.compiled.vectors import Pair, Vec, Wrench
from mjquad.control.baseline import Baseline, Gain, needs_payload
from mjquad.control.nominal import Nominal
from mjquad.control.steering import load_hangs, total_mass
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

_MAX_SHIFT = 3.0  # m
_QUICKEST = 3.25**2  # (rad/s)²: on a quicker swing, the attitude's lag turns the chase from damping it to driving it


class Gains(pid.Gains):
    swing_kp: Annotated[float, Gain(1.0, 0.02, 6.0)]
    swing_ki: Annotated[float, Gain(0.02, 1e-4, 6.0)]
    swing_kd: Annotated[float, Gain(0.1, -1.0, 2.0)]


class Memory(pid.Memory):
    swing_integral: Pair
    shift: Vec  # ΔX


@inline
def swing_errors(memory: Memory, nominal: Nominal, observation: Observation) -> tuple[Pair, Pair, Pair]:
    """e, ∫e and ė, in the time of a 1 m cable. A load on the ground does not swing."""
    if not load_hangs(nominal, observation):
        memory.swing_integral = still = Pair(0.0, 0.0)
        return still, still, still
    period = math.sqrt(nominal.cable_length)
    memory.swing_integral += observation.swing * (nominal.dt / period)
    return observation.swing, memory.swing_integral, observation.swing_rate * period


@inline
def chase(gains: pid.Gains, memory: Memory, nominal: Nominal, observation: Observation, correction: Pair) -> Wrench:
    """Flies `pid` to the target moved by `correction` cable lengths, or less for a swing too quick to chase."""
    quickness = GRAVITY * total_mass(nominal) / (nominal.mass * nominal.cable_length)  # the swing's frequency, squared
    reach = nominal.cable_length * min(1.0, _QUICKEST * nominal.agility / quickness) ** 2
    memory.shift = clip_axes(reach * Vec(correction.x, correction.y, 0.0), _MAX_SHIFT)
    acceleration = pid.position_loop(gains, memory, nominal, observation, memory.shift)
    return pid.attitude_loop(gains, memory, nominal, observation, acceleration)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    error, integral, rate = swing_errors(memory, nominal, observation)
    correction = gains.swing_kp * error + gains.swing_ki * integral + gains.swing_kd * rate
    return chase(gains, memory, nominal, observation, correction)


SWING_PID = Baseline(
    "pid, with its setpoint moved by a PID on the swing", law, Gains, Memory, logged=("shift",), refusal=needs_payload
)
