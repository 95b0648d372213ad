"""A rotor's thrust or torque against its speed, and the inverse, on any kind of number."""

import collections
from typing import Any

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import maximum, minimum, sqrt
from mjquad.compiled.vectors import Elementwise
from mjquad.model.episodes import has_elements, parts, plain

_TINY = 1e-18


class Curve(Elementwise, collections.namedtuple("_Curve", "square linear constant knee")):  # type: ignore[misc]
    """square ω² + linear ω + constant, from the speed `knee` up. Below it the value falls to zero as ω² does."""


def curve_of(coefficient: Any, max_speed: Any, unit: Any = 1.0) -> Curve:
    """For a coefficient of ω², or those of ω², ω and 1, with its values counted in `unit`.

    A fitted polynomial says nothing of slow rotors. The knee is the lowest speed above which it is positive and rises,
    and a tenth of `max_speed` at least if a stopped rotor would push.
    """
    a, b, c = np.broadcast_arrays(*(parts(coefficient) if has_elements(coefficient) else (coefficient, 0.0, 0.0)))
    with np.errstate(divide="ignore", invalid="ignore"):
        rise = np.sqrt(b * b - 4.0 * a * c)  # the slope at the root that it rises through
        root = np.where(b > 0.0, -2.0 * c / (b + rise), (rise - b) / (2.0 * a))
        knee = np.fmax(root, np.where(a > 0.0, -b / (2.0 * a), 0.0))
    knee = np.fmax(knee, np.where(c > 0.0, 0.1, 1e-6) * max_speed)
    return Curve(plain(a / unit), plain(b / unit), plain(c / unit), plain(knee))


@inline
def slope_at(curve: Curve, speed: Any) -> Any:
    """Of the polynomial."""
    return 2.0 * curve.square * speed + curve.linear


@inline
def value_at(curve: Curve, speed: Any) -> Any:
    """For a speed in rad/s, or one for each rotor."""
    held = maximum(speed, curve.knee)
    share = speed / held
    return maximum((curve.square * held + curve.linear) * held + curve.constant, 0.0) * share * share


@inline
def speed_for(curve: Curve, value: Any) -> Any:
    """The inverse of `value_at`. No thrust is a stopped rotor."""
    floor, slope = value_at(curve, curve.knee) + _TINY, slope_at(curve, curve.knee)
    excess = maximum(value - floor, 0.0)
    above = 2.0 * excess / (slope + sqrt(maximum(slope * slope + 4.0 * curve.square * excess, 0.0)) + _TINY)
    return (curve.knee + above) * sqrt(minimum(value, floor) / floor)
