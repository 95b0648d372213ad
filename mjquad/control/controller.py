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
from mjquad.control.gains import GainsLike, resolve_gains
from mjquad.control.generators import GlobalGenerators
from mjquad.control.registry import load_baseline
from mjquad.control.user import check_rotor_commands, declared_gains, info_of
from mjquad.control.user_files import Imports, load_class
from mjquad.control.weights import Weights, resolve_aid, resolve_weights
from mjquad.errors import InputError, unknown
from mjquad.model.mixer import finite_numbers
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.spec import ACTION_MODES, Task

ControllerLike = str | Callable[..., Any]
Observe = Callable[[], Mapping[str, Floats]]


class Instance:
    """A controller in one episode. This one is compiled, so the flight loop calls it and Python has nothing to do.

    Attributes:
        gains, memory: the buffers of a compiled law.
        steps_at_once: the control steps that may be flown for each call of `output`.
    """

    steps_at_once = 2**62

    def __init__(self, gains: Floats, memory: Floats) -> None:
        self.gains, self.memory = gains, memory.copy()

    def output(self, observe: Observe) -> Floats:
        """What Python contributes to the next step: a user's output, in its own units."""
        return _NOTHING


_NOTHING = np.zeros(0)


@dataclasses.dataclass(frozen=True)
class Controller(abc.ABC):
    """A controller and its gains, for one task.

    Attributes:
        action: the mode of its output.
        tuning: how its gains were found; empty if they were not tuned.
        weights: a learned baseline's network.
        source: the `Baseline`, or the user's class.
    """

    name: str
    task: Task
    action: str
    declared: Mapping[str, Gain]
    gains: dict[str, Any]
    tuning: Mapping[str, Any]
    weights: Weights | None = None
    source: Any = None

    law = 0  # the address of a compiled law
    logged = dict[str, slice]()  # the parts of its memory that a run keeps
    learned = False  # whether it is trained, and not tuned
    hint = ""  # what may explain a crash

    def with_gains(self, gains: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, gains={**self.gains, **gains}, tuning={})

    def scope(self, generators: GlobalGenerators | None = None) -> contextlib.ExitStack:
        """The context in which to use its instances."""
        return contextlib.ExitStack()

    def dumps(self, value: object) -> bytes:
        """A pickle of something that holds this controller, which loads in another process."""
        return cloudpickle.dumps(value)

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
        return Instance(*self.buffers)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PythonController(Controller):
    """A user's class. `imports` holds the modules beside its file."""

    source: Callable[..., Any]
    imports: Imports | None

    @property
    def hint(self) -> str:  # type: ignore[override]
        if hasattr(self.source, "action") or self.task.action:
            return ""
        return f"{self.name} sets no action, so its output was taken for rotor commands in [-1, 1]."

    def scope(self, generators: GlobalGenerators | None = None) -> contextlib.ExitStack:
        stack = contextlib.ExitStack()
        for context in (self.imports, generators):
            if context:
                stack.enter_context(context)
        return stack

    def dumps(self, value: object) -> bytes:
        return self.imports.dumps(value) if self.imports else cloudpickle.dumps(value)

    def instance(self, generators: GlobalGenerators | None = None) -> Instance:
        changed = {name: value for name, value in self.gains.items() if value != self.declared[name].default}
        build = functools.partial(self.source, info_of(self.task), **changed)
        with self.scope():
            built = generators.begin(build) if generators else build()
        if not callable(built):
            raise InputError(f"{self.name} has no __call__(self, observation) method")
        if getattr(built, "action", self.action) != self.action:
            raise InputError(
                f"{self.name}: set action = {built.action!r} on the class that is passed, not on its instances"
            )
        return _PythonInstance(self, built)


class _PythonInstance(Instance):
    steps_at_once = 1

    def __init__(self, controller: PythonController, built: Callable[..., Any]) -> None:
        super().__init__(_NOTHING, _NOTHING)
        self._controller, self._built, self._in_doubt = controller, built, bool(controller.hint)
        self._size, self._what = controller.task.action_size(controller.action), f"the output of {controller.name}"

    def output(self, observe: Observe) -> Floats:
        returned = self._built(observe())
        if self._in_doubt:
            self._in_doubt = False
            check_rotor_commands(self._controller.name, returned, GRAVITY * self._controller.task.mass)
        return finite_numbers(returned, self._size, self._what)


def load_controller(controller: ControllerLike | Controller, task: Task, gains: GainsLike = None) -> Controller:
    """`controller` is a baseline's name, "file.py:Class" or a class."""
    if isinstance(controller, Controller):
        return controller
    if isinstance(controller, os.PathLike):
        controller = os.fspath(controller)
    if isinstance(controller, str) and ":" not in controller and not controller.endswith(".py"):
        return baseline_controller(controller.lower(), task, gains)
    source, imports = load_class(controller) if isinstance(controller, str) else (controller, None)
    if not callable(source) or not hasattr(source, "__name__"):
        raise InputError(f"controller = {controller!r}: give a baseline's name, file.py:Class, or a class itself")
    name, action = source.__name__, getattr(source, "action", task.action or "rotors")
    if action not in ACTION_MODES:
        raise InputError(f"{name}.action: {unknown('action mode', action, ACTION_MODES)}")
    declared = declared_gains(source)
    chosen = resolve_gains(name, declared, task, gains, shipped=False)
    return PythonController(name, task, action, declared, chosen.gains, chosen.tuning, source=source, imports=imports)


def baseline_controller(name: str, task: Task, gains: GainsLike = None) -> CompiledController:
    """The baseline of this name."""
    source, weights, named = load_baseline(name), None, isinstance(gains, str | os.PathLike)
    if refusal := (source.learned.refusal if source.learned and named else source.refusal)(task):
        raise InputError(f"{name} cannot fly {task.name}: {refusal}")
    if source.learned:
        changes = gains if isinstance(gains, Mapping) else None
        return learned_controller(resolve_weights(name, source.learned, task, gains), task, changes)
    if source.aided:
        weights, gains = resolve_aid(name, source.aided, task, gains)
    chosen = resolve_gains(name, source.declared, task, gains, shipped=True)
    return CompiledController(
        name, task, source.action, source.declared, chosen.gains, chosen.tuning, weights, source=source
    )


def learned_controller(weights: Weights, task: Task, changes: Mapping[str, Any] | None = None) -> CompiledController:
    """The baseline that `weights` are for, with any `changes` to the gains that they carry."""
    name, source = weights.controller, load_baseline(weights.controller)
    gains = resolve_gains(name, source.declared, task, {**weights.gains, **(changes or {})}, shipped=False).gains
    tuning = {} if changes else weights.tuning
    return CompiledController(name, task, weights.action, source.declared, gains, tuning, weights, source=source)


def default_controller(task: Task) -> str:
    """The baseline that commands fly when none is named."""
    if task.reference.tracks == "attitude":
        return "adrc"
    return "swing_adam" if task.payload else "pid"
