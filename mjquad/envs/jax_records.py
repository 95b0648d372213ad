"""Records as JAX pytrees, with one array for each element that is not a constant."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjquad.compiled.boxed import Boxed, SignedWord, Word, unboxed
from mjquad.compiled.records import Floats, Record
from mjquad.envs.jax_sharing import with_sharing

Leaves = dict[int, Any]  # by place in a buffer: an array, or the two halves of a `Word`


def box(value: Any) -> Any:
    """A leaf as a number for the step."""
    return SignedWord(value[0], value[1], jnp) if isinstance(value, tuple) else Boxed(value, jnp)


def stacked(elements: Any) -> jax.Array:
    """An element of a generic record, or an array of them, as one array of floats."""
    if not isinstance(elements, np.ndarray | tuple):
        return jnp.asarray(unboxed(elements), float)
    return jnp.stack([stacked(element) for element in elements])


class Packing:
    """Which elements of a generic buffer are carried as arrays. The others are constants, kept here."""

    def __init__(self, kinds: Iterable[type[Record]]) -> None:
        kinds = list(kinds)
        self.constants = np.concatenate([kind.generic().buffer for kind in kinds])
        self._types = [int if isinstance(value, int) else float for value in self.constants]
        self.carried: set[int] = set()

    def pack(self, buffer: Any, places: Iterable[int] | None = None) -> Leaves:
        """The carried elements, or those at `places`."""
        return {place: self._leaf(buffer[place], place) for place in sorted(self.carried if places is None else places)}

    def _leaf(self, value: Any, place: int) -> Any:
        if isinstance(value, Word):
            return value.high, value.low
        return jnp.asarray(unboxed(value), jnp.int32 if self._types[place] is int else float)

    def unpack(self, leaves: Leaves, base: Any = None) -> Any:
        """A buffer with these leaves, and otherwise the constants or the elements of `base`."""
        buffer = (self.constants if base is None else base).copy()
        for place, leaf in leaves.items():
            buffer[place] = box(leaf)
        return buffer

    def written_by(self, change: Callable[[Any], None], buffer: Any) -> set[int]:
        """The places that calling `change` again and again may alter. It is traced, and nothing is computed."""
        places, more = set[int](), {-1}

        def trace(leaves: Leaves) -> None:
            nonlocal more
            before = self.unpack(leaves, buffer)
            change(after := before.copy())
            more = {place for place in range(len(buffer)) if _differ(before[place], after[place])} - places

        while more:
            jax.eval_shape(trace, self.pack(buffer, places))
            places |= more
        return places

    def repeat(self, count: int, change: Callable[[Any], None], buffer: Any, places: set[int]) -> None:
        """Calls `change` on the buffer so many times, as one loop of JAX's. It alters only `places`."""

        def body(leaves: Leaves, _: None) -> tuple[Leaves, None]:
            change(changed := self.unpack(leaves, buffer))
            return self.pack(changed, places), None

        buffer[:] = self.unpack(
            jax.lax.scan(functools.partial(with_sharing, body), self.pack(buffer, places), length=count)[0], buffer
        )


def _differ(before: Any, after: Any) -> bool:
    return before is not after and (any(isinstance(it, Boxed | Word) for it in (before, after)) or before != after)


class Columns:
    """A table for `row_of`, read a column at a time. A column of a NumPy table that never changes is a constant."""

    def __init__(self, table: Floats | jax.Array) -> None:
        self._table = table

    def __getitem__(self, at: tuple[Any, int]) -> Any:
        column = self._table[:, at[1]]
        if isinstance(column, np.ndarray) and (column == column[0]).all():
            return column.item(0)
        return Boxed(jnp.asarray(column).at[unboxed(at[0])].get(mode="clip"), jnp)


@jax.custom_batching.custom_vmap
def in_any(condition: jax.Array) -> jax.Array:
    """Whether it holds in any environment under `vmap`, so that a `cond` on it stays a branch."""
    return condition.any()


in_any.def_vmap(lambda size, batched, condition: (in_any(condition), False))
