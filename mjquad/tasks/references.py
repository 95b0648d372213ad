"""What the vehicle is to follow. A reference is a function of time, tabulated once for the compiled loop."""

import functools
import math
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from mjquad.compiled.records import Floats, Record
from mjquad.compiled.rotations import from_euler
from mjquad.compiled.vectors import Quat, Vec
from mjquad.logs.paths import find_steps
from mjquad.model.spec import (
    LISTED,
    LOWER,
    ORIGIN,
    PERCENT,
    THREE,
    Angles,
    NonNegative,
    Number,
    Positive,
    Radians,
    Spec,
    Tilt,
    Time,
    Triple,
    mistaken_for,
)
from mjquad.model.vehicle import GRAVITY

ORDERS = 5  # position, velocity, acceleration, jerk, snap
MAX_POINTS = 500_000
QUINTIC = Polynomial([0, 0, 0, 10, -15, 6])
Coefficients = Annotated[tuple[float, ...], Field(min_length=1, max_length=16)]


Kind = Literal[
    "waypoints", "minimum_snap", "samples", "polynomial", "lissajous", "tabulated", "random_waypoints", "random_smooth"
]


class Piece(Spec):
    """Polynomials in the time since the piece began, lowest power first."""

    duration: Positive
    x: Coefficients
    y: Coefficients
    z: Coefficients
    yaw: Coefficients | None = None  # the reference's own unless given


class Reference(Spec):
    kind: Annotated[Kind, LOWER] = "waypoints"
    # Whose path this is. `feet` and `cable` judge the vehicle, by a point that far below it, whatever their length.
    # An attitude task asks for roll, pitch, yaw and height, and leaves x and y free.
    tracks: Annotated[Literal["vehicle", "feet", "cable", "payload", "attitude"], LOWER] = "vehicle"
    roll: Tilt = 0.0
    pitch: Tilt = 0.0
    yaw: Radians = 0.0  # unless `yaws` or `pieces` gives the heading
    # waypoints: from the start to each point by its time, at rest at each. A point at time 0 is a step.
    # minimum_snap: through them without stopping, at rest at both ends. samples: through them, near their chords.
    # tabulated: straight between points that are close together, with derivatives by differences.
    points: Annotated[tuple[Triple, ...], Field(max_length=MAX_POINTS)] = ()
    times: Annotated[tuple[Time, ...], LISTED] = ()
    yaws: Annotated[tuple[Number, ...], LISTED] = ()  # the heading at each point, unwrapped
    feedforward: bool = True  # of a tabulated path; without it, its velocity and further derivatives are given as zero
    # polynomial: one piece after another.
    pieces: Annotated[tuple[Piece, ...], Field(max_length=MAX_POINTS)] = ()
    # lissajous: centre + drift t + (amplitude + growth t) sin(frequency t + phase) on each axis; frequency in rad/s.
    centre: Triple = ORIGIN
    drift: Triple = ORIGIN
    amplitude: Triple = ORIGIN
    growth: Triple = ORIGIN
    frequency: Triple = ORIGIN
    phase: Angles = ORIGIN
    # random_waypoints and random_smooth: each episode draws a path from its start, within `extent` of it on each axis.
    extent: Annotated[tuple[NonNegative, NonNegative, NonNegative], THREE] = (2.0, 2.0, 1.0)
    effort: Annotated[Positive, PERCENT, Field(le=0.9)] = 0.4  # the share of the spare thrust that it may take
    max_speed: Positive = 5.0
    max_yaw_rate: Annotated[NonNegative, mistaken_for("degrees a second", 6.3, "in rad/s", math.pi / 180)] = 0.5
    hold: Time = 1.0  # at each random waypoint

    @property
    def sets_start(self) -> bool:
        """Whether the path has a point at time 0, and does not begin wherever the vehicle is."""
        return self.kind in ("lissajous", "polynomial") or (len(self.times) > 0 and np.ravel(self.times[0])[0] == 0.0)

    @property
    def turns(self) -> bool:
        """Whether the path has headings of its own."""
        return bool(self.yaws) or any(piece.yaw for piece in self.pieces)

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
        if self.kind in ("minimum_snap", "samples", "tabulated") and not any(self.times):
            raise ValueError(f"kind = {self.kind!r} needs points, with times after 0")
        if self.yaws and (len(self.yaws) != len(self.times) or len(self.yaws) < 2):
            raise ValueError(
                f"there are {len(self.times)} times and {len(self.yaws)} yaws; give one for each of two or more"
            )
        if self.kind == "polynomial" and not self.pieces:
            raise ValueError("kind = 'polynomial' needs pieces")
        if (np.diff(self.times) <= 0).any():
            raise ValueError(f"times must rise, and do not after {self.times[np.argmax(np.diff(self.times) <= 0)]}")
        return self


