"""The one protocol that baselines and users' classes fly under: a `Controller` for a task, and an `Instance` of it."""

import abc
import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any, Self

import cloudpickle
import numpy as np

from mjquad.compiled.records import Floats
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.gains import GainsLike, completed, gains_text, resolve_gains, split_gains
from mjquad.control.logbook import Logbook
from mjquad.control.registry import load_baseline
from mjquad.control.user import check_rotor_commands, declared_gains, info_of
from mjquad.control.weights import Weights, resolve_aid, resolve_weights
from mjquad.errors import InputError, unknown
from mjquad.generators import GlobalGenerators
from mjquad.model.mixer import finite_numbers
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.action_modes import ACTION_MODES, InnerLoop
from mjquad.tasks.preview import preview_steps
from mjquad.tasks.spec import Task
from mjquad.user_files import Imports, load_definition

ControllerLike = str | Callable[..., Any]
Observe = Callable[[], Mapping[str, Floats]]


class Instance:
    """A controller in one episode. This one is compiled, so the flight loop calls it and Python has nothing to do.

    Attributes:
        action: the mode of its output.
        gains, memory: the buffers of a compiled law.
        inner_loop: the settings of the inner loops, if it has its own.
        steps_at_once: the control steps that may be flown for each call of `output`.
        hint: what may explain a crash.
    """

    steps_at_once, hint = 2**62, ""
    inner_loop: InnerLoop | None = None

    def __init__(self, action: str, gains: Floats, memory: Floats, logbook: Logbook | None = None) -> None:
        self.action, self.gains, self.memory, self.logbook = action, gains, memory.copy(), logbook or Logbook()

    def output(self, observe: Observe) -> Floats:
        """What Python contributes to the next step: a user's output, in its own units."""
        return _NOTHING

    def close(self) -> None:
        """Ends its episode. Later calls do nothing."""


_NOTHING = np.zeros(0)


