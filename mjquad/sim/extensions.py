"""What Python adds around the compiled step: users' hooks, raw sensors, and the further observations.

The same code serves one episode and a batch. Arrays have the batch's axis in front, if there is one.
"""

import abc
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.physics.state import DIVERGED, FLYING, OK
from mjquad.sim.compiled_task import CompiledTask
from mjquad.sim.raw_sensors import RawSensors
from mjquad.sim.true_state import Place, TrueState, place_of
from mjquad.tasks.aiding import Readings
from mjquad.tasks.hooks import LOADS, Hooks
from mjquad.tasks.observation import ObservationOptions
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

Shapes = dict[str, tuple[int, ...]]
ADDED = {name: place_of("added", name) for name in LOADS}
REWARD = place_of("reward")
_NAMES = ("target_preview", "last_action", "history")


def remembered(options: ObservationOptions, past: Any, flat: Any, action: Any, xp: Any = np) -> Any:
    """The present observation and the `history` before it, (..., 1 + history, size). A `past` of None starts it."""
    now = (xp.concatenate([flat, action], -1) if options.last_action else flat)[..., np.newaxis, :]
    return xp.repeat(now, 1 + options.history, -2) if past is None else xp.concatenate([now, past[..., :-1, :]], -2)


def further(options: ObservationOptions, preview: Any, action: Any, past: Any) -> dict[str, Any]:
    """Those of the further observations that the options ask for."""
    wanted = options.preview, options.last_action, options.history
    values = preview, action, past[..., 1:, :] if options.history else None
    return {name: value for name, value, is_wanted in zip(_NAMES, values, wanted, strict=True) if is_wanted}


def end_to_end(flat: Any, extras: Mapping[str, Any], xp: Any = np) -> Any:
    """A flat observation with the further ones after it."""
    parts = [xp.reshape(xp.asarray(value, flat.dtype), (*flat.shape[:-1], -1)) for value in extras.values()]
    return xp.concatenate([flat, *parts], -1) if parts else flat


def slices_of(shapes: Shapes) -> dict[str, slice]:
    """Where each named observation lies in the flat one."""
    ends = np.cumsum([0, *map(math.prod, shapes.values())]).tolist()
    return dict(zip(shapes, map(slice, ends, ends[1:]), strict=False))


def observed_shapes(hooks: Hooks, state: TrueState, batch: tuple[int, ...]) -> Shapes:
    """Of what `hooks.observe` returns. A batch is tried at another size, so that no other axis passes for its own."""
    rows = np.zeros([7 if count != 7 else 11 for count in batch], int)
    returned = hooks.call("observe", {name: values[rows] for name, values in state.items()} if batch else state)
    if not isinstance(returned, Mapping) or not all(isinstance(name, str) for name in returned):
        raise hooks.refusal("observe", f"{returned!r:.80}; it should return a dict of arrays, by name")
    for name in returned.keys() & {*Observation.fields, *Readings.fields, *_NAMES, "observations"}:
        raise hooks.refusal("observe", f"{name!r}, which is the name of another observation")
    for name in (name for name, value in returned.items() if np.shape(value)[: len(batch)] != rows.shape):
        raise hooks.refusal("observe", f"{name!r} without the batch's axis; give it a row for each environment")
    return {name: np.shape(value)[len(batch) :] for name, value in returned.items()}


