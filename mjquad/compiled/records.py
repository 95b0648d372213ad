"""Named fields over a flat array, the same in Python and in compiled code.

    class Motion(Record):
        position: Vec
        step: int

    motion = Motion(position=Vec(0.0, 0.0, 1.0))
    some_kernel(motion.buffer)    # inside it: view(buffer, Motion).position.z

A field is a float, an int, a vector, another record, the numbers of a pydantic spec, `Annotated[Floats, shape]` or
`Annotated[Sequence[Other], n]`. A subclass's fields follow those of its base, so a record can stand for its base.
The buffer holds eight bytes for each element or, in `Record.generic()`, any kind of number. `layouts` compiles them.
A record is also generic if it is built from a value with a leading axis over episodes.
"""

import functools
import math
import typing
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import pydantic
from numpy.typing import NDArray

from mjquad.compiled.vectors import MAX_ROTORS, Pair, PerRotor, Vec

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Shared = Annotated[float, "shared"]  # a float that all episodes of a task have in common, so code may branch on it


class Field:
    """Reads and writes one field of a record's buffer.

    Attributes:
        kind: float, int, `Floats`, a vector's class or a record's.
        shape: of an array, a vector or a sequence of records.
    """

    def __init__(self, annotation: Any, start: int) -> None:
        self.kind, *self.notes = typing.get_args(annotation) if _is_annotated(annotation) else (annotation,)
        self.start, self.shape = start, tuple[int, ...]()
        if typing.get_origin(self.kind) is Sequence:
            (self.kind,), self.shape = typing.get_args(self.kind), tuple(self.notes)
        elif self.kind == Floats:
            self.shape = tuple(self.notes)
        elif issubclass(self.kind, pydantic.BaseModel):
            self.kind = _record_of(self.kind)
        elif issubclass(self.kind, tuple):
            self.shape = (len(self.kind._fields),)
        self.nested = isinstance(self.kind, RecordClass)
        self.span = slice(start, start + math.prod(self.shape) * (self.kind.size if self.nested else 1))

    def __get__(self, record: "Record | None", owner: type) -> Any:
        if record is None:
            return self
        if self.kind is float or (self.kind is int and record.buffer.dtype == object):
            return record.buffer.item(self.start)
        part = record.buffer[self.span]
        if self.kind is int:
            return part.view(np.int64).item()
        if self.nested:
            return [self.kind(row) for row in part.reshape(-1, self.kind.size)] if self.shape else self.kind(part)
        return part.reshape(self.shape) if self.kind == Floats else self.kind._make(part.tolist())

    def __set__(self, record: "Record", value: Any) -> None:
        self.write(record.buffer, self.read(value))

    def read(self, value: Any) -> Any:
        """A spec as a record, and an array over episodes as a tuple with one array for each element."""
        if isinstance(value, pydantic.BaseModel):
            return self.kind(**{name: getattr(value, name) for name in self.kind.fields})
        return tuple(value.T) if isinstance(value, np.ndarray) and (value.ndim, len(self.shape)) == (2, 1) else value

    def write(self, buffer: Floats, value: Any) -> None:
        generic = buffer.dtype == object
        if self.kind is PerRotor and np.iterable(value):
            value = [*value, *[0.0] * MAX_ROTORS][:MAX_ROTORS]
        if self.nested and isinstance(value, Record | list):
            for index, part in enumerate(value if isinstance(value, list) else [value]):
                assign(self.kind(buffer[self.start + index * self.kind.size :]), part)
        elif generic:
            for index in range(self.start, self.span.stop):
                buffer[index] = value[index - self.start] if self.shape else value
        elif self.kind is int:
            buffer.view(np.int64)[self.start] = value
        else:
            buffer[self.span] = np.ravel(value) if self.shape else value

    def varies(self, value: Any) -> bool:
        """Whether a value, as `read` gives it, has an axis over episodes."""
        if isinstance(value, Record):
            return value.buffer.dtype == object
        if isinstance(value, tuple | list):
            return any(self.varies(part) if self.nested else isinstance(part, np.ndarray) for part in value)
        return isinstance(value, np.ndarray) and value.ndim > 0 and not self.shape and not self.nested


def _is_annotated(annotation: Any) -> bool:
    return typing.get_origin(annotation) is Annotated


class RecordClass(type):
    """The type of record classes, so that compiled code can take one as an argument."""

    fields: dict[str, Field]
    size: int


