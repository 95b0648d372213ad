"""Hooks inside a JAX program: traced where they allow it, and otherwise called back on the host."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjquad.envs.jax_records import in_any
from mjquad.notices import notice
from mjquad.sim.engines import make_engine
from mjquad.sim.extensions import Shapes
from mjquad.sim.simulation import Simulation
from mjquad.tasks.spec import Task


def on_host(function: Callable[..., Any], shapes: Any, *arguments: Any, opaque: int = 0) -> Any:
    """`function(batch, *arguments)` on NumPy arrays. They and its results start with `batch`, any `vmap`'s axes.

    With `opaque`, it also returns so many uint32, which come back as they are.
    """
    real = np.dtype(jnp.zeros(()).dtype)
    words = real.itemsize // 4

    # Floats cross as their bits, because JAX would cut them to float32 on a thread that `enable_x64()` has not reached.
    def call(marker: Any, bits: Any, _: Any) -> Any:
        values = jax.tree.map(lambda it, like: np.array(it).view(like)[..., 0] if like else np.array(it), bits, floats)
        returned = function(marker.shape, *values)
        returned, kept = returned if opaque else (returned, None)
        results = jax.tree.map(
            lambda shape, it: np.array(np.broadcast_to(it, marker.shape + shape)[..., np.newaxis], real, order="C"),
            shapes,
            returned,
            is_leaf=_is_shape,
        )
        return jax.tree.map(lambda it: it.view(np.uint32), results), kept

    def to_bits(value: Any, like: str) -> Any:
        return jax.lax.bitcast_convert_type(value, jnp.uint32).reshape(*value.shape, words) if like else value

    floats = jax.tree.map(lambda it: real.name * (it.dtype == real), arguments)
    wanted = jax.tree.map(lambda shape: jax.ShapeDtypeStruct((*shape, words), jnp.uint32), shapes, is_leaf=_is_shape)
    # The floats themselves go too, so that a gradient through the call is an error, and not zero.
    sent = jnp.zeros(()), jax.tree.map(to_bits, arguments, floats), arguments
    beside = jax.ShapeDtypeStruct((opaque,), jnp.uint32) if opaque else None
    found, kept = jax.pure_callback(call, (wanted, beside), *sent, vmap_method="broadcast_all")
    found = jax.tree.map(lambda it: jax.lax.bitcast_convert_type(it, real).reshape(it.shape[:-1]), found)
    return (found, kept) if opaque else found


def _is_shape(node: Any) -> bool:
    return isinstance(node, tuple)


class JaxHooks:
    """A task's hooks. A step on the Kane engine checks them first, where an error is plain to read.

    Attributes:
        observed: the shapes of what `hooks.observe` returns.
    """

    def __init__(self, task: Task) -> None:
        self._hooks, self.observed, self._untraced = task.hooks, Shapes(), set[str]()
        if task.hooks:
            simulation = Simulation(task, make_engine("kane", task))
            simulation.reset(0)
            simulation.step(np.zeros(simulation.action_size))
            self.observed = simulation.observed
            for key in (key for key, hook in task.hooks if hook and key != "reference"):
                first, second = (jax.tree.leaves(task.hooks.call(key, simulation.true_state())) for _ in range(2))
                if not all(map(np.array_equal, first, second)):
                    self._give_up(key, "it is random, or keeps a state")

    def _give_up(self, key: str, cause: str) -> None:
        self._untraced.add(key)
        notice(f"hooks.{key} is called back on the host, which is slow and has no gradient, because {cause}")

    def returned(self, key: str, state: Mapping[str, Any], shapes: Any) -> Any:
        """What a hook gives for one environment: an array of shape `shapes`, or a dict of them."""
        hooks = self._hooks

        def call(batch: tuple[int, ...], values: dict[str, Any]) -> Any:
            def checked(shape: tuple[int, ...], value: Any) -> Any:
                return hooks.checked(key, value, batch, shape, ~values["crashed"])

            return jax.tree.map(checked, shapes, hooks.call(key, values), is_leaf=_is_shape)

        if key not in self._untraced:
            try:
                result = hooks.call(key, state)
                return jax.tree.map(lambda _, it: self._finite(key, it, state), shapes, result, is_leaf=_is_shape)
            except (TypeError, ValueError) as error:  # it has worked on NumPy's arrays
                self._give_up(key, f"JAX cannot trace it: {str(error).splitlines()[0]}")
        return on_host(call, shapes, dict(state))

    def _finite(self, key: str, value: Any, state: Mapping[str, Any]) -> jax.Array:
        def refuse(batch: tuple[int, ...]) -> None:
            raise self._hooks.refusal(key, "NaN or infinity")

        value = jnp.asarray(value, float)
        faulty = in_any(~jnp.isfinite(value) & ~state["crashed"])
        return value + jax.lax.cond(faulty, lambda: on_host(refuse, ()), lambda: jnp.zeros(()))
