"""The generated equations as f(x, u) and its linearisation, for users' own LQR or MPC."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import body_up, normalised
from mjquad.compiled.vectors import NO_WRENCH, STOPPED, ZERO, Pair, Quat, Vec, Wrench, cross, resized, torque_of, total
from mjquad.errors import InputError
from mjquad.kane import generated_jacobians, generated_rates
from mjquad.kane.engine import Motion, accelerations, kane_model, loads_on
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY, Payload, Vehicle, load_vehicle
from mjquad.physics.forces import Loads
from mjquad.physics.geometry import cable_motion, swing_acceleration
from mjquad.physics.rotors import rotor_loads
from mjquad.physics.state import ExternalLoads, nominal_plant

if TYPE_CHECKING:
    from mjquad.kane.derivation import Equations

_PARTS = ("position", "velocity", "orientation", "angular_velocity", "swing", "swing_rate")


class Dynamics:
    """The nominal vehicle, and its payload on a taut cable, in free air.

    The state x is position (3), velocity (3), orientation (4) and angular velocity (3), then with a payload swing (2)
    and swing rate (2). The input u is the wrench that acts now: thrust in N and three torques in N·m. `f` and
    `linearize` also take the outside loads `force`, `payload_force` and `rotor_momentum`, which are zero unless given.
    """

    def __init__(self, vehicle: Vehicle | str, payload: Payload | None = None) -> None:
        self.vehicle = vehicle if isinstance(vehicle, Vehicle) else load_vehicle(vehicle)
        self.payload, self.size = payload, 17 if payload else 13
        scene = Scene(vehicle=self.vehicle, payload=payload, ground_effect="none")
        self._model, self._plant = kane_model(scene), nominal_plant(scene)
        plant, inertia = self._plant, tuple(self._plant.inertia)
        load = plant.payload_mass, plant.cable_length, *plant.hook
        self._parameters = (GRAVITY, plant.mass, *inertia[:3], *load, *inertia[3:])

    @property
    def equations(self) -> "Equations":
        """The sympy equations, symbolic in every parameter."""
        from mjquad.kane.derivation import derive

        return derive(self.payload is not None)

    @property
    def parameters(self) -> dict[Any, float]:
        """This vehicle's value for each parameter symbol of `equations`."""
        return dict(zip(self.equations.symbols["parameters"], self._parameters, strict=True))

    def state(self, observation: Any) -> Floats:
        """x from an observation."""
        return np.concatenate([observation[name] for name in _PARTS[: 6 if self.payload else 4]])

    def hover(self, position: ArrayLike = ZERO) -> tuple[Floats, Floats]:
        """The level equilibrium (x, u)."""
        x, load, hook = np.zeros(self.size), self._plant.payload_mass * GRAVITY, self._plant.hook
        x[:3], x[6] = position, 1.0
        return x, np.array([self.vehicle.mass * GRAVITY + load, load * hook.y, -load * hook.x, 0.0])

    def f(self, x: ArrayLike, u: ArrayLike, **outside: Any) -> Floats:
        """ẋ."""
        (_, velocity, q, omega, _, rate), (linear, angular, swinging, _) = self._parts(x), self._solve(x, u, **outside)
        spin = generated_rates.orientation_rate(q, omega)
        return np.array([*velocity, *linear, *spin, *angular, *rate, *swinging][: self.size])

    def tension(self, x: ArrayLike, u: ArrayLike, **outside: Any) -> float:
        """In the cable. Below zero, a real cable would be slack and these equations do not hold."""
        return self._solve(x, u, **outside)[3]

    def linearize(
        self, x: ArrayLike | None = None, u: ArrayLike | None = None, **outside: Any
    ) -> tuple[Floats, Floats]:
        """A = ∂f/∂x and B = ∂f/∂u, at hover unless a point is given.

        The quaternion's length is ignored. For an LQR about hover, drop row and column 6, which are q_w.
        """
        x, u = (given if given is not None else trim for given, trim in zip((x, u), self.hover(), strict=True))
        linear, angular, swinging, _ = self._solve(x, u, **outside)
        arguments = (*self._parts(x)[2:], *_inputs(u, **outside), self._parameters)
        if self.payload:
            inertia, jacobian = generated_jacobians.slung(*arguments, (*linear, *angular, *swinging))
        else:
            inertia, jacobian = generated_jacobians.free(*arguments, (*linear, *angular))
        both = np.linalg.solve(np.reshape(inertia, (self.size, -1)), np.reshape(jacobian, (self.size, -1)))
        q, length = np.array(self._parts(x)[2]), np.linalg.norm(np.asarray(x)[6:10])
        both[:, 6:10] = both[:, 6:10] @ (np.eye(4) - np.outer(q, q)) / length
        return both[:, : self.size], both[:, self.size :]

    def loads(self, x: ArrayLike, rotor_speed: ArrayLike, wind: ArrayLike = ZERO) -> dict[str, Any]:
        """What rotors at these speeds and the air do in the simulator, as arguments: `f(x, **loads(x, speeds))`."""
        airframe, external = self._model.airframe, ExternalLoads(wind=_numbers(wind, 3, "wind"))
        speed = resized(_numbers(rotor_speed, self.vehicle.rotors.count, "rotor_speed"), STOPPED)
        motion = self._motion(x)._replace(rotor_speed=speed)
        force, torque, pull = loads_on(self._model, self._plant, external, motion, NO_WRENCH)
        thrust = rotor_loads(airframe, self._plant, STOPPED, speed, ZERO)[0].z
        momentum = total(airframe.momentum * airframe.rotors.thrust * speed)
        u = Wrench(thrust, *(torque - cross(Vec(0.0, 0.0, momentum), motion.angular_velocity)))
        force -= thrust * body_up(motion.orientation)
        return {"u": u, "force": force, "payload_force": pull, "rotor_momentum": momentum}

    def _parts(self, x: ArrayLike) -> tuple[Vec, Vec, Quat, Vec, Pair, Pair]:
        s = [*_numbers(x, self.size, "x"), 0.0, 0.0, 0.0, 0.0]
        return Vec(*s[:3]), Vec(*s[3:6]), normalised(Quat(*s[6:10])), Vec(*s[10:13]), Pair(*s[13:15]), Pair(*s[15:17])

    def _motion(self, x: ArrayLike) -> Motion:
        position, velocity, q, omega, swing, rate = self._parts(x)
        return Motion(position, velocity, q, omega, *cable_motion(swing, rate), STOPPED)

    def _solve(self, x: ArrayLike, u: ArrayLike, **outside: Any) -> tuple[Vec, Vec, Pair, float]:
        """The linear, angular and swing accelerations, and the tension."""
        motion, (wrench, force, pull, momentum) = self._motion(x), _inputs(u, **outside)
        up, gyroscopic = body_up(motion.orientation), cross(Vec(0.0, 0.0, momentum), motion.angular_velocity)
        loads = Loads(force + wrench.thrust * up, torque_of(wrench) + gyroscopic, pull)
        linear, angular, bending, tension = accelerations(self._model, self._plant, motion, loads)
        return linear, angular, swing_acceleration(*self._parts(x)[4:], bending), tension


def _inputs(
    u: ArrayLike, force: ArrayLike = ZERO, payload_force: ArrayLike = ZERO, rotor_momentum: float = 0.0
) -> tuple[Wrench, Vec, Vec, float]:
    pushes = Vec(*_numbers(force, 3, "force")), Vec(*_numbers(payload_force, 3, "payload_force"))
    return Wrench(*_numbers(u, 4, "u")), *pushes, rotor_momentum


def _numbers(values: ArrayLike, count: int, name: str) -> list[float]:
    array = np.asarray(values, dtype=float)
    if array.shape != (count,):
        raise InputError(f"{name} should have shape ({count},); got {array.shape}")
    return array.tolist()
