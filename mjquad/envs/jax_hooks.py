"""Hooks inside a JAX program: traced where they allow it, and otherwise called back on the host."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjquad.tasks.hooks import Hooks


def on_host(function: Callable[..., Any], shapes: Any, *arguments: Any) -> Any:
    """`function(batch, *arguments)` on NumPy arrays. They and its results start with `batch`, any `vmap`'s axes."""

    real = np.dtype(jnp.zeros(()).dtype)
    words = real.itemsize // 4

    # Floats cross as their bits, because JAX would cut them to float32 on a thread that `enable_x64()` has not reached.
    def call(marker: Any, bits: Any, _: Any) -> Any:
        values = jax.tree.map(lambda it, like: np.array(it).view(like)[..., 0] if like else np.array(it), bits, floats)
        results = jax.tree.map(
            lambda shape, it: np.array(np.broadcast_to(it, marker.shape + shape)[..., np.newaxis], real, order="C"),
            shapes,
            function(marker.shape, *values),
            is_leaf=_is_shape,
        )
        return jax.tree.map(lambda it: it.view(np.uint32), results)

    def to_bits(value: Any, like: str) -> Any:
        return jax.lax.bitcast_convert_type(value, jnp.uint32).reshape(*value.shape, words) if like else value

    floats = jax.tree.map(lambda it: real.name * (it.dtype == real), arguments)
    wanted = jax.tree.map(lambda shape: jax.ShapeDtypeStruct((*shape, words), jnp.uint32), shapes, is_leaf=_is_shape)
    # The floats themselves go too, so that a gradient through the call is an error, and not zero.
    sent = jnp.zeros(()), jax.tree.map(to_bits, arguments, floats), arguments
    found = jax.pure_callback(call, wanted, *sent, vmap_method="broadcast_all")
    return jax.tree.map(lambda it: jax.lax.bitcast_convert_type(it, real).reshape(it.shape[:-1]), found)


def _is_shape(node: Any) -> bool:
    return isinstance(node, tuple)


def returned(hooks: Hooks, key: str, state: Mapping[str, Any], shapes: Any) -> Any:
    """What a hook gives for one environment: an array of shape `shapes`, or a dict of them."""
    try:
        result = hooks.call(key, state)
        return jax.tree.map(lambda _, value: jnp.asarray(value, float), shapes, result, is_leaf=_is_shape)
    except (TypeError, ValueError):  # it needs concrete arrays. `load_jax` has seen it work on those

        def call(batch: tuple[int, ...], values: dict[str, Any]) -> Any:
            result, live = hooks.call(key, values), ~values["crashed"]
            return jax.tree.map(
                lambda shape, it: hooks.checked(key, it, batch, shape, live), shapes, result, is_leaf=_is_shape
            )

        return on_host(call, shapes, dict(state))
