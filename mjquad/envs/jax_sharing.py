"""Has XLA compute a value once when several results need it.

On the CPU it gives each result a loop of its own, and copies into that loop all the cheap arithmetic that leads there.
In a graph as tangled as the step's, most of the work is then repeated. It never copies a division, so a value that is
worth keeping is divided by a one that XLA cannot see through.
"""

import collections
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

_WORTH_KEEPING = 8  # repeated operations, at which a pass over memory is cheaper
_NEVER_COPIED = ("div", "sqrt", "cond", "scan", "while")


def with_sharing(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, to the same bits."""
    if jax.default_backend() != "cpu":
        return function(*arguments)
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    graph, one = closed.jaxpr, jax.lax.optimization_barrier(jnp.ones(()))
    values = dict(zip([*graph.constvars, *graph.invars], [*closed.consts, *jax.tree.leaves(arguments)], strict=True))
    inputs = [
        variable for equation in graph.eqns for variable in {it for it in equation.invars if isinstance(it, core.Var)}
    ]
    uses = collections.Counter([*inputs, *(it for it in graph.outvars if isinstance(it, core.Var))])
    behind: dict[Any, frozenset[int]] = collections.defaultdict(frozenset)  # the operations that a use would copy

    def read(variable: Any) -> Any:
        return values[variable] if isinstance(variable, core.Var) else variable.val

    for index, equation in enumerate(graph.eqns):
        primitive = equation.primitive
        results = primitive.bind(*map(read, equation.invars), **primitive.get_bind_params(equation.params))
        copied = frozenset([index]).union(*(behind[it] for it in equation.invars if isinstance(it, core.Var)))
        copied = frozenset() if primitive.name in _NEVER_COPIED else copied
        for variable, value in zip(equation.outvars, results if primitive.multiple_results else [results], strict=True):
            if jnp.issubdtype(value.dtype, jnp.floating) and len(copied) * (uses[variable] - 1) >= _WORTH_KEEPING:
                value = value / one
            else:
                behind[variable] = copied
            values[variable] = value
    return jax.tree.unflatten(jax.tree.structure(shapes), map(read, graph.outvars))
