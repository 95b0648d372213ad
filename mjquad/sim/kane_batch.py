"""A batch on the Kane engine: the step runs on blocks of episodes in SIMD lanes, and a restart on one at a time."""

import concurrent.futures
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.blocks import Access, Blocks, gather, scatter, transpose
from mjquad.compiled.jit import fetch_add, inline, kernel
from mjquad.compiled.lanes import register_bytes
from mjquad.compiled.layouts import Layout, laid_out, record_type
from mjquad.compiled.records import Floats, Integers, assign, local, row_of, view
from mjquad.kane.engine import INTEGRATORS
from mjquad.physics.state import FLYING
from mjquad.sim.batch import BatchSimulation, Reals, Results, lengthened
from mjquad.sim.compiled_task import FlightParams, TaskParams
from mjquad.sim.draws import Constants, params_of
from mjquad.sim.engines import make_engine
from mjquad.sim.step import Delayed, Episode, advance_by_address, draw, sense_first, step
from mjquad.tasks.pieces import target_at
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task

_LEAST_FOR_A_THREAD = 1024  # fewer episodes are done before a thread has woken
_CHUNK = 8  # blocks
_LINE = 16  # `progress` counts the blocks done and those taken of each share, a cache line apart
_OBSERVATION = Episode.fields["observation"].start
_DERIVED = ("constants", "lanes", "_kernel", "_copy")
Bytes = NDArray[np.uint8]


@inline
def _shared_target(params: FlightParams, targets: Floats, episode: Episode, spare: Target) -> Target:
    assign(spare, row_of(targets, episode.step + 1, Target))
    return spare


@inline
def _own_target(params: FlightParams, targets: Floats, episode: Episode, spare: Target) -> Target:
    return target_at(params.table, targets, episode.row, episode.step + 1, spare)


def _params_layout(layout: Layout, varies: bool) -> Layout:
    return layout._replace(constants=True) if varies else Layout(quad=layout.quad)


@functools.cache
def _stepper(integrator: str, layout: Layout, varies: bool) -> Callable[..., None]:
    """The kernel that steps and reports all rows. Threads that run it together take a few blocks at a time.

    If the task `varies`, each thread has the constants in lanes, and copies in those of each block that differ.
    """
    advance, lanes, aim = INTEGRATORS[integrator], layout.lanes, _own_target if varies else _shared_target
    params_kind, kind = laid_out(FlightParams, _params_layout(layout, varies)), laid_out(Episode, layout)
    locate, real = record_type(Episode, layout).locate, np.dtype(layout.dtype).type
    action_at, seen_at, reward_at = (
        locate((name,))[0] // real().itemsize for name in ("action", "observation", "reward")
    )
    status_at = locate(("status",))[0] // 8

    def step_blocks(
        constants: Bytes,
        offsets: Integers,
        values: Floats,
        targets: Floats,
        episodes: Bytes,
        delays: Bytes,
        flat_index: Integers,
        shares: Integers,
        mode: int,
        tick: int,
        actions: Reals,
        results: Results,
        progress: Integers,
        thread: int,
    ) -> None:
        (observations, rewards, statuses), own = results, constants[thread, 0]
        block, last, turn, done, threads = 0, 0, 0, 0, len(shares) - 1
        while turn < threads:
            if block >= last:  # its own share first, which is in its cache, and then what is left of the others'
                share = (thread + turn) % threads
                block = shares[share] + fetch_add(progress, _LINE * (share + 1), _CHUNK)
                last = min(block + _CHUNK, shares[share + 1])
                turn += block >= last
                done += max(last - block, 0)
                continue
            memory, row = episodes[block, 0], block * lanes
            reals, words = memory.view(real), memory.view(np.int64)
            if len(actions):
                for lane in range(min(lanes, len(actions) - row)):
                    for column in range(actions.shape[1]):
                        reals[np.uint64(action_at + column * lanes + lane)] = actions[np.uint64(row + lane), column]
                for index in range(len(offsets)):
                    for lane in range(lanes):
                        own.view(real)[np.uint64(offsets[index] + lane)] = values[block, index, lane]
                episode, params = view(memory, kind), view(own, params_kind)
                target = aim(params, targets, episode, local(Target, episode.reward))
                step(params, target, episode, delays[block], tick, mode, params.kane, advance)
            for column in range(0, len(flat_index), lanes):  # there are more columns than lanes
                transpose(lanes, reals[seen_at:], flat_index, observations[row:], min(column, len(flat_index) - lanes))
            for lane in range(lanes):
                rewards[np.uint64(row + lane)] = reals[reward_at + lane]
                statuses[np.uint64(row + lane)] = words[status_at + lane]
            block += 1
        fetch_add(progress, 0, done)
        while thread == 0 and fetch_add(progress, 0, 0) < len(episodes):  # for less time than sleeping would take
            pass

    return kernel(step_blocks, (integrator, layout, varies))


@inline
def look_first(params: TaskParams, target: Target, episode: Episode, delays: Floats) -> None:
    """Takes up a new state and makes its observation, for params that are the start of a `FlightParams`."""
    advance_by_address(view(params, FlightParams).kane, episode.world, 0)
    sense_first(params, target, episode, delays)


@inline
def place(lanes: tuple[Access, Access], row: int, episode: Floats, delays: Floats) -> None:
    """Puts an episode and its delay buffer, whose rows are all alike, in the place of a row's."""
    scatter(lanes[0], row, 0, episode)
    for level in range(len(delays)):
        scatter(lanes[1], row, level, delays[level])


