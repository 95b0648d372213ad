"""A baseline or a user's class, with its gains chosen, ready to fly one task."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.gains import GainsLike, resolve_gains
from mjquad.control.registry import load_baseline
from mjquad.control.user import check_rotor_commands, declared_gains, info_of
from mjquad.control.user_files import Imports, load_class
from mjquad.control.weights import Weights, resolve_aid, resolve_weights
from mjquad.errors import InputError, unknown
from mjquad.model.mixer import four_numbers
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.spec import ACTION_MODES, Task

ControllerLike = str | Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Controller:
    """A controller and its gains, for one task.

    Attributes:
        source: a compiled `Baseline`, or the user's class.
        action: the level of its output.
        tuning: how its gains were found; empty if they were not tuned.
        weights: a learned baseline's network.
        imports: the modules beside a user's file.
    """

    name: str
    task: Task
    source: Baseline | Callable[..., Any]
    action: str
    declared: Mapping[str, Gain]
    gains: dict[str, Any]
    tuning: Mapping[str, Any]
    weights: Weights | None = None
    imports: Imports | None = None

    @property
    def scope(self) -> contextlib.AbstractContextManager[None]:
        """The context in which to build and call a user's controller."""
        return self.imports or contextlib.nullcontext()

    @property
    def assumes_rotors(self) -> bool:
        """Whether its output is taken for rotor commands only because nothing says otherwise."""
        return not hasattr(self.source, "action") and self.task.action is None

    def with_gains(self, gains: Mapping[str, Any]) -> "Controller":
        return dataclasses.replace(self, gains={**self.gains, **gains}, tuning={})

    @functools.cached_property
    def buffers(self) -> tuple[Floats, Floats]:
        """A baseline's gains with any weights, and its memory as an episode starts, which an episode must copy."""
        if not isinstance(self.source, Baseline):
            return np.zeros(1), np.zeros(1)
        gains, memory = self.source.gains(**self.gains), self.source.memory()
        if self.source.prepare:
            self.source.prepare(gains, memory, self.task)
        return np.append(gains.buffer, self.weights.buffer) if self.weights else gains.buffer, memory.buffer

    def instance(self) -> Callable[[Mapping[str, Floats]], Any] | None:
        """A user's controller, new for an episode; None for a baseline."""
        if isinstance(self.source, Baseline):
            return None
        changed = {name: value for name, value in self.gains.items() if value != self.declared[name].default}
        instance = self.source(info_of(self.task), **changed)
        if not callable(instance):
            raise InputError(f"{self.name} has no __call__(self, observation) method")
        if getattr(instance, "action", self.action) != self.action:
            raise InputError(
                f"{self.name}: set action = {instance.action!r} on the class that is passed, not on its instances"
            )
        return instance

    def output_of(self, returned: Any, first: bool) -> Floats:
        """What a user's controller returned, as four finite numbers. `first` marks an episode's first call."""
        output = four_numbers(returned, f"the output of {self.name}")
        if first and self.assumes_rotors:
            check_rotor_commands(self.name, output, GRAVITY * self.task.mass)
        return output


def load_controller(controller: ControllerLike | Controller, task: Task, gains: GainsLike = None) -> Controller:
    """`controller` is a baseline's name, "file.py:Class" or a class."""
    if isinstance(controller, Controller):
        return controller
    source: Baseline | Callable[..., Any]
    weights = imports = None
    if isinstance(controller, os.PathLike):
        controller = os.fspath(controller)
    if isinstance(controller, str) and ":" not in controller and not controller.endswith(".py"):
        name = controller.lower()
        source = load_baseline(name)
        named = isinstance(gains, str | os.PathLike)
        if refusal := (source.learned.refusal if source.learned and named else source.refusal)(task):
            raise InputError(f"{name} cannot fly {task.name}: {refusal}")
        if source.learned:
            changes = gains if isinstance(gains, Mapping) else None
            return learned_controller(resolve_weights(name, source.learned, task, gains), task, changes)
        if source.aided:
            weights, gains = resolve_aid(name, source.aided, task, gains)
        action, declared = source.action, source.declared
    else:
        source, imports = load_class(controller) if isinstance(controller, str) else (controller, None)
        if not callable(source) or not hasattr(source, "__name__"):
            raise InputError(f"controller = {controller!r}: give a baseline's name, file.py:Class, or a class itself")
        name, action = source.__name__, getattr(source, "action", task.action or "rotors")
        if action not in ACTION_MODES:
            raise InputError(f"{name}.action: {unknown('action level', action, ACTION_MODES)}")
        declared = declared_gains(source)
    chosen = resolve_gains(name, declared, task, gains, shipped=isinstance(source, Baseline))
    return Controller(name, task, source, action, declared, chosen.gains, chosen.tuning, weights, imports)


def learned_controller(weights: Weights, task: Task, changes: Mapping[str, Any] | None = None) -> Controller:
    """The baseline that `weights` are for, with any `changes` to the gains that they carry."""
    name, source = weights.controller, load_baseline(weights.controller)
    gains = resolve_gains(name, source.declared, task, {**weights.gains, **(changes or {})}, shipped=False).gains
    tuning = {} if changes else weights.tuning
    return Controller(name, task, source, weights.action, source.declared, gains, tuning, weights)


def default_controller(task: Task) -> str:
    """The baseline that commands fly when none is named."""
    if task.reference.tracks == "attitude":
        return "adrc"
    return "swing_adam" if task.payload else "pid"
