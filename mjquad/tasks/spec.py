"""A task, as its TOML file declares it. docs/own-vehicle-and-task.md describes every field."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from mjquad.compiled.vectors import Vec
from mjquad.model.episodes import either, parts, plain
from mjquad.model.mismatch import Mismatch
from mjquad.model.scene import Scene
from mjquad.model.spec import LOWER, MAX_DURATION, ORIGIN, SECONDS, Delay, FileSpec, Positive, means_none
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.action_modes import ActionMode, InnerLoop
from mjquad.tasks.aiding import Mocap
from mjquad.tasks.contacts import Delivery, Landing
from mjquad.tasks.disturbances import MAX_DISTURBANCES, Disturbance, RotorFault, Wind
from mjquad.tasks.hooks import LOADS, Hooks
from mjquad.tasks.imu import Imu
from mjquad.tasks.metrics import Metrics
from mjquad.tasks.observation import ObservationOptions
from mjquad.tasks.plant_change import PlantChange
from mjquad.tasks.ranges import Ranges
from mjquad.tasks.references import Path, Reference, Setpoint
from mjquad.tasks.reward import Reward
from mjquad.tasks.sensors import RAW_SENSORS, Sensors
from mjquad.tasks.start import Start
from mjquad.tasks.termination import Termination

MAX_CONTROL_STEPS = 1_000_000
MAX_PHYSICS_STEPS = 100_000_000
_START = (0.0, 0.0, 5.0)  # unless the task or its reference has one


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
    # Names the baselines' tuned gains; see `gains_family`.
    family: Annotated[Literal["position", "attitude", "slung", "landing", "agile", "cargo"], LOWER] | None = None
    duration: Annotated[Positive, SECONDS, Field(le=MAX_DURATION)] = 10.0
    control_rate: Positive = 100.0
    action: Annotated[ActionMode, LOWER] | None = None
    inner_loop: InnerLoop = InnerLoop.model_construct()
    observation: ObservationOptions = ObservationOptions.model_construct()
    command_delay: Delay = 0.0
    randomize: bool = True
    start: Start = Start.model_construct()
    reference: Reference = Reference.model_construct()
    disturbances: Annotated[dict[str, Disturbance], BeforeValidator(_without_removed)] = {}
    wind: Wind = Wind.model_construct()
    rotor_fault: RotorFault = RotorFault.model_construct()
    change: PlantChange = PlantChange.model_construct()
    sensors: Sensors = Sensors.model_construct()
    estimator: Annotated[Literal["ekf", "crazyflie", "none"], BeforeValidator(lambda it: str(it).lower())] = "none"
    mismatch: Mismatch = Mismatch.model_construct()
    reward: Reward = Reward.model_construct()
    termination: Termination = Termination.model_construct()
    landing: Landing | None = None
    delivery: Delivery | None = None
    metrics: Metrics = Metrics.model_construct()
    hooks: Hooks = Hooks.model_construct()
    ranges: Ranges = {}  # of the fields that episodes draw, each of which holds its middle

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
    def action_mode(self) -> str:
        """What an environment's actions mean."""
        return self.action or ("wrench" if self.plant == "ideal" else "rotors")

    def action_size(self, mode: str) -> int:
        """The number of values in an action of this mode."""
        return self.vehicle.rotors.count if mode == "rotors" else 4

    @property
    def gains_family(self) -> str:
        """Which preset a baseline takes. Trim is a mild rotor fault, and needs the integrals that `agile` has."""
        family = self.family or self.natural_family
        return "agile" if family == "position" and self.plant == "rotors" and self.vehicle.rotors.trim else family

    @property
    def natural_family(self) -> str:
        return "attitude" if self.reference.tracks == "attitude" else "slung" if self.payload else "position"

    @property
    def needs_contact(self) -> bool:
        """Whether touching the ground is part of the flight, and not just its end."""
        on_ground = self.start.standing or self.start.payload_position is not None
        return on_ground or not self.termination.ground or self.landing is not None or self.delivery is not None

    @property
    def quickest_engine(self) -> str:
        """Kane, unless the flight needs the ground."""
        return "mujoco" if self.needs_contact else "kane"

    @property
    def start_position(self) -> tuple[float, float, float]:
        given = self.start.position
        x, y, z = parts(self._first.position if given is None and self.reference.sets_start else either(given, _START))
        if self.start.standing:
            return x, y, self.vehicle.standing_height
        if self.payload and self.start.payload_position is None:
            z = plain(np.maximum(z, self.hang[2] + self.payload.radius + self.start.payload_clearance))
        return x, y, z

    @property
    def start_velocity(self) -> tuple[float, ...]:
        on_path = self.start.position is None and not self.start.standing and self.reference.sets_start
        return parts(either(self.start.velocity, self._first.velocity if on_path else ORIGIN))

    @property
    def _first(self) -> Setpoint:
        return self._path(ORIGIN)(0.0)

    @property
    def start_gap(self) -> float:
        """From the nominal start to the first target, on the axes that the task judges, m."""
        x, y, z = self.path(0.0).position
        gap = np.subtract((x, y, max(z, self.vehicle.standing_height)), self.start_position)
        return float(abs(gap[2]) if self.reference.tracks == "attitude" else np.linalg.norm(gap))

    @property
    def hang(self) -> tuple[float, float, float]:
        """From a load at rest on its cable to the centre of the vehicle that holds it, when that faces along x."""
        x, y, z = self.vehicle.hook_offset
        return (-x, -y, self.payload.cable_length - z) if self.payload else ORIGIN

    @property
    def path(self) -> Path:
        """The reference for the vehicle's centre."""
        return self._path(self.start_position)

    @property
    def path_shift(self) -> tuple[float, float, float]:
        """From the point that the reference tracks to the vehicle's centre."""
        if self.reference.tracks == "feet":
            return 0.0, 0.0, self.vehicle.standing_height
        return self.hang if self.reference.tracks in ("cable", "payload") else ORIGIN

    def _path(self, start: tuple[float, float, float]) -> Path:
        return Path(self.reference, start, self.path_shift)

    @property
    def disturbed(self) -> bool:
        hooked = any(getattr(self.hooks, name) for name in LOADS)
        blown = self.disturbances or self.wind.speed or self.wind.turbulence
        return bool(blown or self.rotor_fault.loss or self.change.present or hooked)

    @property
    def filtered(self) -> bool:
        """Whether the state in its observation is a filter's estimate."""
        return self.estimator != "none"

    @property
    def raw_sensors(self) -> dict[str, Any]:
        """Those that it declares, by name, and for a filter an IMU and motion capture if it lacks their like."""
        found = {name: sensor for name in RAW_SENSORS if (sensor := getattr(self.sensors, name))}
        if self.estimator == "crazyflie":  # whose firmware measures the biases before it flies
            imu = Imu(rate=max(Imu().rate, self.control_rate), accelerometer_bias=0.0, gyro_bias=0.0)
            found = {"imu": imu, "mocap": Mocap(latency=0.0, dropout=0.0)} | found
        elif self.estimator == "ekf":
            found = (
                {"imu": Imu(rate=max(Imu().rate, self.control_rate))}
                | ({} if "gps" in found else {"mocap": Mocap()})
                | found
            )
        return found

    @property
    def varies(self) -> bool:
        """Whether its episodes differ in their constants or their reference."""
        return bool(self.ranges or self.hooks.reference) or self.reference.kind.startswith("random")

    @model_validator(mode="after")
    def _keeps_time(self) -> Self:
        if self.dt > self.duration * (1 + 1e-9):
            raise ValueError(f"duration = {self.duration} is shorter than the control period of {self.dt:.6g} s")
        if self.substeps < 1 or not _whole(self.dt / self.timestep):
            raise ValueError(
                f"timestep = {self.timestep} must divide the control period of {self.dt:.6g} s; leave it out, or use"
                f" {dividing_timestep(self.dt, self.timestep):.12g}"
            )
        for name, delay in (("sensors.delay", self.sensors.delay), ("command_delay", self.command_delay)):
            if not _whole(delay / self.dt):
                fewer = math.floor(delay / self.dt) * self.dt
                raise ValueError(
                    f"{name} = {delay} must be a whole number of control periods of {self.dt:.6g} s; the nearest are"
                    f" {fewer:.10g} and {fewer + self.dt:.10g}"
                )
        if self.filtered and (rate := self.raw_sensors["imu"].rate) < self.control_rate:
            raise ValueError(
                f"an estimator needs a sensors.imu.rate of at least {self.control_rate:g} Hz, not {rate:g}"
            )
        if self.steps > MAX_CONTROL_STEPS or self.steps * self.substeps > MAX_PHYSICS_STEPS:
            raise ValueError(
                f"duration = {self.duration} s takes {self.steps:,} control steps and {self.steps * self.substeps:,}"
                f" physics steps; the limits are {MAX_CONTROL_STEPS:,} and {MAX_PHYSICS_STEPS:,}"
            )
        return self

    @model_validator(mode="after")
    def _has_likely_units(self, info: ValidationInfo) -> Self:
        if not info.context:
            return self
        if self.payload and self.plant == "rotors" and 3 < self.payload.mass * GRAVITY / self.vehicle.max_lift < 1000:
            raise ValueError(
                f"{self.vehicle.name} cannot lift {self.mass:.4g} kg; if payload.mass = {self.payload.mass:g} is in"
                f" grams, give it in kg: {self.payload.mass / 1000:g}"
            )
        events = {f"disturbances.{name}.onset": each.onset for name, each in self.disturbances.items()}
        events |= {"rotor_fault.onset": self.rotor_fault.onset, "change.onset": self.change.onset}
        if self.reference.kind in ("waypoints", "minimum_snap"):
            events["reference.times"] = next(filter(None, self.reference.times), 0.0)
        for name, time in events.items():
            if time >= max(500.0, 20 * self.duration):
                raise ValueError(
                    f"{name} = {time:g} looks like milliseconds, as the flight lasts {self.duration:g} s; give it in"
                    f" seconds: {time / 1000:g}"
                )
        return self

    @model_validator(mode="after")
    def _can_be_flown(self) -> Self:
        least, most = (
            {name: self.mismatch.bounds(name, self.randomize)[end] for name, _ in self.mismatch} for end in (0, 1)
        )
        if self.reference.tracks == "attitude" and (self.hooks.reference or self.reference.kind.startswith("random")):
            raise ValueError("a drawn reference is a path, and this is an attitude task; set reference.tracks=vehicle")
        if len(self.disturbances) > MAX_DISTURBANCES:
            raise ValueError(f"{len(self.disturbances)} disturbances are over the limit of {MAX_DISTURBANCES}")
        if self.payload is None:
            self._check_nothing_needs_a_payload()
        if self.start_position[2] < self.vehicle.standing_height - 1e-9:
            raise ValueError(
                f"start.position = {list(self.start_position)} is in the ground: {self.vehicle.name} stands"
                f" {self.vehicle.standing_height:.4g} m high"
            )
        if self.payload and (lying := self.start.payload_position):
            gap = math.dist((*lying, self.payload.radius), self.vehicle.hook_offset + Vec(*self.start_position))
            reach = self.payload.cable_length * (1 + least["cable_length"]) - 3**0.5 * self.start.spread.position
            if gap > reach:
                raise ValueError(
                    f"start.payload_position lies {gap:.3g} m from the hook; the cable reaches {reach:.3g} m"
                )
        if (self.rotor_fault.rotor or 0) > self.vehicle.rotors.count:
            raise ValueError(
                f"rotor_fault.rotor = {self.rotor_fault.rotor}: {self.vehicle.name} has {self.vehicle.rotors.count}"
            )
        if (self.sensors.noise.voltage or self.sensors.bias.voltage) and not self.battery:
            raise ValueError("an error of the voltage's sensor needs vehicle.battery, and there is none")
        if self.plant == "ideal" and (self.rotor_fault.loss or self.change.thrust):
            raise ValueError(f"{'rotor_fault' if self.rotor_fault.loss else 'change.thrust'} needs plant = 'rotors'")
        if not self.payload and self.change.payload_mass:
            raise ValueError("change.payload_mass needs a payload, and there is none")
        if self.plant == "rotors":
            load = self.payload.mass if self.payload else 0.0
            self.vehicle.check_lift(self.mass, what=f" (itself and payload.mass = {load:g})")
            heaviest = self.vehicle.mass * (1 + most["mass"]) + load * (1 + most["payload_mass"])
            self.vehicle.check_lift(heaviest, 1 + least["thrust"], " at the worst of the mismatch")
        return self

    def _check_nothing_needs_a_payload(self) -> None:
        for name, disturbance in self.disturbances.items():
            if disturbance.acts_on == "payload":
                raise ValueError(f"disturbances.{name} acts on a payload, and there is none; set it to none too")
        uses = {"delivery": self.delivery, "start.payload_position": self.start.payload_position}
        uses["hooks.payload_force"] = self.hooks.payload_force
        for name, used in (uses | {"reference.tracks": self.reference.tracks in ("cable", "payload")}).items():
            if used:
                raise ValueError(f"{name} needs a payload, and there is none")
        tables = {"sensors.noise": self.sensors.noise, "sensors.bias": self.sensors.bias, "mismatch": self.mismatch}
        for table, spec in tables.items():
            for name, value in spec:
                if value and name.startswith(("payload", "swing", "cable")):
                    raise ValueError(f"{table}.{name} = {value} needs a payload, and there is none")


def dividing_timestep(period: float, longest: float) -> float:
    """The longest step that divides `period` and is no longer than `longest`, s."""
    ratio = period / longest
    return longest if ratio > 0.5 and _whole(ratio) else period / math.ceil(ratio)


def _whole(ratio: float) -> bool:
    return abs(ratio - round(ratio)) < 1e-6
