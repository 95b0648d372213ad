"""Named fields over a flat float array, the same in Python and in compiled code.

    class Motion(Record):
        position: Vec
        step: int

    motion = Motion(position=Vec(0.0, 0.0, 1.0))
    some_kernel(motion.buffer)    # inside it: view(buffer, Motion).position.z

A field is a float, an int, a vector, another record, `Annotated[Floats, shape]` or `Annotated[Sequence[Other], n]`.
Every element takes eight bytes. A subclass's fields follow those of its base.
"""

import math
import typing
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable, typeof_impl
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Field:
    """Reads and writes one field of a record's buffer."""

    def __init__(self, annotation: Any, start: int) -> None:
        self.kind, *self.notes = typing.get_args(annotation) if _is_annotated(annotation) else (annotation,)
        self.start = start
        self.shape: tuple[int, ...] = ()
        self.element: type[Record] | None = None
        if self.kind in (float, int):
            size, self.numba_type = 1, types.float64 if self.kind is float else types.int64
        elif self.kind == Floats:
            self.shape = tuple(self.notes)
            size, self.numba_type = math.prod(self.shape), types.NestedArray(types.float64, self.shape)
        elif typing.get_origin(self.kind) is Sequence:
            (element,), (count,) = typing.get_args(self.kind), self.notes
            self.element = element
            size, self.numba_type = count * element.size, types.NestedArray(element.numba_type, (count,))
        elif issubclass(self.kind, Record):
            size, self.numba_type = self.kind.size, self.kind.numba_type
        else:
            self.shape = (len(self.kind._fields),)
            size, self.numba_type = self.shape[0], types.NamedUniTuple(types.float64, self.shape[0], self.kind)
        self.span = slice(start, start + size)

    def __get__(self, record: "Record | None", owner: type) -> Any:
        if record is None:
            return self
        if self.kind is float:
            return record.buffer.item(self.start)
        part = record.buffer[self.span]
        if self.kind is int:
            return part.view(np.int64).item()
        if self.element:
            return [self.element(row) for row in part.reshape(-1, self.element.size)]
        if isinstance(self.numba_type, types.NestedArray):
            return part.reshape(self.shape)
        return self.kind._make(part.tolist()) if self.shape else self.kind(part)

    def __set__(self, record: "Record", value: Any) -> None:
        if self.kind is int:
            record.buffer.view(np.int64)[self.start] = value
        else:
            record.buffer[self.span] = value.buffer if isinstance(value, Record) else np.ravel(value)


def _is_annotated(annotation: Any) -> bool:
    return typing.get_origin(annotation) is Annotated


class _RecordType(types.Record):
    """numba names a record's symbols by a counter, which cached code from another process would collide with."""

    def __init__(self, label: str, fields: dict[str, Field], size: int) -> None:
        layout = [(name, {"type": field.numba_type, "offset": 8 * field.start}) for name, field in fields.items()]
        super().__init__(layout, 8 * size, aligned=True)
        self.layout: str = self.name
        self.name: str = label  # keeps numba's error messages short

    @property
    def dtype(self) -> np.dtype:
        """Opaque bytes, as NumPy has no type for a vector field."""
        return np.dtype((np.void, self.size))

    @property
    def key(self) -> str:
        return self.name + self.layout

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.name, ()


register_model(_RecordType)(models.RecordModel)


class _Layout(type):
    """The type of record classes, so that compiled code can take one as an argument."""

    numba_type: Any


class Record(metaclass=_Layout):
    """A view of `buffer` (or of new zeros) whose fields are the subclass's annotations."""

    fields: ClassVar[dict[str, Field]] = {}
    size: ClassVar[int] = 0

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.fields)
        for name, annotation in vars(cls).get("__annotations__", {}).items():
            cls.fields[name] = field = Field(annotation, cls.size)
            setattr(cls, name, field)
            cls.size = field.span.stop
        cls.numba_type = _RecordType(f"{cls.__module__}.{cls.__qualname__}", cls.fields, cls.size)

    def __init__(self, buffer: Floats | None = None, /, **values: Any) -> None:
        self.buffer: Floats = np.zeros(self.size) if buffer is None else buffer[: self.size]
        for name, value in values.items():
            self.fields[name].__set__(self, value)

    def copy(self) -> Self:
        return type(self)(self.buffer.copy())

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


Kind = TypeVar("Kind", bound=Record)


def view(memory: Floats | Record | int, kind: type[Kind]) -> Kind:
    """The record at the start of a contiguous array or of a larger record; in compiled code, also at an address."""
    assert not isinstance(memory, int)
    return kind(memory.buffer if isinstance(memory, Record) else memory)


def elements(memory: Record | int, start: int, count: int) -> Floats:
    """`count` floats from element `start` of a record. Compiled code may also give an address, or read what follows."""
    assert not isinstance(memory, int)
    return memory.buffer[start : start + count]


def local(kind: type[Kind]) -> Kind:
    """A new record for scratch work. In compiled code it is on the stack, and holds rubbish until it is written."""
    return kind()


def assign(target: Record, source: Record) -> None:
    """Copies the fields that two records share, one being the other's base."""
    size = min(target.size, source.size)
    target.buffer[:size] = source.buffer[:size]


@typeof_impl.register(_Layout)
def _type_of_layout(kind: _Layout, context: Any) -> Any:
    return types.DType(kind.numba_type)


type_callable(view)(lambda context: lambda memory, kind: kind.dtype)
type_callable(elements)(lambda context: lambda memory, start, count: types.Array(types.float64, 1, "C"))
type_callable(local)(lambda context: lambda kind: kind.dtype)
type_callable(assign)(lambda context: lambda target, source: types.none)


@lower_builtin(view, types.Any, types.DType)
def _lower_view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, memory, pointer = signature.args[0], values[0], context.get_value_type(signature.return_type)
    if isinstance(kind, types.Integer):
        return builder.inttoptr(memory, pointer)
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    return builder.bitcast(memory, pointer)


@lower_builtin(elements, types.Any, types.Integer, types.Integer)
def _lower_elements(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = context.get_value_type(types.float64).as_pointer()
    cast = builder.inttoptr if isinstance(signature.args[0], types.Integer) else builder.bitcast
    start, count = (context.cast(builder, values[index], signature.args[index], types.intp) for index in (1, 2))
    array, eight = context.make_array(signature.return_type)(context, builder), context.get_constant(types.intp, 8)
    data = builder.gep(cast(values[0], pointer), [start])
    context.populate_array(array, data=data, shape=[count], strides=[eight], itemsize=eight, meminfo=None)
    return array._getvalue()


@lower_builtin(local, types.DType)
def _lower_local(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    with builder.goto_entry_block():
        memory = builder.alloca(context.get_value_type(types.float64), signature.return_type.size // 8)
    return builder.bitcast(memory, context.get_value_type(signature.return_type))


@lower_builtin(assign, types.Record, types.Record)
def _lower_assign(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    size = context.get_constant(types.intp, min(kind.size for kind in signature.args))
    cgutils.raw_memcpy(builder, values[0], values[1], size, 1)
    return context.get_dummy_value()
