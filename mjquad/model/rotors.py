"""A vehicle's rotors: where they are, which way they push, and the wrench that each gives."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, model_validator

from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import MAX_ROTORS
from mjquad.model.episodes import either, joined, plain
from mjquad.model.spec import LISTED, LOWER, Length, NonNegative, Positive, Spec, Triple, milliseconds_over

_MOST_TILT = np.radians(60.0)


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
    thrust_coefficient: Positive  # N / (rad/s)²
    torque_coefficient: Positive  # N·m / (rad/s)²
    max_speed: Positive  # rad/s
    time_constant: Annotated[Positive, milliseconds_over(1.0), Field(le=1)]  # of the first-order lag in speed
    inertia: NonNegative = 0.0  # of one rotor about its shaft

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
    def max_thrust(self) -> float:
        """Of one rotor, N."""
        return self.thrust_coefficient * self.max_speed**2

    def hover_speed(self, weight: float) -> float:
        """At which equal rotors hold up `weight` newtons, rad/s."""
        return plain(np.sqrt(weight / (self.directions[..., 2].sum(-1) * self.thrust_coefficient)))

    def allocation(self, centre: ArrayLike) -> Floats:
        """From the thrusts to the wrench about `centre`, (4, count). A rotor twists the body against its spin."""
        axes, reaction = (
            self.directions,
            np.multiply.outer(self.torque_coefficient / self.thrust_coefficient, self.spins),
        )
        torques = np.cross(self.hubs - np.expand_dims(centre, -2), axes) - reaction[..., np.newaxis] * axes
        return np.stack(np.broadcast_arrays(axes[..., 2], *np.moveaxis(torques, -1, 0)), axis=-2)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.arm is None and self.positions is None:
            raise ValueError("arm is missing (or give positions)")
        for name in ("positions", "axes", "spins"):
            if (given := getattr(self, name)) is not None and len(given) != self.count:
                raise ValueError(f"{name} should be a list of {self.count} values, one for each rotor")
        if (low := self.directions[:, 2] < np.cos(_MOST_TILT) - 1e-9).any():
            raise ValueError(f"the axis of rotor {low.argmax() + 1} should be within 60° of body z, which is up")
        return self
