"""Hooks inside a JAX program: traced where they allow it, and otherwise called back on the host."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjquad.tasks.hooks import Hooks


def on_host(function: Callable[..., Any], shapes: Any, *arguments: Any) -> Any:
    """`function(batch, *arguments)` on NumPy arrays. They and its results start with `batch`, any `vmap`'s axes."""

    def call(marker: Any, *values: Any) -> Any:
        results = function(marker.shape, *jax.tree.map(np.asarray, values))
        return jax.tree.map(
            lambda it, value: np.broadcast_to(value, marker.shape + it.shape).astype(it.dtype), wanted, results
        )

    wanted = jax.tree.map(lambda shape: jax.ShapeDtypeStruct(shape, jnp.zeros(()).dtype), shapes, is_leaf=_is_shape)
    return jax.pure_callback(call, wanted, jnp.zeros(()), *arguments, vmap_method="broadcast_all")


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
