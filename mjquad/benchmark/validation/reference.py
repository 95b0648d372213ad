"""Kane's side of every comparison: the generated equations, integrated by scipy.

The parameters come straight from the vehicle's declaration, and the force laws are stated here a second time, on
purpose. Nothing is taken from the MuJoCo model, its `Plant` or `physics.forces`, so a fault in those cannot cancel.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import normalised, to_body, to_world
from mjquad.compiled.vectors import UP, ZERO, Inertia, Pair, Quat, Vec, cross, dot, norm
from mjquad.kane import generated_rates
from mjquad.model.scene import Scene
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY, Vehicle
from mjquad.physics.geometry import cable_motion, swing_acceleration
from mjquad.physics.state import ExternalLoads, State

TOLERANCE = 1e-11
_PARTS = ("position", "velocity", "orientation", "angular_velocity", "swing", "swing_rate")
_ENDS = (3, 6, 10, 13, 15)


class Reference:
    """The state x is position, velocity, orientation, angular velocity, swing and swing rate."""

    def __init__(self, scene: Scene, external: ExternalLoads | None = None) -> None:
        vehicle, rotors, centre = scene.vehicle, scene.vehicle.rotors, Vec(*scene.vehicle.centre_of_mass)
        self.scene, self.hook = scene, Vec(*vehicle.hook) - centre
        self.cable_length = scene.payload.cable_length if scene.payload else 0.0
        self._hubs = [Vec(*hub) - centre for hub in rotors.hubs.tolist()]
        self._axes = [Vec(*axis) / math.hypot(*axis) for axis in rotors.axes or [UP] * rotors.count]
        matrices = vehicle.inertia_matrix, np.linalg.inv(vehicle.inertia_matrix)
        self._inertias = [Inertia(*map(float, (*j.diagonal(), *j[0, 1:], j[1, 2]))) for j in matrices]
        self._laws = [
            polynomial(law, rotors.max_speed) for law in (rotors.thrust_coefficient, rotors.torque_coefficient)
        ]
        self._at_hover, drag = hover_speed(vehicle), vehicle.drag
        self._area, self._angular = (Vec(*(np.ones(3) * value).tolist()) for value in (drag.area, drag.angular))
        self._slowing = Vec(*drag.rotor) if isinstance(drag.rotor, tuple) else Vec(drag.rotor, drag.rotor, 0.0)
        self.surround(external or ExternalLoads())

    def surround(self, around: ExternalLoads) -> None:
        self._around = around.wind, around.force, around.payload_force, around.torque, around.rotor_loss

    def accelerations(
        self, x: Sequence[float], drive: Sequence[float], control: Sequence[float]
    ) -> tuple[Vec, Vec, Pair, float]:
        """Linear, angular and swing, and the tension.

        `drive` is the rotors' speeds, which run toward `control`, or the ideal plant's wrench.
        """
        vehicle, payload, (wind, force, pull, torque, _) = self.scene.vehicle, self.scene.payload, self._around
        velocity, q, omega = Vec(*x[3:6]), normalised(Quat(*x[6:10])), Vec(*x[10:13])
        swing, rate, airspeed = Pair(*x[13:15]), Pair(*x[15:17]), velocity - wind
        local = to_body(q, airspeed)
        if self.scene.plant == "ideal":
            thrust, twist, slowing = drive[0] * UP, Vec(*drive[1:4]), 0.0
        else:
            thrust, twist, slowing = self._rotors(drive, control, local, omega)
        force += to_world(q, thrust - vehicle.mass * slowing * self._slowing * local + _drag(self._area, local))
        torque += twist - self._angular * omega
        rigid: Any = (omega, force, torque, GRAVITY, vehicle.mass, *self._inertias)
        if payload is None:
            return *generated_rates.free(*rigid)[:2], Pair(0.0, 0.0), 0.0
        cable, cable_rate = cable_motion(swing, rate)
        airspeed += to_world(q, cross(omega, self.hook)) + self.cable_length * cable_rate
        pull += _drag(payload.drag_coefficient * math.pi * payload.radius**2, airspeed)
        rigid += (q, cable, cable_rate, pull, payload.mass, self.cable_length, self.hook)
        linear, angular, bending, tension = generated_rates.slung(*rigid)
        return linear, angular, swing_acceleration(swing, rate, bending), tension

    def _rotors(
        self, speeds: Sequence[float], control: Sequence[float], airspeed: Vec, omega: Vec
    ) -> tuple[Vec, Vec, float]:
        """Their force and torque in the body frame, and their mean speed over that in hover."""
        rotors, (thrust_at, torque_at), at_hover = self.scene.vehicle.rotors, self._laws, self._at_hover
        force = torque = ZERO
        for index, (hub, axis, spin, speed) in enumerate(
            zip(self._hubs, self._axes, rotors.spins, speeds, strict=True)
        ):
            strength = (1.0 - self._around[-1][index]) * (1.0 + (rotors.trim[index] if rotors.trim else 0.0))
            lost = rotors.inflow * thrust_at(at_hover) * speed / at_hover * dot(airspeed + cross(omega, hub), axis)
            push = strength * max(thrust_at(speed) - lost, 0.0) * axis
            speeding_up = rotors.acceleration_torque * (control[index] - speed) / rotors.time_constant
            force += push
            torque += cross(hub, push) - spin * (strength * torque_at(speed) + rotors.inertia * speeding_up) * axis
            torque -= spin * rotors.inertia * speed * cross(omega, axis)
        return force, torque, sum(speeds) / rotors.count / at_hover

    def fly(self, state: State, controls: Floats, interval: float, max_turn: float = math.inf) -> dict[str, Floats]:
        """As `Rig.fly`, with each control held for `interval`.

        It ends early once the cable is about to go slack or to lie along y, or the vehicle has turned by `max_turn`.
        """
        samples, speeds = [flatten(state)], np.array(state.rotor_speed[: self.scene.controls])

        def margin(time: float, x: Floats, speeds: Floats, control: Floats) -> float:
            turn = max_turn - 2.0 * math.acos(min(abs(x[6]), 1.0))
            if self.scene.payload is None:
                return min(turn, 1.0)
            tension = self.accelerations(x.tolist(), self._drive(time, speeds, control), control.tolist())[3]
            return min(turn, tension / (self.scene.payload.mass * GRAVITY) - 0.1, 1.4 - abs(x[14]))

        setattr(margin, "terminal", True)  # noqa: B010
        settings: dict[str, Any] = {"method": "DOP853", "events": margin, "rtol": TOLERANCE, "atol": TOLERANCE}
        for control, held in itertools.groupby(controls.tolist()):
            times, lag = interval * np.arange(1, len(list(held)) + 1), (speeds, np.array(control))
            solution = solve_ivp(self._rates, (0.0, times[-1]), samples[-1], t_eval=times, args=lag, **settings)
            samples += list(np.transpose(solution.y))
            speeds = np.array(self._drive(times[-1], *lag))
            if solution.status:
                break
        return dict(zip(_PARTS, np.split(np.array(samples), _ENDS, axis=1), strict=True))

    def _drive(self, time: float, speeds: Floats, control: Floats) -> list[float]:
        """The lag's closed form, `time` after `control` was set."""
        behind = math.exp(-time / self.scene.vehicle.rotors.time_constant) if self.scene.plant == "rotors" else 0.0
        return (control + behind * (speeds - control)).tolist()

    def _rates(self, time: float, state: Floats, speeds: Floats, control: Floats) -> list[float]:
        x = state.tolist()
        linear, angular, swinging, _ = self.accelerations(x, self._drive(time, speeds, control), control.tolist())
        turning = generated_rates.orientation_rate(Quat(*x[6:10]), Vec(*x[10:13]))
        return [*x[3:6], *linear, *turning, *angular, *x[15:17], *swinging]


