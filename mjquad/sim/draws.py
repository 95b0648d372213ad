"""What each row of a simulation has drawn for its episode: numbers, constants and a reference."""

from typing import Any

import numpy as np

from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.records import Floats, Integers, assign, local, view
from mjquad.compiled.rng import fold_in
from mjquad.compiled.rotations import to_euler
from mjquad.compiled.vectors import Vec
from mjquad.errors import InputError
from mjquad.sim.compiled_task import CompiledTask, TaskParams, compile_task
from mjquad.sim.step import RANGES, episode_key
from mjquad.tasks import courses
from mjquad.tasks.pieces import target_at
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task

MAX_BYTES = 4_000_000_000
_CHUNK = 1024  # episodes that are derived at once
# A buffer of `FlightParams` for scratch work, the places that vary, their values by [block, place, lane], the targets.
Constants = tuple[Floats, Integers, Floats, Floats]


@inline
def params_of(constants: Constants, row: int) -> TaskParams:
    """A row's constants, which hold until the next call."""
    params, places, values, _ = constants
    for index in range(len(places)):
        params[places[index]] = values[row // values.shape[2], index, row % values.shape[2]]
    return view(params, TaskParams)


@inline
def fill_preview(params: TaskParams, targets: Floats, row: int, step: int, rows: Floats) -> None:
    """Writes a row's targets from `step` on."""
    spare = local(Target)
    for index in range(len(rows)):
        assign(view(rows[index], Target), target_at(params.table, targets, row, step + index, spare))


@kernel
def _tabulate(constants: Constants, row: int, table: Floats) -> None:
    fill_preview(params_of(constants, row), constants[3], row, 0, table)
    for index in range(len(table)):
        target = view(table[index], Target)
        roll, pitch, _ = to_euler(target.orientation)
        target.attitude = Vec(roll, pitch, target.attitude.z)


@kernel
def _positions(params: Floats, targets: Floats, steps: Integers, offsets: Integers, positions: Floats) -> None:
    table, spare = view(params, TaskParams).table, local(Target)
    for row in range(len(steps)):
        for index in range(len(offsets)):
            x, y, z = target_at(table, targets, row, steps[row] + offsets[index], spare).position
            positions[row, index, 0], positions[row, index, 1], positions[row, index, 2] = x, y, z


def draw_keys(task: Task, seeds: Any, numbers: Any) -> Integers:
    """From which the episodes of these seeds and numbers draw their ranges and references."""
    with np.errstate(over="ignore"):
        return fold_in(episode_key(seeds * task.randomize, numbers * task.randomize), RANGES)  # type: ignore[return-value]


class Draws:
    """Deriving constants costs much the same for one episode as for hundreds, so each row's next is kept in reserve.

    Attributes:
        drawn: the value of each field with a range, by row.
        params: a copy of the task's, which `params_of` writes to.
    """

    def __init__(self, compiled: CompiledTask, rows: int, lanes: int = 1) -> None:
        self.compiled, self.params, self.keys = compiled, compiled.params.copy(), np.zeros(rows, np.int64)
        self._reserving = compiled.form != "tables" and rows > 1
        each = 8 * (1 + self._reserving) * (len(compiled.places) + compiled.stride * compiled.width)
        if rows * each > MAX_BYTES:
            raise InputError(
                f"{rows:,} environments would hold {rows * each / 1e9:.1f} GB of references and constants, over the"
                f" limit of {MAX_BYTES / 1e9:g}; use at most {MAX_BYTES // each:,}, or a shorter duration"
            )
        self.values = np.zeros((rows // lanes, len(compiled.places), lanes))
        self.targets = np.zeros((rows * compiled.stride, compiled.width)) if compiled.stride else compiled.targets
        self.drawn = {name: np.zeros((rows, *np.shape(low))) for name, (low, _) in compiled.task.ranges.items()}
        self._reserve: list[Any] = []
        self._reserved = np.full((2, rows * self._reserving), -1)  # the seed and the number of each row's
        self._task: Task | None = None

    @property
    def constants(self) -> Constants:
        return self.params.buffer, self.compiled.places, self.values, self.targets

    def restart(self, rows: Integers, seeds: Integers, numbers: Integers) -> None:
        """Gives these rows new episodes. `seeds` and `numbers` name the next episode of every row."""
        compiled = self.compiled
        if not self._reserving:
            keys = draw_keys(compiled.task, seeds[rows], numbers[rows])
            return self.take_up(rows, keys, compiled.draw(keys))
        if (self._reserved[0, rows] != seeds[rows]).any() or (self._reserved[1, rows] != numbers[rows]).any():
            self._refill(seeds, numbers)
        self._store(rows, *(part[rows] for part in self._reserve))

    def take_up(self, rows: Integers, keys: Integers, drawn: dict[str, Floats]) -> None:
        """Gives these rows the episodes that have drawn these values."""
        size = _CHUNK // 16 if self.compiled.form == "tables" else _CHUNK
        for part in (slice(start, start + size) for start in range(0, len(rows), size)):
            own = {name: drawn[name][part] for name in self.drawn}
            derived = self.compiled.derive(own, keys[part])
            self._store(rows[part], keys[part], derived.values, derived.targets, *own.values())
            self._task = derived.tasks[0] if derived.tasks and len(self.keys) == 1 else None

    def _refill(self, seeds: Integers, numbers: Integers) -> None:
        stale = np.flatnonzero((self._reserved != (seeds, numbers)).any(axis=0))
        for rows in np.array_split(stale, -(-len(stale) // _CHUNK)):
            drawn = self.compiled.draw(keys := draw_keys(self.compiled.task, seeds[rows], numbers[rows]))
            parts = keys, *self.compiled.derive(drawn, keys)[:2], *drawn.values()
            self._reserve = self._reserve or [np.zeros((len(seeds), *part.shape[1:]), part.dtype) for part in parts]
            for reserve, part in zip(self._reserve, parts, strict=True):
                reserve[rows] = part
        self._reserved[:] = seeds, numbers

    def _store(self, rows: Integers, keys: Integers, values: Floats, targets: Floats, *drawn: Floats) -> None:
        lanes = self.values.shape[2]
        self.keys[rows], self.values[rows // lanes, :, rows % lanes] = keys, values
        if self.compiled.stride:
            self.targets.reshape(len(self.keys), *targets.shape[1:])[rows] = targets
        for column, own in zip(self.drawn.values(), drawn, strict=True):
            column[rows] = own

    def load(self, row: int) -> None:
        """Puts a row's constants into `params`."""
        lanes = self.values.shape[2]
        self.params.buffer[self.compiled.places] = self.values[row // lanes, :, row % lanes]

    def table(self, row: int) -> Floats:
        """A row's `Target` at every step."""
        compiled = self.compiled
        if compiled.form != "pieces":
            return self.targets[row * compiled.stride :][: compiled.rows]
        _tabulate(self.constants, row, table := np.empty((compiled.rows, Target.size)))
        return table

    def positions(self, steps: Integers, offsets: Integers) -> Floats:
        """Each row's target position so many steps after its own, (rows, offsets, 3)."""
        _positions(
            self.params.buffer, self.targets, steps, offsets, positions := np.empty((len(steps), len(offsets), 3))
        )
        return positions

    def task_of(self, row: int) -> Task:
        """A row's episode as a task with no ranges and a fixed reference."""
        compiled = self.compiled
        if not compiled.task.varies or self._task:
            return self._task or compiled.task
        task = compiled.with_drawn(self.drawn, row)
        if task.hooks.reference:
            return courses.with_hooked_path(task, int(self.keys[row]))
        return courses.with_drawn_path(task, self.targets[row * compiled.stride :][: compiled.stride])


def episode_task(task: Task, seed: int) -> Task:
    """The task as the first episode of a seed draws it."""
    if not task.varies:
        return task
    draws = Draws(compile_task(task), 1)
    draws.restart(np.arange(1), np.array([seed]), np.array([0]))
    return draws.task_of(0)
