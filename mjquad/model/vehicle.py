"""The vehicle and its payload, in SI units. The body frame is x forward, y left, z up, from the centre of mass."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.model.spec import (
    FOUR,
    LOWER,
    ORIGIN,
    THREE,
    FileSpec,
    NonNegative,
    Positive,
    Spec,
    Triple,
    milliseconds_over,
    mistaken_for,
)
from mjquad.model.unit_slips import check_vehicle_units

GRAVITY = 9.81
AIR_DENSITY = 1.225
INERTIA_SLACK = 0.05  # by which a measured moment of a flat frame may exceed the other two summed
VEHICLES = files.DATA / "assets" / "vehicles"

# The least of each keeps MuJoCo's inertias above what it takes for zero.
Mass = Annotated[Positive, mistaken_for("grams", 1e4, "in kg", 1e-3), Field(le=1e4), Field(ge=1e-5)]
Length = Annotated[Positive, Field(le=1e3), Field(ge=1e-4)]
Moment = Annotated[Positive, Field(ge=1e-12)]


def _sign(value: object) -> object:
    """A command line gives it as text."""
    return {"1": 1, "+1": 1, "-1": -1}.get(value, value) if isinstance(value, str) else value


class Rotors(Spec):
    """Four like rotors, numbered anticlockwise from above, from the front (+) or the front left (x)."""

    layout: Annotated[Literal["x", "+"], LOWER] = "x"
    arm: Length | None = None  # centre to rotor
    positions: Annotated[tuple[Triple, ...], FOUR] | None = None  # instead of layout and arm
    spins: Annotated[tuple[Annotated[Literal[1, -1], BeforeValidator(_sign)], ...], FOUR] = (
        1,
        -1,
        1,
        -1,
    )  # +1 is anticlockwise from above
    radius: Length
    thrust_coefficient: Positive  # N / (rad/s)²
    torque_coefficient: Positive  # N·m / (rad/s)²
    max_speed: Positive  # rad/s
    time_constant: Annotated[Positive, milliseconds_over(1.0), Field(le=1)]  # of the first-order lag in speed
    inertia: NonNegative = 0.0  # of one rotor about its shaft

    @property
    def hubs(self) -> Floats:
        """Rotor centres, (4, 3)."""
        if self.positions is not None:
            return np.array(self.positions)
        assert self.arm is not None
        s = math.sqrt(0.5)
        plan = [(s, s), (-s, s), (-s, -s), (s, -s)] if self.layout == "x" else [(1, 0), (0, 1), (-1, 0), (0, -1)]
        return self.arm * np.array([(x, y, 0.12) for x, y in plan])

    @property
    def reach(self) -> float:
        """The longest arm."""
        return float(np.hypot(*self.hubs.T[:2]).max())

    @property
    def max_thrust(self) -> float:
        """Of one rotor."""
        return self.thrust_coefficient * self.max_speed**2

    @property
    def allocation(self) -> Floats:
        """From four thrusts to (thrust, roll, pitch, yaw torque). A rotor twists the body against its spin."""
        x, y, _ = self.hubs.T
        return np.array([np.ones(4), y, -x, -np.array(self.spins) * self.torque_coefficient / self.thrust_coefficient])

    @model_validator(mode="after")
    def _can_steer(self) -> Self:
        if self.arm is None and self.positions is None:
            raise ValueError("arm is missing (or give positions)")
        allocation = self.allocation
        rank = np.linalg.matrix_rank(allocation / np.abs(allocation).max(axis=1, keepdims=True).clip(1e-300), 1e-6)
        if rank < 4:
            raise ValueError(
                f"the mixer has rank {rank}, under 4: with spins {list(self.spins)} at these positions, thrust, roll,"
                " pitch and yaw cannot be set apart; neighbouring rotors must spin opposite ways"
            )
        if np.linalg.inv(allocation)[:, 0].min() < 1e-3:
            raise ValueError("no four positive thrusts hold the vehicle level; check positions and spins")
        return self


class Drag(Spec):
    """Drag on airspeed. All but the rotors' is off unless it is given."""

    area: NonNegative = 0.0  # drag coefficient times area of the body, m²
    rotor: NonNegative = 0.2  # deceleration for each m/s of airspeed in the rotor plane, at hover, 1/s
    angular: NonNegative = 0.0  # N·m / (rad/s)


class Gear(Spec):
    """One leg under each arm."""

    height: Length | None = None  # of the centre of mass when standing; 0.45 arms unless given


class Vehicle(FileSpec):
    """A quadrotor."""

    name: str = "vehicle"
    description: str = ""
    mass: Mass
    inertia: Annotated[tuple[Moment, Moment, Moment], THREE]  # principal moments about x, y, z, kg·m²
    rotors: Rotors
    drag: Drag = Drag.model_construct()
    gear: Gear = Gear.model_construct()
    hook: Triple = ORIGIN  # where the cable is tied

    @property
    def max_lift(self) -> float:
        """The most thrust that leaves no torque, N."""
        return self.rotors.max_thrust / float(np.linalg.inv(self.rotors.allocation)[:, 0].max())

    @property
    def standing_height(self) -> float:
        return self.gear.height or 0.45 * self.rotors.reach

    @property
    def foot_radius(self) -> float:
        return min(0.025 * self.rotors.reach, 0.5 * self.standing_height)

    @property
    def feet(self) -> Floats:
        """Centres of the feet, (4, 3)."""
        return self.rotors.hubs * (0.7, 0.7, 0.0) + (0.0, 0.0, self.foot_radius - self.standing_height)

    def check_lift(self, mass: float, strength: float = 1.0, what: str = "") -> None:
        """Refuses a `mass` that rotors at `strength` times their thrust cannot hold up."""
        if strength * self.max_lift <= mass * GRAVITY:
            raise ValueError(
                f"{self.name} cannot lift {mass:.4g} kg{what}: that weighs {mass * GRAVITY:.4g} N, and its rotors give"
                f" at most {strength * self.max_lift:.4g} N"
            )

    @model_validator(mode="after")
    def _can_exist(self, info: ValidationInfo) -> Self:
        if info.context:
            check_vehicle_units(self, self.max_lift / (self.mass * GRAVITY))
        if max(self.inertia) > sum(sorted(self.inertia)[:2]) * (1 + INERTIA_SLACK + 1e-12):
            raise ValueError(
                f"inertia = {list(self.inertia)} is impossible: no moment of a rigid body exceeds the other two summed,"
                f" and {INERTIA_SLACK:.0%} is allowed for errors of measurement"
            )
        if self.rotors.hubs[:, 2].min() <= -self.standing_height:
            raise ValueError(f"gear.height = {self.standing_height:.4g} leaves the rotors on the ground")
        self.check_lift(self.mass)
        return self


class Payload(Spec):
    """A point mass on a massless cable that can go slack. It is a ball to the ground and to the air."""

    mass: Mass
    cable_length: Annotated[Length, Field(ge=0.01)] = 1.0
    radius: Annotated[Length, mistaken_for("millimetres", 3.0, "in metres", 1e-3)] = 0.04
    drag_coefficient: NonNegative = 0.47  # a sphere's


def load_vehicle(name: files.Source, beside: Path = Path()) -> Vehicle:
    """A shipped vehicle, or one from a TOML file."""
    path = files.locate("vehicle", name, VEHICLES, beside)
    return Vehicle.parse({"name": path.stem, **files.read_toml(path)}, path, check_units=True)
