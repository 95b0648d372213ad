"""What a training run asks of a learner."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.rl.settings import Settings
from mjquad.tasks.seeds import TUNING
from mjquad.tasks.spec import Task

ROUNDS = 100  # the most points on a learning curve


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that decides a run. `samples` is the least for each seed; a run is rounded up to whole rounds."""

    controller: str
    tasks: tuple[Task, ...]
    seeds: tuple[int, ...]
    samples: int
    settings: Settings
    engine: str | None = None
    gains: str | None = None  # of the baseline that DDPG adjusts

    def engine_for(self, task: Task) -> str:
        return self.engine or task.quickest_engine

    def diverged(self, position: int) -> InputError:
        """The error for a seed whose network is no longer finite."""
        return InputError(f"seed {self.seeds[position]} has diverged; lower the learning rate")


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """Chance depends only on the seed and its purpose: not on the other seeds, nor on where a run was resumed."""
    return np.random.default_rng([seed, *purpose])


def training_seeds(source: np.random.Generator, count: int) -> list[int]:
    """Seeds of episodes, clear of those that validate and evaluate."""
    return source.integers(TUNING.start, TUNING.stop, count).tolist()


class Learner(Protocol):
    """Trains one network for each of a plan's seeds, a round at a time.

    Attributes:
        action: the level at which the trained baseline commands.
        gains: those that the network works around.
    """

    rounds: int
    round_samples: int
    action: str
    gains: Mapping[str, Any]

    def train(self, index: int) -> list[list[float]]:
        """Runs round `index`, and gives each seed's returns of the episodes that ended in it."""

    def network(self, position: int) -> Floats:
        """The packed actor of the seed at this position."""

    def state(self) -> dict[str, Any]:
        """The live arrays and tensors that carry over from one round to the next."""

    def restore(self, state: Mapping[str, Any]) -> None:
        """Takes up a copy of what `state` gave."""


def fill(live: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    """Copies a checkpoint's arrays into the live ones."""
    for name, array in live.items():
        np.asarray(array)[...] = saved[name]


def prefixed(**groups: Mapping[str, Any]) -> dict[str, Any]:
    """Several states as one, with each key behind its state's name."""
    return {f"{group}.{name}": value for group, values in groups.items() for name, value in values.items()}
