"""The action modes, and how each becomes the plant's command.

    rotors        a value in [−1, 1] for each rotor, linear in thrust
    wrench        thrust (N) and roll, pitch and yaw torque (N·m)
    body_rates    thrust (N) and the body rates to hold (rad/s)
    attitude      thrust (N), roll, pitch and yaw (rad)
    acceleration  world acceleration without gravity (m/s²), and yaw
    velocity      world velocity (m/s), and yaw

An environment's action is the chosen mode scaled to [−1, 1]. It is held in a `PerRotor`.
"""

import math

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip
from mjquad.compiled.rotations import wrap
from mjquad.compiled.vectors import NO_WRENCH, PerRotor, Wrench, resized, torque_of, with_torque
from mjquad.control.inner_loops import (
    ACCELERATION,
    ATTITUDE,
    BODY_RATES,
    MAX_BODY_RATES,
    ROTORS,
    WRENCH,
    Integrals,
    rate_loop,
    setpoint_loops,
)
from mjquad.control.nominal import Nominal, mix_within
from mjquad.model.mixer import unmix
from mjquad.physics.state import Measurement


@inline
def _range(nominal: Nominal, mode: int) -> tuple[Wrench, Wrench]:
    """The middle and the half-width of each of the four values of a mode other than `rotors`."""
    inner, middle, span = nominal.inner, nominal.wrench_centre, nominal.wrench_span
    if mode == BODY_RATES:
        span = with_torque(span.thrust, MAX_BODY_RATES)
    elif mode == ATTITUDE:
        span = Wrench(span.thrust, inner.max_tilt, inner.max_tilt, math.pi)
    elif mode != WRENCH:
        limit = inner.max_acceleration if mode == ACCELERATION else inner.max_speed
        middle, span = NO_WRENCH, Wrench(limit, limit, limit, math.pi)
    return middle, span


@inline
def to_action(nominal: Nominal, mode: int, output: PerRotor | Wrench) -> PerRotor:
    """A controller's output, in its own units, scaled to [−1, 1] and clipped. A yaw is wrapped instead."""
    action = resized(output, nominal.present)
    if mode != ROTORS:
        (first, second, third, last), (middle, span) = resized(output, NO_WRENCH), _range(nominal, mode)
        values = Wrench(first, second, third, wrap(last) if mode >= ATTITUDE else last)
        action = resized((values - middle) / span, action)
    return clip(action, -1.0, 1.0)


@inline
def to_output(nominal: Nominal, mode: int, action: PerRotor) -> Wrench:
    """The inverse of `to_action`, for a mode other than `rotors`."""
    middle, span = _range(nominal, mode)
    return middle + span * resized(action, NO_WRENCH)


@inline
def to_command(nominal: Nominal, mode: int, action: PerRotor, measured: Measurement, integrals: Integrals) -> PerRotor:
    """The command for an action in [−1, 1]. The inner loops see what the sensors give. Call it once for each step."""
    if mode == (WRENCH if nominal.ideal else ROTORS):
        return action
    wrench = unmix(nominal.allocation, action) if mode == ROTORS else to_output(nominal, mode, action)
    if mode >= ATTITUDE:
        wrench = setpoint_loops(nominal, mode, wrench, measured, integrals)
    elif mode == BODY_RATES:
        wrench = with_torque(wrench.thrust, rate_loop(nominal, torque_of(wrench), measured))
    return to_action(nominal, WRENCH, wrench) if nominal.ideal else mix_within(nominal, wrench, measured.voltage)
