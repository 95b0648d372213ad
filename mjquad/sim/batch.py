"""Many episodes of one task, stepped together on one engine. An episode that has ended restarts on the next step."""

import abc
import concurrent.futures
import ctypes
import itertools
import os
import types
import weakref
from typing import Any

import mujoco
import mujoco.batch
import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.jit import call, inline, kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.vectors import four
from mjquad.physics.mujoco import engine as mujoco_engine
from mjquad.physics.mujoco.build import build_model
from mjquad.physics.mujoco.engine import Handle
from mjquad.physics.state import FLYING, OK, Plant
from mjquad.sim.compiled_task import TaskParams, compile_task
from mjquad.sim.engines import make_engine
from mjquad.sim.step import Delayed, Episode, actuate, begin, conclude, sense
from mjquad.tasks.sensors import FlatObservation
from mjquad.tasks.spec import ACTION_MODES, Task

Integers = NDArray[np.int64]
Results = tuple[Floats, Floats, Integers]  # observations, rewards, statuses
_LEAST_FOR_A_THREAD = 256  # Kane environments; fewer are done before a thread has woken


@inline
def _report(episode: Episode, flat_index: Integers, row: int, results: Results) -> None:
    observations, rewards, statuses = results
    values = view(episode.observation, FlatObservation).values
    for column in range(len(flat_index)):
        observations[row, column] = values[np.uint64(flat_index[column])]
    rewards[row], statuses[row] = episode.reward, episode.status


@kernel
def _step_kane(
    constants: Floats,
    targets: Floats,
    episodes: Floats,
    pipelines: Floats,
    flat_index: Integers,
    level: int,
    advance: int,
    handle: Floats,
    actions: Floats,
    results: Results,
    first: int,
    last: int,
) -> None:
    params = view(constants, TaskParams)
    for row in range(first, last):
        episode, pipeline = view(episodes[row], Episode), pipelines[row]
        if episode.status != FLYING:
            episode.number += 1
            begin(params, targets, episode, pipeline)
            call(advance, (handle, episode.world, 0), None)
            sense(params, targets, episode, pipeline)
        elif len(actions):
            actuate(params, targets, episode, pipeline, level, four(actions[row]))
            call(advance, (handle, episode.world, params.substeps), None)
            conclude(params, targets, episode, pipeline, 0)
        _report(episode, flat_index, row, results)


@kernel
def _begin_rows(constants: Floats, targets: Floats, episodes: Floats, pipelines: Floats, rows: Integers) -> None:
    for row in rows:
        episode = view(episodes[row], Episode)
        episode.number += 1
        begin(view(constants, TaskParams), targets, episode, pipelines[row])


@kernel
def _before_mujoco(
    constants: Floats,
    targets: Floats,
    episodes: Floats,
    pipelines: Floats,
    handles: Floats,
    level: int,
    actions: Floats,
    restarted: NDArray[np.bool_],
) -> None:
    for row in range(len(episodes)):
        episode, handle = view(episodes[row], Episode), view(handles[row], Handle)
        if restarted[row]:
            mujoco_engine.write_state(handle, episode.world)
        elif len(actions):
            actuate(view(constants, TaskParams), targets, episode, pipelines[row], level, four(actions[row]))
        mujoco_engine.write_inputs(handle, episode.world)


@kernel
def _after_mujoco(
    constants: Floats,
    targets: Floats,
    episodes: Floats,
    pipelines: Floats,
    handles: Floats,
    flat_index: Integers,
    stepped: bool,
    restarted: NDArray[np.bool_],
    results: Results,
) -> None:
    params = view(constants, TaskParams)
    for row in range(len(episodes)):
        episode = view(episodes[row], Episode)
        mujoco_engine.read_state(view(handles[row], Handle), episode.world)
        if restarted[row]:
            sense(params, targets, episode, pipelines[row])
        elif stepped:
            conclude(params, targets, episode, pipelines[row], 1)
        _report(episode, flat_index, row, results)


