"""The cache of compiled code, which is never stale, and which machines can share.

numba's own is keyed on the one file that defines a function, so it misses an edit to anything that the function calls.
It also ignores numba's settings, trusts a damaged file, and numbers its files in a way that two writers confuse. Here
an entry is one checksummed file, named after all that shaped it.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from mjquad import files

# The folders that hold compiled code. Each imports only from those before it.
LAYERS = ("compiled", "model", "physics", "kane", "logs", "tasks", "control", "baselines", "sim", "envs", "learning")
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "USING_SVML", "DEBUGINFO_DEFAULT")
_CHECKSUM_BYTES = 32


@functools.cache
def source_digest(layer: str) -> str:
    """A hash of the source of `layer` and of the layers before it, and of the libraries that shape compiled code."""
    index = LAYERS.index(layer)
    if index:
        digest = hashlib.sha256(source_digest(LAYERS[index - 1]).encode())
    else:
        versions = [importlib.metadata.version(name) for name in ("mujoco", "numba", "llvmlite", "numpy")]
        digest = hashlib.sha256(repr((sys.version, versions)).encode())
    for path in sorted((Path(__file__).parents[1] / layer).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def cache_root() -> Path:
    """The folder for compiled code. It is safe to delete."""
    return Path(os.environ.get("MJQUAD_CACHE") or platformdirs.user_cache_dir("mjquad"))


def _source_times() -> list[int]:
    package = Path(__file__).parents[1]
    return [path.stat().st_mtime_ns for layer in LAYERS for path in (package / layer).rglob("*.py")]


_TIMES_AT_IMPORT = _source_times()


def cache_for(function: Callable[..., Any], variant: object) -> Any:
    """A cache for numba. It keeps nothing of a function whose source was edited after it may have been imported."""
    package, _, rest = function.__module__.partition(".")
    if package != "mjquad" or _source_times() != _TIMES_AT_IMPORT:
        return caching.NullCache()
    layer = rest.partition(".")[0]
    return _Cache(cache_root() / f"{layer}-{source_digest(layer)}", f"{rest}.{function.__name__}", variant)


class _Cache(caching.NullCache):
    """An entry that cannot be read is compiled again, and one that cannot be written is not kept."""

    def __init__(self, folder: Path, name: str, variant: object) -> None:
        self._folder, self._name, self._variant = folder, name, variant

    def _path(self, signature: Any, codegen: Any) -> Path:
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        key = repr((self._variant, signature, codegen.magic_tuple(), settings))
        return self._folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, entry = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(entry).digest():
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(entry))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # an address means nothing in another process
            entry = serialize.dumps(result._reduce())
            with contextlib.suppress(OSError), files.atomic(self._path(signature, result.codegen)) as scratch:
                scratch.write_bytes(hashlib.sha256(entry).digest() + entry)
