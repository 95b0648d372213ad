"""Users' own controllers: plain Python classes, given directly or as file.py:Class."""

import dataclasses
import functools
import hashlib
import inspect
import random
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.baselines.baseline import Gain
from mjquad.errors import InputError, unknown
from mjquad.model.mixer import Mixer
from mjquad.model.vehicle import Payload, Vehicle
from mjquad.tasks.references import Path as ReferencePath
from mjquad.tasks.spec import Task

_MODULE_PREFIX = "mjquad_user_"
_MAX_SOURCE_BYTES = 10_000_000


@dataclasses.dataclass(frozen=True)
class Info:
    """What a user's controller is built from. It is the nominal plant, never the true one.

    Attributes:
        dt: the control period, s.
        reference: `reference(t)` gives position, velocity, acceleration, jerk, snap, attitude and yaw.
        mixer: `mixer(wrench)` gives four rotor commands.
        tracks: the task's `reference.tracks`, such as "payload" or "attitude". The target is always the vehicle's.
    """

    vehicle: Vehicle
    payload: Payload | None
    dt: float
    reference: ReferencePath
    mixer: Mixer
    tracks: str


def info_of(task: Task) -> Info:
    return Info(task.vehicle, task.payload, task.dt, task.path, Mixer(task.vehicle.rotors), task.reference.tracks)


def load_class(text: str) -> Callable[..., Any]:
    """The class that `file.py:Class` names, from the file as it is now."""
    file, colon, name = text.rpartition(":")
    if not colon or not name.isidentifier():
        raise InputError(f"controller = {text!r}: name the class too, as in {text.rstrip(':')}:MyController")
    path = Path(file).expanduser()
    module = _run_module(files.read_text(path, _MAX_SOURCE_BYTES), path.resolve())
    if not callable(getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise InputError(f"{path}: {unknown('class', name, own)}")
    return getattr(module, name)


@functools.cache
def _run_module(source: str, path: Path) -> types.ModuleType:
    """From source, as a bytecode file can outlive a quick edit. The file may import its neighbours."""
    module = types.ModuleType(_MODULE_PREFIX + hashlib.sha256(f"{path}{source}".encode()).hexdigest()[:16])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        code = compile(source, path, "exec")
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    exec(code, vars(module))
    return module


def _is_number(value: object) -> bool:
    """One that a gains file can hold."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= 1e9


def declared_gains(factory: Callable[..., Any]) -> dict[str, Gain]:
    """A class's gains are its constructor's numeric keyword arguments; `gain_ranges` says which to tune, and where."""
    name, ranges = factory.__name__, getattr(factory, "gain_ranges", {})
    signature = inspect.signature(factory)
    try:
        signature.bind("info")
    except TypeError:
        raise InputError(f"{name} must be built as {name}(info), and its constructor takes {signature}") from None
    defaults = {
        key: parameter.default
        for key, parameter in list(signature.parameters.items())[1:]
        if all(map(_is_number, parameter.default if type(parameter.default) is tuple else [parameter.default]))
        and parameter.default != ()
    }
    for key, bounds in ranges.items():
        if key not in defaults:
            raise InputError(f"{name}.gain_ranges: {unknown('numeric keyword argument', key, defaults)}")
        numbers = isinstance(bounds, tuple | list) and all(map(_is_number, bounds))
        if not (numbers and len(bounds) == 2 and bounds[0] < bounds[1]):
            raise InputError(f"{name}.gain_ranges[{key!r}] = {bounds!r}: should be (low, high), with low below high")
    return {key: Gain(default, *ranges.get(key, ())) for key, default in defaults.items()}


def seed_libraries(seed: int) -> None:
    """So that a controller that draws from a global generator flies the same in any worker, and under `mjquad run`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def blame(error: BaseException) -> str | None:
    """Where in a user's file `error` arose, in one line; None if no such file was running."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame, line) for frame, line in frames if frame.f_globals.get("__name__", "").startswith(_MODULE_PREFIX)]
    if not places:
        return None
    frame, line = places[-1]
    return f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}: {type(error).__name__}: {error}"