class BatchSimulation(abc.ABC):
    """`episodes` holds one row of `Episode` each."""

    def __init__(self, task: Task, count: int, threads: int) -> None:
        self.task, self.compiled, self.threads = task, compile_task(task), threads
        self.episodes = np.zeros((count, Episode.size))
        self.pipelines = np.zeros((count, self.compiled.delay_rows, Delayed.size))
        self._level, self._process = ACTION_MODES.index(task.level), os.getpid()

    @property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.compiled.params.buffer, self.compiled.targets, self.episodes, self.pipelines

    def restart(self, chosen: NDArray[np.bool_], seeds: Integers) -> Results:
        """Restarts the chosen episodes: each from its seed or, where that is −1, as its own seed's next."""
        columns = Episode.columns(self.episodes)
        seeded = chosen & (seeds >= 0)
        columns["seed"][seeded], columns["number"][seeded] = seeds[seeded], -1
        waiting = columns["status"].copy()
        columns["status"][:] = np.where(chosen, OK, FLYING)
        results = self.step(np.empty((0, 4)))
        columns["status"][~chosen] = waiting[~chosen]
        return results

    def step(self, actions: Floats) -> Results:
        """With no actions, only the episodes that have ended move."""
        if self._process != os.getpid():  # a fork has none of the threads
            self._process = os.getpid()
            self._replace_threads()
        count = len(self.episodes)
        results = np.empty((count, len(self.compiled.flat_index))), np.empty(count), np.empty(count, np.int64)
        self._step(actions, results)
        return results

    @abc.abstractmethod
    def _step(self, actions: Floats, results: Results) -> None:
        """Fills `results`."""

    @abc.abstractmethod
    def _replace_threads(self) -> None:
        """Gives up the threads of another process, without waiting for them."""

    @abc.abstractmethod
    def close(self) -> None:
        """Ends the threads."""


class KaneBatch(BatchSimulation):
    def __init__(self, task: Task, count: int, threads: int) -> None:
        super().__init__(task, count, max(1, min(threads, count // _LEAST_FOR_A_THREAD)))
        self.engine = make_engine("kane", task)
        edges = np.linspace(0, count, self.threads + 1).astype(int).tolist()
        self._shares = list(itertools.pairwise(edges))
        self._pool: concurrent.futures.Executor | None = None

    def _step(self, actions: Floats, results: Results) -> None:
        engine, (own, *others) = self.engine, self._shares
        shared = (*self._arrays, self.compiled.flat_index, self._level, engine.advance, engine.handle.buffer)
        pool = self._pool = self._pool or concurrent.futures.ThreadPoolExecutor(self.threads)
        jobs = [pool.submit(_step_kane, *shared, actions, results, *share) for share in others]
        _step_kane(*shared, actions, results, *own)
        for job in jobs:
            job.result()

    def _replace_threads(self) -> None:
        self._pool = None

    def close(self) -> None:
        if self._pool and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}


class MujocoBatch(BatchSimulation):
    def __init__(self, task: Task, count: int, threads: int) -> None:
        super().__init__(task, count, min(threads, count))
        self._connect()

    def _connect(self) -> None:
        model, count = build_model(self.task), len(self.episodes)
        self.batch = mujoco.batch.Batch(model, count, self.threads)
        _mujoco_fleets.add(self)
        self._handles = np.zeros((count, Handle.size))
        columns = Handle.columns(self._handles)
        for name, value in mujoco_engine.softness(model).items():
            columns[name][:] = value
        for name in mujoco_engine.ARRAYS:
            rows = self.batch.bind(name)
            columns[name][:] = rows.ctypes.data + rows.strides[0] * np.arange(count)
        self._plant_arrays = None
        if self.compiled.params.mismatches.buffer.any():  # only then does each simulation need its own model fields
            names = mujoco_engine.PLANT_ARRAYS
            self._plant_arrays = types.SimpleNamespace(
                **{name: self.batch.expand(name) for name in names if getattr(model, name).size}
            )

    def _write_plants(self, rows: Integers) -> None:
        if self._plant_arrays:
            mujoco_engine.write_plant(self._plant_arrays, self.episodes[rows, : Plant.size], self.batch.model, rows)
            self.batch.set_const(rows)

    def _step(self, actions: Floats, results: Results) -> None:
        batch, stepped = self.batch, len(actions) > 0
        restarted = self.episodes.view(np.int64)[:, Episode.fields["status"].start] != FLYING
        rows = np.flatnonzero(restarted)
        if rows.size:
            _begin_rows(*self._arrays, rows)
            self._write_plants(rows)
            batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE)
        _before_mujoco(*self._arrays, self._handles, self._level, actions, restarted)
        if rows.size:
            batch.forward(rows)
        if stepped:
            batch.step(~restarted if rows.size else None, self.task.substeps, mujoco.mjtStage.mjSTAGE_ACC)
        _after_mujoco(*self._arrays, self._handles, self.compiled.flat_index, stepped, restarted, results)

    def _replace_threads(self) -> None:
        self.__setstate__(self.__getstate__())

    def close(self) -> None:
        """The batch's threads end with the batch."""

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("batch", "_handles", "_plant_arrays")}
        return own | {"rows": self.batch.state.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        rows = state.pop("rows")
        vars(self).update(state)
        self._connect()
        self._write_plants(np.flatnonzero(self.episodes[:, 0]))  # those that have begun have a mass
        self.batch.state[:] = rows
        self.batch.forward()


_mujoco_fleets: weakref.WeakSet[MujocoBatch] = weakref.WeakSet()


def _keep_batches() -> None:
    """In a fork, deleting a batch would wait for ever for its threads, so it is never deleted there."""
    for simulation in _mujoco_fleets:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulation.batch))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_batches)