class Extensible(abc.ABC):
    """Episodes, whose owner calls `add_loads` before a step, and `judge` and `observe` after it.

    Attributes:
        shape: () for one episode, or (count,).
        raw: the raw sensors and the filter, if the task has any.
        extras: the further observations, by name.
        observed: the shapes of those from `hooks.observe`.
    """

    task: Task
    compiled: CompiledTask
    shape: tuple[int, ...]

    def __init__(self, task: Task, count: int = 1) -> None:
        self.raw = RawSensors(task, count) if task.raw_sensors else None
        (hooks := task.hooks).check_loaded()
        self.load_hooks = [name for name in LOADS if getattr(hooks, name)]
        self.judges, self.observes = (
            bool(hooks.reward or hooks.terminate),
            bool(hooks.observe or task.observation or (self.raw and self.raw.places)),
        )
        self.extras, self.past, self.observed = dict[str, Any](), np.zeros(0), Shapes()

    @abc.abstractmethod
    def true_state(self) -> TrueState:
        """The truth now."""

    @abc.abstractmethod
    def current_statuses(self) -> Any:
        """Each episode's `Status`."""

    @abc.abstractmethod
    def store(self, place: Place, values: Floats) -> None:
        """Writes a field of every episode."""

    @abc.abstractmethod
    def crash(self, chosen: Any) -> None:
        """Ends these episodes, for `hooks.terminate`."""

    @abc.abstractmethod
    def preview(self) -> Floats:
        """The target positions that the observation looks ahead to, (..., count, 3)."""

    @abc.abstractmethod
    def probe(self) -> None:
        """Starts episodes that nobody sees, so that the further observations show their shapes."""

    def _returned(self, name: str, state: TrueState, shape: tuple[int, ...], live: Any) -> Floats:
        """Only a hook that does not read the state may leave the batch's axis out. Another would mix environments."""
        hooks, reads = self.task.hooks, state.reads
        value = hooks.call(name, state)
        constant = state.reads == reads and np.ndim(value) == len(shape)
        return hooks.checked(name, value, () if constant else self.shape, shape, live)

    def add_loads(self) -> None:
        """Sets the loads that hooks add over the next step."""
        state, live = self.true_state(), self.current_statuses() == FLYING
        for name in self.load_hooks:
            self.store(ADDED[name], self._returned(name, state, (3,), live))

    def review(self) -> None:  # noqa: B027
        """Where a subclass that `judges` may change the task's own reward and ending."""

    def judge(self, stepped: Any) -> None:
        """Lets hooks end and reward the episodes that have `stepped`. A diverged one is past judging."""
        if self.task.hooks.terminate:
            live = stepped & (self.current_statuses() <= OK)
            self.crash(live & (self._returned("terminate", self.true_state(), (), live) != 0))
        self.review()
        if self.task.hooks.reward:
            live = stepped & (self.current_statuses() != DIVERGED)
            self.store(REWARD, np.where(live, self._returned("reward", self.true_state(), (), live), 0.0))

    def observe(self, flat: Any, fresh: Any, stepped: bool) -> None:
        """Sets `extras` for the sensors' `flat` observation. The `fresh` episodes have just begun."""
        options, hooks, state = self.task.observation, self.task.hooks, self.true_state()
        action = state["action"] if options.last_action else flat[..., :0]
        if options.history:
            if stepped or not self.past.size:
                self.past = remembered(options, self.past if stepped else None, flat, action)
            if np.any(fresh):
                self.past[fresh] = remembered(options, None, flat[fresh], action[fresh])
        self.extras = self.raw.readings(slice(None) if self.shape else 0) if self.raw else {}
        self.extras |= further(options, self.preview() if options.preview else None, action, self.past)
        if hooks.observe:
            returned, live = hooks.call("observe", state), self.current_statuses() != DIVERGED
            self.observed = self.observed or observed_shapes(hooks, state, self.shape)
            if not isinstance(returned, Mapping) or returned.keys() != self.observed.keys():
                raise hooks.refusal("observe", f"{returned!r:.60}, after a dict of {', '.join(self.observed)}")
            for name, shape in self.observed.items():
                self.extras[name] = hooks.checked(f"observe[{name!r}]", returned[name], self.shape, shape, live)

    def observation_shapes(self) -> Shapes:
        """Of one episode's observations, in the order of the flat one."""
        if self.observes and not self.extras:
            self.probe()
        sensed = self.compiled.named(np.zeros(self.compiled.flat_index.max() + 1))
        extras = {name: np.shape(values)[len(self.shape) :] for name, values in self.extras.items()}
        return {name: values.shape for name, values in sensed.items()} | extras
