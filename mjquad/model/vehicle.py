"""The vehicle and its payload, in SI units. The body frame is x forward, y left, z up."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, ValidationInfo, model_validator

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import Vec
from mjquad.model.battery import Battery
from mjquad.model.episodes import has_elements, joined, parts, plain
from mjquad.model.mismatch import Mismatch
from mjquad.model.rotors import Rotors
from mjquad.model.spec import (
    ORIGIN,
    THREE,
    FileSpec,
    Length,
    NonNegative,
    PerAxis,
    Positive,
    Spec,
    Triple,
    mistaken_for,
)
from mjquad.model.unit_slips import check_vehicle_units

GRAVITY = 9.81
AIR_DENSITY = 1.225
INERTIA_SLACK = 0.05  # by which a measured moment of a flat frame may exceed the other two summed
VEHICLES = files.DATA / "assets" / "vehicles"

# The least of each keeps MuJoCo's inertias above what it takes for zero.
Mass = Annotated[Positive, mistaken_for("grams", 1e4, "in kg", 1e-3), Field(le=1e4), Field(ge=1e-5)]
Moment = Annotated[Positive, Field(ge=1e-12)]
Moments = Annotated[tuple[Moment, Moment, Moment], THREE, Tag("[moments]")]
Matrix = Annotated[tuple[Triple, Triple, Triple], THREE, Tag("[matrix]")]


def _form(inertia: object) -> str:
    rows = isinstance(inertia, list | tuple) and any(isinstance(row, list | tuple) for row in inertia)
    return "[matrix]" if rows else "[moments]"


class Drag(Spec):
    """Drag on airspeed. All but the rotors' is off unless it is given. Each is a number, or one for each axis."""

    area: PerAxis = 0.0  # drag coefficient times area of the body, m²
    rotor: PerAxis = 0.2  # deceleration for each m/s of airspeed in the rotor plane, at hover, 1/s
    angular: PerAxis = 0.0  # N·m / (rad/s)

    def along_axes(self, name: str) -> Vec:
        """A field's value on each body axis. One number for the rotors' acts in their plane alone."""
        value = getattr(self, name)
        return Vec(*parts(value)) if has_elements(value) else Vec(value, value, 0.0 if name == "rotor" else value)

    def level(self, name: str) -> float:
        """A field's mean over body x and y."""
        x, y, _ = self.along_axes(name)
        return 0.5 * (x + y)


class Gear(Spec):
    """One leg under each rotor."""

    height: Length | None = None  # of the centre of mass when standing; 0.45 arms, or what clears the rotors


