"""Open-loop flights in MuJoCo against the equations, and how the error falls with the time step."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.reference import Reference
from mjquad.benchmark.validation.rig import (
    MujocoRig,
    control_for,
    hover_wrench,
    payload_of,
    state_of,
    varied,
    without_drag,
)
from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import ZERO, Vec
from mjquad.kane.dynamics import Dynamics
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.state import State

DURATION, AMPLITUDE = 10.0, 0.3
BOUND, TUMBLE_BOUND, FINE_BOUND = 2e-3, 2e-2, 1e-5
FINE_STEP = 2.5e-4
# A first-order step errs in proportion to the frequency of the motion. A system whose fastest mode is `pace` times
# this, in rad/s, is flown for as many cycles, its fine step is that much finer, and its bound at the task's own step
# is that much wider, up to MAX_PACE times.
FREQUENCY, MAX_PACE = 5.0, 10.0
MAX_TURN = 0.8  # rad. Nothing steers, so a hook that overturns its vehicle ends the swing here.
_SAMPLES = 250


@dataclasses.dataclass
class Scenario:
    """A start, and rotor commands that follow a fixed plan.

    Attributes:
        steps: rows of (from, to, thrust as a share of the weight, angular acceleration), which are added to the trim
            between those fractions of the flight.
    """

    name: str
    scene: Scene
    start: dict[str, Any]
    steps: tuple[tuple[float, float, float, Vec], ...] = ()
    nominal_duration: float = DURATION

    @functools.cached_property
    def pace(self) -> float:
        vehicle = self.scene.vehicle
        modes = np.abs(np.linalg.eigvals(Dynamics(vehicle, self.scene.payload).linearize()[0]))
        return max(1.0, max(*modes, max(vehicle.drag.along_axes("angular")) / min(vehicle.moments)) / FREQUENCY)

    @functools.cached_property
    def interval(self) -> float:
        """Between samples."""
        return self.scene.timestep * max(1, round(self.nominal_duration / self.pace / _SAMPLES / self.scene.timestep))

    @functools.cached_property
    def controls(self) -> Floats:
        count = math.ceil(self.nominal_duration / self.pace / self.interval - 1e-9)
        wrenches = np.tile(hover_wrench(self.scene), (count, 1))
        for begin, end, thrust, turning in self.steps:
            torque = self.pace**2 * turning * self.scene.vehicle.moments
            wrenches[round(begin * count) : round(end * count)] += (thrust * self.scene.mass * GRAVITY, *torque)
        return control_for(self.scene, wrenches)

    @functools.cached_property
    def exact(self) -> dict[str, Floats]:
        max_turn = MAX_TURN if self.scene.payload else math.inf
        return Reference(self.scene).fly(self.state, self.controls, self.interval, max_turn)

    @property
    def state(self) -> State:
        return state_of(self.scene, control_for(self.scene, hover_wrench(self.scene)), **self.start)

    @property
    def time(self) -> Floats:
        return self.interval * np.arange(len(self.exact["position"]), dtype=float)

    def at_step(self, integrator: str, most: float) -> tuple[Scene, int]:
        """The scene with the longest step up to `most` that divides the interval, and the steps in an interval."""
        steps = math.ceil(self.interval / most - 1e-9)
        return varied(self.scene, integrator=integrator, timestep=self.interval / steps), steps

    def simulate(self, integrator: str, most: float) -> dict[str, Floats]:
        scene, steps = self.at_step(integrator, most)
        flown = MujocoRig(scene).fly(self.state, self.controls[: max(1, len(self.time) - 1)], steps)
        return {name: values[: len(self.time)] for name, values in flown.items()}

    def fine_step(self) -> float:
        lag = self.scene.vehicle.rotors.time_constant
        return min(FINE_STEP / self.pace, 0.5 * lag, self.scene.timestep)

    def angles(self, flown: dict[str, Floats]) -> Floats:
        """Between two flights' cables or, without one, their attitudes."""
        if self.scene.payload:
            return np.linalg.norm(direction(flown["swing"]) - direction(self.exact["swing"]), axis=1)
        sound = np.isfinite(flown["orientation"][:, :1])
        ours, theirs = (np.where(sound, each["orientation"], 1.0) for each in (flown, self.exact))
        apart = Rotation.from_quat(ours, scalar_first=True).inv() * Rotation.from_quat(theirs, scalar_first=True)
        return np.where(sound[:, 0], apart.magnitude(), np.nan)


def direction(swing: Floats) -> Floats:
    """The cable's unit vector, for each row of swing angles."""
    alpha, beta = swing.T
    return np.stack([np.sin(alpha) * np.cos(beta), np.sin(beta), -np.cos(alpha) * np.cos(beta)], axis=1)