def flatten(state: State) -> Floats:
    """A state as `Reference`'s x."""
    return np.concatenate([getattr(state, part) for part in _PARTS])


def polynomial(coefficient: Any, max_speed: float) -> Callable[[float], float]:
    """Thrust or torque against speed. A quadratic holds where it is positive and rises, and fades as ω² below."""
    if not isinstance(coefficient, tuple):
        return lambda speed: coefficient * speed**2
    a, b, c = coefficient
    roots = [root.real for root in np.roots(coefficient) if not root.imag and 2 * a * root.real + b > 0]
    knee = float(max(*roots, -b / (2 * a) if a > 0 else 0.0, (0.1 if c > 0 else 1e-6) * max_speed))
    at_knee = max(a * knee**2 + b * knee + c, 0.0)
    return lambda speed: a * speed**2 + b * speed + c if speed > knee else at_knee * (speed / knee) ** 2


def hover_speed(vehicle: Vehicle) -> float:
    """Of equal rotors, with no load."""
    rotors = vehicle.rotors
    thrust = polynomial(rotors.thrust_coefficient, rotors.max_speed)
    each = vehicle.mass * GRAVITY / sum(axis[2] / math.hypot(*axis) for axis in rotors.axes or [UP] * rotors.count)
    return brentq(lambda speed: thrust(speed) - each, 0.0, rotors.max_speed)


def _drag(area: Vec | float, airspeed: Vec) -> Vec:
    return -0.5 * AIR_DENSITY * norm(airspeed) * airspeed * area
