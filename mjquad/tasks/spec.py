"""A task, as its TOML file declares it. docs/tasks.md describes every field."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mjquad.model.scene import Scene
from mjquad.model.spec import LOWER, ORIGIN, TWO, FileSpec, NonNegative, Number, Positive, Spec, Triple, means_none
from mjquad.tasks.references import Reference

MAX_DURATION = 3600.0
MAX_CONTROL_STEPS = 1_000_000
MAX_PHYSICS_STEPS = 100_000_000
MAX_DISTURBANCES = 8
LEVELS = ("rotors", "wrench", "body_rates")

Delay = Annotated[NonNegative, Field(le=1)]
Fraction = Annotated[NonNegative, Field(lt=1)]
Angle = Annotated[Number, Field(ge=-1.5, le=1.5)]


class Spread(Spec):
    """Half-widths of the uniform ranges that a seed draws the start from, on each axis."""

    position: NonNegative = 0.0
    velocity: NonNegative = 0.0
    attitude: NonNegative = 0.0
    angular_velocity: NonNegative = 0.0
    swing: Annotated[NonNegative, Field(le=1.5)] = 0.0


class Start(Spec):
    position: Triple = (0.0, 0.0, 5.0)
    velocity: Triple = ORIGIN
    attitude: Triple = ORIGIN  # roll, pitch, yaw
    angular_velocity: Triple = ORIGIN
    swing: Annotated[tuple[Angle, Angle], TWO] = (0.0, 0.0)
    payload_clearance: NonNegative = 0.5  # a longer cable raises the start, so that the load hangs this high
    spread: Spread = Spread.model_construct()


class Disturbance(Spec):
    # wind is in m/s and torque in N·m. vehicle and payload are forces, in N for each kg of that body's nominal mass.
    acts_on: Annotated[Literal["wind", "vehicle", "payload", "torque"], LOWER]
    shape: Annotated[Literal["step", "sine", "random"], LOWER] = "step"
    amplitude: Triple  # the standard deviation, if random
    onset: NonNegative = 0.0
    duration: Positive | None = None  # to the end unless given
    period: Positive = 2 * math.pi  # of a sine
    time_constant: NonNegative = 1.0  # of a random one; zero is white noise, drawn anew each control step
    onset_spread: NonNegative = 0.0  # a seed moves the onset by up to this, either way
    any_direction: bool = False  # a seed turns the amplitude about the vertical


class Errors(Spec):
    """A standard deviation on each axis of each sensor. The orientation's is an angle."""

    position: NonNegative = 0.0
    velocity: NonNegative = 0.0
    orientation: Annotated[NonNegative, Field(le=1)] = 0.0
    angular_velocity: NonNegative = 0.0
    rotor_speed: NonNegative = 0.0
    accelerometer: NonNegative = 0.0
    payload_position: NonNegative = 0.0
    payload_velocity: NonNegative = 0.0
    swing: NonNegative = 0.0
    swing_rate: NonNegative = 0.0


class Sensors(Spec):
    noise: Errors = Errors.model_construct()  # drawn at every control step
    bias: Errors = Errors.model_construct()  # drawn once an episode
    delay: Delay = 0.0


class Mismatch(Spec):
    """A seed draws each true value uniformly within this fraction of the nominal one."""

    mass: Fraction = 0.0
    inertia: Fraction = 0.0
    thrust: Fraction = 0.0
    motor_lag: Fraction = 0.0
    payload_mass: Fraction = 0.0
    cable_length: Fraction = 0.0


class Reward(Spec):
    """The size of each error that alone would halve the reward. `none` leaves an error out."""

    position: Positive | None = 0.25
    yaw: Positive | None = 0.5
    tilt: Positive | None = None
    swing: Positive | None = 0.1
    command_rate: Positive | None = 15.0  # RMS over the rotors, in command units a second


class Termination(Spec):
    """What counts as a crash."""

    ground: bool = True  # the vehicle touches it
    distance: Positive | None = 10.0  # from the target
    tilt: Positive | None = None  # from upright


class Metrics(Spec):
    main: Annotated[str, LOWER] = "position_rmse"  # the one that tables lead with
    position_band: Positive = 0.02
    swing_band: Positive = 0.02
    attitude_band: Positive = 0.025


def _without_removed(disturbances: Any) -> Any:
    if isinstance(disturbances, dict):
        return {name: value for name, value in disturbances.items() if not means_none(value)}
    return {} if means_none(disturbances) else disturbances


