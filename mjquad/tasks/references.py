"""What the vehicle is to follow. A reference is a function of time, tabulated once for the compiled loop."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from mjquad.compiled.records import Floats, Record
from mjquad.compiled.vectors import Quat, Vec
from mjquad.model.spec import LISTED, LOWER, ORIGIN, NonNegative, Number, Spec, Triple
from mjquad.model.vehicle import GRAVITY

ORDERS = 5  # position, velocity, acceleration, jerk, snap
PREVIEW = 1024  # control steps of the reference that a compiled controller may read
_QUINTIC = Polynomial([0, 0, 0, 10, -15, 6])


class Reference(Spec):
    kind: Annotated[Literal["waypoints", "lissajous"], LOWER] = "waypoints"
    # An attitude task asks for roll, pitch, yaw and height, and leaves x and y free.
    tracks: Annotated[Literal["vehicle", "attitude"], LOWER] = "vehicle"
    roll: Annotated[Number, Field(ge=-1.5, le=1.5)] = 0.0
    pitch: Annotated[Number, Field(ge=-1.5, le=1.5)] = 0.0
    yaw: Number = 0.0
    # waypoints: from the start to each point by its time, at rest at each. A point at time 0 is a step.
    points: tuple[Triple, ...] = ()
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
        for kind, names in _FIELDS.items():
            for name in names:
                if name not in _FIELDS[self.kind] and getattr(self, name) != Reference.model_fields[name].default:
                    raise ValueError(f"{name} belongs to kind = {kind!r}, not to kind = {self.kind!r}")
        if self.tracks != "attitude" and (self.roll or self.pitch):
            raise ValueError("roll and pitch need tracks = 'attitude'")
        if len(self.times) != len(self.points) and (self.times or len(self.points) > 1):
            raise ValueError(f"there are {len(self.points)} points and {len(self.times)} times; give a time for each")
        if (np.diff(self.times) <= 0).any():
            raise ValueError(f"times must rise, and do not after {self.times[np.argmax(np.diff(self.times) <= 0)]}")
        return self


_FIELDS = {
    "waypoints": ("points", "times"),
    "lissajous": ("centre", "drift", "amplitude", "growth", "frequency", "phase"),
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


class Preview(Record):
    """The table from the present step on."""

    targets: Annotated[Sequence[Target], PREVIEW]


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
    """A reference as a function of time, for a vehicle that starts at `start`."""

    def __init__(self, reference: Reference, start: tuple[float, float, float]) -> None:
        self.reference, self.start = reference, start

    def __call__(self, time: ArrayLike) -> Setpoint:
        t = np.asarray(time, dtype=float)
        motion = self._lissajous(t) if self.reference.kind == "lissajous" else self._waypoints(t)
        position, velocity, acceleration, jerk, snap = motion
        return Setpoint(position, velocity, acceleration, jerk, snap, self._attitude(acceleration), self.reference.yaw)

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
        times, points = self.reference.times or (0.0,), self.reference.points or (self.start,)
        if times[0] > 0:
            times, points = (0.0, *times), (self.start, *points)
        knots, places = np.array([*times, math.inf]), np.array([*points, points[-1]])
        leg = np.searchsorted(knots, t.clip(0.0, 1e300), side="right") - 1
        span = (knots[leg + 1] - knots[leg])[..., np.newaxis]
        progress, move = (t.clip(0.0) - knots[leg])[..., np.newaxis] / span, places[leg + 1] - places[leg]
        motion = [move * blend(progress) / span**order for order, blend in enumerate(_BLENDS)]
        return [places[leg] + motion[0], *motion[1:]]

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
