"""Ground effect: near the floor, rotors give more thrust at the same speed. Both engines call `extra_thrust`.

    thrust ratio = 1 + fade(z / R) · upright(tilt) · clip(model, 0, CAP)

z is the height of the rotors' centre and R their radius. The model is a fitted network or Cheeseman and Bennett's
formula. Neither grows with height, so the product does not, and it is continuous, bounded, and 1 in free air.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled import mlp
from mjquad.compiled.jit import inline, kernel, subroutine
from mjquad.compiled.maths import clip, maximum, minimum
from mjquad.compiled.records import Floats, Record, Shared, local, view
from mjquad.compiled.rotations import to_body
from mjquad.compiled.vectors import STOPPED, UP, PerQuadRotor, PerRotor, Quat, Vec, dot, norm, resized
from mjquad.model.episodes import parts
from mjquad.model.ground_effect import WIDTHS, FittedGroundEffect, GroundEffect, shipped_ground_effect
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY

FADE_START, FREE_AIR = 6.0, 10.0  # in rotor radii
CAP = 1.0
_UPRIGHT, _ON_EDGE = math.cos(math.radians(20.0)), math.cos(math.radians(70.0))
_NONE, _CHEESEMAN_BENNETT, _NETWORK = 0.0, 1.0, 2.0


class GroundEffectParams(Record):
    """One vehicle's ground effect. Every field is a float, as the record is stored in the MJCF."""

    ceiling: float  # with the centre of mass above this there is none at any tilt, and callers skip it
    law: Shared
    rotor_count: Shared
    rotor_radius: float
    rotor_centre: Vec  # body frame
    hover_speed: float
    lowest: float
    slowest: float
    fastest: float
    network: Annotated[Floats, mlp.packed_size(WIDTHS)]


@inline
def _smoothstep(value: float, zero: float, one: float) -> float:
    s = clip((value - zero) / (one - zero), 0.0, 1.0)
    return s * s * (3.0 - 2.0 * s)


@inline
def fade(height: float) -> float:
    """1 near the ground and 0 in free air, for a height in radii."""
    return _smoothstep(height, FREE_AIR, FADE_START)


@inline
def cheeseman_bennett(height: float) -> float:
    """The thrust ratio 1 / (1 − (R / 4z)²), for z / R, held below half a radius because it is singular at a quarter."""
    return 1.0 / (1.0 - (0.25 / maximum(height, 0.5)) * (0.25 / maximum(height, 0.5)))


@inline
def _level_excess(effect: GroundEffectParams, height: float, speeds: PerRotor) -> float:
    """The thrust ratio less one of a level vehicle, for a height in radii and speeds over that in hover."""
    if effect.law == _CHEESEMAN_BENNETT:
        return fade(height) * (cheeseman_bennett(height) - 1.0)
    signals, count = local(mlp.Signals, height), int(effect.rotor_count)
    x = signals.values
    for index in range(count):  # sorted, so that it does not matter how rotors are numbered
        x[1 + index] = clip(speeds[index], effect.slowest, effect.fastest)
        for at in range(index, 0, -1):
            x[at], x[at + 1] = minimum(x[at], x[at + 1]), maximum(x[at], x[at + 1])
    for index in range(4):  # of more rotors, four that are evenly spaced in that order
        x[1 + index] = x[1 + (index * (count - 1) + 1) // 3]
    x[0] = maximum(height, effect.lowest)
    mlp.forward(effect.network, signals)
    return fade(height) * clip(x[0], 0.0, CAP)


@subroutine
def extra_thrust(effect: GroundEffectParams, z: float, orientation: Quat, rotor_speed: PerRotor) -> float:
    """What the ground adds, as a fraction of the rotors' thrust, with the centre of mass at height z."""
    up = to_body(orientation, UP)
    height = (z + dot(up, effect.rotor_centre)) / effect.rotor_radius
    return _smoothstep(up.z, _ON_EDGE, _UPRIGHT) * _level_excess(effect, height, rotor_speed / effect.hover_speed)


def _dimensionless(model: GroundEffect) -> GroundEffectParams:
    fitted = shipped_ground_effect() if model == "learned" else model
    if isinstance(fitted, FittedGroundEffect):
        ranges = {"lowest": fitted.lowest, "slowest": fitted.slowest, "fastest": fitted.fastest}
        return GroundEffectParams(law=_NETWORK, rotor_count=4, network=fitted.network, **ranges)
    return GroundEffectParams(law=_CHEESEMAN_BENNETT if model == "cheeseman_bennett" else _NONE)


def ground_effect_params(scene: Scene) -> GroundEffectParams:
    """The scene's ground effect, scaled to its vehicle. The ideal plant has no rotors, and so has none."""
    effect, rotors = _dimensionless(scene.ground_effect if scene.plant == "rotors" else "none"), scene.vehicle.rotors
    centre = Vec(*parts(scene.vehicle.hubs.mean(axis=-2)))
    scaled = {"rotor_radius": rotors.radius, "rotor_centre": centre, "rotor_count": rotors.count}
    scaled["hover_speed"] = rotors.hover_speed(scene.mass * GRAVITY)
    scaled["ceiling"] = -1e30 if effect.law == _NONE else FREE_AIR * rotors.radius + norm(centre)
    return GroundEffectParams(**{name: getattr(effect, name) for name in effect.fields} | scaled)


@kernel
def _ratios(effect: Floats, inputs: Floats, ratios: Floats) -> None:
    for index, row in enumerate(inputs):
        ratios[index] = 1.0 + _level_excess(
            view(effect, GroundEffectParams), row[0], resized(PerQuadRotor(row[1], row[2], row[3], row[4]), STOPPED)
        )


def thrust_ratio(model: GroundEffect, height: ArrayLike, speeds: ArrayLike = 1.0) -> Floats:
    """Of a level vehicle, for heights in radii (...) and rotor speeds over that in hover (..., 4), which broadcast."""
    heights, speeds = np.broadcast_arrays(np.asarray(height, float)[..., np.newaxis], np.multiply(speeds, np.ones(4)))
    inputs = np.concatenate([heights[..., :1], speeds], axis=-1)
    ratios = np.empty(inputs.shape[:-1])
    if model == "none":
        return np.ones(ratios.shape)
    _ratios(_dimensionless(model).buffer, np.ascontiguousarray(inputs.reshape(-1, 5)), ratios.reshape(-1))
    return ratios
