"""What a compiled baseline declares."""

import dataclasses
import functools
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from numba import types

from mjquad.compiled.jit import call, callback, inline
from mjquad.compiled.layouts import record_type
from mjquad.compiled.records import Floats, Record, local
from mjquad.compiled.vectors import PerRotor, resized
from mjquad.control.nominal import Nominal
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task


class Output(Record):
    values: PerRotor


Wholeness = Literal["always", "in tuning"] | None


class Gain(NamedTuple):
    """A gain's value before tuning and the range that tuning searches. One with no range is a fixed setting."""

    default: Any
    low: Any = None  # for a vector, one bound for every element or one each
    high: Any = None
    whole: Wholeness = None
    off: Any = None  # what a tuned or trained file that lacks it was flown with, as it is older than the gain


def any_task(task: Task) -> str | None:
    """The refusal of a baseline that flies every task."""
    return None


def needs_position(task: Task) -> str | None:
    """Refuses attitude tasks."""
    return "it follows positions, and this is an attitude task" if task.reference.tracks == "attitude" else None


def needs_payload(task: Task) -> str | None:
    """Refuses attitude tasks, and those with no payload."""
    return needs_position(task) if task.payload else "it needs a payload"


class Learned(NamedTuple):
    """What a baseline adds when its law runs a trained network, which it finds after its gains (`weights.Trained`)."""

    shapes: tuple[tuple[int, int], ...]  # the numbers of inputs and outputs that the network may have
    preset: Callable[[Task], str | None]  # the shipped weights that suit a task
    refusal: Callable[[Task], str | None] = any_task  # why no weights at all could fly it


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A control law with its gains and its memory.

    Attributes:
        law: `law(gains, memory, nominal, observation, preview)` is `@inline`, and returns a vector of mode `action`.
        gains: a record whose fields are each annotated with a `Gain`.
        memory: a record, zero at the start of an episode but for what `prepare` writes.
        logged: the fields of the memory that a run keeps.
        refusal: why it cannot fly a task, or None if it can.
        prepare: `prepare(gains, memory, task)` fills the memory in Python, from the nominal vehicle alone.
        lookahead: `lookahead(gains)` is how far ahead the law reads the preview, s.
    """

    description: str
    law: Callable[[Any, Any, Nominal, Observation, Preview], Any]
    gains: type[Record]
    memory: type[Record]
    action: str = "wrench"
    logged: tuple[str, ...] = ()
    refusal: Callable[[Task], str | None] = any_task
    prepare: Callable[[Any, Any, Task], None] | None = None
    lookahead: Callable[[Any], float] = lambda gains: 0.0
    learned: Learned | None = None
    aided: Learned | None = None  # a network beside ordinary presets: `gains` may name either kind of file

    @functools.cached_property
    def declared(self) -> dict[str, Gain]:
        return {name: field.notes[0] for name, field in self.gains.fields.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, as its functions may have none."""
        module = self.law.__module__
        names = [name for name, value in vars(sys.modules[module]).items() if value is self]
        return pkgutil.resolve_name, (f"{module}:{names[0]}",)

    @property
    def address(self) -> int:
        """Of the compiled law."""
        return _compile(self.law, self.gains, self.memory).address


@functools.cache
def _compile(law: Callable[..., Any], gains: type[Record], memory: type[Record]) -> Any:
    """As a C function of the law's arguments and then the episode's output, which it writes."""

    def entry(
        gains: Any, memory: Any, nominal: Nominal, observation: Observation, preview: Preview, out: Output
    ) -> None:
        out.values = resized(law(gains, memory, nominal, observation, preview), out.values)

    entry.__module__ = law.__module__  # so that it is cached under the law's own source
    kinds = (gains, memory, Nominal, Observation, Preview, Output)
    return callback(entry, types.none(*map(record_type, kinds)), (law.__name__, gains.__name__))


@inline
def run_law(
    address: int, gains: Floats | int, memory: Floats | int, nominal: Nominal, observation: Observation, preview: Floats
) -> PerRotor:
    """The output of the compiled law at `address`, in its own units. A buffer may be given by its address."""
    out = local(Output)
    call(address, (gains, memory, nominal, observation, preview, out), None)
    return out.values
