"""Brings a log to SI units and mjquad's frame, and checks the units and the frame against the log's own physics."""

import math

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.motion import Motion
from mjquad.logs.recording import Mask, Recording
from mjquad.model.vehicle import GRAVITY

# From north-east-down with a forward-right-down body: half a turn about x, of both the world and the body.
_VECTOR, _QUATERNION = np.array([1.0, -1.0, -1.0]), np.array([1.0, 1.0, -1.0, -1.0])
_FROM_NED = dict.fromkeys(("accelerometer", "gyro", "position", "velocity", "setpoint"), _VECTOR)
_FROM_NED |= {"orientation": _QUATERNION, "setpoint_yaw": np.array([-1.0])}
_ACCELEROMETER_UNITS = {"g": GRAVITY, "m/s^2": 1.0}
_GYRO_UNITS = {"rad/s": 1.0, "deg/s": math.pi / 180}
_SURELY_RADIANS, _SURELY_DEGREES = 10.0, 35.0  # of the 99th percentile in flight; gyros saturate at 35 rad/s
_AGREE, _UPRIGHT = 0.7, 0.7  # a median cosine, and a median upward specific force in g
_FASTEST = 100.0  # m/s


def standardise(recording: Recording, values: dict[str, Floats], period: float, flying: Mask, absolute: bool) -> None:
    """Converts the (n, components) `values` in place, and adds what it inferred to the recording's notes.

    Without `absolute`, the accelerometer may have any unit and sign, and is scaled to a median of 1 g in flight.
    """
    if recording.frame == "ned":
        for key in values.keys() & _FROM_NED.keys():
            values[key] = values[key] * _FROM_NED[key]
    values["accelerometer"] *= _accelerometer_scale(recording, values["accelerometer"][flying, 2], absolute)
    motion = Motion(values, period, flying)
    if "orientation" in values:
        sizes = np.linalg.norm(values["orientation"], axis=1, keepdims=True)
        if abs((size := np.median(sizes)) - 1.0) > 0.02:
            name = recording.channels["orientation"].name
            raise InputError(f"{recording.path}: the quaternion {name} has length {size:.3g}, not 1; check its columns")
        values["orientation"] = np.where(sizes > 0.5, values["orientation"] / np.maximum(sizes, 0.5), np.eye(4)[0])
        _check_orientation(recording, values["orientation"], motion)
    if "position" in values:
        _check_metres(recording, values, period, motion)
    if "gyro" in values:
        values["gyro"] *= _GYRO_UNITS[_gyro_unit(recording, values, flying, motion)]


def _accelerometer_scale(recording: Recording, upward: Floats, absolute: bool) -> float:
    one_g, stated = float(np.median(upward)), recording.accelerometer_unit
    if not one_g:
        raise InputError(f"{recording.path}: it never flies; the accelerometer reads zero")
    if not absolute:
        return GRAVITY / one_g
    logged = -one_g if recording.frame == "ned" else one_g
    reads = f"{recording.path}: the accelerometer's z reads {logged:.3g} in flight"
    unit = next((unit for unit, size in _ACCELEROMETER_UNITS.items() if 0.5 < abs(one_g) * size / GRAVITY < 2.0), None)
    if unit is None and stated is None:
        raise InputError(
            f"{reads}, which is 1 g neither in g nor in m/s^2; log specific force, with gravity in it, in one of those"
        )
    if unit and stated and unit != stated:
        raise InputError(f"{reads}, so it is not in {stated}; give accelerometer_unit={unit}")
    if one_g < 0.0:
        points, frame = ("up", "enu") if recording.frame == "ned" else ("down", "ned")
        raise InputError(f"{reads}, so the body's z points {points}; give frame={frame}")
    if stated is None:
        recording.notes.append(f"took the accelerometer to be in {unit}")
    return _ACCELEROMETER_UNITS[stated or unit or ""]


