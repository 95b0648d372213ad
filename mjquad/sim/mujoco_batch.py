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
from mjquad.compiled.records import Floats, Integers, local, view
from mjquad.physics.mujoco import engine
from mjquad.physics.mujoco.build import arrays_of, build_model
from mjquad.physics.mujoco.engine import Handle
from mjquad.physics.state import Plant, World
from mjquad.sim.batch import BatchSimulation, Reals, Results, lengthened
from mjquad.sim.draws import Constants, params_of
from mjquad.sim.simulation import set_action
from mjquad.sim.step import Delayed, Episode, after_physics, before_physics, draw, sense_first
from mjquad.tasks.pieces import target_at
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task

_OBSERVATION = Episode.fields["observation"].start
Arrays = tuple[Constants, Floats, Floats, Floats]  # and the episodes, delay buffers and handles


@kernel
def _draw(arrays: Arrays, seeds: Integers, numbers: Integers, rows: Integers) -> None:
    for row in rows:
        params, episode = params_of(arrays[0], row), view(arrays[1][row], Episode)
        numbers[row] += 1
        episode.seed, episode.number = seeds[row], numbers[row]
        draw(params, target_at(params.table, arrays[0][3], row, 0, local(Target)), episode)


@kernel
def _before(arrays: Arrays, mode: int, actions: Reals, restarting: Integers) -> None:
    constants, episodes, delays, handles = arrays
    for row in range(len(episodes)):
        episode, handle = view(episodes[row], Episode), view(handles[row], Handle)
        if restarting[row]:
            engine.write_state(handle, episode.world)
        elif len(actions):
            set_action(episode, actions[row])
            params = params_of(constants, row)
            target = target_at(params.table, constants[3], row, episode.step + 1, local(Target))
            before_physics(params, target, episode, delays[row], episode.step, mode)
        engine.write_inputs(handle, episode.world)


@kernel
def _after(arrays: Arrays, flat_index: Integers, stepped: bool, restarting: Integers, results: Results) -> None:
    (constants, episodes, delays, handles), (observations, rewards, statuses) = arrays, results
    for row in range(len(episodes)):
        params, episode = params_of(constants, row), view(episodes[row], Episode)
        target = target_at(params.table, constants[3], row, episode.step, local(Target))
        engine.read_state(view(handles[row], Handle), episode.world)
        if restarting[row]:
            sense_first(params, target, episode, delays[row])
        elif stepped:
            after_physics(params, target, episode, delays[row], episode.step - 1, 1)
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
        self.batch = mujoco.batch.Batch(build_model(self.compiled.example), self.count, self.threads)
        _open_batches.add(self)
        handles = np.zeros((self.count, Handle.size))
        columns, self._arrays = Handle.columns(handles), (self.draws.constants, self.episodes, self._delays, handles)
        for name, value in engine.model_fields(self.batch.model).items():
            columns[name][:] = value
        for name in engine.ARRAYS:
            rows = self.batch.bind(name)
            columns[name][:] = rows.ctypes.data + rows.strides[0] * np.arange(self.count)
        self._expanded: dict[str, Any] = {}  # the model's arrays of which each simulation has its own

    def _own(self, name: str) -> Any:
        if name not in self._expanded:
            self._expanded[name] = self.batch.expand(name)
        return self._expanded[name]

    def _write_models(self, rows: Integers) -> None:
        """Only a range on the scene, mismatch or a change gives each simulation its own model."""
        model = self.batch.model
        for row in rows if self.compiled.reshapes else ():
            for name, values in arrays_of(self.compiled.with_drawn(self.draws.drawn, row).scene(), model).items():
                if name in self._expanded or not np.array_equal(values, getattr(model, name)):
                    self._own(name)[row] = values
        if self._expanded or self.compiled.params.change.present or any(value for _, value in self.task.mismatch):
            self._write_plants(rows)

    @property
    def _plants(self) -> Floats:
        return World.columns(Episode.columns(self.episodes)["world"])["plant"]

    def _write_plants(self, rows: Integers) -> None:
        model, turns = self.batch.model, self._expanded.get("body_iquat")
        arrays = {name: self._own(name) for name in engine.PLANT_ARRAYS if getattr(model, name).size}
        engine.write_plant(types.SimpleNamespace(**arrays), self._plants[rows], model, rows, turns)
        self.batch.set_const(rows)

    def _step(self, actions: Reals, restarting: Integers, results: Results) -> None:
        batch, stepped, rows = self.batch, len(actions) > 0, np.flatnonzero(restarting)
        if rows.size:
            self._draw_for(rows)
            _draw(self._arrays, self.seeds, self.numbers, rows)
            self._write_models(rows)
            batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE)
        if self.compiled.params.change.present:
            changed = np.flatnonzero((self._plants != self._own("numeric_data")[:, : Plant.size]).any(axis=1))
            if changed.size:
                self._write_plants(changed)
        _before(self._arrays, self.mode, actions, restarting)
        if rows.size:
            batch.forward(rows)
        if stepped:
            batch.step(restarting == 0 if rows.size else None, self.task.substeps, mujoco.mjtStage.mjSTAGE_ACC)
        _after(self._arrays, self.compiled.flat_index, stepped, restarting, results)

    def _fetch(self, places: Integers) -> Reals:
        return self.episodes.T[places]

    def _store(self, places: Integers, values: Floats) -> None:
        self.episodes[:, places] = values

    def _integers(self, name: str) -> Integers:
        return self.episodes.view(np.int64)[:, Episode.fields[name].start]

    def _reconfigure(self) -> None:
        self._delays = lengthened(self._delays, self.compiled.delay_rows, self.integers("step"))
        self._arrays = self.draws.constants, self.episodes, self._delays, self._arrays[3]

    def read(self, *fields: str) -> Floats:
        return self.episodes

    def state(self) -> dict[str, Any]:
        return super().state() | {"episodes": self.episodes, "delays": self._delays, "rows": self.batch.state}

    def restored(self) -> None:
        super().restored()
        self._replace_threads()

    def _replace_threads(self) -> None:
        self.__setstate__(self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("batch", "_arrays", "_expanded")}
        return own | {"_lent": None, "rows": self.batch.state.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        rows = state.pop("rows")
        vars(self).update(state)
        self._connect()
        self._write_models(np.flatnonzero(self.numbers >= 0))
        self.batch.state[:] = rows
        self.batch.forward()


_open_batches: weakref.WeakSet[MujocoBatch] = weakref.WeakSet()


def _keep_batches() -> None:
    """In a fork, deleting a batch would wait for ever for its threads, so it is never deleted there."""
    for simulation in _open_batches:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(simulation.batch))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_batches)
