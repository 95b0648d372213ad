"""Paths for many episodes at once, as rows of `Quintic`: through given waypoints, or drawn to suit each vehicle.

The task's numbers may be arrays over the episodes. Poses are (x, y, z, yaw) of the vehicle's centre.
"""

import math
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats, Integers
from mjquad.model.episodes import joined
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.ranges import fractions
from mjquad.tasks.references import QUINTIC
from mjquad.tasks.spec import Task
from mjquad.tasks.timing import leg_time

_SHORTEST_LEG, _SHORTEST_SPAN = 1.0, 0.5  # s, between two waypoints and between two knots of a smooth path
_CLEARANCE = 0.5  # m, of the feet or the load above the ground
# From six control points of a uniform quintic B-spline to the coefficients of one span, lowest power first.
_BASIS = (
    np.array([
        [1, 26, 66, 26, 1, 0],
        [-5, -50, 0, 50, 5, 0],
        [10, 20, -60, 20, 10, 0],
        [-10, 20, 0, -20, 10, 0],
        [5, -20, 30, -20, 5, 0],
        [-1, 5, -10, 10, -5, 1],
    ])
    / 120
)  # fmt: skip
_POWERS = np.arange(6)


def _column(value: Any) -> Floats:
    return np.reshape(value, (-1, 1))


def _rows(starts: Floats, coefficients: Floats) -> Floats:
    """From (n, pieces) and (n, pieces, 6, 4)."""
    return np.concatenate([starts[..., np.newaxis], coefficients.reshape(*starts.shape, 24)], axis=-1)


def _through(times: Floats, poses: Floats) -> Floats:
    """From rest to rest through poses (n, k, 4) at times (n, k), and then still."""
    spans = np.maximum(np.diff(times, append=times[:, -1:] + 1.0), 1e-9)[..., np.newaxis]
    moves = np.diff(poses, axis=1, append=poses[:, -1:])
    coefficients = (np.array(QUINTIC.coef, float) / spans**_POWERS)[..., np.newaxis] * moves[:, :, np.newaxis]
    coefficients[:, :, 0] = poses
    return _rows(times, coefficients)


def given_waypoints(task: Task, count: int, from_start: bool) -> Floats:
    """The task's own. If `from_start`, the path begins at the start and not at its first point."""
    reference, start = task.reference, np.broadcast_to(joined(*task.start_position), (count, 3))[:, np.newaxis]
    points = np.reshape(reference.points, (-1, np.shape(reference.points)[-2], 3)) if len(reference.points) else start
    points = np.broadcast_to(points, (count, *points.shape[1:]))
    if len(reference.points):
        points = points + np.expand_dims(joined(*task.path_shift), -2)
    times = np.broadcast_to(reference.times if len(reference.times) else 0.0, points.shape[:2])
    if from_start and len(reference.times):
        times, points = np.pad(times, ((0, 0), (1, 0))), np.concatenate([start, points], axis=1)
    return _through(times, joined(*np.moveaxis(points, -1, 0), _column(reference.yaw)))


def _draws(task: Task, keys: Integers, count: int) -> tuple[Floats, Floats, Floats]:
    """The start's pose (n, 1, 4), points in the box about it (n, count, 3), and turns in [−1, 1] (n, count)."""
    start = np.broadcast_to(joined(*task.start_position, task.reference.yaw), (len(keys), 4))[:, np.newaxis]
    floor = task.hang[2] + task.payload.radius if task.payload else task.vehicle.standing_height
    extent = np.expand_dims(task.reference.extent, -2)
    low = np.maximum(start[..., :3] - extent, np.expand_dims(joined(-np.inf, -np.inf, floor + _CLEARANCE), -2))
    shares = fractions(keys, "reference", 4 * count).reshape(-1, count, 4)
    return start, low + shares[..., :3] * np.maximum(start[..., :3] + extent - low, 0.0), 2.0 * shares[..., 3] - 1.0


