"""What the vehicle is to follow. A reference is a function of time, tabulated once for the compiled loop."""

import functools
import math
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from mjquad import files
from mjquad.compiled.records import Floats, Record
from mjquad.compiled.vectors import Quat, Vec
from mjquad.errors import InputError
from mjquad.model.spec import LISTED, LOWER, ORIGIN, NonNegative, Number, Spec, Triple
from mjquad.model.vehicle import GRAVITY
from mjquad.tables import read_table

ORDERS = 5  # position, velocity, acceleration, jerk, snap
MAX_POINTS = 500_000
_KNOT_SPACING = 0.2  # s, of the curve through samples; finer would turn their rounding into acceleration
_QUINTIC = Polynomial([0, 0, 0, 10, -15, 6])


class Reference(Spec):
    kind: Annotated[Literal["waypoints", "minimum_snap", "samples", "lissajous"], LOWER] = "waypoints"
    # Whose path this is. `feet` and `cable` judge the vehicle, by a point that far below it, whatever their length.
    # An attitude task asks for roll, pitch, yaw and height, and leaves x and y free.
    tracks: Annotated[Literal["vehicle", "feet", "cable", "payload", "attitude"], LOWER] = "vehicle"
    roll: Annotated[Number, Field(ge=-1.5, le=1.5)] = 0.0
    pitch: Annotated[Number, Field(ge=-1.5, le=1.5)] = 0.0
    yaw: Number = 0.0
    # waypoints: from the start to each point by its time, at rest at each. A point at time 0 is a step.
    # minimum_snap: through them without stopping, at rest at both ends. samples: a smooth curve fitted to them.
    points: Annotated[tuple[Triple, ...], Field(max_length=MAX_POINTS)] = ()
    times: Annotated[tuple[NonNegative, ...], LISTED] = ()
    # lissajous: centre + drift t + (amplitude + growth t) sin(frequency t + phase) on each axis; frequency in rad/s.
    centre: Triple = ORIGIN
    drift: Triple = ORIGIN
    amplitude: Triple = ORIGIN
    growth: Triple = ORIGIN
    frequency: Triple = ORIGIN
    phase: Triple = ORIGIN

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for kind, names in PATH_FIELDS.items():
            for name in names:
                if name not in PATH_FIELDS[self.kind] and getattr(self, name) != Reference.model_fields[name].default:
                    raise ValueError(f"{name} belongs to kind = {kind!r}, not to kind = {self.kind!r}")
        if self.tracks != "attitude" and (self.roll or self.pitch):
            raise ValueError("roll and pitch need tracks = 'attitude'")
        if len(self.times) != len(self.points) and (self.times or len(self.points) > 1):
            raise ValueError(f"there are {len(self.points)} points and {len(self.times)} times; give a time for each")
        if self.kind in ("minimum_snap", "samples") and not any(self.times):
            raise ValueError(f"kind = {self.kind!r} needs points, with times after 0")
        if (np.diff(self.times) <= 0).any():
            raise ValueError(f"times must rise, and do not after {self.times[np.argmax(np.diff(self.times) <= 0)]}")
        return self


PATH_FIELDS = {
    "waypoints": ("points", "times"),
    "minimum_snap": ("points", "times"),
    "samples": ("points", "times"),
    "lissajous": ("centre", "drift", "amplitude", "growth", "frequency", "phase"),
}


def read_samples(path: files.Source) -> dict[str, Any]:
    """The fields of a reference from a CSV file with columns t (or time), x, y and z. Time starts at its first row."""
    table = read_table(path, ("x", "y", "z"), optional=("t", "time"))
    name = "t" if "t" in table else "time"
    if name not in table:
        raise InputError(f"{path}: there is no column t (or time); a reference needs t, x, y and z")
    if not 2 <= len(table[name]) <= MAX_POINTS:
        raise InputError(f"{path}: a reference needs from 2 to {MAX_POINTS:,} rows; this has {len(table[name]):,}")
    table.check_increasing(name)
    points = np.column_stack([table[axis] for axis in "xyz"])
    return {"kind": "samples", "times": (table[name] - table[name][0]).tolist(), "points": points.tolist()}


class Target(Record):
    """The reference at one control step."""

    position: Vec
    velocity: Vec
    acceleration: Vec
    jerk: Vec
    snap: Vec
    attitude: Vec  # roll, pitch, yaw: the task's own, or the tilt that the acceleration needs
    orientation: Quat  # the same


class Setpoint(NamedTuple):
    """What `info.reference(t)` returns. With an array of times, each field gains their axes in front."""

    position: Floats
    velocity: Floats
    acceleration: Floats
    jerk: Floats
    snap: Floats
    attitude: Floats
    yaw: float


