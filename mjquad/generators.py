"""The global random generators, as one flight of a user's controller sees them."""

import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np


def _generators() -> dict[str, tuple[Callable[..., Any], ...]]:
    """How to get, set and seed each library's state."""
    found: dict[str, tuple[Callable[..., Any], ...]] = {
        "random": (random.getstate, random.setstate, random.seed),
        "numpy": (np.random.get_state, np.random.set_state, lambda seed: np.random.seed(seed % 2**32)),  # noqa: NPY002
    }
    if torch := sys.modules.get("torch"):
        found["torch"] = torch.get_rng_state, torch.set_rng_state, torch.manual_seed
    return found


class GlobalGenerators:
    """A context in which `random`, NumPy and torch draw from `seed`, going on from where they last left it.

    So a controller that uses them flies the same alone, in a worker and beside others, and the caller's own draws are
    not disturbed.
    """

    def __init__(self, seed: int) -> None:
        self._seed, self._inside, self._outside = seed, dict[str, Any](), dict[str, Any]()

    def begin(self, build: Callable[[], Any]) -> Any:
        """`build()` in this context. If that is what first imports torch, it is done again with torch seeded."""
        with self:
            built = build()
        if len(self._inside) == len(_generators()):
            return built
        self._inside.clear()
        return self.begin(build)

    def __enter__(self) -> None:
        for name, (get_state, set_state, seed) in _generators().items():
            self._outside[name] = get_state()
            if name in self._inside:
                set_state(self._inside[name])
            else:
                seed(self._seed)

    def __exit__(self, *error: object) -> None:
        for name, (get_state, set_state, _) in _generators().items():
            if name in self._outside:
                self._inside[name] = get_state()
                set_state(self._outside[name])
