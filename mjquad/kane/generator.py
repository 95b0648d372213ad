"""Turns the derivation into the generated_*.py files. `python tools/generate_equations.py` writes them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sympy
from sympy.printing.pycode import PythonCodePrinter

from mjquad.kane.derivation import LOADS, SYMBOLS, Equations, derive, derive_on_cable

_FOLDER = Path(__file__).parent
_g, _m, _J_x, _J_y, _J_z, _m_p, _ell, *_rest = SYMBOLS["parameters"]
# The arguments of generated functions, by name.
_ARGUMENTS = SYMBOLS | {
    "torque": SYMBOLS["wrench"][1:],
    "gravity": (_g,),
    "mass": (_m,),
    "inertia": (_J_x, _J_y, _J_z, *_rest[3:]),
    "inverse_inertia": sympy.symbols("K_x K_y K_z K_xy K_xz K_yz"),
    "payload_mass": (_m_p,),
    "cable_length": (_ell,),
    "hook": tuple(_rest[:3]),
}
_FREE = ("angular_velocity", "force", "torque", "gravity", "mass", "inertia", "inverse_inertia")
_SLUNG = (*_FREE, "orientation", "cable", "cable_rate", "payload_force", "payload_mass", "cable_length", "hook")
_IN_ANGLES = ("orientation", "angular_velocity", "swing", "swing_rate", *LOADS, "parameters", "accelerations")
_TYPES = {1: "float", 2: "Pair", 3: "Vec", 4: "Wrench", 6: "Inertia"}


class _Printer(PythonCodePrinter):
    def _print_Pow(self, expr: sympy.Pow, rational: bool = False) -> str:
        if expr.exp == 2:  # numba compiles a product much faster than a power
            return "({0}*{0})".format(self.parenthesize(expr.base, sympy.printing.precedence.PRECEDENCE["Pow"]))
        return super()._print_Pow(expr, rational)


def source_digest() -> str:
    """Of the files that decide the generated code."""
    source = "".join((_FOLDER / name).read_text(encoding="utf-8") for name in ("derivation.py", "generator.py"))
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def generate() -> dict[Path, str]:
    """Each generated file and its text."""
    free = derive(payload=False)
    spin = [free.coordinate_rates[symbol] for symbol in SYMBOLS["orientation"]]
    rates = [
        _function("orientation_rate", ("orientation", "angular_velocity"), "Quat", [], spin, "Quat({}, {}, {}, {})"),
        _accelerations("free", free, None, {}),
        _accelerations("centred", *derive_on_cable(), dict.fromkeys(_ARGUMENTS["hook"], sympy.S.Zero)),
        _accelerations("slung", *derive_on_cable(), {}),
    ]
    vectors = "from mjquad.compiled.vectors import"
    return {
        _FOLDER / "generated_rates.py": _module(
            "Accelerations (linear, angular, of the cable's direction) and tension. `centred` has no offset hook.",
            f"from mjquad.compiled.jit import inline\n{vectors} Inertia, Quat, Vec",
            [f"@inline\n{function}" for function in rates],
        ),
        _FOLDER / "generated_jacobians.py": _module(
            "E and the Jacobian in (x, wrench) of r, for the equations r = F(x, wrench) − E(x) ẋ = 0, row by row.",
            f"import math\n\n{vectors} Pair, Quat, Vec, Wrench",
            [_jacobians("free", free), _jacobians("slung", derive(payload=True))],
        ),
    }


def _accelerations(name: str, equations: Equations, apart: sympy.Matrix | None, zeros: dict[Any, Any]) -> str:
    """Solves M u̇ = F, where M is block diagonal: the masses, and the inertia, whose inverse is given.

    On a cable, u̇ is linear in the tension, which must give `apart` the part −ℓ |ṅ|² along the cable. The thrust and
    the rotors' momentum are left out, as the force laws count them in the force and the torque.
    """
    zeros = zeros | dict.fromkeys([SYMBOLS["wrench"][0], *SYMBOLS["rotor_momentum"]], sympy.S.Zero)
    inertia, inverse = (_symmetric(_ARGUMENTS[group]) for group in ("inertia", "inverse_inertia"))
    masses = [equations.mass_matrix[i, i] for i in range(len(equations.speeds))]
    assert equations.mass_matrix.expand() == sympy.diag(*masses[:3], inertia, *masses[6:])
    solver = sympy.diag(*(1 / mass for mass in masses[:3]), inverse, *(1 / mass for mass in masses[6:]))
    forcing, rates = equations.forcing.xreplace(zeros), equations.speed_rates
    template, returns = "Vec({}, {}, {}), Vec({}, {}, {}), Vec({}, {}, {}), {}", "tuple[Vec, Vec, Vec, float]"
    if apart is None:
        return _function(name, _FREE, returns, [], [*(solver * forcing), *[sympy.Float(0)] * 4], template)
    (tension,), (length,), cable = SYMBOLS["tension"], _ARGUMENTS["cable_length"], sympy.Matrix(SYMBOLS["cable"])
    slack, pulled = (sympy.symbols(f"{letter}:{len(rates)}") for letter in "ab")
    along = cable.dot(apart := apart.xreplace(zeros))
    stretching = along.xreplace(dict(zip(rates, slack, strict=True)))
    stretching += length * sum(each * each for each in SYMBOLS["cable_rate"])
    yielding = sum(along.diff(rate) * each for rate, each in zip(rates, pulled, strict=True))
    stages = [
        dict(zip(slack + pulled, [*solver * forcing.subs(tension, 0), *solver * forcing.diff(tension)], strict=True)),
        {tension: -stretching / yielding},
        {rate: a + tension * b for rate, a, b in zip(rates, slack, pulled, strict=True)},
    ]
    return _function(name, _SLUNG, returns, stages, [*rates[:6], *(apart / length), tension], template)


def _symmetric(entries: Sequence[sympy.Symbol]) -> sympy.Matrix:
    xx, yy, zz, xy, xz, yz = entries
    return sympy.Matrix([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def _jacobians(name: str, equations: Equations) -> str:
    state = equations.state
    rows, inertia = dict(equations.coordinate_rates), sympy.eye(len(state))
    residual = equations.forcing - equations.mass_matrix * sympy.Matrix(equations.speed_rates)
    for i, speed in enumerate(equations.speeds):
        rows[speed] = residual[i]
        for j, other in enumerate(equations.speeds):
            inertia[state.index(speed), state.index(other)] = equations.mass_matrix[i, j]
    jacobian = sympy.Matrix([rows[symbol] for symbol in state]).jacobian([*state, *SYMBOLS["wrench"]])
    template = ", ".join(f"[{', '.join(['{}'] * len(matrix))}]" for matrix in (inertia, jacobian))
    extra = {"accelerations": equations.speed_rates}
    return _function(name, _IN_ANGLES, "tuple[list[float], list[float]]", [], [*inertia, *jacobian], template, extra)


def _function(
    name: str,
    groups: Sequence[str],
    returns: str,
    stages: Sequence[dict[sympy.Symbol, sympy.Expr]],
    results: Sequence[sympy.Expr],
    template: str,
    extra: dict[str, tuple[sympy.Symbol, ...]] | None = None,
) -> str:
    """A function of `groups` that assigns each stage's symbols in turn, then returns `results` in `template`."""
    symbols, printer, fresh = _ARGUMENTS | (extra or {}), _Printer(), sympy.numbered_symbols("c")
    used = set().union(*(entry.free_symbols for stage in stages for entry in stage.values()))
    used = used.union(*(result.free_symbols for result in results))
    lines = [f"{', '.join(map(str, symbols[group]))} = {group}" for group in groups if used & set(symbols[group])]
    for stage in [*stages, None]:
        shared, reduced = sympy.cse(list(stage.values() if stage else results), fresh)
        assignments = [*shared, *zip(stage or (), reduced, strict=False)]
        lines += [f"{symbol} = {printer.doprint(value)}" for symbol, value in assignments]
    lines.append("return " + template.format(*map(printer.doprint, reduced)))
    kinds = {group: _TYPES.get(len(symbols[group]), "tuple[float, ...]") for group in groups}
    kinds |= {"orientation": "Quat", "accelerations": "tuple[float, ...]"}
    arguments = ", ".join(f"{group}: {kinds[group]}" for group in groups)
    return f"def {name}({arguments}) -> {returns}:\n" + "".join(f"    {line}\n" for line in lines)


def _module(summary: str, imports: str, functions: Sequence[str]) -> str:
    head = f'"""{summary}\n\nGenerated from derivation.py by tools/generate_equations.py. Do not edit.\n"""'
    return f'{head}\n\n{imports}\n\nSOURCE_DIGEST = "{source_digest()}"\n\n\n' + "\n\n".join(functions)
