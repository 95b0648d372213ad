"""The equations of motion by Kane's method, symbolic in every parameter.

The vehicle is a rigid body with a quaternion attitude. The payload is a point mass on a taut, massless cable from a
hook that is fixed in the body. Nothing here comes from MuJoCo or from the force laws, so each checks the other.
"""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import sympy
from sympy.physics import mechanics

# The symbols of each named group. Generated functions take these groups as their arguments.
STATE = {
    "position": "x y z",
    "velocity": "v_x v_y v_z",
    "orientation": "q_w q_x q_y q_z",
    "angular_velocity": "omega_x omega_y omega_z",  # body frame
    "swing": "alpha beta",
    "swing_rate": "alpha_dot beta_dot",
}
LOADS = {
    "wrench": "T tau_x tau_y tau_z",  # thrust along body z, and torque in the body frame
    "force": "F_x F_y F_z",  # from outside, on the vehicle, in the world frame
    "payload_force": "P_x P_y P_z",
    "rotor_momentum": "h",  # of the rotors, about body z
}
PARAMETERS = {"parameters": "g m J_x J_y J_z m_p ell r_x r_y r_z J_xy J_xz J_yz"}  # r is the hook, in the body frame
_MOVING = STATE | {"payload_position": "p_x p_y p_z", "payload_velocity": "u_x u_y u_z"}
_CABLE = {"cable": "n_x n_y n_z", "cable_rate": "dn_x dn_y dn_z", "tension": "tension"}
SYMBOLS: dict[str, tuple[sympy.Symbol, ...]] = {
    group: sympy.symbols(names, real=True, seq=True) for group, names in (_MOVING | _CABLE | LOADS | PARAMETERS).items()
}


@dataclasses.dataclass(frozen=True)
class Equations:
    """`mass_matrix` u̇ = `forcing`, for the generalised `speeds` u, with q̇ = `coordinate_rates`.

    Attributes:
        state: the symbols of x: position, velocity, orientation, angular velocity, then swing and its rate.
        tension: in the cable, in terms of `speed_rates`; zero without a payload.
        symbols: every symbol, by group.
    """

    state: tuple[sympy.Symbol, ...]
    coordinate_rates: dict[sympy.Symbol, sympy.Expr]
    speeds: tuple[sympy.Symbol, ...]
    speed_rates: tuple[sympy.Symbol, ...]
    mass_matrix: sympy.Matrix
    forcing: sympy.Matrix
    tension: sympy.Expr
    symbols: dict[str, tuple[sympy.Symbol, ...]]


