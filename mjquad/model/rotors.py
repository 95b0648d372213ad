"""A vehicle's rotors: where they are, which way they push, and the wrench that each gives."""

from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, model_validator

from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import MAX_ROTORS
from mjquad.model.curves import Curve, curve_of, slope_at, speed_for, value_at
from mjquad.model.episodes import either, has_elements, joined, plain
from mjquad.model.spec import (
    LISTED,
    LOWER,
    Delay,
    Length,
    NonNegative,
    Number,
    Positive,
    Quadratic,
    Spec,
    Triple,
    milliseconds_over,
    mistaken_for,
)

_MOST_TILT = np.radians(60.0)
Trim = Annotated[Number, mistaken_for("a percentage", 1.0, "as a fraction", 0.01), Field(ge=-0.5, le=0.5)]


def _sign(value: object) -> object:
    """A command line gives it as text."""
    return {"1": 1, "+1": 1, "-1": -1}.get(value, value) if isinstance(value, str) else value


class Rotors(Spec):
    """Like rotors. `layout` numbers them anticlockwise from above, from the front (+) or the front left (x)."""

    count: Annotated[int, Field(ge=4, le=MAX_ROTORS)] = 4
    layout: Annotated[Literal["x", "+"], LOWER] = "x"
    arm: Length | None = None  # origin to rotor
    positions: tuple[Triple, ...] | None = None  # instead of layout and arm
    axes: tuple[Triple, ...] | None = None  # of the thrusts, of any length; body z unless given
    # +1 is anticlockwise, seen from the side that it pushes toward. They alternate unless given.
    spins: Annotated[tuple[Annotated[Literal[1, -1], BeforeValidator(_sign)], ...], LISTED] = ()
    radius: Length
    thrust_coefficient: Quadratic  # N / (rad/s)², or the coefficients of ω², ω and 1
    torque_coefficient: Quadratic  # N·m / (rad/s)², likewise
    max_speed: Positive  # rad/s
    time_constant: Annotated[Positive, milliseconds_over(1.0), Field(le=1)]  # of the first-order lag in speed
    inertia: NonNegative = 0.0  # of one rotor about its shaft
    acceleration_torque: bool = False  # whether the body feels the torque that changes a rotor's speed
    idle_speed: NonNegative = 0.0  # the least that is commanded, rad/s
    delay: Delay = 0.0  # from a command to the motors
    inflow: Annotated[NonNegative, Field(le=1)] = 0.0  # of the thrust of hover, lost for each m/s along the axis
    trim: Annotated[tuple[Trim, ...], LISTED] | None = None  # by which each rotor is stronger than its curves

    @model_validator(mode="before")
    @classmethod
    def _counted(cls, data: Any) -> Any:
        """Takes the count from the lists, unless it is given, and the spins from the count."""
        if not isinstance(data, dict):
            return data
        lists = (data.get(name) for name in ("positions", "axes", "spins"))
        count = data.get("count", next((len(each) for each in lists if isinstance(each, list | tuple)), 4))
        alternating = ((1, -1) * MAX_ROTORS)[: int(count)] if str(count).isdigit() else ()
        return {"count": count, "spins": alternating} | data

    @property
    def hubs(self) -> Floats:
        """Rotor centres from the frame's origin, (count, 3), m."""
        if self.positions is not None:
            return np.array(self.positions)
        assert self.arm is not None
        angles = 2 * np.pi / self.count * (np.arange(self.count) + 0.5 * (self.layout == "x"))
        return np.multiply.outer(self.arm, joined(np.cos(angles), np.sin(angles), 0.12).round(15))

    @property
    def directions(self) -> Floats:
        """Of the thrusts, as unit vectors in the body frame, (count, 3)."""
        axes = np.array(either(self.axes, [(0.0, 0.0, 1.0)] * self.count))
        return axes / np.linalg.norm(axes, axis=-1, keepdims=True).clip(1e-300)

    @property
    def curved(self) -> bool:
        """Whether thrust or torque is a whole quadratic in speed."""
        return has_elements(self.thrust_coefficient) or has_elements(self.torque_coefficient)

    @property
    def thrust_curve(self) -> Curve:
        return curve_of(self.thrust_coefficient, self.max_speed)

    @property
    def torque_curve(self) -> Curve:
        return curve_of(self.torque_coefficient, self.max_speed)

    def thrust(self, speed: Any) -> Any:
        """Of one rotor in still air, N, at speeds in rad/s."""
        return plain(value_at(self.thrust_curve, speed)) if self.curved else self.thrust_coefficient * speed**2

    def speed(self, thrust: Any) -> Any:
        """The inverse of `thrust`."""
        return plain(speed_for(self.thrust_curve, thrust) if self.curved else np.sqrt(thrust / self.thrust_coefficient))

    @property
    def max_thrust(self) -> float:
        """Of one rotor, N."""
        return self.thrust(self.max_speed)

    def hover_speed(self, weight: float) -> float:
        """At which equal rotors hold up `weight` newtons, rad/s."""
        return self.speed(weight / self.directions[..., 2].sum(-1))

    def square_law(self, weight: float) -> tuple[Any, Any]:
        """Thrust over speed squared, and the change of torque with thrust in m, in a hover at `weight` newtons."""
        k, b = cast(Any, (self.thrust_coefficient, self.torque_coefficient))
        if not self.curved:
            return k, b / k
        speed = np.clip(self.hover_speed(weight), 0.01 * self.max_speed, self.max_speed)
        thrust, torque = (
            value_at(it, 1.001 * speed) - value_at(it, 0.999 * speed) for it in (self.thrust_curve, self.torque_curve)
        )
        return plain(self.thrust(speed) / speed**2), plain(torque / thrust)

    def allocation(self, centre: ArrayLike, torque_ratio: float) -> Floats:
        """From the thrusts to the wrench about `centre`, (4, count). A rotor twists the body against its spin."""
        axes, reaction = self.directions, np.multiply.outer(torque_ratio, self.spins)
        torques = np.cross(self.hubs - np.expand_dims(centre, -2), axes) - reaction[..., np.newaxis] * axes
        return np.stack(np.broadcast_arrays(axes[..., 2], *np.moveaxis(torques, -1, 0)), axis=-2)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.arm is None and self.positions is None:
            raise ValueError("arm is missing (or give positions)")
        for name in ("positions", "axes", "spins", "trim"):
            if (given := getattr(self, name)) is not None and len(given) != self.count:
                raise ValueError(f"{name} should be a list of {self.count} values, one for each rotor")
        if (low := self.directions[:, 2] < np.cos(_MOST_TILT) - 1e-9).any():
            raise ValueError(f"the axis of rotor {low.argmax() + 1} should be within 60° of body z, which is up")
        if self.acceleration_torque and not self.inertia:
            raise ValueError("acceleration_torque needs inertia, that of one rotor")
        return self

    @model_validator(mode="after")
    def _has_rising_curves(self) -> Self:
        for name, curve in (("thrust_coefficient", self.thrust_curve), ("torque_coefficient", self.torque_curve)):
            if not (
                curve.knee < 0.5 * self.max_speed
                and min(slope_at(curve, self.max_speed), value_at(curve, self.max_speed)) > 0
            ):
                raise ValueError(
                    f"{name} = {list(curve[:3])} should be positive and rise from under half of max_speed up to it;"
                    " give the coefficients of ω², ω and 1, with ω in rad/s"
                )
        return self
