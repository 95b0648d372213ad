"""The generated equations as f(x, u) and its linearisation, for users' own LQR or MPC."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.boxed import unboxed
from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import body_up, normalised
from mjquad.compiled.vectors import STOPPED, ZERO, Pair, Quat, Vec, Wrench, cross, resized, torque_of, total
from mjquad.errors import InputError
from mjquad.kane import generated_jacobians, generated_rates
from mjquad.kane.engine import Motion, accelerations, kane_model, loads_on
from mjquad.kane.operands import Operands
from mjquad.model.curves import value_at
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY, Payload, Vehicle, load_vehicle
from mjquad.physics.forces import Loads
from mjquad.physics.geometry import cable_motion, swing_acceleration
from mjquad.physics.state import ExternalLoads, nominal_plant

if TYPE_CHECKING:
    from mjquad.kane.derivation import Equations

Parts = tuple[Vec, Vec, Quat, Vec, Pair, Pair]
Inputs = tuple[Wrench, Vec, Vec, float]
_PARTS = ("position", "velocity", "orientation", "angular_velocity", "swing", "swing_rate")


class Dynamics:
    """The nominal vehicle, and its payload on a taut cable, in free air.

    The state x is position (3), velocity (3), orientation (4) and angular velocity (3), then with a payload swing (2)
    and swing rate (2). The input u is the wrench that acts now: thrust in N and three torques in N·m. `f` and
    `linearize` also take the outside loads `force`, `payload_force` and `rotor_momentum`, which are zero unless given.

    `f`, `tension` and `loads` take NumPy arrays, torch tensors and JAX arrays, with any batch axes in front, or CasADi
    column vectors. They return the same kind.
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

    def f(self, x: Any, u: Any, **outside: Any) -> Any:
        """ẋ, (..., 13 or 17)."""
        kind = Operands(x, u, *outside.values())
        parts = _, velocity, q, omega, _, rate = self._parts(x, kind)
        linear, angular, swinging, _ = self._solve(parts, _inputs(kind, u, **outside))
        spin = generated_rates.orientation_rate(q, omega)
        return kind.vector([*velocity, *linear, *spin, *angular, *rate, *swinging][: self.size])

    def tension(self, x: Any, u: Any, **outside: Any) -> Any:
        """In the cable. Below zero, a real cable would be slack and these equations do not hold."""
        kind = Operands(x, u, *outside.values())
        return unboxed(self._solve(self._parts(x, kind), _inputs(kind, u, **outside))[3])

    def linearize(
        self, x: ArrayLike | None = None, u: ArrayLike | None = None, **outside: Any
    ) -> tuple[Floats, Floats]:
        """A = ∂f/∂x and B = ∂f/∂u, at hover unless a point is given.

        The quaternion's length is ignored. For an LQR about hover, drop row and column 6, which are q_w.
        """
        x, u = (given if given is not None else trim for given, trim in zip((x, u), self.hover(), strict=True))
        if np.ndim(x) != 1 or np.ndim(u) != 1:
            raise InputError(f"linearize takes one point, of shapes ({self.size},) and (4,)")
        parts, inputs = self._parts(np.asarray(x), Operands()), _inputs(Operands(), np.asarray(u), **outside)
        linear, angular, swinging, _ = self._solve(parts, inputs)
        arguments = (*parts[2:], *inputs, self._parameters)
        if self.payload:
            inertia, jacobian = generated_jacobians.slung(*arguments, (*linear, *angular, *swinging))
        else:
            inertia, jacobian = generated_jacobians.free(*arguments, (*linear, *angular))
        both = np.linalg.solve(np.reshape(inertia, (self.size, -1)), np.reshape(jacobian, (self.size, -1)))
        q, length = np.array(parts[2]), np.linalg.norm(np.asarray(x)[6:10])
        both[:, 6:10] = both[:, 6:10] @ (np.eye(4) - np.outer(q, q)) / length
        return both[:, : self.size], both[:, self.size :]

    def loads(self, x: Any, rotor_speed: Any, wind: Any = ZERO) -> dict[str, Any]:
        """What steady rotors and the air do in the simulator, as arguments: `f(x, **loads(x, speeds))`."""
        kind, airframe, external = Operands(x, rotor_speed, wind), self._model.airframe, ExternalLoads.generic()
        external.wind = Vec(*kind.numbers(wind, 3, "wind"))
        speed = resized(kind.numbers(rotor_speed, self.vehicle.rotors.count, "rotor_speed"), STOPPED)
        motion = _motion(self._parts(x, kind))._replace(rotor_speed=speed)
        force, torque, pull = loads_on(self._model, self._plant, external, motion, speed)
        thrust = total(airframe.rotors.thrust * value_at(self.vehicle.rotors.thrust_curve, speed))
        momentum = total(airframe.momentum * airframe.rotors.thrust * speed)
        u = Wrench(thrust, *(torque - cross(Vec(0.0, 0.0, momentum), motion.angular_velocity)))
        vectors = {"u": u, "force": force - thrust * body_up(motion.orientation), "payload_force": pull}
        return {name: kind.vector(values) for name, values in vectors.items()} | {"rotor_momentum": unboxed(momentum)}

    def _parts(self, x: Any, kind: Operands) -> Parts:
        s = [*kind.numbers(x, self.size, "x"), 0.0, 0.0, 0.0, 0.0]
        return Vec(*s[:3]), Vec(*s[3:6]), normalised(Quat(*s[6:10])), Vec(*s[10:13]), Pair(*s[13:15]), Pair(*s[15:17])

    def _solve(self, parts: Parts, inputs: Inputs) -> tuple[Vec, Vec, Pair, float]:
        """The linear, angular and swing accelerations, and the tension."""
        motion, (wrench, force, pull, momentum) = _motion(parts), inputs
        up, gyroscopic = body_up(motion.orientation), cross(Vec(0.0, 0.0, momentum), motion.angular_velocity)
        loads = Loads(force + wrench.thrust * up, torque_of(wrench) + gyroscopic, pull)
        linear, angular, bending, tension = accelerations(self._model, self._plant, motion, loads)
        return linear, angular, swing_acceleration(*parts[4:], bending), tension


def _motion(parts: Parts) -> Motion:
    position, velocity, q, omega, swing, rate = parts
    return Motion(position, velocity, q, omega, *cable_motion(swing, rate), STOPPED)


def _inputs(kind: Operands, u: Any, force: Any = ZERO, payload_force: Any = ZERO, rotor_momentum: Any = 0.0) -> Inputs:
    pushes = Vec(*kind.numbers(force, 3, "force")), Vec(*kind.numbers(payload_force, 3, "payload_force"))
    return Wrench(*kind.numbers(u, 4, "u")), *pushes, kind.number(rotor_momentum)