class _Vehicle:
    """The rigid body, and all that Kane's method needs of it. A payload adds to the lists."""

    def __init__(self) -> None:
        self.moving = {group: [mechanics.dynamicsymbols(each.name) for each in SYMBOLS[group]] for group in _MOVING}
        g, m, J_x, J_y, J_z, _, _, r_x, r_y, r_z, J_xy, J_xz, J_yz = SYMBOLS["parameters"]
        (thrust, *torque), (momentum,), moving = SYMBOLS["wrench"], SYMBOLS["rotor_momentum"], self.moving
        self.world, self.body = world, body = mechanics.ReferenceFrame("N"), mechanics.ReferenceFrame("B")
        body.orient_quaternion(world, moving["orientation"])
        omega = _vector(moving["angular_velocity"], body)
        body.set_ang_vel(world, omega)
        centre = mechanics.Point("C")
        centre.set_vel(world, _vector(moving["velocity"], world))
        self.hook = centre.locatenew("H", _vector((r_x, r_y, r_z), body))
        self.hook.v2pt_theory(centre, world, body)

        spin = sympy.Quaternion(*moving["orientation"]) * sympy.Quaternion(0, *moving["angular_velocity"]) / 2
        coordinates = moving["position"] + moving["orientation"]
        self.rates = dict(zip(coordinates, moving["velocity"] + list(spin.args), strict=True))
        self.speeds = moving["velocity"] + moving["angular_velocity"]
        inertia = mechanics.inertia(body, J_x, J_y, J_z, J_xy, J_yz, J_xz)
        self.bodies = [mechanics.RigidBody("vehicle", centre, body, m, (inertia, centre))]
        self.loads = [
            (centre, thrust * body.z + _vector(SYMBOLS["force"], world) - m * g * world.z),
            (body, _vector(torque, body) - omega.cross(momentum * body.z)),
        ]

    def add_payload(self, coordinates: str, speeds: str, velocity: mechanics.Vector) -> tuple[Any, mechanics.Vector]:
        """A point mass with these groups of symbols. Returns its point, and the outside force and its weight."""
        g, m_p, point = SYMBOLS["parameters"][0], SYMBOLS["parameters"][5], mechanics.Point("P")
        self.rates |= dict(zip(self.moving[coordinates], self.moving[speeds], strict=True))
        self.speeds += self.moving[speeds]
        point.set_vel(self.world, velocity.subs({each.diff(): rate for each, rate in self.rates.items()}))
        pull = _vector(SYMBOLS["payload_force"], self.world) - m_p * g * self.world.z
        self.bodies.append(mechanics.Particle("payload", point, m_p))
        self.loads.append((point, pull))
        return point, pull

    def equations(self, cable: sympy.Expr = sympy.S.Zero) -> Equations:
        """`cable` is an expression in the rates of the speeds, which is given back in plain symbols as `tension`."""
        kinematics = [coordinate.diff() - rate for coordinate, rate in self.rates.items()]
        kane = mechanics.KanesMethod(self.world, q_ind=list(self.rates), u_ind=self.speeds, kd_eqs=kinematics)
        kane.kanes_equations(self.bodies, self.loads)
        plain = {old: new for group in _MOVING for old, new in zip(self.moving[group], SYMBOLS[group], strict=True)}
        speed_rates = {speed.diff(): sympy.Symbol(f"d_{plain[speed]}", real=True) for speed in self.speeds}
        derivatives = speed_rates | {coordinate.diff(): rate for coordinate, rate in self.rates.items()}
        return Equations(
            state=tuple(new for old, new in plain.items() if old in self.rates or old in self.speeds),
            coordinate_rates={plain[coordinate]: rate.xreplace(plain) for coordinate, rate in self.rates.items()},
            speeds=tuple(plain[speed] for speed in self.speeds),
            speed_rates=tuple(speed_rates.values()),
            mass_matrix=kane.mass_matrix.xreplace(plain),
            forcing=kane.forcing.xreplace(plain),
            tension=cable.xreplace(derivatives).xreplace(plain),
            symbols=SYMBOLS,
        )


@functools.cache
def derive(payload: bool) -> Equations:
    """The free vehicle (6 degrees of freedom), or the slung system in its two angles (8)."""
    vehicle = _Vehicle()
    if not payload:
        return vehicle.equations()
    (alpha, beta), (m_p, length), world = vehicle.moving["swing"], SYMBOLS["parameters"][5:7], vehicle.world
    cable = _vector((sympy.sin(alpha) * sympy.cos(beta), sympy.sin(beta), -sympy.cos(alpha) * sympy.cos(beta)), world)
    load, pull = vehicle.add_payload("swing", "swing_rate", vehicle.hook.vel(world) + length * cable.dt(world))
    return vehicle.equations((pull - m_p * load.acc(world)).dot(cable))


@functools.cache
def derive_on_cable() -> tuple[Equations, sympy.Matrix]:
    """The slung system with a free payload, pulled by the symbol `tension` along the unit vector `cable`.

    No direction is singular in this form. The second result is the payload's acceleration less the hook's, whose part
    along the cable decides the tension.
    """
    vehicle = _Vehicle()
    world, pull = vehicle.world, SYMBOLS["tension"][0] * _vector(SYMBOLS["cable"], vehicle.world)
    velocity = _vector(vehicle.moving["payload_velocity"], world)
    load, _ = vehicle.add_payload("payload_position", "payload_velocity", velocity)
    vehicle.loads += [(load, -pull), (vehicle.hook, pull)]
    equations = vehicle.equations((load.acc(world) - vehicle.hook.acc(world)).to_matrix(world))
    return dataclasses.replace(equations, tension=SYMBOLS["tension"][0]), equations.tension


def _vector(components: Iterable[sympy.Expr], frame: mechanics.ReferenceFrame) -> mechanics.Vector:
    return mechanics.Vector([(sympy.Matrix(list(components)), frame)])