def scenarios(scene: Scene) -> list[Scenario]:
    """A tumble and, with a payload, five swings. Only one has the hook off centre: the vehicle's own, if it is."""
    kick = ((0.0, 0.1, 0.1, Vec(1.0, -1.0, 0.5)),)
    spinning = {"angular_velocity": (2.0, 1.0, 3.0), "velocity": (2.0, 0.0, 1.0)}
    tumble = Scenario("tumble", varied(scene, payload=None), spinning, kick, 2.0)
    if scene.payload is None:
        return [tumble]
    vehicle, payload, centred = scene.vehicle, scene.payload, varied(scene, hook=ZERO)
    heavy = max(payload.mass, min(vehicle.mass, 0.9 * (vehicle.max_lift / GRAVITY - vehicle.mass)))
    hook = vehicle.hook_offset if any(vehicle.hook_offset) else vehicle.reach * Vec(0.05, -0.03, -0.2)
    planar, oblique = {"swing": (AMPLITUDE, 0.0)}, {"swing": (0.8 * AMPLITUDE, 0.6 * AMPLITUDE)}
    circling = swing_frequency(scene) * math.sin(AMPLITUDE) / math.sqrt(math.cos(AMPLITUDE))
    twist = Vec(0.4, -0.3, 0.2)
    steps = ((0.1, 0.2, 0.2, ZERO), (0.3, 0.4, -0.2, ZERO), (0.5, 0.54, 0.0, twist), (0.54, 0.58, 0.0, -1.0 * twist))
    return [
        tumble,
        Scenario("planar swing", centred, planar),
        Scenario("conical swing", centred, planar | {"swing_rate": (0.0, circling)}),
        Scenario("heavy load", varied(centred, payload=payload.model_copy(update={"mass": heavy})), oblique),
        # Unsteered, a vehicle that drags above its load sways ever wider, and would magnify any error.
        Scenario("offset hook", without_drag(varied(scene, hook=hook)), oblique),
        Scenario("thrust steps", centred, oblique, steps),
    ]


def swing_frequency(scene: Scene) -> float:
    """Of a small swing under a vehicle that is free to move, rad/s."""
    return math.sqrt(GRAVITY / payload_of(scene).cable_length * scene.mass / scene.vehicle.mass)


def check_trajectory(scenario: Scenario, fine: bool) -> Check:
    """At the scene's own integrator and step, or with RK4 and a fine step."""
    scene = scenario.scene
    integrator, step = ("rk4", scenario.fine_step()) if fine else (scene.integrator, scene.timestep)
    errors = scenario.angles(scenario.simulate(integrator, step))
    bound = FINE_BOUND if fine else (BOUND if scene.payload else TUMBLE_BOUND) * min(scenario.pace, MAX_PACE)
    note = f"{'cable direction' if scene.payload else 'attitude'} over {scenario.time[-1]:.3g} s"
    if fine:
        note += f", {1000 * scenario.at_step(integrator, step)[0].timestep:.2g} ms steps"
    elif scenario.pace > 1.0:
        note += f"; bound scaled to its {scenario.pace * FREQUENCY:.3g} rad/s mode"
    group = "trajectories, fine RK4" if fine else "trajectories"
    return Check(group, scenario.name, errors.max(), bound, "rad", note, (scenario.time, errors))


def check_orders(scene: Scene) -> list[Check]:
    """The slope of log error against log step.

    RK4 is fourth order in the body rates. With the cable it is second order, as the stretch goes by the step squared.
    """
    tumble, *swings = scenarios(varied(scene, timestep=0.002))
    # A slow tumble would leave RK4's error under scipy's own.
    whirl = dataclasses.replace(tumble, start={"angular_velocity": (12.0, 6.0, 18.0)})
    cases = [("implicitfast, tumble", tumble, "implicitfast", 1), ("rk4, body rates", whirl, "rk4", 4)]
    if swings:
        swing = dataclasses.replace(swings[1], nominal_duration=3.0)
        cases += [("implicitfast, swing", swing, "implicitfast", 1), ("rk4, swing", swing, "rk4", 2)]
    checks = []
    for name, scenario, integrator, order in cases:
        longest = min(0.002 / scenario.pace, 0.25 * scene.vehicle.rotors.time_constant) * (4 if order == 4 else 1)
        steps = scenario.at_step(integrator, longest)[0].timestep / np.array([1.0, 2.0, 4.0])
        flights = [scenario.simulate(integrator, step) for step in steps]
        rates = scenario.exact["angular_velocity"]
        errors = np.array(
            [np.abs(f["angular_velocity"] - rates if order == 4 else scenario.angles(f)).max() for f in flights]
        )
        slope = np.log2(errors[0] / errors[-1]) / 2
        note = f"{slope:.2f}, expected {order}"
        checks.append(Check("order", name, np.maximum(order - slope, 0.0), 0.3, "short", note, (steps, errors)))
    return checks
