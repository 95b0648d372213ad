"""The Gymnasium spaces of a task."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box


def observation_space(size: int, dtype: Any = "float64") -> "Box[Any]":
    """The task's observations end to end, in the order of `mjquad.load`'s."""
    bound = float(np.finfo(np.float32).max)  # Gymnasium's checker warns of infinite bounds
    return Box(-bound, bound, (size,), np.dtype(dtype).type)


def action_space(size: int) -> "Box[Any]":
    """Each element lies in [−1, 1]."""
    return Box(-1.0, 1.0, (size,), np.float32)
