"""Many episodes of one task, stepped together on one engine. An episode that has ended restarts on the next step."""

import abc
import os
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.records import Floats, Integers
from mjquad.physics.state import CRASHED, FLYING, OK
from mjquad.sim.compiled_task import compile_task
from mjquad.sim.draws import Draws, draw_keys
from mjquad.sim.extensions import REWARD, Extensible, end_to_end
from mjquad.sim.raw_sensors import ESTIMATED, TRUTH, history_rows, jobs_of, run_rows
from mjquad.sim.step import Episode
from mjquad.sim.true_state import Place, TrueState, place_of, state_places
from mjquad.tasks.action_modes import ACTION_MODES
from mjquad.tasks.spec import Task
from mjquad.tasks.termination import HOOK

Reals = NDArray[np.floating[Any]]  # of the batch's dtype
Results = tuple[Reals, Reals, Integers]  # observations, rewards, statuses


_COLUMNS = np.arange(Episode.size)


class BatchSimulation(Extensible):
    """`count` episodes. An engine may fly spare rows after them, up to a multiple of `lanes`.

    Attributes:
        seeds, numbers: which episode each row flies.
        statuses: a row that is not `FLYING` here restarts on the next step.
    """

    def __init__(self, task: Task, count: int, threads: int, dtype: str, lanes: int = 1) -> None:
        super().__init__(task, count)
        self.task, self.compiled, self.count, self.threads, self.dtype = task, compile_task(task), count, threads, dtype
        self.mode, self.action_size = ACTION_MODES.index(task.action_mode), task.action_size(task.action_mode)
        self.seeds, self.numbers, self.statuses = (np.full(count + -count % lanes, first) for first in (0, -1, OK))
        self.shape, self.draws, self._varies = (count,), Draws(self.compiled, len(self.seeds), lanes), task.varies
        self._process = os.getpid()
        self._lent: weakref.ref[TrueState] | None = None

    def restart(self, chosen: NDArray[np.bool_], seeds: Integers) -> Reals:
        """Restarts the chosen episodes, each from its seed or, where that is −1, as its seed's next. Observes all."""
        seeded = np.flatnonzero(chosen & (seeds >= 0))
        self.seeds[seeded], self.numbers[seeded] = seeds[seeded], -1
        restarting = np.append(chosen, self.statuses[self.count :])
        observations, _, statuses = self._run(np.empty((0, self.action_size), self.dtype), restarting)
        self.statuses = np.where(restarting, statuses, self.statuses)
        self.filter(chosen, False, observations[: self.count])
        return self._extended(observations[: self.count], chosen, False)

    def step(self, actions: Reals) -> Results:
        """Takes a contiguous array of the batch's dtype."""
        if self.load_hooks:
            self.add_loads()
        before = self.statuses[: self.count]
        observations, rewards, self.statuses = self._run(actions, self.statuses)
        observations, rewards = observations[: self.count], rewards[: self.count]
        if self.raw:
            self.filter(before != FLYING, True, observations)
        if self.judges:
            self.judge(before == FLYING)
            rewards = self.fetch(REWARD).astype(self.dtype, copy=False)
        if self.observes:
            observations = self._extended(observations, before != FLYING, True)
        return observations, rewards, self.statuses[: self.count]

    def filter(self, fresh: NDArray[np.bool_], stepped: bool, observations: Reals | None = None) -> None:
        """Runs any raw sensors, and puts their estimate into the episodes, and into their flat observations."""
        if not (raw := self.raw):
            return
        truths, jobs = np.ascontiguousarray(self.fetch(TRUTH), float), jobs_of(fresh, stepped, self.current_statuses())
        counters = self.integers("sensor_key"), self.integers("step")
        run_rows(self.draws.constants, raw.states, raw.histories, truths, *counters, jobs, threads=self.threads)
        if raw.filters:
            self.store(ESTIMATED, raw.estimates)
            if observations is not None:
                columns = np.isin(self.compiled.flat_index + place_of("observation").start, ESTIMATED)
                observations[:, columns] = raw.estimates

    def _extended(self, observations: Reals, fresh: NDArray[np.bool_], stepped: bool) -> Reals:
        if self.observes:
            self.observe(observations, fresh, stepped)
        return end_to_end(observations, self.extras)

    def _run(self, actions: Reals, restarting: Integers) -> Results:
        if self._process != os.getpid():  # a fork has none of the threads
            self._process = os.getpid()
            self._replace_threads()
        self._release()
        rows, columns = len(self.statuses), len(self.compiled.flat_index)
        results = np.empty((rows, columns), self.dtype), np.empty(rows, self.dtype), np.empty(rows, np.int64)
        self._step(actions, restarting, results)
        return results

    def _draw_for(self, rows: Integers) -> None:
        if self._varies:
            self.draws.restart(rows, self.seeds, self.numbers + 1)

    def configure(self, task: Task) -> None:
        """Draws later episodes from `task`, which has a range in every field that differs. Those under way go on."""
        old, rows = self.draws, np.arange(len(self.seeds))
        draws = Draws(compile_task(task), len(rows), old.values.shape[2])
        drawn = {name: np.array([self.task.value_of(name)], float).repeat(len(rows), 0) for name in task.ranges}
        draws.take_up(rows, draw_keys(task, self.seeds, self.numbers), drawn | old.drawn)
        self.task, self.compiled, self.draws, self._varies = task, draws.compiled, draws, task.varies
        if self.raw:
            self.raw.histories = lengthened(
                self.raw.histories, max(history_rows(task), self.raw.histories.shape[1]), self.integers("step")
            )
        self._reconfigure()

    def true_state(self) -> TrueState:
        state = self._lent() if self._lent else None
        if state is None:
            state = TrueState(state_places(self.task), self.task.control_rate, self.fetch, self.integers)
            self._lent = weakref.ref(state)
        return state

    def _release(self) -> None:
        """Lets a state that someone has kept stay as it is."""
        if self._lent and (state := self._lent()) is not None:
            state.keep()
        self._lent = None

    def fetch(self, place: Place) -> Reals:
        """A field of every episode, (count, ...)."""
        places = _COLUMNS[place]
        return self._fetch(places.ravel())[:, : self.count].T.reshape(self.count, *places.shape)

    def store(self, place: Place, values: Floats) -> None:
        if place is REWARD:  # which a state shows, unlike what hooks add
            self._release()
        self._store(_COLUMNS[place].ravel(), values if np.ndim(_COLUMNS[place]) else values[:, np.newaxis])

    def integers(self, name: str) -> Integers:
        """An integer field of every episode."""
        return self._integers(name).flatten()[: self.count]

    def current_statuses(self) -> Integers:
        return self.statuses[: self.count]

    def crash(self, chosen: NDArray[np.bool_]) -> None:
        if (rows := np.flatnonzero(chosen)).size:
            self.store(REWARD, np.where(chosen, 0.0, self.fetch(REWARD)))
            self.statuses[rows] = self._integers("status").flat[rows] = CRASHED
            self._integers("cause").flat[rows] = HOOK

    def causes(self, rows: Integers) -> Integers:
        """Why each of these episodes ended."""
        return self._integers("cause").flat[rows]

    def preview(self) -> Floats:
        return self.draws.positions(self.integers("step"), self.task.observation.preview_offsets(self.task.dt))

    def probe(self) -> None:
        self.restart(np.ones(self.count, bool), np.zeros(self.count, np.int64))

    @abc.abstractmethod
    def _step(self, actions: Reals, restarting: Integers, results: Results) -> None:
        """Restarts the rows where `restarting` is not zero, steps the others if there are actions, and reports all."""

    @abc.abstractmethod
    def _fetch(self, places: Integers) -> Reals:
        """A copy of these floats of every row, (places, rows)."""

    @abc.abstractmethod
    def _store(self, places: Integers, values: Floats) -> None:
        """Writes values that broadcast to (count, places)."""

    @abc.abstractmethod
    def _integers(self, name: str) -> Integers:
        """A view of an integer field, whose `flat` runs over the rows."""

    @abc.abstractmethod
    def _reconfigure(self) -> None:
        """Takes up a new `task` and `draws`."""

    @abc.abstractmethod
    def read(self, *fields: str) -> Floats:
        """A row of `Episode` for each episode, in which at least these fields are up to date until the next step."""

    def state(self) -> dict[str, Any]:
        """The arrays that a checkpoint must hold. Call `restored` after writing to them."""
        raw = {"raw_sensors": self.raw.states, "histories": self.raw.histories} if self.raw else {}
        return {"seeds": self.seeds, "numbers": self.numbers, "statuses": self.statuses} | raw

    def restored(self) -> None:
        """Takes up what was written to the arrays of `state`."""
        if self._varies:
            self.draws.restart(np.arange(len(self.seeds)), self.seeds, self.numbers)

    @abc.abstractmethod
    def _replace_threads(self) -> None:
        """Gives up the threads of another process, without waiting for them."""

    def close(self) -> None:
        """Ends any threads that would outlive the batch."""


def lengthened(ring: NDArray[Any], length: int, ticks: Any) -> NDArray[Any]:
    """Delay buffers (count, rows, ...) with another number of rows, whose latest are those of `ticks`."""
    longer, own = np.zeros((len(ring), length, *ring.shape[2:]), ring.dtype), np.arange(len(ring))
    for age in range(min(length, ring.shape[1])):
        longer[own, (ticks - age) % length] = ring[own, (ticks - age) % ring.shape[1]]
    return longer
