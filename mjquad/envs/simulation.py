"""One episode's state on one engine: what a flight and an environment are both made of."""

import functools
from typing import Any

import numpy as np

from mjquad.compiled.jit import call, kernel
from mjquad.compiled.records import Floats, view
from mjquad.physics.world import Engine, Status, World
from mjquad.tasks.course import Setup, course_of
from mjquad.tasks.episode import Delayed, Episode, begin, sense
from mjquad.tasks.spec import Task

_OBSERVATION, _REWARD = Episode.fields["observation"], Episode.fields["reward"]


@kernel
def _begin(setup: Floats, targets: Floats, episode: Floats, pipeline: Floats) -> None:
    begin(view(setup, Setup), targets, view(episode, Episode), pipeline)


@kernel
def _look(setup: Floats, targets: Floats, episode: Floats, pipeline: Floats, advance: int, handle: Floats) -> None:
    call(advance, (handle, view(episode, World), 0), None)
    sense(view(setup, Setup), targets, view(episode, Episode), pipeline)


class Simulation:
    """A task's course, an episode on it, and the engine that moves the episode's world."""

    def __init__(self, task: Task, engine: Engine) -> None:
        self.task, self.course, self.engine = task, course_of(task), engine
        self.episode = Episode()
        self.pipeline = np.zeros((self.course.pipeline_length, Delayed.size))

    @functools.cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The setup, targets, episode and pipeline, with which every kernel's arguments start."""
        return self.course.setup.buffer, self.course.targets, self.episode.buffer, self.pipeline

    def reset(self, seed: int, number: int = 0) -> None:
        """Starts episode `number` of `seed`."""
        self.episode.seed, self.episode.number = seed, number
        _begin(*self.arrays)
        self.engine.start(self.episode.world)
        self.look()

    def look(self) -> None:
        """Brings the state and the observation up to date with the engine."""
        _look(*self.arrays, self.engine.advance, self.engine.handle.buffer)

    def observation(self) -> dict[str, Floats]:
        return self.course.named(self.episode.buffer[_OBSERVATION.span])

    @property
    def reward(self) -> float:
        return self.episode.buffer.item(_REWARD.start)

    @property
    def status(self) -> Status:
        return Status(self.episode.status)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "arrays"}
