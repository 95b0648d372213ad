"""MuJoCo's accelerations against the equations', at random states, under random wind, pushes and rotor faults."""

import math
from collections.abc import Iterator

import mujoco
import numpy as np

from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.reference import Reference, flatten
from mjquad.benchmark.validation.rig import MujocoRig, hover_wrench, payload_of, state_of, varied
from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import to_world
from mjquad.compiled.vectors import Pair, Vec, cross, dot, norm
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import cable_motion, hook_motion
from mjquad.physics.state import ExternalLoads, State

STATES = 1000
FREE_BOUND, CABLE_BOUND = 1e-9, 1e-7
MAX_STRETCH = 1e-3  # of the length. The equations are given MuJoCo's stretch only up to this, so more is an error.
_Case = tuple[State, Floats, ExternalLoads]


def check_accelerations(scene: Scene, seed: int = 0, count: int = STATES) -> list[Check]:
    """The worst relative error over `count` states, in free flight and on any cable."""
    # The cable's stiffness goes by the step, and at a finer one than this it magnifies the rounding of positions.
    random, scene = np.random.default_rng(seed), varied(scene, timestep=max(scene.timestep, 0.002))
    results = [("free flight", FREE_BOUND, _free_errors(varied(scene, payload=None), random))]
    if scene.payload:
        results.append(("taut cable", CABLE_BOUND, _cable_errors(scene, random)))
    checks = []
    for name, bound, stream in results:
        errors = np.sort(np.fromiter(stream, float, count))
        curve = np.linspace(0.0, 100.0, count), errors
        checks.append(Check("accelerations", name, errors[-1], bound, note=f"worst of {count:,} states", curve=curve))
    return checks


def _cases(scene: Scene, random: np.random.Generator) -> Iterator[_Case]:
    vehicle, payload = scene.vehicle, scene.payload
    weight, hook = vehicle.mass * GRAVITY, math.hypot(*vehicle.hook_offset)
    # A hook that whirls much faster than its cable swings would stretch the cable past MAX_STRETCH.
    spin = min(10.0, 2.0 * math.sqrt(payload.cable_length / hook)) if payload and hook else 10.0
    while True:
        velocity, wind, turning, force, pull, torque = random.uniform(-1.0, 1.0, (6, 3))
        orientation, shares = random.normal(size=4), random.uniform(size=scene.controls)
        control = vehicle.rotors.max_speed * shares
        if scene.plant == "ideal":
            control = (2.0 * shares - 1.0) * np.array([2.0 * hover_wrench(scene)[0], *vehicle.moments])
        state = state_of(
            scene,
            0.9 * control + 0.1 * np.roll(control, 1),  # the rotors have yet to reach their commands
            position=(0.0, 0.0, 100.0 * vehicle.reach + 2.0 * (payload.cable_length + hook if payload else 0.0)),
            velocity=5.0 * velocity,
            orientation=orientation / np.linalg.norm(orientation),
            angular_velocity=spin * turning,
            swing=random.uniform(-1.0, 1.0, 2) * (math.pi, 1.3),
            swing_rate=random.uniform(-3.0, 3.0, 2),
        )
        around = ExternalLoads(
            wind=5.0 * wind,
            force=weight * force,
            payload_force=pull * (payload.mass * GRAVITY if payload else 0.0),
            torque=0.1 * weight * vehicle.reach * torque,
            rotor_loss=random.uniform(0.0, 0.3, vehicle.rotors.count),
        )
        yield state, control, around


def _drive(scene: Scene, state: State, control: Floats) -> tuple[list[float], list[float]]:
    return control.tolist() if scene.plant == "ideal" else list(state.rotor_speed[: len(control)]), control.tolist()


