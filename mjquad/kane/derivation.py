"""The equations of motion by Kane's method, symbolic in every parameter.

The vehicle is a rigid body with a quaternion attitude. The payload is a point mass on a taut, massless cable from a
hook that is fixed in the body. Nothing here comes from MuJoCo or from the force laws, so each checks the other.
"""

import dataclasses
import functools
from collections.abc import Iterable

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
    "rotor_momentum": "h",  # of the four rotors, about body z
}
PARAMETERS = {"parameters": "g m J_x J_y J_z m_p ell r_x r_y r_z"}  # r is the hook, in the body frame
SYMBOLS: dict[str, tuple[sympy.Symbol, ...]] = {
    group: sympy.symbols(names, real=True, seq=True) for group, names in (STATE | LOADS | PARAMETERS).items()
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


@functools.cache
def derive(payload: bool) -> Equations:
    """The free quadrotor (6 degrees of freedom) or the slung system (8)."""
    groups = list(STATE)[: 6 if payload else 4]
    moving = {group: [mechanics.dynamicsymbols(symbol.name) for symbol in SYMBOLS[group]] for group in STATE}
    g, m, J_x, J_y, J_z, m_p, length, *hook = SYMBOLS["parameters"]
    (thrust, *torque), (momentum,) = SYMBOLS["wrench"], SYMBOLS["rotor_momentum"]

    world, body = mechanics.ReferenceFrame("N"), mechanics.ReferenceFrame("B")
    body.orient_quaternion(world, moving["orientation"])
    omega = _vector(moving["angular_velocity"], body)
    body.set_ang_vel(world, omega)
    centre = mechanics.Point("C")
    centre.set_vel(world, _vector(moving["velocity"], world))

    turning = sympy.Quaternion(*moving["orientation"]) * sympy.Quaternion(0, *moving["angular_velocity"]) / 2
    rates = dict(zip(moving["position"] + moving["orientation"], moving["velocity"] + list(turning.args), strict=True))
    speeds = moving["velocity"] + moving["angular_velocity"]
    bodies = [mechanics.RigidBody("vehicle", centre, body, m, (mechanics.inertia(body, J_x, J_y, J_z), centre))]
    loads = [
        (centre, thrust * body.z + _vector(SYMBOLS["force"], world) - m * g * world.z),
        (body, _vector(torque, body) - omega.cross(momentum * body.z)),
    ]
    tension = sympy.S.Zero
    if payload:
        alpha, beta = moving["swing"]
        rates |= dict(zip(moving["swing"], moving["swing_rate"], strict=True))
        speeds += moving["swing_rate"]
        sin, cos = sympy.sin, sympy.cos
        cable = _vector((sin(alpha) * cos(beta), sin(beta), -cos(alpha) * cos(beta)), world)
        swinging = cable.dt(world).subs({angle.diff(): rates[angle] for angle in (alpha, beta)})
        load = mechanics.Point("P")
        load.set_vel(world, centre.vel(world) + omega.cross(_vector(hook, body)) + length * swinging)
        pull = _vector(SYMBOLS["payload_force"], world) - m_p * g * world.z
        bodies.append(mechanics.Particle("payload", load, m_p))
        loads.append((load, pull))
        tension = (pull - m_p * load.acc(world)).dot(cable)

    kinematics = [coordinate.diff() - rate for coordinate, rate in rates.items()]
    kane = mechanics.KanesMethod(world, q_ind=list(rates), u_ind=speeds, kd_eqs=kinematics)
    kane.kanes_equations(bodies, loads)

    plain = {old: new for group in groups for old, new in zip(moving[group], SYMBOLS[group], strict=True)}
    speed_rates = {speed.diff(): sympy.Symbol(f"d_{plain[speed]}", real=True) for speed in speeds}
    tension = tension.xreplace(speed_rates | {coordinate.diff(): rate for coordinate, rate in rates.items()})
    return Equations(
        state=tuple(plain.values()),
        coordinate_rates={plain[coordinate]: rate.xreplace(plain) for coordinate, rate in rates.items()},
        speeds=tuple(plain[speed] for speed in speeds),
        speed_rates=tuple(speed_rates.values()),
        mass_matrix=kane.mass_matrix.xreplace(plain),
        forcing=kane.forcing.xreplace(plain),
        tension=tension.xreplace(plain),
        symbols=SYMBOLS,
    )


def _vector(components: Iterable[sympy.Expr], frame: mechanics.ReferenceFrame) -> mechanics.Vector:
    return mechanics.Vector([(sympy.Matrix(list(components)), frame)])