class Task(Scene, FileSpec):
    """A resolved task: its vehicle is in place, and every default is filled in."""

    name: str = "task"
    description: str = ""
    version: int = 1
    hard: bool = False  # whether it is in `suite.HARD`
    family: Annotated[str, LOWER] = ""  # names the baselines' tuned gains; see `gains_family`
    duration: Annotated[Positive, Field(le=MAX_DURATION)] = 10.0
    control_rate: Positive = 100.0
    action: Annotated[Literal["rotors", "wrench", "body_rates"], LOWER] | None = None
    command_delay: Delay = 0.0
    randomize: bool = True
    start: Start = Start.model_construct()
    reference: Reference = Reference.model_construct()
    disturbances: Annotated[dict[str, Disturbance], BeforeValidator(_without_removed)] = {}
    sensors: Sensors = Sensors.model_construct()
    mismatch: Mismatch = Mismatch.model_construct()
    reward: Reward = Reward.model_construct()
    termination: Termination = Termination.model_construct()
    metrics: Metrics = Metrics.model_construct()

    @property
    def dt(self) -> float:
        """The control period."""
        return 1.0 / self.control_rate

    @property
    def steps(self) -> int:
        """Control steps in a whole episode."""
        return max(1, math.ceil(self.duration * self.control_rate - 1e-6))

    @property
    def substeps(self) -> int:
        """Physics steps in a control step."""
        return round(self.dt / self.timestep)

    @property
    def level(self) -> str:
        """The level of an environment's actions."""
        return self.action or ("wrench" if self.plant == "ideal" else "rotors")

    @property
    def gains_family(self) -> str:
        if self.family:
            return self.family
        return "attitude" if self.reference.tracks == "attitude" else "slung" if self.payload else "position"

    @property
    def needs_contact(self) -> bool:
        """Whether touching the ground is part of the flight, and not just its end."""
        return not self.termination.ground

    @property
    def start_position(self) -> tuple[float, float, float]:
        x, y, z = self.start.position
        if self.payload:
            drop = self.payload.cable_length + self.payload.radius - self.vehicle.hook[2]
            z = max(z, drop + self.start.payload_clearance)
        return x, y, z

    @model_validator(mode="after")
    def _keeps_time(self) -> Self:
        if self.substeps < 1 or not _whole(self.dt / self.timestep):
            raise ValueError(f"timestep = {self.timestep} must divide the control period of {self.dt:.6g} s")
        for name, delay in (("sensors.delay", self.sensors.delay), ("command_delay", self.command_delay)):
            if not _whole(delay / self.dt):
                raise ValueError(f"{name} = {delay} must be a whole number of control periods of {self.dt:.6g} s")
        if self.steps > MAX_CONTROL_STEPS or self.steps * self.substeps > MAX_PHYSICS_STEPS:
            raise ValueError(
                f"duration = {self.duration} s takes {self.steps:,} control steps and {self.steps * self.substeps:,}"
                f" physics steps; the limits are {MAX_CONTROL_STEPS:,} and {MAX_PHYSICS_STEPS:,}"
            )
        return self

    @model_validator(mode="after")
    def _can_be_flown(self) -> Self:
        if len(self.disturbances) > MAX_DISTURBANCES:
            raise ValueError(f"{len(self.disturbances)} disturbances are over the limit of {MAX_DISTURBANCES}")
        if self.payload is None:
            self._check_nothing_needs_a_payload()
        if self.start_position[2] < self.vehicle.standing_height - 1e-9:
            raise ValueError(
                f"start.position = {list(self.start.position)} is in the ground: {self.vehicle.name} stands"
                f" {self.vehicle.standing_height:.4g} m high"
            )
        if self.plant == "rotors":
            load = self.payload.mass if self.payload else 0.0
            self.vehicle.check_lift(self.mass, what=f" (itself and payload.mass = {load:g})")
            if self.randomize:
                heaviest = self.vehicle.mass * (1 + self.mismatch.mass) + load * (1 + self.mismatch.payload_mass)
                self.vehicle.check_lift(heaviest, 1 - self.mismatch.thrust, " at the worst of the mismatch")
        return self

    def _check_nothing_needs_a_payload(self) -> None:
        for name, disturbance in self.disturbances.items():
            if disturbance.acts_on == "payload":
                raise ValueError(f"disturbances.{name} acts on a payload, and there is none; set it to none too")
        tables = {"sensors.noise": self.sensors.noise, "sensors.bias": self.sensors.bias, "mismatch": self.mismatch}
        for table, spec in tables.items():
            for name, value in spec:
                if value and name.startswith(("payload", "swing", "cable")):
                    raise ValueError(f"{table}.{name} = {value} needs a payload, and there is none")


def _whole(ratio: float) -> bool:
    return abs(ratio - round(ratio)) < 1e-6
