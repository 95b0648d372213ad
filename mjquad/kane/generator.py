"""Turns the derivation into the generated_*.py files. `python tools/generate_equations.py` writes them."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

import sympy
from sympy.printing.pycode import PythonCodePrinter

from mjquad.kane.derivation import LOADS, SYMBOLS, Equations, derive

_FOLDER = Path(__file__).parent
_GROUPS = ("orientation", "angular_velocity", "swing", "swing_rate", *LOADS, "parameters")
_TYPES = {1: "float", 2: "Pair", 3: "Vec", 4: "Four"}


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
    free, slung = derive(payload=False), derive(payload=True)
    turning = [free.coordinate_rates[symbol] for symbol in SYMBOLS["orientation"]]
    rates = [
        _function("orientation_rate", ("orientation", "angular_velocity"), "Quat", [], turning, "Quat({}, {}, {}, {})"),
        _accelerations("free", free),
        _accelerations("centred", _with_hook_at_centre(slung)),
        _accelerations("slung", slung),
    ]
    jacobians = [_jacobians("free", free), _jacobians("slung", slung)]
    vectors = "from mjquad.compiled.vectors import Four, Pair, Quat, Vec"
    return {
        _FOLDER / "generated_rates.py": _module(
            "Accelerations (linear, angular, swing) and the cable's tension. `centred` has its hook at the centre.",
            f"import math\n\nfrom mjquad.compiled.jit import inline\n{vectors}",
            [f"@inline\n{function}" for function in rates],
        ),
        _FOLDER / "generated_jacobians.py": _module(
            "E and the Jacobian in (x, wrench) of r, for the equations r = F(x, wrench) − E(x) ẋ = 0, row by row.",
            f"import math\n\n{vectors}",
            jacobians,
        ),
    }


def _with_hook_at_centre(equations: Equations) -> Equations:
    centre = dict.fromkeys(SYMBOLS["parameters"][-3:], sympy.S.Zero)
    return dataclasses.replace(
        equations,
        mass_matrix=equations.mass_matrix.xreplace(centre).applyfunc(sympy.trigsimp),
        forcing=equations.forcing.xreplace(centre),
        tension=equations.tension.xreplace(centre),
    )


def _accelerations(name: str, equations: Equations) -> str:
    """Solves M u̇ = F by LU on named entries, which keeps the expressions small and M's zeros out of the code."""
    size = len(equations.speeds)
    steps: dict[sympy.Expr, sympy.Symbol] = {}

    def named(entry: sympy.Expr, label: str) -> sympy.Expr:
        return entry if entry.is_Atom else steps.setdefault(entry, sympy.Symbol(label))

    matrix = sympy.Matrix(size, size, lambda i, j: named(equations.mass_matrix[min(i, j), max(i, j)], f"M{i}{j}"))
    forcing = sympy.Matrix([named(entry, f"f{i}") for i, entry in enumerate(equations.forcing)])
    solved = list(matrix.LUsolve(forcing, iszerofunc=lambda entry: entry == 0))
    stages = [{symbol: entry for entry, symbol in steps.items()}, dict(zip(equations.speed_rates, solved, strict=True))]
    results = [*equations.speed_rates, *[sympy.Float(0)] * (8 - size), equations.tension or sympy.Float(0)]
    template = "Vec({}, {}, {}), Vec({}, {}, {}), Pair({}, {}), {}"
    return _function(name, _GROUPS, "tuple[Vec, Vec, Pair, float]", stages, results, template)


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
    groups = (*_GROUPS, "accelerations")
    extra = {"accelerations": equations.speed_rates}
    return _function(name, groups, "tuple[list[float], list[float]]", [], [*inertia, *jacobian], template, extra)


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
    symbols, printer, fresh = SYMBOLS | (extra or {}), _Printer(), sympy.numbered_symbols("c")
    used = set().union(*(entry.free_symbols for stage in stages for entry in stage.values()))
    used = used.union(*(result.free_symbols for result in results))
    lines = [f"{', '.join(map(str, symbols[group]))} = {group}" for group in groups if used & set(symbols[group])]
    for stage in [*stages, None]:
        shared, reduced = sympy.cse(list(stage.values() if stage else results), fresh)
        assignments = [*shared, *zip(stage or (), reduced, strict=False)]
        lines += [f"{symbol} = {printer.doprint(value)}" for symbol, value in assignments]
    lines.append("return " + template.format(*map(printer.doprint, reduced)))
    kinds = {group: _TYPES.get(len(symbols[group]), "tuple[float, ...]") for group in groups} | {"orientation": "Quat"}
    arguments = ", ".join(f"{group}: {kinds[group]}" for group in groups)
    return f"def {name}({arguments}) -> {returns}:\n" + "".join(f"    {line}\n" for line in lines)


def _module(summary: str, imports: str, functions: Sequence[str]) -> str:
    head = f'"""{summary}\n\nGenerated from derivation.py by tools/generate_equations.py. Do not edit.\n"""'
    return f'{head}\n\n{imports}\n\nSOURCE_DIGEST = "{source_digest()}"\n\n\n' + "\n\n".join(functions)
