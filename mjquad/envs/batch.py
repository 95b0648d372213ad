"""A task as a Gymnasium `VectorEnv`."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mjquad.compiled.records import Integers
from mjquad.envs import spaces
from mjquad.envs.gymnasium_common import Timed, check_options, let_text_through
from mjquad.errors import InputError, unknown
from mjquad.machine import core_count
from mjquad.physics.state import OK, Status
from mjquad.sim.batch import BatchSimulation, Reals
from mjquad.sim.compiled_task import compile_task
from mjquad.sim.engines import check_engine
from mjquad.sim.extensions import slices_of
from mjquad.sim.kane_batch import KaneBatch
from mjquad.sim.mujoco_batch import MujocoBatch
from mjquad.sim.true_state import TrueState, place_of
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.curriculum import reconfigured
from mjquad.tasks.mismatch import Deviations
from mjquad.tasks.seeds import check_seed
from mjquad.tasks.spec import MAX_CONTROL_STEPS, Task
from mjquad.tasks.termination import reason_of

MAX_ENVIRONMENTS = 500_000
MAX_DELAYED_ROWS = 10_000_000  # environments times the control steps of their longest delay
MAX_THREADS = 1024
_STATUS_NAMES = np.array([None, *(status.name.lower() for status in list(Status)[1:])], dtype=object)
DTYPES = ("float64", "float32")
Seeds = int | Sequence[int | None] | None


class BatchEnv(Timed, VectorEnv):
    """Environment i flies what a single environment does with seed `seed + i`: in float64, bit for bit.

    The step after an episode's last returns the next one's first observation, and ignores its action.
    `infos["status"]` names each ending, and `infos["reason"]` explains it.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}

    def __init__(self, simulation: BatchSimulation, seed: Seeds) -> None:
        self.simulation, self.task, self.num_envs = simulation, simulation.task, simulation.count
        self.observation_slices = slices_of(simulation.observation_shapes())
        size = max(each.stop for each in self.observation_slices.values())
        self.single_observation_space = spaces.observation_space(size, simulation.dtype)
        self.single_action_space = spaces.action_space(simulation.action_size)
        self._reasons: dict[int, str | None] = {}
        self._first_seeds: Integers | None = self._spread(check_seed(None) if seed is None else seed)

    # Gymnasium's batched boxes hold a bound for every element, which would cost more than a large batch itself.
    @functools.cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    @property
    def state(self) -> TrueState:
        """The true state and plant by name, each (num_envs, ...). It stays as it is when the batch moves on."""
        if self._first_seeds is not None:
            raise ResetNeeded("reset the environments before reading their state")
        return self.simulation.true_state()

    @property
    def drawn(self) -> dict[str, Reals]:
        """The value of each field with a range or a mismatch in each environment's episode, by dotted name."""
        drawn = {name: values[: self.num_envs].copy() for name, values in self.simulation.draws.drawn.items()}
        deviations = zip(Deviations._fields, self.simulation.fetch(place_of("deviations")).T, strict=True)
        return drawn | {
            f"mismatch.{name}": it for name, it in deviations if getattr(self.task.mismatch, name) or it.any()
        }

    def configure(self, changes: Overrides) -> None:
        """Gives numbers of the task new values or ranges, by dotted name, from each environment's next episode on."""
        task = reconfigured(self.task, changes)
        _check_count(task, self.num_envs)
        self.simulation.configure(task)
        self.task = task

    def _spread(self, seed: Seeds) -> Integers:
        """A seed for each environment, with −1 for None."""
        if seed is None:
            return np.full(self.num_envs, -1)
        if not isinstance(seed, Sequence | np.ndarray):
            return check_seed(seed) + np.arange(self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"there are {len(seed)} seeds for {self.num_envs} environments")
        return np.array([-1 if one is None else check_seed(one) for one in seed])

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Reals, dict[str, Any]]:
        """Starts new episodes: in all environments, or in those where `options["reset_mask"]` is true."""
        check_options(options, ["reset_mask"])
        seeds, chosen = self._spread(seed), np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        if chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask should have shape ({self.num_envs},); got {chosen.shape}")
        if self._first_seeds is not None:
            if not chosen.all():
                raise ResetNeeded("the first reset must be of every environment")
            spare = np.where(self._first_seeds < 0, self._spread(check_seed(None)), self._first_seeds)
            seeds, self._first_seeds = np.where(seeds < 0, spare, seeds), None
        super().reset(seed=int(seed) if isinstance(seed, numbers.Integral) else None)
        return self.simulation.restart(chosen, seeds), {}

    def step(self, actions: Any) -> tuple[Reals, Reals, Any, Any, dict[str, Any]]:
        if self._first_seeds is not None:
            raise ResetNeeded("reset the environments before stepping them")
        values = np.ascontiguousarray(actions, self.simulation.dtype)
        if not values.flags.writeable:
            values = values.copy()
        if values.shape != (shape := (self.num_envs, self.simulation.action_size)):
            raise InputError(f"actions should have shape {shape}; got {values.shape}")
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values).all(axis=1)))
            raise InputError(f"actions should be finite; that of environment {row} is {values[row].tolist()}")
        observations, rewards, statuses = self.simulation.step(values)
        return observations, rewards, statuses > OK, statuses == OK, self._endings(statuses) if statuses.any() else {}

    def _endings(self, statuses: Integers) -> dict[str, Any]:
        let_text_through()
        rows, names, reasons = statuses.nonzero()[0], np.empty(self.num_envs, object), np.empty(self.num_envs, object)
        names[rows] = _STATUS_NAMES[ended := statuses[rows]]
        kinds = (self.simulation.causes(rows) * len(Status) + ended).tolist()
        for kind in set(kinds) - self._reasons.keys():
            self._reasons[kind] = reason_of(self.task, Status(kind % len(Status)), kind // len(Status)) or None
        reasons[rows] = np.fromiter(map(self._reasons.get, kinds), object, len(kinds))
        return {"status": names, "_status": statuses > 0, "reason": reasons, "_reason": statuses > OK}

    def close_extras(self, **keywords: Any) -> None:
        self.simulation.close()


def load_batch(
    task: TaskLike,
    num_envs: int,
    engine: str = "mujoco",
    seed: Seeds = None,
    overrides: Overrides | None = None,
    threads: int | None = None,
    max_episode_steps: int | None = None,
    dtype: Any = "float64",
) -> BatchEnv:
    """`num_envs` environments of one task, each with its own seed, start, disturbances and plant.

    Args:
        task: a task's name, or a TOML file.
        num_envs: at most 500,000.
        engine: "mujoco", or "kane", which is about a hundred times faster and has no ground or slack cable.
        seed: that of the first environment, or one each, for a first `reset` that gives none.
        overrides: task fields to change, by dotted name.
        threads: all cores unless given.
        max_episode_steps: replaces the task's duration, in control steps.
        dtype: of the observations and rewards. With "float32" the Kane engine also computes in it, and is faster.
    """
    resolved = load_task(task, overrides)
    if max_episode_steps not in (None, resolved.steps):
        steps = _count("max_episode_steps", max_episode_steps, MAX_CONTROL_STEPS)
        resolved = load_task(resolved, {"duration": steps * resolved.dt})
    threads = _count("threads", core_count() if threads is None else threads, MAX_THREADS)
    check_engine(engine, resolved)
    kind = KaneBatch if engine == "kane" else MujocoBatch
    return BatchEnv(kind(resolved, _check_count(resolved, num_envs), threads, dtype_name(dtype)), seed)


def _check_count(task: Task, count: object) -> int:
    return _count("num_envs", count, min(MAX_ENVIRONMENTS, MAX_DELAYED_ROWS // max(compile_task(task).delay_rows, 1)))


def dtype_name(dtype: Any) -> str:
    """Of a name, or of a type of NumPy's, JAX's or torch's."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return name


def _count(name: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} = {value!r}: should be a whole number from 1 to {most:,}")
    return int(value)