@kernel
def _restart(
    constants: Constants,
    lanes: tuple[Access, Access],
    flat_index: Integers,
    seeds: Integers,
    numbers: Integers,
    state: Floats,
    delays: Floats,
    rows: Integers,
    results: Results,
) -> None:
    episode, spare, (observations, rewards, statuses) = view(state, Episode), local(Target), results
    for row in rows:
        numbers[row] += 1
        episode.seed, episode.number, episode.row = seeds[row], numbers[row], row
        params = params_of(constants, row)
        target = target_at(params.table, constants[3], row, 0, spare)
        draw(params, target, episode)
        look_first(params, target, episode, delays)
        place(lanes, row, state, delays)
        for column in range(len(flat_index)):
            observations[row, column] = state[_OBSERVATION + flat_index[column]]
        rewards[row], statuses[row] = 0.0, FLYING


class KaneBatch(BatchSimulation):
    """All rows share one `tick`, so their delay buffers turn together."""

    def __init__(self, task: Task, count: int, threads: int, dtype: str = "float64") -> None:
        self.layout = Layout(dtype, register_bytes() // np.dtype(dtype).itemsize, task.vehicle.rotors.count == 4)
        super().__init__(task, count, max(1, min(threads, count // _LEAST_FOR_A_THREAD)), dtype, self.layout.lanes)
        rows = len(self.statuses)
        self._episodes = Blocks(Episode, self.layout, rows)
        self._delays, self._tick = Blocks(Delayed, self.layout, rows, self.compiled.delay_rows), np.zeros(1, np.int64)
        self._pool: concurrent.futures.Executor | None = None

    @functools.cached_property
    def constants(self) -> Constants:
        """With the address of the engine, for `look_first`."""
        self.draws.params.kane.advance = make_engine("kane", self.task).handle.advance
        return self.draws.constants

    @functools.cached_property
    def lanes(self) -> tuple[Access, Access]:
        """What `place` needs."""
        used = [(name,) for name in Episode.fields if name != "disturbances"]
        used += [("disturbances", index) for index in range(self.compiled.params.disturbance_count)]  # type: ignore[misc]
        return self._episodes.access(*used), self._delays.access()

    @functools.cached_property
    def _kernel(self) -> Callable[..., None]:
        (buffer, places, values, targets), varies = self.constants, self.task.varies
        params = np.tile(buffer.view(np.uint8), (self.threads, 1, 1))
        if varies:
            blocks = Blocks(FlightParams, _params_layout(self.layout, varies), self.threads * self.layout.lanes)
            blocks.fill(self.draws.params)
            params, places = blocks.memory, blocks.offsets(places)
        arrays = params, places, values, targets, self._episodes.memory, self._delays.memory, self.compiled.flat_index
        shares = np.linspace(0, len(self._episodes.memory), self.threads + 1).astype(np.int64)
        return functools.partial(_stepper(self.task.integrator, self.layout, varies), *arrays, shares, self.mode)

    def _step(self, actions: Reals, restarting: Integers, results: Results) -> None:
        work = self._tick.item(), actions, results, np.zeros(_LINE * (self.threads + 1), np.int64)
        for thread in range(1, self.threads):  # one that wakes too late finds nothing left
            self._pool = self._pool or concurrent.futures.ThreadPoolExecutor(self.threads - 1)
            self._pool.submit(self._kernel, *work, thread)
        self._kernel(*work, 0)
        self._tick[0] += len(actions) > 0
        if (rows := restarting.nonzero()[0]).size:
            scratch = np.zeros(Episode.size), np.zeros((self.compiled.delay_rows, Delayed.size))
            self._draw_for(rows)
            arrays = self.constants, self.lanes, self.compiled.flat_index, self.seeds, self.numbers
            _restart(*arrays, *scratch, rows, results)

    def _fetch(self, places: Integers) -> Reals:
        return self._episodes.fetch(places)

    def _store(self, places: Integers, values: Floats) -> None:
        columns = np.zeros((len(places), len(self.statuses)), self.dtype)
        columns.T[: self.count] = values
        self._episodes.store(places, columns)

    def _integers(self, name: str) -> Integers:
        return self._episodes.integers(name)

    def _reconfigure(self) -> None:
        old = self._delays.memory
        self._delays = Blocks(Delayed, self.layout, len(self.statuses), self.compiled.delay_rows)
        self._delays.memory[:] = lengthened(old, self.compiled.delay_rows, self._tick)
        for name in _DERIVED:
            vars(self).pop(name, None)

    @functools.cached_property
    def _copy(self) -> Floats:
        return np.zeros((self.count, Episode.size))

    def read(self, *fields: str) -> Floats:
        gather(self._episodes.access(*((name,) for name in fields)), np.arange(self.count), self._copy)
        return self._copy

    def copies(self, rows: Integers) -> Floats:
        """A row of `Episode` for each of these rows, to be changed and put back with `place`."""
        episodes = np.zeros((len(rows), Episode.size))
        gather(self.lanes[0], rows, episodes)
        return episodes

    def state(self) -> dict[str, Any]:
        return super().state() | {"episodes": self._episodes.memory, "delays": self._delays.memory, "tick": self._tick}

    def _replace_threads(self) -> None:
        self._pool = None

    def close(self) -> None:
        if self._pool and self._process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def __getstate__(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return own | {"_pool": None, "_lent": None}