class Record(metaclass=RecordClass):
    """A view of `buffer` (or of new zeros) whose fields are the subclass's annotations."""

    fields: ClassVar[dict[str, Field]] = {}
    size: ClassVar[int] = 0

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.fields)
        for name, annotation in vars(cls).get("__annotations__", {}).items():
            cls.fields[name] = field = Field(annotation, cls.size)
            setattr(cls, name, field)
            cls.size = field.span.stop

    def __init__(self, buffer: Floats | None = None, /, **values: Any) -> None:
        given = [(field := self.fields[name], field.read(value)) for name, value in values.items()]
        if buffer is None:
            buffer = np.zeros(self.size)
            buffer = _as_objects(type(self), buffer) if any(field.varies(value) for field, value in given) else buffer
        self.buffer: Floats = buffer[: self.size]
        for field, value in given:
            field.write(self.buffer, value)

    def copy(self) -> Self:
        return type(self)(self.buffer.copy())

    @classmethod
    def generic(cls) -> Self:
        """Zeros, in a record whose elements may each be any kind of number, such as an array over a batch."""
        return cls(_as_objects(cls, np.zeros(cls.size)))

    def split(self) -> tuple[Self, Integers]:
        """A record of floats with what all episodes share, and the places of the rest, which are zero in it."""
        if self.buffer.dtype != object:
            return self, np.zeros(0, np.int64)
        varies = np.array([isinstance(value, np.ndarray) and value.ndim > 0 for value in self.buffer])
        shared, integers = np.where(varies, 0.0, self.buffer).astype(float), _integer_places(type(self))
        shared.view(np.int64)[integers] = self.buffer[integers]
        return type(self)(shared), np.flatnonzero(varies)

    @classmethod
    def leaves(cls, path: tuple[Any, ...] = (), start: int = 0) -> Iterator[tuple[tuple[Any, ...], int, Any]]:
        """Each element's path of names and indices, its place in the buffer, and the kind of its field."""
        for name, field in cls.fields.items():
            step = field.kind.size if field.nested else 1
            for index, place in enumerate(range(start + field.start, start + field.span.stop, step)):
                own = (*path, name, index) if field.shape else (*path, name)
                yield from field.kind.leaves(own, place) if field.nested else [(own, place, field.kind)]

    @classmethod
    def columns(cls, table: Floats) -> dict[str, Any]:
        """Each field of a table whose last axis holds one record, as a view. A nested record stays a table."""
        columns = {}
        for name, field in cls.fields.items():
            if field.kind in (float, int):
                columns[name] = table.view(field.kind)[..., field.start]
            else:
                columns[name] = table[..., field.span]
        return columns


@functools.cache
def _integer_places(kind: type[Record]) -> Integers:
    return np.array([index for _, index, field in kind.leaves() if field is int], np.int64)


def _as_objects(kind: type[Record], buffer: Floats) -> Any:
    objects, integers = buffer.astype(object), _integer_places(kind)
    objects[integers] = buffer.view(np.int64)[integers]
    return objects


@functools.cache
def _record_of(spec: type[pydantic.BaseModel]) -> Any:
    """A record of a spec whose fields are all numbers, pairs or triples, so that a new one is declared once."""
    kinds = {0: float, 2: Pair, 3: Vec}
    fields = {name: kinds[len(typing.get_args(field.annotation))] for name, field in spec.model_fields.items()}
    return RecordClass(spec.__name__, (Record,), {"__annotations__": fields, "__module__": spec.__module__})


Kind = TypeVar("Kind", bound=Record)


def view(memory: Floats | Record | int, kind: type[Kind], like: Any = None) -> Kind:
    """The record at the start of a contiguous array or of a larger record; in compiled code, also at an address.

    It holds the kind of number that `memory` does, or that the record `like` does.
    """
    assert not isinstance(memory, int)
    return kind(memory.buffer if isinstance(memory, Record) else memory)


def local(kind: type[Kind], like: Any = 0.0) -> Kind:
    """A new record for scratch work, of the kind of number that `like` is or holds. Compiled, it starts as rubbish."""
    return kind.generic()


def elements(memory: Record | int, start: int, count: int) -> Floats:
    """`count` floats from element `start` of a record. Compiled code may also give an address, or read what follows."""
    assert not isinstance(memory, int)
    return memory.buffer[start : start + count]


def assign(target: Record, source: Record) -> None:
    """Copies the fields that two records share, one being the other's base."""
    size, values = min(target.size, source.size), source.buffer
    if target.buffer.dtype != values.dtype:  # only one of them holds its integers as bits
        values = source.split()[0].buffer if values.dtype == object else _as_objects(type(source), values)
    target.buffer[:size] = values[:size]


def row_of(table: Floats, index: int, kind: type[Kind]) -> Kind:
    """A row of a table of float records, to be read. Where `index` is a batch, each has its own row.

    In lanes it is a `local`, so compiled code must not return it.
    """
    record = kind.generic()
    for column in range(kind.size):
        record.buffer[column] = table[index, column]
    return record
