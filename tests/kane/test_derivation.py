import numpy as np
import pytest
import sympy
from sympy import cos, sin

from mjquad.compiled.rotations import body_up
from mjquad.compiled.vectors import UP, Pair, Quat, Vec, cross
from mjquad.kane import generated_jacobians, generated_rates, generator
from mjquad.kane.derivation import SYMBOLS, derive
from mjquad.physics.geometry import cable_motion, swing_acceleration
from mjquad.physics.state import packed

GROUPS = ("orientation", "angular_velocity", "swing", "swing_rate", "wrench", "force", "payload_force")


def paper_equations(equations):
    """The eight equations of the slung-load paper, each as left side less right, in our symbols.

    The paper's y and z are our −y and −z, for the world and the body alike, and its U is the thrust in the world frame.
    """
    g, m_b, I_x, I_y, I_z, m_p, length, *_ = SYMBOLS["parameters"]
    flip = sympy.diag(1, -1, -1)
    ddx, ddy, ddz = flip * sympy.Matrix(equations.speed_rates[:3])
    dwx, dwy, dwz = flip * sympy.Matrix(equations.speed_rates[3:6])
    wx, wy, wz = flip * sympy.Matrix(SYMBOLS["angular_velocity"])
    tx, ty, tz = flip * sympy.Matrix(SYMBOLS["wrench"][1:])
    w, x, y, z = SYMBOLS["orientation"]
    up = sympy.Matrix([2 * (x * z + w * y), 2 * (y * z - w * x), w**2 - x**2 - y**2 + z**2])
    U_x, U_y, U_z = flip * up * SYMBOLS["wrench"][0]
    (a, b), (da, db), (dda, ddb) = SYMBOLS["swing"], SYMBOLS["swing_rate"], equations.speed_rates[6:]
    sa, ca, sb, cb, m = sin(a), cos(a), sin(b), cos(b), m_b + m_p
    swing_x = dda * cb * ca - ddb * sb * sa - da**2 * cb * sa - db**2 * cb * sa - 2 * da * db * sb * ca
    swing_z = 2 * da * db * sb * sa - dda * cb * sa - ddb * sb * ca - da**2 * cb * ca - db**2 * cb * ca
    on_beta = ddy * cb * ca + ddz * sb * ca**2 - length * da**2 * cb * ca * sb + ddx * sa * sb * ca
    return [
        m * ddx + m_p * length * swing_x - U_x,
        m * ddy + m_p * length * (db**2 * sb - ddb * cb) - U_y,
        m * ddz + m_p * length * swing_z - m * g - U_z,
        I_x * dwx + (I_z - I_y) * wy * wz - tx,
        I_y * dwy + (I_x - I_z) * wx * wz - ty,
        I_z * dwz + (I_y - I_x) * wx * wy - tz,
        dda - (ddz * sa - ddx * ca + 2 * length * da * db * sb - g * sa) / (length * cb),
        ddb - (on_beta + g * sa**2 * sb - g * sb) / (length * ca),
    ]


def test_with_the_hook_at_the_centre_the_equations_are_the_papers():
    equations = derive(payload=True)
    m_p, length, *hook_and_products = SYMBOLS["parameters"][5:]
    absent = dict.fromkeys(
        [*hook_and_products, *SYMBOLS["force"], *SYMBOLS["payload_force"], *SYMBOLS["rotor_momentum"]], 0
    )
    ours = (equations.mass_matrix * sympy.Matrix(equations.speed_rates) - equations.forcing).subs(absent)
    alpha, beta = SYMBOLS["swing"]
    factors = [1, -1, -1, 1, -1, -1, m_p * length**2 * cos(beta) ** 2, m_p * length**2]
    for row, factor, printed in zip(ours, factors, paper_equations(equations), strict=True):
        difference = sympy.expand(sympy.numer(sympy.together(row - factor * printed)))
        assert sympy.expand(difference.subs({sin(x): sympy.sqrt(1 - cos(x) ** 2) for x in (alpha, beta)})) == 0


def test_every_parameter_and_load_stays_symbolic():
    equations = derive(payload=True)
    expected = {symbol for group in (*GROUPS, "rotor_momentum", "parameters") for symbol in SYMBOLS[group]}
    assert equations.mass_matrix.free_symbols | equations.forcing.free_symbols == expected
    assert (len(equations.speeds), len(derive(payload=False).speeds)) == (8, 6)


@pytest.mark.parametrize("module", [generated_rates, generated_jacobians])
def test_generated_code_is_not_stale(module):
    assert generator.source_digest() == module.SOURCE_DIGEST, "run python tools/generate_equations.py"


@pytest.mark.parametrize("name", ["free", "centred", "slung"])
def test_generated_code_solves_the_derived_equations(name):
    equations, random = derive(payload=name != "free"), np.random.default_rng(0)
    symbols = [SYMBOLS[group] for group in (*GROUPS, "rotor_momentum", "parameters")]
    parts = (equations.mass_matrix, equations.forcing, equations.tension)
    evaluate = sympy.lambdify([*symbols, equations.speed_rates], parts, cse=True)
    for _ in range(20):
        q, *values = (random.uniform(-1.0, 1.0, len(SYMBOLS[group])) for group in GROUPS)
        hook = random.uniform(-0.3, 0.3, 3) * (name != "centred")
        values, momentum, parameters = [q / np.linalg.norm(q), *values], random.normal(), random.uniform(0.5, 2.0, 7)
        j_xy, j_xz, j_yz = products = random.uniform(-0.1, 0.1, 3)
        g, m, j_x, j_y, j_z, m_p, length = parameters
        inertia = np.array([[j_x, j_xy, j_xz], [j_xy, j_y, j_yz], [j_xz, j_yz, j_z]])
        q, omega, swing, rate, (thrust, *torque), force, pull = values
        q, omega, swing, rate = Quat(*q), Vec(*omega), Pair(*swing), Pair(*rate)
        loads = Vec(*force) + thrust * body_up(q), Vec(*torque) + cross(momentum * UP, omega)
        arguments = (omega, *loads, g, m, packed(inertia), packed(np.linalg.inv(inertia)))
        if name != "free":
            arguments += (q, *cable_motion(swing, rate), Vec(*pull), m_p, length, Vec(*hook))
        linear, angular, bending, tension = getattr(generated_rates, name)(*arguments)
        swinging = swing_acceleration(swing, rate, bending)
        solved = [*linear, *angular, *swinging][: len(equations.speeds)]
        matrix, forcing, expected_tension = evaluate(*values, [momentum], (*parameters, *hook, *products), solved)
        np.testing.assert_allclose(solved, np.linalg.solve(matrix, forcing).ravel(), rtol=1e-10, atol=1e-12)
        assert tension == pytest.approx(expected_tension, rel=1e-10)