PATH_FIELDS = {
    "waypoints": ("points", "times", "yaws"),
    "minimum_snap": ("points", "times", "yaws"),
    "samples": ("points", "times", "yaws"),
    "tabulated": ("points", "times", "yaws", "feedforward"),
    "polynomial": ("pieces",),
    "lissajous": ("centre", "drift", "amplitude", "growth", "frequency", "phase"),
    "random_waypoints": ("extent", "effort", "max_speed", "max_yaw_rate", "hold"),
    "random_smooth": ("extent", "effort", "max_speed", "max_yaw_rate"),
}


class Target(Record):
    """The reference at one control step."""

    position: Vec
    velocity: Vec
    acceleration: Vec
    jerk: Vec
    snap: Vec
    attitude: Vec  # roll, pitch, yaw: the task's own, or the tilt that the acceleration needs
    orientation: Quat  # the same
    yaw_rate: float


class Setpoint(NamedTuple):
    """What `info.reference(t)` returns. With an array of times, each field gains their axes in front."""

    position: Floats
    velocity: Floats
    acceleration: Floats
    jerk: Floats
    snap: Floats
    attitude: Floats
    yaw: float | Floats


class Path:
    """A reference as a function of time, for the centre of a vehicle that starts at `start`.

    `shift` leads from what the reference tracks to that centre.
    """

    def __init__(self, reference: Reference, start: ArrayLike, shift: ArrayLike = ORIGIN) -> None:
        self.reference, self._shift = reference, np.array(shift)
        self._first = None if reference.sets_start else tuple(start - self._shift)

    def __call__(self, time: ArrayLike) -> Setpoint:
        t = np.asarray(time, dtype=float)
        position, velocity, acceleration, jerk, snap = _MOTIONS.get(self.reference.kind, Path._waypoints)(self, t)
        attitude = self._attitude(acceleration, yaw := self._yaw(t))
        return Setpoint(position + self._shift, velocity, acceleration, jerk, snap, attitude, yaw)

    def table(self, dt: float, count: int) -> Floats:
        """`count` rows of `Target`, one a control step."""
        *motion, attitude, _ = self(dt * np.arange(count))
        orientation = from_euler(Vec(*attitude.T))
        yaw_rate = np.gradient(attitude[:, 2], dt)
        if self.reference.pieces and self._heading is not None:
            yaw_rate = np.nan_to_num(self._heading(dt * np.arange(count), 1, extrapolate=False)[:, -1])
        return np.column_stack([*motion, attitude, *orientation, yaw_rate])

    def _waypoints(self, t: Floats) -> list[Floats]:
        """Quintic moves from rest to rest. A random path that has not been drawn has no points, and so stays put."""
        times, points = self._points
        knots, places = np.r_[times, math.inf], np.vstack([points, points[-1]])
        leg = np.searchsorted(knots, t.clip(0.0, 1e300), side="right") - 1
        span = (knots[leg + 1] - knots[leg])[..., np.newaxis]
        progress, move = (t.clip(0.0) - knots[leg])[..., np.newaxis] / span, places[leg + 1] - places[leg]
        motion = [move * blend(progress) / span**order for order, blend in enumerate(_BLENDS)]
        return [places[leg] + motion[0], *motion[1:]]

    def _curve(self, t: Floats) -> list[Floats]:
        """The spline, and after its end the last point."""
        spline, end = self._spline
        within = t.clip(0.0, end)
        moving = (t == within)[..., np.newaxis]
        return [spline(within, order)[..., :3] * (moving if order else 1.0) for order in range(ORDERS)]

    def _tabulated(self, t: Floats) -> list[Floats]:
        times, motion = self._differences
        values = np.stack([np.interp(t, times, column) for column in motion.T], axis=-1)
        values[..., 3:] *= self.reference.feedforward * (t <= times[-1] + 1e-9)[..., np.newaxis]
        return np.split(values, ORDERS, axis=-1)

    @functools.cached_property
    def _differences(self) -> tuple[Floats, Floats]:
        """The times, and the points beside their four derivatives. A step between two rests adds to none of those."""
        times, points = self._points
        steps = np.diff(points, axis=0, prepend=points[:1]) * np.r_[False, find_steps(times, points)][:, np.newaxis]
        motion = [points - points[0] - steps.cumsum(axis=0)]
        for order in range(1, ORDERS):
            motion.append(np.gradient(motion[-1], times, axis=0, edge_order=2 if order < 3 <= len(times) else 1))
        return times, np.hstack([points, *motion[1:]])

    def _yaw(self, t: Floats) -> float | Floats:
        if self.reference.kind == "tabulated" and self.reference.yaws:
            return np.interp(t, self.reference.times, self.reference.yaws)
        if self._heading is None:
            return self.reference.yaw
        return self._heading(t.clip(self._heading.x[0], self._heading.x[-1]))[..., -1][()]

    @functools.cached_property
    def _points(self) -> tuple[Floats, Floats]:
        return _timed_points(self.reference, self._first)

    @functools.cached_property
    def _spline(self) -> tuple[Any, float]:
        return _spline_of(self.reference, self._first)

    @functools.cached_property
    def _heading(self) -> Any:
        """A piecewise polynomial whose last component is the yaw, or None if that is constant."""
        if not self.reference.turns:
            return None
        return self._spline[0] if self.reference.pieces else _heading_of(self.reference)

    def _lissajous(self, t: Floats) -> list[Floats]:
        figure, t = self.reference, t[..., np.newaxis]
        frequency, growth = np.array(figure.frequency), np.array(figure.growth)
        wave, size = np.exp(1j * (frequency * t + figure.phase)), figure.amplitude + growth * t
        motion = []
        for _ in range(ORDERS):  # the derivative of (size) e^{iωt}, with size' = growth, has the same form
            motion.append((size * wave).imag)
            size, growth = 1j * frequency * size + growth, 1j * frequency * growth
        return [motion[0] + figure.centre + figure.drift * t, motion[1] + figure.drift, *motion[2:]]

    def _attitude(self, acceleration: Floats, yaw: float | Floats) -> Floats:
        reference, attitude = self.reference, np.empty_like(acceleration)
        attitude[..., 0], attitude[..., 1], attitude[..., 2] = reference.roll, reference.pitch, yaw
        if reference.tracks != "attitude":
            x, y, up = acceleration[..., 0], acceleration[..., 1], acceleration[..., 2] + GRAVITY
            cosine, sine = np.cos(yaw), np.sin(yaw)
            forward, left = cosine * x + sine * y, cosine * y - sine * x
            attitude[..., 0], attitude[..., 1] = np.arctan2(-left, np.hypot(forward, up)), np.arctan2(forward, up)
        return attitude