@dataclasses.dataclass(frozen=True)
class Controller(abc.ABC):
    """A controller and its gains, for one task.

    Attributes:
        action: the mode of its output.
        tuning: how its gains were found; empty if they were not tuned.
        weights: a learned baseline's network.
        source: the `Baseline`, or the user's class.
        imports: the modules beside the file of a user's class.
    """

    name: str
    task: Task
    action: str
    declared: Mapping[str, Gain]
    gains: dict[str, Any]
    tuning: Mapping[str, Any]
    weights: Weights | None = None
    source: Any = None
    imports: Imports | None = None

    law = 0  # the address of a compiled law
    logged = dict[str, slice]()  # the parts of its memory that a run keeps
    learned = False  # whether it is trained, and not tuned

    def with_gains(self, gains: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, gains={**self.gains, **gains}, tuning={})

    def for_task(self, task: Task) -> Self:
        """For one episode of its task, which has drawn its ranges."""
        return self if task is self.task else dataclasses.replace(self, task=task)

    def scope(self, generators: GlobalGenerators | None = None) -> contextlib.ExitStack:
        """The context in which to use its instances. Users' code, a hook's too, draws from `generators` in it."""
        stack = contextlib.ExitStack()
        for context in (self.imports, generators if self.task.hooks or not self.law else None):
            if context:
                stack.enter_context(context)
        return stack

    def dumps(self, value: object) -> bytes:
        """A pickle of something that holds this controller, which loads in another process."""
        return (self.imports or cloudpickle).dumps(value)

    @abc.abstractmethod
    def instance(self, generators: GlobalGenerators | None = None) -> Instance:
        """A new one, for an episode. A user's class draws from `generators`, or else from the global ones."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class CompiledController(Controller):
    """A baseline."""

    source: Baseline

    law = property(lambda self: self.source.address)
    logged = property(lambda self: {name: self.source.memory.fields[name].span for name in self.source.logged})
    learned = property(lambda self: self.source.learned is not None)

    @functools.cached_property
    def buffers(self) -> tuple[Floats, Floats]:
        """Its gains with any weights, and its memory as an episode starts."""
        gains, memory = self.source.gains(**self.gains), self.source.memory()
        if self.source.prepare:
            self.source.prepare(gains, memory, self.task)
        return np.append(gains.buffer, self.weights.buffer) if self.weights else gains.buffer, memory.buffer

    def instance(self, generators: GlobalGenerators | None = None) -> Instance:
        return Instance(self.action, *self.buffers)

    @functools.cached_property
    def preview_rows(self) -> int:
        """How many rows of the preview its law reads."""
        seconds = self.source.lookahead(self.source.gains(self.buffers[0]))
        return int(min(max(seconds, 0.0) / self.task.dt + 2, preview_steps(self.task.dt)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PythonController(Controller):
    """A user's class. Its `action` is the class's own, which an instance may replace."""

    source: Callable[..., Any]

    def instance(self, generators: GlobalGenerators | None = None) -> Instance:
        changed = {name: value for name, value in self.gains.items() if value != self.declared[name].default}
        info = info_of(self.task)
        build = functools.partial(self.source, info, **changed)
        with self.scope():
            built = generators.begin(build) if generators else build()
        if not callable(built):
            raise InputError(f"{self.name} has no __call__(self, observation) method")
        return _PythonInstance(self, built, info.log)


class _PythonInstance(Instance):
    steps_at_once = 1

    def __init__(self, controller: PythonController, built: Callable[..., Any], logbook: Logbook) -> None:
        name, task = controller.name, controller.task
        super().__init__(_action_of(name, built, controller.action), _NOTHING, _NOTHING, logbook)
        if not (hasattr(built, "action") or hasattr(controller.source, "action") or task.action):
            self.hint = f"{name} sets no action, so its output was taken for rotor commands in [-1, 1]."
        if isinstance(own := getattr(built, "inner_loop", None), Mapping):
            self.inner_loop = InnerLoop.parse(dict(task.inner_loop) | dict(own), f"{name}.inner_loop", True)
        self._built, self._close, self._in_doubt = built, getattr(built, "close", None), bool(self.hint)
        self._name, self._weight = name, GRAVITY * task.mass
        self._size, self._what = task.action_size(self.action), f"the output of {name}"

    def output(self, observe: Observe) -> Floats:
        self.logbook.step += 1
        returned = self._built(observe())
        if self._in_doubt:
            self._in_doubt = False
            check_rotor_commands(self._name, returned, self._weight)
        return finite_numbers(returned, self._size, self._what)

    def close(self) -> None:
        close, self._close = self._close, None
        if callable(close):
            close()


def _action_of(name: str, owner: object, default: str) -> str:
    action = getattr(owner, "action", default)
    if isinstance(action, property):  # which only an instance can answer
        return default
    if not isinstance(action, str) or action not in ACTION_MODES:
        raise InputError(f"{name}.action: {unknown('action mode', action, ACTION_MODES)}")
    return action


def load_controller(controller: ControllerLike | Controller, task: Task, gains: GainsLike = None) -> Controller:
    """`controller` is a baseline's name, "file.py:Class" or a class."""
    if isinstance(controller, Controller):
        return controller
    if isinstance(controller, os.PathLike):
        controller = os.fspath(controller)
    if isinstance(controller, str) and ":" not in controller and not controller.endswith(".py"):
        if "@" in controller:
            raise InputError(
                f"controller = {controller!r}: here, give its gains as gains={controller.partition('@')[2]}"
            )
        return baseline_controller(controller.lower(), task, gains)
    source, imports = load_definition(controller) if isinstance(controller, str) else (controller, None)
    if not callable(source) or not hasattr(source, "__name__"):
        raise InputError(f"controller = {controller!r}: give a baseline's name, file.py:Class, or a class itself")
    name = source.__name__
    action, declared = _action_of(name, source, task.action or "rotors"), declared_gains(source)
    chosen = resolve_gains(name, declared, task, gains, shipped=False)
    return PythonController(name, task, action, declared, chosen.gains, chosen.tuning, source=source, imports=imports)


def baseline_controller(name: str, task: Task, gains: GainsLike = None) -> CompiledController:
    """The baseline of this name."""
    source, weights, (gains, changes) = load_baseline(name), None, split_gains(gains)
    if refusal := (source.learned.refusal if source.learned and gains else source.refusal)(task):
        raise InputError(f"{name} cannot fly {task.name}: {refusal}")
    if source.learned:
        return learned_controller(resolve_weights(name, source.learned, task, gains), task, changes)
    if source.aided:
        weights, gains = resolve_aid(name, source.aided, task, gains)
    if changes:
        gains = {**(gains or {}), **changes} if isinstance(gains, Mapping | None) else gains_text(gains, changes)
    chosen = resolve_gains(name, source.declared, task, gains, shipped=True)
    return CompiledController(
        name, task, source.action, source.declared, chosen.gains, chosen.tuning, weights, source=source
    )


def learned_controller(weights: Weights, task: Task, changes: Mapping[str, Any] | None = None) -> CompiledController:
    """The baseline that `weights` are for, with any `changes` to the gains that they carry."""
    name, source = weights.controller, load_baseline(weights.controller)
    stored = completed(weights.gains, source.declared)
    gains = resolve_gains(name, source.declared, task, stored | dict(changes or {}), shipped=False).gains
    tuning = {} if changes else weights.tuning
    return CompiledController(name, task, weights.action, source.declared, gains, tuning, weights, source=source)


def default_controller(task: Task) -> str:
    """The baseline that commands fly when none is named."""
    if task.reference.tracks == "attitude":
        return "adrc"
    return "swing_adam" if task.payload else "pid"
