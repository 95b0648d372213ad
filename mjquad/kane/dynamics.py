"""The generated equations as f(x, u) and its linearisation, for users' own LQR or MPC."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import IDLE, ZERO, Four, Pair, Quat, Vec
from mjquad.errors import InputError
from mjquad.kane import generated_jacobians, generated_rates
from mjquad.kane.engine import Motion, loads, parameters
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY, Payload, Vehicle, load_vehicle
from mjquad.physics.state import World, nominal_plant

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
        self._plant = nominal_plant(Scene(vehicle=self.vehicle, payload=payload))
        self._parameters = parameters(self._plant)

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
        motion = self._motion(x)
        linear, angular, swinging, _ = self._solve(self._arguments(motion, u, **outside))
        turning = generated_rates.orientation_rate(motion.orientation, motion.angular_velocity)
        return np.array([*motion.velocity, *linear, *turning, *angular, *motion.swing_rate, *swinging][: self.size])

    def tension(self, x: ArrayLike, u: ArrayLike, **outside: Any) -> float:
        """In the cable. Below zero, a real cable would be slack and these equations do not hold."""
        return self._solve(self._arguments(self._motion(x), u, **outside))[3]

    def linearize(
        self, x: ArrayLike | None = None, u: ArrayLike | None = None, **outside: Any
    ) -> tuple[Floats, Floats]:
        """A = ∂f/∂x and B = ∂f/∂u, at hover unless a point is given.

        The quaternion's length is not a freedom. For an LQR about hover, drop row and column 6, which are q_w.
        """
        trim = self.hover()
        arguments = self._arguments(self._motion(trim[0] if x is None else x), trim[1] if u is None else u, **outside)
        linear, angular, swinging, _ = self._solve(arguments)
        if self.payload:
            inertia, jacobian = generated_jacobians.slung(*arguments, (*linear, *angular, *swinging))
        else:
            inertia, jacobian = generated_jacobians.free(*arguments, (*linear, *angular))
        both = np.linalg.solve(np.reshape(inertia, (self.size, -1)), np.reshape(jacobian, (self.size, -1)))
        return both[:, : self.size], both[:, self.size :]

    def loads(self, x: ArrayLike, rotor_speed: ArrayLike, wind: ArrayLike = ZERO) -> dict[str, Any]:
        """What rotors at these speeds and the air do in the simulator, as arguments: `f(x, **loads(x, speeds))`."""
        world = World(plant=self._plant)
        world.external.wind = Vec(*_numbers(wind, 3, "wind"))
        motion = self._motion(x)._replace(rotor_speed=Four(*_numbers(rotor_speed, 4, "rotor_speed")))
        return dict(zip(("u", "force", "payload_force", "rotor_momentum"), loads(world, motion), strict=True))

    def _motion(self, x: ArrayLike) -> Motion:
        s = [*_numbers(x, self.size, "x"), 0.0, 0.0, 0.0, 0.0]
        return Motion(Vec(*s[:3]), Vec(*s[3:6]), Quat(*s[6:10]), Vec(*s[10:13]), Pair(*s[13:15]), Pair(*s[15:17]), IDLE)

    def _arguments(
        self,
        motion: Motion,
        u: ArrayLike,
        force: ArrayLike = ZERO,
        payload_force: ArrayLike = ZERO,
        rotor_momentum: float = 0.0,
    ) -> tuple[Quat, Vec, Pair, Pair, Four, Vec, Vec, float, tuple[float, ...]]:
        _, _, q, omega, swing, rate, _ = motion
        pushes = Vec(*_numbers(force, 3, "force")), Vec(*_numbers(payload_force, 3, "payload_force"))
        return q, omega, swing, rate, Four(*_numbers(u, 4, "u")), *pushes, rotor_momentum, self._parameters

    def _solve(self, arguments: Any) -> tuple[Vec, Vec, Pair, float]:
        return (generated_rates.slung if self.payload else generated_rates.free)(*arguments)


def _numbers(values: ArrayLike, count: int, name: str) -> list[float]:
    array = np.asarray(values, dtype=float)
    if array.shape != (count,):
        raise InputError(f"{name} should have shape ({count},); got {array.shape}")
    return array.tolist()
