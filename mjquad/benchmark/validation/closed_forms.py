"""MuJoCo against what can be written down, with drag off and the hook at the centre.

Under a steady vertical thrust equal to the whole weight, the load swings as a simple pendulum in the gravity
g' = g (m + mₚ) / m, with the reduced mass μ = m mₚ / (m + mₚ).
"""

import functools
import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.rig import (
    MujocoRig,
    control_for,
    hover_wrench,
    payload_of,
    state_of,
    varied,
    without_drag,
)
from mjquad.benchmark.validation.trajectories import AMPLITUDE, swing_frequency
from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import UP, ZERO
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY

_check = functools.partial(Check, "closed forms")


def check_closed_forms(scene: Scene) -> list[Check]:
    """Those of a free body and, with a payload, of its cable."""
    scene = without_drag(varied(scene, hook=ZERO))
    checks = _free_body(varied(scene, payload=None))
    if scene.payload:
        scene = varied(scene, plant="ideal") if scene.vehicle.rotors.axes else scene  # tilted rotors push sideways too
        checks += [*_hanging(scene), _period(scene), *_swing(scene), *_snap(scene)]
    return checks


def _free_body(scene: Scene) -> list[Check]:
    idle, inertia = np.zeros((100, scene.controls)), scene.vehicle.inertia_matrix
    falling = MujocoRig(scene).fly(state_of(scene, idle[0]), idle, 10)["velocity"][-1]
    fine = MujocoRig(varied(scene, integrator="rk4", timestep=5e-4))
    tumble = fine.fly(state_of(scene, idle[0], angular_velocity=(6.0, 3.0, 9.0)), idle, 40)
    omega, attitude = tumble["angular_velocity"], np.nan_to_num(tumble["orientation"], nan=1.0)
    energy = (omega @ inertia * omega).sum(axis=1)
    momentum = Rotation.from_quat(attitude, scalar_first=True).apply(omega @ inertia)
    drift = np.linalg.norm(momentum - momentum[0], axis=1).max() / np.linalg.norm(momentum[0])
    return [
        _check("free fall", math.dist(falling / (GRAVITY * 1000 * scene.timestep), -1.0 * UP), 1e-9, note="v = g t"),
        _check("energy of a tumble", np.abs(energy / energy[0] - 1).max(), 1e-8, note="11 rad/s for 2 s, fine RK4"),
        _check("momentum of a tumble", drift, 1e-8, note="11 rad/s for 2 s, fine RK4"),
    ]


def _hover(scene: Scene, duration: float, **start: Any) -> tuple[Floats, dict[str, Floats]]:
    """The times and the states of a flight under the thrust that holds the whole weight."""
    control, steps = control_for(scene, hover_wrench(scene)), max(1, int(duration / scene.timestep / 1000))
    state, count = state_of(scene, control, swing=start.pop("swing", (0, 0))), round(duration / scene.timestep / steps)
    for name, change in start.items():
        setattr(state, name, getattr(state, name) + change)
    flown = MujocoRig(scene).fly(state, np.tile(control, (count, 1)), steps)
    return np.arange(count + 1, dtype=float) * steps * scene.timestep, flown


def _hanging(scene: Scene) -> list[Check]:
    payload, (_, flown) = payload_of(scene), _hover(scene, 1.0)
    length = math.dist(flown["position"][-1], flown["payload_position"][-1])
    return [
        _check("tension, hanging", abs(flown["tension"][-1] / (payload.mass * GRAVITY) - 1), 1e-6, note="mₚ g"),
        _check("cable length, hanging", abs(length - payload.cable_length), 1e-5, "m"),
    ]


def _period(scene: Scene) -> Check:
    period = 2 * math.pi / swing_frequency(scene)
    time, flown = _hover(scene, 2.5 * period, swing=(0.01, 0.0))
    alpha = flown["swing"][:, 0]
    before = np.flatnonzero((alpha[:-1] > 0) & (alpha[1:] <= 0))
    crossings = time[before] + time[1] * alpha[before] / (alpha[before] - alpha[before + 1])
    measured = np.diff(crossings).mean() if len(crossings) > 1 else math.nan
    return _check("small-swing period", abs(measured / period - 1), 1e-3, note=f"2π √(l / g') = {period:.4f} s")


def _energy(scene: Scene, flown: dict[str, Floats]) -> Floats:
    """Of the load's motion about the vehicle, over μ. It is zero when the load hangs still."""
    apart, speed = flown["payload_position"] - flown["position"], flown["payload_velocity"] - flown["velocity"]
    height = apart[:, 2] + payload_of(scene).cable_length
    return 0.5 * (speed**2).sum(axis=1) + GRAVITY * scene.mass / scene.vehicle.mass * height


def _mean_velocity(scene: Scene, flown: dict[str, Floats]) -> Floats:
    return (scene.vehicle.mass * flown["velocity"] + payload_of(scene).mass * flown["payload_velocity"]) / scene.mass


def _swing(scene: Scene) -> list[Check]:
    frequency, payload = swing_frequency(scene), payload_of(scene)
    step = min(1e-3 / frequency, 2.5e-4, 0.5 * scene.vehicle.rotors.time_constant)
    fine, duration = varied(scene, integrator="rk4", timestep=step), min(2 * math.pi / frequency, 5.0)
    _, flown = _hover(fine, duration, swing=(AMPLITUDE, 0.0))
    energy, note = _energy(scene, flown), "a swing of 0.3 rad, fine RK4"
    pull = payload.mass * GRAVITY * (3 * np.cos(flown["swing"][:, 0]) - 2 * math.cos(AMPLITUDE))
    _, flown_as_shipped = _hover(scene, duration, swing=(AMPLITUDE, 0.0))
    drift = np.abs(_mean_velocity(scene, flown_as_shipped)).max() / (AMPLITUDE * frequency * payload.cable_length)
    return [
        _check("energy of a swing", np.abs(energy / energy[0] - 1).max(), 1e-4, note=note),
        _check("momentum of a swing", drift, 1e-9),
        # The first samples are left out: the cable starts at the stretch of a hanging load.
        _check(
            "tension in a swing", np.abs(flown["tension"] / pull - 1)[20:].max(), 1e-3, note="mₚ g (3 cos θ − 2 cos θ₀)"
        ),
    ]


def _snap(scene: Scene) -> list[Check]:
    """The load is thrown down from half the cable's length. The snap is inelastic: both end at one speed."""
    payload, frequency = payload_of(scene), swing_frequency(scene)
    speed, length = frequency * payload.cable_length, payload.cable_length
    duration = 4.0 / frequency + 200 * scene.timestep
    _, flown = _hover(scene, duration, payload_position=0.5 * length * UP, payload_velocity=-speed * UP)
    shared = -speed * payload.mass / scene.mass
    final = max(abs(flown[name][-1, 2] - shared) for name in ("velocity", "payload_velocity")) / speed
    energy, slack = _energy(scene, flown), flown["position"][:, 2] - flown["payload_position"][:, 2] < length * 0.999
    after = energy[np.argmax(~slack) :][slack[np.argmax(~slack) :]]
    return [
        _check("tension, slack", np.abs(flown["tension"][slack]).max(initial=0.0), 0.0, "N"),
        _check(
            "speed after a snap", final, 1e-6, note=f"mₚ v / (m + mₚ), from a snap at {math.sqrt(2) * speed:.2g} m/s"
        ),
        _check("energy left by a snap", after.max(initial=0.0) / energy[0], 0.1, note="none, if it is inelastic"),
    ]
