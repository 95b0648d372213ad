"""A batch on MuJoCo: the two halves of the step, around `mujoco.batch`."""

import ctypes
import os
import types
import weakref
from typing import Any

import mujoco
import mujoco.batch
import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, Integers, view
from mjquad.physics.mujoco import engine
from mjquad.physics.mujoco.build import build_model
from mjquad.physics.mujoco.engine import Handle
from mjquad.physics.state import World
from mjquad.sim.batch import BatchSimulation, Reals, Results
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.simulation import set_action
from mjquad.sim.step import Delayed, Episode, after_physics, before_physics, draw, sense_first
from mjquad.tasks.spec import Task

_OBSERVATION = Episode.fields["observation"].start
Arrays = tuple[Floats, Floats, Floats, Floats, Floats]  # params, targets, episodes, delay buffers, handles


@kernel
def _draw(arrays: Arrays, seeds: Integers, numbers: Integers, rows: Integers) -> None:
    params, targets, episodes, _, _ = arrays
    for row in rows:
        episode = view(episodes[row], Episode)
        numbers[row] += 1
        episode.seed, episode.number = seeds[row], numbers[row]
        draw(view(params, TaskParams), targets, episode)


@kernel
def _before(arrays: Arrays, mode: int, actions: Reals, restarting: Integers) -> None:
    params, targets, episodes, delays, handles = arrays
    for row in range(len(episodes)):
        episode, handle = view(episodes[row], Episode), view(handles[row], Handle)
        if restarting[row]:
            engine.write_state(handle, episode.world)
        elif len(actions):
            set_action(episode, actions[row])
            before_physics(view(params, TaskParams), targets, episode, delays[row], episode.step, mode)
        engine.write_inputs(handle, episode.world)


@kernel
def _after(arrays: Arrays, flat_index: Integers, stepped: bool, restarting: Integers, results: Results) -> None:
    (params, targets, episodes, delays, handles), (observations, rewards, statuses) = arrays, results
    for row in range(len(episodes)):
        episode = view(episodes[row], Episode)
        engine.read_state(view(handles[row], Handle), episode.world)
        if restarting[row]:
            sense_first(view(params, TaskParams), targets, episode, delays[row])
        elif stepped:
            after_physics(view(params, TaskParams), targets, episode, delays[row], episode.step - 1, 1)
        for column in range(len(flat_index)):
            observations[row, column] = episodes[row, _OBSERVATION + flat_index[column]]
        rewards[row], statuses[row] = episode.reward, episode.status


class MujocoBatch(BatchSimulation):
    """It computes in float64, whatever the dtype of its results."""

    def __init__(self, task: Task, count: int, threads: int, dtype: str = "float64") -> None:
        super().__init__(task, count, min(threads, count), dtype)
        self.episodes = np.zeros((count, Episode.size))
        self._delays = np.zeros((count, self.compiled.delay_rows, Delayed.size))
        self._connect()

    def _connect(self) -> None:
        model = build_model(self.task)
        self.batch = mujoco.batch.Batch(model, self.count, self.threads)
        _open_batches.add(self)
        handles = np.zeros((self.count, Handle.size))
        columns = Handle.columns(handles)
        for name, value in engine.model_fields(self.batch.model).items():
            columns[name][:] = value
        for name in engine.ARRAYS:
            rows = self.batch.bind(name)
            columns[name][:] = rows.ctypes.data + rows.strides[0] * np.arange(self.count)
        self._arrays = self.compiled.params.buffer, self.compiled.targets, self.episodes, self._delays, handles
        self._plant_arrays = None
        if self.task.randomize and any(
            self.task.mismatch.model_dump().values()
        ):  # only then does each simulation need its own model fields
            self._plant_arrays = types.SimpleNamespace(
                **{name: self.batch.expand(name) for name in engine.PLANT_ARRAYS if getattr(model, name).size}
            )

    def _write_plants(self, rows: Integers) -> None:
        if self._plant_arrays:
            worlds = Episode.columns(self.episodes[rows])["world"]
            engine.write_plant(self._plant_arrays, World.columns(worlds)["plant"], self.batch.model, rows)
            self.batch.set_const(rows)

    def _step(self, actions: Reals, restarting: Integers, results: Results) -> None:
        batch, stepped, rows = self.batch, len(actions) > 0, np.flatnonzero(restarting)
        if rows.size:
            _draw(self._arrays, self.seeds, self.numbers, rows)
            self._write_plants(rows)
            batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE)
        _before(self._arrays, self.mode, actions, restarting)
        if rows.size:
            batch.forward(rows)
        if stepped:
            batch.step(restarting == 0 if rows.size else None, self.task.substeps, mujoco.mjtStage.mjSTAGE_ACC)
        _after(self._arrays, self.compiled.flat_index, stepped, restarting, results)

    def causes(self, rows: Integers) -> Integers:
        return Episode.columns(self.episodes)["cause"][rows]

    def read(self, *fields: str) -> Floats:
        return self.episodes

    def state(self) -> dict[str, Any]:
        return super().state() | {"episodes": self.episodes, "delays": self._delays, "rows": self.batch.state}

    def restored(self) -> None:
        self.__setstate__(self.__getstate__())

    _replace_threads = restored

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("batch", "_arrays", "_plant_arrays")}
        return own | {"rows": self.batch.state.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        rows = state.pop("rows")
        vars(self).update(state)
        self._connect()
        self._write_plants(np.flatnonzero(self.numbers >= 0))
        self.batch.state[:] = rows
        self.batch.forward()


_open_batches: weakref.WeakSet[MujocoBatch] = weakref.WeakSet()


def _keep_batches() -> None:
    """In a fork, deleting a batch would wait for ever for its threads, so it is never deleted there."""
    for simulation in _open_batches:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulation.batch))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_batches)