def _timed_points(reference: Reference, first: tuple[float, ...] | None) -> tuple[Floats, Floats]:
    """Times (n,) and points (n, 3), which begin with `first` at time 0 if the reference has no point there."""
    if first is None or (reference.points and not reference.times):
        return np.array(reference.times or (0.0,)), np.array(reference.points)
    return np.array([0.0, *reference.times]), np.array([first, *reference.points])


@functools.lru_cache(maxsize=8)
def _spline_of(reference: Reference, first: tuple[float, ...] | None) -> tuple[Any, float]:
    """The curve, called with a time and the order of a derivative, and the time at which it ends."""
    from scipy import interpolate

    from mjquad.tasks.spline import fit_samples

    if pieces := reference.pieces:
        axes = [(piece.x, piece.y, piece.z, piece.yaw or (reference.yaw,)) for piece in pieces]
        size = max(len(axis) for piece in axes for axis in piece)
        powers = np.array([[axis + (0.0,) * (size - len(axis)) for axis in piece] for piece in axes])
        breaks = np.cumsum([0.0, *(piece.duration for piece in pieces)])
        return interpolate.PPoly(powers.transpose(2, 0, 1)[::-1], breaks), breaks[-1]
    times, points = _timed_points(reference, first)
    if reference.kind == "minimum_snap":  # the interpolating spline of degree 7 has the least ∫ snap²
        rest = [(order, np.zeros(3)) for order in (1, 2, 3)]
        return interpolate.make_interp_spline(times, points, k=7, bc_type=(rest, rest)), times[-1]
    return fit_samples(times, points), times[-1]


@functools.lru_cache(maxsize=8)
def _heading_of(reference: Reference) -> Any:
    from mjquad.tasks.spline import fit_samples

    return fit_samples(np.array(reference.times), np.array(reference.yaws)[:, np.newaxis])


_MOTIONS = {"lissajous": Path._lissajous, "tabulated": Path._tabulated}
_MOTIONS |= dict.fromkeys(("minimum_snap", "samples", "polynomial"), Path._curve)
_BLENDS = [QUINTIC.deriv(order) for order in range(ORDERS)]
