"""Brings a log to SI units and mjquad's frame, and checks the units and the frame against the log's own physics."""

import math

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.recording import Mask, Recording
from mjquad.model.vehicle import GRAVITY

# From north-east-down with a forward-right-down body: half a turn about x, of both the world and the body.
_VECTOR, _QUATERNION = np.array([1.0, -1.0, -1.0]), np.array([1.0, 1.0, -1.0, -1.0])
_FROM_NED = dict.fromkeys(("accelerometer", "gyro", "position", "velocity", "setpoint"), _VECTOR)
_FROM_NED |= {"orientation": _QUATERNION, "setpoint_yaw": np.array([-1.0])}
_ACCELEROMETER_UNITS = {"g": GRAVITY, "m/s^2": 1.0}
_GYRO_UNITS = {"rad/s": 1.0, "deg/s": math.pi / 180}
_SURELY_RADIANS, _SURELY_DEGREES = 10.0, 35.0  # of the 99th percentile in flight; gyros saturate at 35 rad/s
_WINDOW = 0.2  # s over which sensors are compared, which is long beside the offset of their clocks
_MOST_WINDOWS = 5000
_AGREE = 0.7  # a median cosine


def standardise(recording: Recording, values: dict[str, Floats], period: float, flying: Mask, absolute: bool) -> None:
    """Converts the (n, components) `values` in place, and adds what it inferred to the recording's notes.

    Without `absolute`, the accelerometer may have any unit and sign, and is scaled to a median of 1 g in flight.
    """
    if recording.frame == "ned":
        for key in values.keys() & _FROM_NED.keys():
            values[key] = values[key] * _FROM_NED[key]
    values["accelerometer"] *= _accelerometer_scale(recording, values["accelerometer"][flying, 2], absolute)
    motion = _Motion(values, period, flying)
    if "orientation" in values:
        sizes = np.linalg.norm(values["orientation"], axis=1, keepdims=True)
        if abs((size := np.median(sizes)) - 1.0) > 0.02:
            name = recording.channels["orientation"].name
            raise InputError(f"{recording.path}: the quaternion {name} has length {size:.3g}, not 1; check its columns")
        values["orientation"] = np.where(sizes > 0.5, values["orientation"] / np.maximum(sizes, 0.5), np.eye(4)[0])
        _check_orientation(recording, values["orientation"], motion)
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


class _Motion:
    """Sets what the gyro and the accelerometer measured beside what an orientation implies, over short windows."""

    def __init__(self, values: dict[str, Floats], period: float, flying: Mask) -> None:
        self._values, self._period, self._width = values, period, max(round(_WINDOW / period), 2)
        starts = np.flatnonzero(self._sums(~flying, np.arange(max(len(flying) - 2 * self._width, 0)), 2) == 0)
        self._starts = starts[:: len(starts) // _MOST_WINDOWS + 1]

    def _sums(self, samples: np.ndarray, starts: np.ndarray, widths: int = 1) -> Floats:
        totals = np.insert(np.cumsum(samples, axis=0), 0, 0, axis=0)
        return totals[starts + widths * self._width] - totals[starts]

    def against_gyro(self, orientation: Floats) -> tuple[float, float]:
        """The cosine between the turn that the gyro measured and the orientation's, and the ratio of their sizes."""
        from scipy.spatial.transform import Rotation

        if "gyro" not in self._values or not len(self._starts):
            return math.nan, math.nan
        first, last = (Rotation.from_quat(orientation[self._starts + n], scalar_first=True) for n in (0, self._width))
        return _compare(self._sums(self._values["gyro"], self._starts) * self._period, (first.inv() * last).as_rotvec())

    def against_path(self, orientation: Floats) -> float:
        """The cosine between the path's horizontal acceleration and the accelerometer's, turned to the world."""
        if "position" not in self._values or not len(self._starts):
            return math.nan
        first, middle, last = (self._values["position"][self._starts + n * self._width, :2] for n in range(3))
        force = in_world(orientation, np.nan_to_num(self._values["accelerometer"]))[:, :2]
        return _compare(last - 2.0 * middle + first, self._sums(force, self._starts + self._width // 2))[0]

    def agreement(self, orientation: Floats) -> float:
        """−1 to 1, by the gyro if there is one and otherwise by the path; NaN if neither moves."""
        return self.against_gyro(orientation)[0] if "gyro" in self._values else self.against_path(orientation)

    def lift(self, orientation: Floats) -> float:
        """The median upward specific force in flight, in g."""
        rows = self._starts if len(self._starts) else slice(None)
        force = in_world(orientation[rows], np.nan_to_num(self._values["accelerometer"][rows]))
        return float(np.median(force[:, 2])) / GRAVITY


def in_world(orientation: Floats, vectors: Floats) -> Floats:
    """(n, 3) body vectors turned to the world by (n, 4) unit quaternions, w first."""
    twice = 2.0 * np.cross(orientation[:, 1:], vectors)
    return vectors + orientation[:, :1] * twice + np.cross(orientation[:, 1:], twice)


def _compare(measured: Floats, implied: Floats) -> tuple[float, float]:
    """The median cosine and ratio of sizes of two series of vectors, over the third in which both are largest."""
    sizes = np.linalg.norm(measured, axis=1), np.linalg.norm(implied, axis=1)
    product = sizes[0] * sizes[1]
    if not (rows := (product >= np.percentile(product, 67)) & (product > 1e-10)).any():
        return math.nan, math.nan
    cosines = np.einsum("ij,ij->i", measured[rows], implied[rows]) / product[rows]
    return float(np.median(cosines)), float(np.median(sizes[0][rows] / sizes[1][rows]))


def _check_orientation(recording: Recording, orientation: Floats, motion: _Motion) -> None:
    """Refuses an orientation that points the thrust down, or that fits the other sensors only when read otherwise."""
    names, agreement = recording.channels["orientation"].name.split(", "), motion.agreement(orientation)
    if (upright := motion.lift(orientation) > 0.7) and not agreement < 0.9:
        return
    signs, reordered = _QUATERNION if recording.frame == "ned" else 1.0, ",".join(names[-1:] + names[:-1])
    readings = {
        f"is in the order x, y, z, w; give orientation={reordered}": np.roll(orientation * signs, 1, axis=1) * signs,
        "turns the world to the body; log its inverse": orientation * [1.0, -1.0, -1.0, -1.0],
        "is in another frame than the other columns; log all with z up, or all with z down": orientation * _QUATERNION,
    }
    scores = {cure: motion.agreement(it) for cure, it in readings.items() if motion.lift(it) > 0.7}
    for cure in sorted(scores, key=scores.__getitem__, reverse=True)[:1]:
        if not upright or scores[cure] > max(_AGREE, agreement + 0.3):
            raise InputError(f"{recording.path}: by the other sensors, the quaternion {cure}")
    if not upright:
        raise InputError(
            f"{recording.path}: by the quaternion, the thrust does not point up in flight; it should have w first, and"
            f" be in frame={recording.frame} like the other columns"
        )
    if agreement < 0.5:
        recording.notes.append("the orientation does not follow the other sensors; check their axes and clocks")


def _gyro_unit(recording: Recording, values: dict[str, Floats], flying: Mask, motion: _Motion) -> str:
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