def _free_errors(scene: Scene, random: np.random.Generator) -> Iterator[float]:
    rig, reference = MujocoRig(scene), Reference(scene)
    for state, control, around in _cases(scene, random):
        rig.world.external = around
        rig.start(state, control)
        reference.surround(around)
        linear, angular, _, _ = reference.accelerations(flatten(state).tolist(), *_drive(scene, state, control))
        yield max(_relative(rig.data.qacc[:3], linear), _relative(rig.data.qacc[3:6], angular))


def _cable_errors(scene: Scene, random: np.random.Generator) -> Iterator[float]:
    rig, reference, payload = MujocoRig(scene), Reference(scene), payload_of(scene)
    for state, control, around in _cases(scene, random):
        reference.surround(around)
        reference.cable_length, x, drive = payload.cable_length, flatten(state).tolist(), _drive(scene, state, control)
        cable = _Cable(state, reference.hook)
        if reference.accelerations(x, *drive)[3] < 0.1 * payload.mass * GRAVITY:  # a slack cable has no settled state
            continue
        rig.world.external = around
        rig.start(state, control)
        reference.cable_length = payload.cable_length * min(
            max(cable.settle(rig) / payload.cable_length, 1.0 - MAX_STRETCH), 1.0 + MAX_STRETCH
        )
        linear, angular, swinging, tension = reference.accelerations(x, *drive)
        load = cable.at_hook(linear, angular) + reference.cable_length * cable.bending(swinging)
        qacc, pulled = rig.data.qacc, rig.data.sensor("tension").data[0]
        errors = _relative(qacc[:3], linear), _relative(qacc[3:6], angular), _relative(qacc[6:], load)
        yield max(*errors, abs(pulled / tension - 1.0))


class _Cable:
    """The kinematics of the cable at one state."""

    def __init__(self, state: State, hook: Vec) -> None:
        self._q, self._omega, self._hook = state.orientation, state.angular_velocity, hook
        self._swing, self._rate = state.swing, state.swing_rate
        self._top, self._top_velocity = hook_motion(hook, state)
        self.direction, self.turning = cable_motion(self._swing, self._rate)
        self._whirl = to_world(self._q, cross(self._omega, cross(self._omega, hook)))

    def at_hook(self, linear: Vec, angular: Vec) -> Vec:
        """The hook's acceleration."""
        return linear + to_world(self._q, cross(angular, self._hook)) + self._whirl

    def bending(self, swinging: Pair) -> Vec:
        """The second derivative of the cable's direction."""
        (alpha, beta), (a, b), d = self._swing, self._rate, self.direction
        twist = -math.sin(beta) * Vec(math.cos(alpha), 0.0, math.sin(alpha))
        return cable_motion(self._swing, swinging)[1] - a * a * Vec(d.x, 0.0, d.z) + 2 * a * b * twist - b * b * d

    def settle(self, rig: MujocoRig) -> float:
        """Moves MuJoCo's payload to the length at which its cable stops stretching, and returns that length."""
        limit = float(rig.model.tendon_range[0, 1])
        near, far = limit * (1.0 + MAX_STRETCH), limit * (1.0 + 2 * MAX_STRETCH)  # linear in between, and below
        at_near, at_far = self._stretching(rig, near), self._stretching(rig, far)
        length = near - at_near * (far - near) / (at_far - at_near) if at_far != at_near else near
        self._stretching(rig, length)
        return length

    def _stretching(self, rig: MujocoRig, length: float) -> float:
        """The second derivative of the length, in MuJoCo."""
        rig.data.qpos[7:] = self._top + length * self.direction
        rig.data.qvel[6:] = self._top_velocity + length * self.turning
        mujoco.mj_forward(rig.model, rig.data)
        qacc = rig.data.qacc.tolist()
        apart = Vec(*qacc[6:]) - self.at_hook(Vec(*qacc[:3]), Vec(*qacc[3:6]))
        return dot(self.direction, apart) + length * dot(self.turning, self.turning)


def _relative(simulated: Floats, exact: Vec) -> float:
    error = math.dist(simulated, exact) / norm(exact)
    return math.inf if math.isnan(error) else error