def _check_orientation(recording: Recording, orientation: Floats, motion: Motion) -> None:
    """Refuses an orientation that points the thrust down, or that fits the other sensors only when read otherwise."""
    names, agreement = recording.channels["orientation"].name.split(", "), motion.agreement(orientation)
    upright = motion.lift(orientation) > _UPRIGHT
    signs, reordered = _QUATERNION if recording.frame == "ned" else 1.0, ",".join(names[-1:] + names[:-1])
    readings = {
        f"is in the order x, y, z, w; give orientation={reordered}": np.roll(orientation * signs, 1, axis=1) * signs,
        "turns the world to the body; log its inverse": orientation * [1.0, -1.0, -1.0, -1.0],
        "is in another frame than the other columns; log all with z up, or all with z down": orientation * _QUATERNION,
    }
    scores = {cure: motion.agreement(it) for cure, it in readings.items() if motion.lift(it) > _UPRIGHT}
    for cure in sorted(scores, key=lambda cure: -np.nansum(scores[cure]))[:1]:
        better = (scores[cure] > _AGREE) & (1.0 - agreement > 0.05 + 4.0 * (1.0 - scores[cure]))
        if not upright or (better.any() and not (agreement > np.maximum(scores[cure], _AGREE)).any()):
            raise InputError(f"{recording.path}: by the other sensors, the quaternion {cure}")
    if not upright:
        raise InputError(
            f"{recording.path}: by the quaternion, the thrust does not point up in flight; it should have w first, and"
            f" be in frame={recording.frame} like the other columns"
        )
    for other, cosine in zip(("gyro", "position"), agreement, strict=True):
        if cosine < 0.5:
            recording.notes.append(f"the {other} hardly follows the orientation; if it moves, check axes and clocks")


def _check_metres(recording: Recording, values: dict[str, Floats], period: float, motion: Motion) -> None:
    position, where = values["position"], f"{recording.path}: {recording.channels['position'].name}"
    stride = min(max(round(0.2 / period), 1), len(position) // 2)
    speeds = np.linalg.norm(np.nan_to_num(position[stride:] - position[:-stride]), axis=1) / (stride * period)
    if (speed := np.percentile(speeds, 95)) > _FASTEST:
        raise InputError(f"{where} moves {speed:.3g} a second; it should be in metres")
    cosine, ratio = motion.against_path(values["orientation"]) if "orientation" in values else (math.nan, math.nan)
    if cosine > 0.9 and ratio > 2.5:
        raise InputError(f"{where} moves {ratio:.3g} times as far as the accelerometer implies; it should be in metres")


def _gyro_unit(recording: Recording, values: dict[str, Floats], flying: Mask, motion: Motion) -> str:
    path, stated = recording.path, recording.gyro_unit
    cosine, ratio = motion.against_gyro(values["orientation"]) if "orientation" in values else (math.nan, math.nan)
    if cosine > _AGREE:
        unit = next((unit for unit, size in _GYRO_UNITS.items() if 1 / 3 < ratio * size < 3), None)
        reads = f"{path}: the gyro reads {ratio:.3g} times the orientation's rate in rad/s"
        if unit is None and stated is None:
            raise InputError(f"{reads}, so it is in neither rad/s nor deg/s; convert it, or check time_unit")
        if unit and stated and unit != stated:
            raise InputError(f"{reads}, so it is not in {stated}; give gyro_unit={unit}")
        why = "by the orientation"
    else:
        size = np.percentile(np.abs(values["gyro"][flying]).max(axis=1), 99)
        if _SURELY_RADIANS < size < _SURELY_DEGREES and stated is None:
            raise InputError(f"{path}: the gyro reaches {size:.3g}, which may be rad/s or deg/s; give gyro_unit=")
        unit, why = "rad/s" if size <= _SURELY_RADIANS else "deg/s", "by its size alone; if not, give gyro_unit="
    if stated is None:
        recording.notes.append(f"took the gyro to be in {unit}, {why}")
    return stated or unit or ""
