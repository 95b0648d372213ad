"""The ways in which a function is compiled, and the cache that can never be stale.

numba keys its cache on the one file that defines a function, and so misses an edit to anything that it calls. Here
the cache folder is named after all the source that a function can reach, and after the libraries' versions.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from llvmlite import ir
from numba import types
from numba.core import event
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# The folders that hold compiled code. Each imports only from those before it.
LAYERS = ("compiled", "model", "physics", "kane", "tasks", "baselines", "envs", "learning")
# Without numba's runtime, a function that would allocate fails to compile, and arrays carry no reference counts.
OPTIONS = {"error_model": "numpy", "_nrt": False}


def inline(function: Function) -> Function:
    """Plain Python when Python calls it; compiled into the caller when compiled code does."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """As `inline`, for a long function with several callers: it is compiled once, and called."""
    return register_jitable(no_cfunc_wrapper=True, **OPTIONS)(function)


def kernel(function: Function) -> Function:
    """A compiled, cached function that Python calls, always with the same argument types. It releases the GIL."""
    with _cache_for(function) as cache:
        return numba.njit(cache=cache, nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compiles `function` now as a cached C function. Its `address` is valid for as long as the result is kept."""
    with _cache_for(function) as cache:
        return numba.cfunc(signature, cache=cache, **OPTIONS)(function)


@intrinsic
def call(typing_context: Any, function: Any, arguments: Any, example: Any) -> Any:
    """`call(address, (a, b, ...), example)` calls a C function whose result has the type of `example`, or is None.

    Records and arrays go as pointers. Addresses differ from process to process, so cached code takes them as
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


@functools.cache
def source_digest(layer: str) -> str:
    """A hash of the source of `layer` and of the layers before it, and of the libraries that shape compiled code."""
    index = LAYERS.index(layer)
    if index:
        digest = hashlib.sha256(source_digest(LAYERS[index - 1]).encode())
    else:
        versions = [importlib.metadata.version(name) for name in ("mujoco", "numba", "llvmlite", "numpy")]
        digest = hashlib.sha256(repr((sys.version, versions)).encode())
    for path in sorted((Path(__file__).parents[1] / layer).glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def cache_root() -> Path:
    """The folder for compiled code. It is safe to delete."""
    return Path(os.environ.get("MJQUAD_CACHE") or platformdirs.user_cache_dir("mjquad"))


def _source_times() -> list[int]:
    package = Path(__file__).parents[1]
    return [entry.stat().st_mtime_ns for layer in LAYERS for entry in os.scandir(package / layer) if entry.is_file()]


_TIMES_AT_IMPORT = _source_times()


def _cache_folder(layer: str) -> Path | None:
    """None if it cannot be written, or if the source was edited after this process may have imported it."""
    if _source_times() != _TIMES_AT_IMPORT:
        return None
    folder = cache_root() / f"{layer}-{source_digest(layer)}"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


@contextlib.contextmanager
def _cache_for(function: Callable[..., Any]) -> Iterator[bool]:
    """Points numba at our folder while it decorates `function`, and says whether there is one to cache in."""
    package, _, rest = function.__module__.partition(".")
    folder = _cache_folder(rest.partition(".")[0]) if package == "mjquad" else None
    users_own, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        yield folder is not None
    finally:
        numba.config.CACHE_DIR = users_own


class _Announcer(event.Listener):
    """Says why the first run takes longer, once in a process."""

    announced = False

    def on_start(self, happening: Any) -> None:
        if not self.announced and happening.data["dispatcher"].py_func.__module__.startswith("mjquad."):
            self.announced = True
            print("mjquad: compiling for this machine; later runs start at once.", file=sys.stderr, flush=True)

    def on_end(self, happening: Any) -> None:
        """The end of a compilation needs no message."""


event.register("numba:compile", _Announcer())
