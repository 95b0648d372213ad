"""Times for points that come without any, such that a given vehicle can follow them."""

from typing import Any

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.model.vehicle import GRAVITY

_EASY_SPEED, _EASY_ACCELERATION = 3.0, 2.0  # m/s and m/s², unless the user asks for a speed
_MAX_ACCELERATION, _YAW_RATE = 7.0, 1.0  # m/s², and rad/s on average
_SHORTEST_LEG, _SHORTEST_RAMP = 0.5, 1.0  # s
_DENSE_CHORD, _DENSE_POINTS = 0.2, 20  # so many points, so close together (m), trace a curve and are not stops


def leg_time(length: Any, speed: Any, acceleration: Any) -> Floats:
    """Of a quintic from rest to rest, which over L in T peaks at 1.875 L / T and at 5.774 L / T²."""
    return np.maximum(1.875 * length / speed, np.sqrt(5.774 * length / acceleration))


def timed(points: Floats, yaws: Floats | None, speed: float | None, thrust_to_weight: float) -> dict[str, Any]:
    """The `kind`, `times`, `points` and `yaws` of a reference through `points` (n, 3), at up to `speed` in m/s."""
    spare = 0.5 * GRAVITY * max(thrust_to_weight - 1, 0.01)
    acceleration = min(spare, _MAX_ACCELERATION if speed else _EASY_ACCELERATION)
    speed, chords = speed or _EASY_SPEED, np.linalg.norm(np.diff(points, axis=0), axis=1)
    if np.count_nonzero(chords) >= _DENSE_POINTS and np.median(chords) <= _DENSE_CHORD:
        kind, moves = "samples", np.r_[True, chords > 0]
        points, yaws = points[moves], None if yaws is None else yaws[moves]
        legs = _along_curve(points, speed, acceleration)
    else:
        kind, legs = "waypoints", leg_time(chords, speed, acceleration).clip(_SHORTEST_LEG)
        if yaws is not None:
            legs = np.maximum(legs, np.abs(np.diff(yaws)) / _YAW_RATE)
    return {"kind": kind, "times": np.r_[0.0, legs.cumsum()], "points": points, "yaws": () if yaws is None else yaws}


def _along_curve(points: Floats, speed: float, acceleration: float) -> Floats:
    """The duration of each chord, from rest to rest, with `acceleration` at most both along the curve and across it."""
    steps = np.diff(points, axis=0)
    chords = np.linalg.norm(steps, axis=1)
    curvature = np.linalg.norm(np.diff(steps / chords[:, None], axis=0), axis=1) / (0.5 * (chords[:-1] + chords[1:]))
    limit = np.r_[0.0, np.minimum(speed**2, acceleration / (curvature + 1e-12)), 0.0]  # on the speed squared
    along = min(acceleration, speed / _SHORTEST_RAMP)
    gain = 2 * along * np.r_[0.0, chords.cumsum()]  # in the speed squared, over the distance flown
    forward = np.minimum.accumulate(limit - gain) + gain
    backward = np.minimum.accumulate((limit + gain)[::-1])[::-1] - gain
    speeds = np.sqrt(np.minimum(forward, backward).clip(0))
    return 2 * chords / (speeds[:-1] + speeds[1:])