class Vehicle(FileSpec):
    """A multirotor. Positions are given from the frame's origin; the properties give them from the centre of mass."""

    name: str = "vehicle"
    description: str = ""
    mass: Mass
    inertia: Annotated[Moments | Matrix, Discriminator(_form)]  # about the centre of mass, kg·m²
    centre_of_mass: Triple = ORIGIN
    rotors: Rotors
    drag: Drag = Drag.model_construct()
    gear: Gear = Gear.model_construct()
    hook: Triple = ORIGIN  # where the cable is tied
    battery: Battery | None = None
    mismatch: Mismatch = Mismatch.model_construct()  # the scatter of real flights, for a task's `mismatch=vehicle`

    @property
    def inertia_matrix(self) -> Floats:
        """(3, 3), kg·m²."""
        return np.diag(self.inertia) if np.ndim(self.inertia) == 1 else np.array(self.inertia)

    @property
    def moments(self) -> Vec:
        """Of inertia about the body's axes: the diagonal of `inertia_matrix`."""
        return Vec(*parts(self.inertia_matrix.diagonal(0, -2, -1)))

    @property
    def hubs(self) -> Floats:
        """Rotor centres, (rotors, 3), m."""
        return self.rotors.hubs - np.expand_dims(self.centre_of_mass, -2)

    @property
    def hook_offset(self) -> Vec:
        """Where the cable is tied, m."""
        return Vec(*parts(np.subtract(self.hook, self.centre_of_mass)))

    @property
    def allocation(self) -> Floats:
        """From the rotors' thrusts to the wrench, (4, rotors)."""
        return self.rotors.allocation(self.centre_of_mass, self.rotors.square_law(self.mass * GRAVITY)[1])

    @property
    def hover_speed(self) -> float:
        """Of its rotors, with no load, rad/s."""
        return self.rotors.hover_speed(self.mass * GRAVITY)

    @property
    def max_lift(self) -> float:
        """The most thrust with no torque, shared by least squares, N."""
        return self.rotors.max_thrust / plain(np.linalg.pinv(self.allocation)[..., 0].max(-1))

    @property
    def reach(self) -> float:
        """The longest arm, m."""
        return plain(np.hypot(*self.hubs.T[:2]).max(0))

    @property
    def _rotor_depth(self) -> float:
        """Of the lowest rotor tip below the centre of mass."""
        axes, radius = self.rotors.directions, np.expand_dims(self.rotors.radius, -1)
        return plain((radius * np.hypot(axes[..., 0], axes[..., 1]) - self.hubs[..., 2]).max(-1))

    @property
    def standing_height(self) -> float:
        """Of the centre of mass, m."""
        if self.gear.height is not None:
            return self.gear.height
        reach = self.reach
        return plain(np.maximum(0.45 * reach, self._rotor_depth + 0.1 * reach))

    @property
    def foot_radius(self) -> float:
        return plain(np.minimum(0.025 * self.reach, 0.5 * self.standing_height))

    @property
    def feet(self) -> Floats:
        """Centres of the feet, (rotors, 3), m."""
        plan = self.hubs * (0.7, 0.7, 0.0)
        return plan + np.expand_dims(joined(0.0, 0.0, self.foot_radius - self.standing_height), -2)

    def check_lift(self, mass: float, strength: float = 1.0, what: str = "") -> None:
        """Refuses a `mass` that rotors at `strength` times their thrust cannot hold up."""
        if strength * self.max_lift <= mass * GRAVITY:
            raise ValueError(
                f"{self.name} cannot lift {mass:.4g} kg{what}: that weighs {mass * GRAVITY:.4g} N, and its rotors give"
                f" at most {strength * self.max_lift:.4g} N"
            )

    @model_validator(mode="after")
    def _can_steer(self) -> Self:
        hubs = self.rotors.hubs
        if np.linalg.norm(self.hubs.mean(axis=0)) > 8 * np.linalg.norm(hubs - hubs.mean(axis=0), axis=1).max():
            raise ValueError(f"centre_of_mass = {list(self.centre_of_mass)} is far from the rotors; give it in metres")
        allocation = self.allocation
        rank = np.linalg.matrix_rank(allocation / np.abs(allocation).max(axis=1, keepdims=True).clip(1e-300), 1e-6)
        if rank < 4:
            raise ValueError(
                f"rotors: the mixer has rank {rank}, under 4: with spins {list(self.rotors.spins)} at these positions,"
                " thrust, roll, pitch and yaw cannot be set apart; neighbouring rotors must spin opposite ways"
            )
        if np.linalg.pinv(allocation)[:, 0].min() < 1e-3:
            raise ValueError(
                "rotors: shared evenly, a level hover needs a rotor to stop or pull down; check positions, spins and"
                " centre_of_mass, which are in metres"
            )
        return self

    @model_validator(mode="after")
    def _can_exist(self, info: ValidationInfo) -> Self:
        matrix = self.inertia_matrix
        least, middle, most = np.linalg.eigvalsh(matrix)
        if np.abs(matrix - matrix.T).max() > 1e-6 * most or least < 1e-12:
            raise ValueError(f"inertia = {matrix.tolist()} should be symmetric, with positive principal moments")
        if info.context:
            check_vehicle_units(self, self.max_lift / (self.mass * GRAVITY))
        if most > (least + middle) * (1 + INERTIA_SLACK + 1e-12):
            raise ValueError(
                f"inertia = {np.array(self.inertia).tolist()} is impossible: no moment of a rigid body exceeds the"
                f" other two summed, and {INERTIA_SLACK:.0%} is allowed for errors of measurement"
            )
        if self._rotor_depth >= self.standing_height:
            raise ValueError(f"gear.height = {self.standing_height:.4g} leaves the rotors on the ground")
        self.check_lift(self.mass)
        if self.rotors.idle_speed > 0.8 * self.hover_speed:
            raise ValueError(
                f"rotors.idle_speed = {self.rotors.idle_speed:g} is near or over the {self.hover_speed:.4g} at which it"
                " hovers; give it in rad/s"
            )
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
