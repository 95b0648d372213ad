"""Users' own controllers: what a plain Python class is given, and what it declares."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mjquad.control.baseline import Gain, Wholeness
from mjquad.control.logbook import Logbook
from mjquad.errors import InputError, unknown
from mjquad.model.mixer import Mixer, finite_numbers
from mjquad.model.vehicle import Payload, Vehicle
from mjquad.tasks.references import Path as ReferencePath
from mjquad.tasks.spec import Task

_PLAINLY_OVER = 1.5  # for a rotor command


@dataclasses.dataclass(frozen=True)
class Info:
    """What a user's controller is built from. It is the nominal plant, never the true one.

    Attributes:
        dt: the control period, s.
        reference: `reference(t)` gives position, velocity, acceleration, jerk, snap, attitude and yaw.
        mixer: `mixer(wrench)` gives a command for each rotor.
        tracks: the task's `reference.tracks`, such as "payload" or "attitude". The target is always the vehicle's.
        log: `log(name, value)` adds the signal "controller.NAME" to the run.
    """

    vehicle: Vehicle
    payload: Payload | None
    dt: float
    reference: ReferencePath
    mixer: Mixer
    tracks: str
    log: Logbook = dataclasses.field(default_factory=Logbook, repr=False, compare=False)
    _task: Task | None = dataclasses.field(default=None, repr=False, compare=False)  # for `mjquad.baseline`


def info_of(task: Task) -> Info:
    """What a user's class is told of a task."""
    told = task.vehicle, task.payload, task.dt, task.path, Mixer(task.vehicle), task.reference.tracks
    return Info(*told, Logbook(task.steps), _without_secrets(task))


_SECRETS = "disturbances wind rotor_fault change sensors estimator mismatch hooks command_delay".split()  # noqa: SIM905


@functools.lru_cache(maxsize=16)
def _without_secrets(task: Task) -> Task:
    return task.with_values({name: Task.model_fields[name].default for name in _SECRETS})


def _is_number(value: object) -> bool:
    """One that a gains file can hold."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= 1e9


def declared_gains(factory: Callable[..., Any]) -> dict[str, Gain]:
    """A class's gains are its constructor's keyword arguments; `gain_ranges` says which numbers to tune, and where."""
    name, ranges = factory.__name__, getattr(factory, "gain_ranges", {})
    signature = inspect.signature(factory)
    try:
        signature.bind("info")
    except TypeError:
        raise InputError(f"{name} must be built as {name}(info), and its constructor takes {signature}") from None
    parameters = dict(list(signature.parameters.items())[1:])
    numeric = {key: it.default for key, it in parameters.items() if _is_numeric(it.default)}
    for key, bounds in ranges.items():
        if key not in numeric:
            raise InputError(f"{name}.gain_ranges: {unknown('numeric keyword argument', key, numeric)}")
        numbers = isinstance(bounds, tuple | list) and all(map(_is_number, bounds))
        if not (numbers and len(bounds) == 2 and bounds[0] < bounds[1]):
            raise InputError(f"{name}.gain_ranges[{key!r}] = {bounds!r}: should be (low, high), with low below high")
    return {
        key: Gain(it.default, *ranges.get(key, ()))._replace(whole=_wholeness(it, ranges.get(key, ())))
        for key, it in parameters.items()
        if key in numeric or isinstance(it.default, bool | str)
    }


def _is_numeric(default: object) -> bool:
    return default != () and all(map(_is_number, default)) if type(default) is tuple else _is_number(default)


def _wholeness(parameter: inspect.Parameter, bounds: Sequence[float]) -> Wholeness:
    """An annotation decides. Without one, `kp=4` may stand for 4.0, so it is whole only where its range is too."""
    annotation = getattr(parameter.annotation, "__name__", parameter.annotation)
    if type(parameter.default) is not int or annotation == "float":
        return None
    return "always" if annotation == "int" else "in tuning" if all(end == int(end) for end in bounds) else None


def check_rotor_commands(name: str, returned: Any, weight: float) -> None:
    """Refuses the first output of a class that sets no `action`, if it is plainly not rotor commands.

    Args:
        weight: of the vehicle and its payload, N.
    """
    output = finite_numbers(
        returned, max(np.size(returned), 4) if np.ndim(returned) == 1 else 4, f"the output of {name}"
    )
    first, others = output[0], float(np.abs(output[1:]).sum())
    is_wrench = (first > _PLAINLY_OVER and others < first) or (0.5 < first / weight < 3 and others < 0.05 * first)
    if is_wrench or output.min() > _PLAINLY_OVER:
        raise InputError(
            f"{name} sets no action, so it should return rotor commands in [-1, 1], and it returned"
            f" {np.round(output, 3).tolist()}; set action = 'wrench' (N and N·m), 'body_rates' or 'rotors' in the class"
        )
