"""A loop that stays a loop on every kind of number. Unrolled, a long one would take JAX minutes."""

from collections.abc import Callable
from typing import Any, TypeVar

from mjquad.compiled.boxed import Boxed, unboxed
from mjquad.compiled.jit import compiled_for

Carry = TypeVar("Carry", bound=tuple[Any, ...])


def iterate(function: Callable[[Any, int, Carry], Carry], constants: Any, count: int, carry: Carry) -> Carry:
    """`carry = function(constants, index, carry)` for each index below `count`. The carry is a tuple of vectors."""
    box = next((value for vector in carry for value in vector if isinstance(value, Boxed)), None)
    if box is None or box.library.__name__ != "jax.numpy":
        return _iterate(function, constants, count, carry)
    import jax

    def arrays(vectors: Any) -> Any:
        return jax.tree.map(lambda value: box.library.asarray(unboxed(value), float), vectors)

    def boxes(vectors: Any) -> Any:
        return jax.tree.map(lambda value: Boxed(value, box.library), vectors)

    return boxes(
        jax.lax.fori_loop(0, count, lambda at, it: arrays(function(constants, boxes(at), boxes(it))), arrays(carry))
    )


@compiled_for(iterate)
def _iterate(function: Callable[[Any, int, Carry], Carry], constants: Any, count: int, carry: Carry) -> Carry:
    for index in range(count):
        carry = function(constants, index, carry)
    return carry
