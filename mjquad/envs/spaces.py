"""The Gymnasium spaces of a task."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from mjquad.sim.compiled_task import CompiledTask


def observation_space(size: int, dtype: Any = "float64") -> "Box[Any]":
    """The task's observations end to end, in the order of `mjquad.load`'s."""
    bound = float(np.finfo(np.float32).max)  # Gymnasium's checker warns of infinite bounds
    return Box(-bound, bound, (size,), np.dtype(dtype).type)


def action_space(size: int) -> "Box[Any]":
    """Each element lies in [−1, 1]."""
    return Box(-1.0, 1.0, (size,), np.float32)


def observation_slices(compiled: CompiledTask) -> dict[str, slice]:
    """Where each named observation lies in the flat one."""
    sizes = {name: np.size(values) for name, values in compiled.named(np.zeros(compiled.flat_index.max() + 1)).items()}
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}