def _limits(task: Task) -> tuple[Floats, Floats, Floats]:
    """The most thrust for each kilogram, downward acceleration and snap that a path may take, each (n or 1, 1).

    Snap is the thrust axis's angular acceleration times g, so it is held to the same share of the rotors' torque.
    """
    vehicle, effort, inverse = task.vehicle, task.reference.effort, np.linalg.pinv(task.vehicle.allocation)
    most = vehicle.rotors.max_thrust / inverse[..., 0].max(-1) / task.mass
    spare = vehicle.rotors.max_thrust * np.minimum(GRAVITY / most, 1.0 - GRAVITY / most)  # each rotor's, either way
    turning = spare / np.maximum(*(np.abs(inverse[..., 1 + axis]).max(-1) * vehicle.moments[axis] for axis in (0, 1)))
    if task.plant == "ideal":
        most, turning = task.ideal_limits[0] / task.mass, math.inf
    return _column(GRAVITY + effort * (most - GRAVITY)), _column(effort * GRAVITY), _column(effort * GRAVITY * turning)


def random_waypoints(task: Task, keys: Integers, horizon: float) -> Floats:
    """Legs from rest to rest, each as quick as the limits allow and followed by a hold, for `horizon` seconds."""
    reference, (lift, fall, snap) = task.reference, _limits(task)
    start, points, turns = _draws(task, keys, math.ceil(horizon / _SHORTEST_LEG))
    lengths = np.linalg.norm(np.diff(points, axis=1, prepend=start[..., :3]), axis=-1)
    legs = leg_time(lengths, _column(reference.max_speed), np.minimum(lift - GRAVITY, fall))
    legs = np.maximum(legs, (360.0 * lengths / snap) ** 0.25).clip(_SHORTEST_LEG)  # snap peaks at 360 L / T⁴
    yaws = start[..., 3] + (turns * _column(reference.max_yaw_rate) * legs / 1.875).cumsum(axis=1)
    spans = joined(legs, _column(reference.hold)).reshape(len(keys), -1)
    poses = np.concatenate([points, yaws[..., np.newaxis]], axis=-1).repeat(2, axis=1)
    return _through(np.pad(spans.cumsum(axis=1), ((0, 0), (1, 0))), np.concatenate([start, poses], axis=1))


def random_smooth(task: Task, keys: Integers, horizon: float) -> Floats:
    """A quintic B-spline from rest through random control points, as quick as the limits allow everywhere."""
    reference, (lift, fall, snap), count = task.reference, _limits(task), math.ceil(horizon / _SHORTEST_SPAN) + 1
    start, points, turns = _draws(task, keys, count)
    moves = np.concatenate([points - start[..., :3], turns.cumsum(axis=1)[..., np.newaxis]], axis=-1)
    controls = np.pad(moves, ((0, 0), (5, 0), (0, 0)))
    unit = _BASIS @ np.lib.stride_tricks.sliding_window_view(controls, 6, axis=1).swapaxes(-1, -2)  # spans of 1 s
    velocity, acceleration, snaps = (_samples(order) @ unit[..., :3] for order in (1, 2, 4))
    # With spans of h, s = 1 / h² scales the acceleration a. Its thrust is within the limit L where |s a + g| ≤ L.
    squared, up = _squared(acceleration), GRAVITY * acceleration[..., 2].reshape(len(keys), -1)
    spans = [
        np.sqrt((up + np.sqrt(up * up + squared * (lift * lift - GRAVITY**2))) / (lift * lift - GRAVITY**2)),
        np.sqrt(np.maximum(-up, 0.0) / (GRAVITY * fall)),
        np.sqrt(_squared(velocity)) / _column(reference.max_speed),
        np.sqrt(np.sqrt(_squared(snaps)) / snap),
    ]
    span = _column(np.max([each.max(axis=1) for each in spans], axis=0).clip(_SHORTEST_SPAN))
    unit[..., 3] *= (_column(reference.max_yaw_rate) * span)[..., np.newaxis]
    coefficients = unit / (span**_POWERS)[:, np.newaxis, :, np.newaxis]
    coefficients[:, :, 0] += start
    return _rows(span * np.arange(count), coefficients)


def _samples(order: int) -> Floats:
    """From a span's coefficients to its derivative at four points."""
    factors = np.array([math.perm(power, order) for power in _POWERS])
    return factors * np.arange(0.0, 1.0, 0.25)[:, np.newaxis] ** np.maximum(_POWERS - order, 0)


def _squared(vectors: Floats) -> Floats:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return (x * x + y * y + z * z).reshape(len(vectors), -1)
