"""The ways in which a function is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.core import ccallback, event
from numba.extending import intrinsic, overload, register_jitable

from mjquad.compiled.cache import cache_for
from mjquad.notices import notice

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime, a function that would allocate fails to compile, and arrays carry no reference counts.
OPTIONS = {"error_model": "numpy", "_nrt": False}


def inline(function: Function) -> Function:
    """Plain Python when Python calls it; compiled into the caller when compiled code does."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """As `inline`, for a long function with several callers: it is compiled once, and called."""
    return register_jitable(no_cfunc_wrapper=True, **OPTIONS)(function)


def compiled_for(python: Callable[..., Any]) -> Callable[[Function], Function]:
    """Makes the decorated function the `subroutine` that compiled code gets when it calls `python`."""

    def register(function: Function) -> Function:
        overload(python, jit_options=OPTIONS | {"no_cfunc_wrapper": True}, strict=False)(lambda *arguments: function)
        return function

    return register


def kernel(function: Function, variant: object = None) -> Function:
    """A compiled, cached function that Python calls, always with the same argument types. It releases the GIL.

    A closure needs a `variant`, whose `repr` tells all that it closes over.
    """
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    compiled._cache = cache_for(function, variant)
    return compiled


def callback(function: Callable[..., Any], signature: Any, variant: object = None) -> Any:
    """Compiles `function` now as a cached C function. Its `address` is valid for as long as the result is kept."""
    compiled = ccallback.CFunc(function, (signature.args, signature.return_type), {}, dict(OPTIONS))
    compiled._cache = cache_for(function, variant)
    compiled.compile()
    return compiled


@intrinsic
def call(typing_context: Any, function: Any, arguments: Any, example: Any) -> Any:
    """`call(address, (a, b, ...), example)` calls a C function whose result has the type of `example`, or is None.

    Records and arrays go as addresses. Addresses differ from process to process, so cached code takes them as
    arguments and never holds one.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = []
        for index, kind in enumerate(arguments):
            value = builder.extract_value(values[1], index)
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            words.append(value)
        returned = ir.VoidType() if example == types.none else context.get_value_type(example)
        pointer = ir.FunctionType(returned, [word.type for word in words]).as_pointer()
        result = builder.call(builder.inttoptr(values[0], pointer), words)
        return context.get_dummy_value() if example == types.none else result

    return example(types.int64, arguments, example), generate


@intrinsic
def fetch_add(typing_context: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Adds to an element of an array of int64, atomically, and returns what it held."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counters)(context, builder, values[0]).data
        return builder.atomic_rmw("add", builder.gep(data, values[1:2]), values[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), generate


class _Announcer(event.Listener):
    """Says why the first run takes longer, once in a process."""

    announced = False

    def on_start(self, happening: Any) -> None:
        if not self.announced and happening.data["dispatcher"].py_func.__module__.startswith("mjquad."):
            self.announced = True
            notice("compiling for this machine; later runs start at once.")

    def on_end(self, happening: Any) -> None:
        """The end of a compilation needs no message."""


event.register("numba:compile", _Announcer())