class Path:
    """A reference as a function of time, for the centre of a vehicle that starts at `start`.

    `shift` leads from what the reference tracks to that centre.
    """

    def __init__(self, reference: Reference, start: ArrayLike, shift: ArrayLike = ORIGIN) -> None:
        self.reference, self._shift = reference, np.array(shift)
        self._times = np.array(reference.times or (0.0,))
        self._points = np.array(reference.points or (start - self._shift,))
        if self._times[0] > 0:
            self._times, self._points = np.r_[0.0, self._times], np.vstack([start - self._shift, self._points])

    def __call__(self, time: ArrayLike) -> Setpoint:
        t = np.asarray(time, dtype=float)
        motion = {"lissajous": self._lissajous, "waypoints": self._waypoints}.get(self.reference.kind, self._curve)
        position, velocity, acceleration, jerk, snap = motion(t)
        attitude = self._attitude(acceleration)
        return Setpoint(position + self._shift, velocity, acceleration, jerk, snap, attitude, self.reference.yaw)

    def table(self, dt: float, count: int) -> Floats:
        """`count` rows of `Target`, one a control step."""
        *motion, attitude, _ = self(dt * np.arange(count))
        (cr, cp, cy), (sr, sp, sy) = np.cos(attitude.T / 2), np.sin(attitude.T / 2)
        orientation = (
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        )
        return np.column_stack([*motion, attitude, *orientation])

    def _waypoints(self, t: Floats) -> list[Floats]:
        """Quintic moves from rest to rest."""
        knots, places = np.r_[self._times, math.inf], np.vstack([self._points, self._points[-1]])
        leg = np.searchsorted(knots, t.clip(0.0, 1e300), side="right") - 1
        span = (knots[leg + 1] - knots[leg])[..., np.newaxis]
        progress, move = (t.clip(0.0) - knots[leg])[..., np.newaxis] / span, places[leg + 1] - places[leg]
        motion = [move * blend(progress) / span**order for order, blend in enumerate(_BLENDS)]
        return [places[leg] + motion[0], *motion[1:]]

    def _curve(self, t: Floats) -> list[Floats]:
        """The spline, and after its end the last point."""
        within = t.clip(0.0, self._times[-1])
        moving = (t == within)[..., np.newaxis]
        return [self._spline(within, order) * (moving if order else 1.0) for order in range(ORDERS)]

    @functools.cached_property
    def _spline(self) -> Any:
        from scipy import interpolate

        times, points = self._times, self._points
        if self.reference.kind == "minimum_snap":  # the interpolating spline of degree 7 has the least ∫ snap²
            rest = [(order, np.zeros(3)) for order in (1, 2, 3)]
            return interpolate.make_interp_spline(times, points, k=7, bc_type=(rest, rest))
        # A knot at the first sample of each spacing, so that every span has data, and a quintic can always be fitted.
        firsts = np.unique(np.floor(times / _KNOT_SPACING + 1e-6), return_index=True)[1]
        inner, degree = times[firsts[(firsts >= 3) & (firsts < len(times) - 3)]], min(5, len(times) - 1)
        knots = np.r_[[0.0] * (degree + 1), inner, [times[-1]] * (degree + 1)]
        return interpolate.make_lsq_spline(times, points, knots, k=degree)

    def _lissajous(self, t: Floats) -> list[Floats]:
        figure, t = self.reference, t[..., np.newaxis]
        frequency, growth = np.array(figure.frequency), np.array(figure.growth)
        wave, size = np.exp(1j * (frequency * t + figure.phase)), figure.amplitude + growth * t
        motion = []
        for _ in range(ORDERS):  # the derivative of (size) e^{iωt}, with size' = growth, has the same form
            motion.append((size * wave).imag)
            size, growth = 1j * frequency * size + growth, 1j * frequency * growth
        return [motion[0] + figure.centre + figure.drift * t, motion[1] + figure.drift, *motion[2:]]

    def _attitude(self, acceleration: Floats) -> Floats:
        reference, attitude = self.reference, np.empty_like(acceleration)
        attitude[...] = reference.roll, reference.pitch, reference.yaw
        if reference.tracks != "attitude":
            x, y, up = acceleration[..., 0], acceleration[..., 1], acceleration[..., 2] + GRAVITY
            cosine, sine = math.cos(reference.yaw), math.sin(reference.yaw)
            forward, left = cosine * x + sine * y, cosine * y - sine * x
            attitude[..., 0], attitude[..., 1] = np.arctan2(-left, np.hypot(forward, up)), np.arctan2(forward, up)
        return attitude


_BLENDS = [_QUINTIC.deriv(order) for order in range(ORDERS)]
