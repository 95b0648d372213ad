"""Users' functions that add to a task. They are NumPy functions, called from Python once for each control step."""

import functools
import hashlib
import math
import pickle
import uuid
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import cloudpickle
import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from mjquad.errors import BadOutput, InputError, unknown
from mjquad.model.spec import Spec, means_none
from mjquad.user_files import Imports, load_definition

LOADS = ("force", "payload_force", "torque", "wind")


class Hook:
    """A function and its name. One that was read from a saved run has only the name, and nothing imports that.

    Two loads of a file give unequal hooks, as nothing can tell that they act alike.
    """

    def __init__(self, name: str, function: Callable[..., Any] | None = None, imports: Imports | None = None) -> None:
        self.name, self.function, self._imports = name, function, imports
        self.token = uuid.uuid4().hex if function else name

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Hook({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hook) and self.token == other.token

    def __hash__(self) -> int:
        return hash(self.token)

    def __deepcopy__(self, memo: Any) -> "Hook":
        return self

    @functools.cached_property
    def _pickled(self) -> bytes:
        """The code goes by value, so a worker or a cluster needs no file."""
        return (self._imports or cloudpickle).dumps(self.function)

    @property
    def digest(self) -> str:
        """Of its file, or of its name if it was given as a function."""
        return self._imports.digest if self._imports else hashlib.sha256(self.name.encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.name, self.token, self._pickled)


@functools.lru_cache(maxsize=64)
def _unpickled(name: str, token: str, function: bytes) -> Hook:
    hook = Hook(name, pickle.loads(function))
    hook.token, hook._pickled = token, function
    return hook


def _named(value: Any) -> Hook | None:
    return None if means_none(value) else value if isinstance(value, Hook) else Hook(str(value))


Slot = Annotated[Any, BeforeValidator(_named), PlainSerializer(lambda hook: hook and hook.name)]


class Hooks(Spec):
    """Each is a `Hook` or None. docs/hooks.md says what each is given and returns."""

    force: Slot = None
    payload_force: Slot = None
    torque: Slot = None
    wind: Slot = None
    reward: Slot = None
    terminate: Slot = None
    observe: Slot = None
    reference: Slot = None

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def check_loaded(self) -> None:
        """Refuses the hooks of a saved run."""
        for key, hook in self:
            if hook and not hook.function:
                raise InputError(
                    f"hooks.{key} = {hook.name!r} was read from a saved run, which never imports code; give it again in"
                    " overrides, or set it to none"
                )

    def call(self, key: str, *arguments: Any) -> Any:
        """What a hook returns. An exception gains a note that names it."""
        hook = getattr(self, key)
        try:
            return hook.function(*arguments)
        except Exception as error:
            error.add_note(f"in hooks.{key} = {hook}")
            raise

    def checked(self, key: str, value: Any, batch: tuple[int, ...], shape: tuple[int, ...], live: Any = True) -> Any:
        """`value` as an array of shape `batch + shape`, which is finite where `live`."""
        array = np.asarray(value) if not isinstance(value, list | tuple) else _array_of(value)
        if array.dtype.kind not in "biuf":
            raise self.refusal(key, f"{value!r:.80}; it should return numbers")
        if array.shape != batch + shape:
            cure = "; in a batch, keep the state's first axis, as position[..., 2] and norm(error, axis=-1) do"
            raise self.refusal(key, f"shape {array.shape}, and should return {batch + shape}" + cure * bool(batch))
        if math.isfinite(sum(array.tolist())) if array.shape == (3,) else np.isfinite(array).all():  # three are quicker
            return array
        if (faulty := np.flatnonzero(~np.isfinite(array).all(tuple(range(-len(shape), 0))) & live)).size:
            raise self.refusal(key, "NaN or infinity" + f" for environment {faulty[0]}" * bool(batch))
        return np.nan_to_num(array, posinf=0.0, neginf=0.0)

    def refusal(self, key: str, what: str) -> BadOutput:
        """The error for a hook that returned `what`."""
        return BadOutput(f"hooks.{key} = {getattr(self, key.partition('[')[0])} returned {' '.join(what.split())}")


def _array_of(values: Any) -> Any:
    try:
        return np.array(values)
    except ValueError:  # a list of arrays and numbers
        return np.array(None)


def load_hooks(table: Mapping[str, Any]) -> dict[str, Hook]:
    """Imports each file.py:function that `table` names. A file that several hooks name is run once."""
    hooks, modules = {}, dict[Any, Any]()
    for key, value in table.items():
        if key not in Hooks.model_fields:
            raise InputError(f"hooks: {unknown('key', key, Hooks.model_fields)}")
        if isinstance(value, Hook):
            hooks[key] = value
        elif callable(value):
            hooks[key] = Hook(getattr(value, "__name__", type(value).__name__), value)
        elif not means_none(value):
            if not isinstance(value, str):
                raise InputError(f"hooks.{key} = {value!r:.80}: should be file.py:function, or a function")
            hooks[key] = Hook(value, *load_definition(value, f"hooks.{key}", "function", modules))
    return hooks
