"""Records in compiled code: where their fields lie, for one episode or for a block of episodes in SIMD lanes."""

import dataclasses
import functools
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable, typeof_impl

from mjquad.compiled.lanes import Lanes
from mjquad.compiled.records import Floats, Kind, RecordClass, assign, elements, local, row_of, view
from mjquad.compiled.vectors import PerQuadRotor, PerRotor


class Layout(NamedTuple):
    """How a record is compiled. A block holds each field for all of its lanes, and then the next field.

    Attributes:
        dtype: of the floats.
        lanes: the episodes in a block.
        quad: whether a `PerRotor` field shows only its first four values. Its place is the same.
        constants: whether the lanes have one value between them of each int, array and `Shared` float.
    """

    dtype: str = "float64"
    lanes: int = 1
    quad: bool = False
    constants: bool = False

    def number(self, element: Any) -> Any:
        real = getattr(types, self.dtype)
        return element if self.lanes == 1 else Lanes(real, real, self.lanes).of(element)


class _RecordType(types.Record):
    """numba names a record's symbols by a counter, which cached code from another process would collide with."""

    def __init__(self, record: Any, layout: Layout) -> None:
        self.record, self.layout, fields, size = record, layout, [], 0
        real = layout.number(types.float64)
        for name, field in record.fields.items():
            count = field.span.stop - field.start
            if field.nested:
                kind = record_type(field.kind, layout)
                length = count // field.kind.size * kind.size
                kind = types.NestedArray(kind, field.shape) if field.shape else kind
            elif layout.constants and (field.kind in (int, Floats) or "shared" in field.notes):
                kind, length = types.int64 if field.kind is int else types.float64, 8 * max(count, layout.lanes)
                kind, length = types.NestedArray(kind, field.shape) if field.shape else kind, length + -length % 64
            elif field.kind is int:
                kind, length = layout.number(types.int64), 8 * layout.lanes
            else:
                kind, length = real, count * real.bitwidth // 8
                if field.kind == Floats:
                    kind = types.NestedArray(real, field.shape)
                elif field.shape:
                    vector = PerQuadRotor if layout.quad and field.kind is PerRotor else field.kind
                    kind = types.NamedUniTuple(real, len(vector._fields), vector)
            fields.append((name, {"type": kind, "offset": size}))
            size += length
        super().__init__(fields, size, aligned=True)
        self._description: str = self.name
        self.name: str = f"{record.__module__}.{record.__qualname__}_{'_'.join(map(str, layout))}"

    @property
    def dtype(self) -> np.dtype:
        """Opaque bytes, as NumPy has no type for a vector field."""
        return np.dtype((np.void, self.size))

    @property
    def key(self) -> str:
        return self.name + self._description

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.name, ()

    def locate(self, path: tuple[Any, ...]) -> tuple[int, Any]:
        """The offset in bytes and the type of the element at one of the paths that `Record.leaves` gives."""
        (name, *rest), offset = path, self.offset(path[0])
        kind = self.typeof(name)
        if rest and isinstance(rest[0], int):
            kind = kind.dtype
            offset += rest.pop(0) * kind.bitwidth // 8
        inner, kind = kind.locate(tuple(rest)) if rest else (0, kind)
        return offset + inner, kind


register_model(_RecordType)(models.RecordModel)


@functools.cache
def record_type(record: Any, layout: Layout = Layout()) -> Any:  # noqa: B008
    """numba's type for a record class."""
    return _RecordType(record, layout)


@dataclasses.dataclass
class _LaidOut:
    type: Any


def laid_out(record: type[Kind], layout: Layout) -> type[Kind]:
    """What stands for a record class in compiled code's `view`, to give it a layout."""
    return cast(Any, _LaidOut(record_type(record, layout)))


typeof_impl.register(RecordClass)(lambda record, context: types.DType(record_type(record)))
typeof_impl.register(_LaidOut)(lambda kind, context: types.DType(kind.type))


def _like(kind: Any, example: Any) -> Any:
    """The record type `kind`, in the layout of a record or of a number."""
    if isinstance(example, Lanes):
        return record_type(kind.dtype.record, Layout(str(example.real), example.width))
    plain = kind.dtype.layout == Layout() and isinstance(example, _RecordType)
    return record_type(kind.dtype.record, example.layout) if plain else kind.dtype


def _type_elements(memory: Any, start: Any, count: Any) -> Any:
    return types.Array(getattr(memory, "layout", Layout()).number(types.float64), 1, "C")


type_callable(view)(lambda context: lambda memory, kind, like=None: _like(kind, like or memory))
type_callable(local)(lambda context: lambda kind, like=None: _like(kind, like))
type_callable(elements)(lambda context: _type_elements)
type_callable(assign)(lambda context: lambda target, source: types.none)
type_callable(row_of)(lambda context: lambda table, index, kind: _like(kind, index))


def _address(context: Any, builder: Any, kind: Any, memory: Any, pointer: Any) -> Any:
    if isinstance(kind, types.Integer):
        return builder.inttoptr(memory, pointer)
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    return builder.bitcast(memory, pointer)


@lower_builtin(view, types.VarArg(types.Any))
def _lower_view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _address(context, builder, signature.args[0], values[0], context.get_value_type(signature.return_type))


@lower_builtin(elements, types.Any, types.Integer, types.Integer)
def _lower_elements(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, array = signature.return_type.dtype, context.make_array(signature.return_type)(context, builder)
    first = _address(context, builder, signature.args[0], values[0], context.get_data_type(kind).as_pointer())
    start, count = (context.cast(builder, values[index], signature.args[index], types.intp) for index in (1, 2))
    step = context.get_constant(types.intp, kind.bitwidth // 8)
    data = builder.gep(first, [start])
    context.populate_array(array, data=data, shape=[count], strides=[step], itemsize=step, meminfo=None)
    return array._getvalue()


@lower_builtin(local, types.VarArg(types.Any))
def _lower_local(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    with builder.goto_entry_block():
        memory = builder.alloca(ir.ArrayType(ir.IntType(8), signature.return_type.size))
        memory.align = 64
    return builder.bitcast(memory, context.get_value_type(signature.return_type))


@lower_builtin(assign, types.Record, types.Record)
def _lower_assign(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    size = context.get_constant(types.intp, min(kind.size for kind in signature.args))
    cgutils.raw_memcpy(builder, values[0], values[1], size, 1)
    return context.get_dummy_value()


@lower_builtin(row_of, types.Array, types.Any, types.DType)
def _lower_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer for one index. For lanes it loads each field from each row, and LLVM drops those that go unread."""
    kind, word = signature.return_type, ir.IntType(64)
    table = _address(context, builder, signature.args[0], values[0], ir.DoubleType().as_pointer())
    width, size = kind.layout.lanes, kind.record.size
    indices = values[1:2] if width == 1 else [builder.extract_element(values[1], word(lane)) for lane in range(width)]
    rows = [builder.gep(table, [builder.mul(index, word(size))]) for index in indices]
    if width == 1:
        return builder.bitcast(rows[0], context.get_value_type(kind))
    record, real = _lower_local(context, builder, signature, values), kind.layout.number(types.float64)
    fields = builder.bitcast(record, context.get_data_type(real).as_pointer())
    for column in range(size):
        value = ir.VectorType(ir.DoubleType(), width)(ir.Undefined)
        for lane, row in enumerate(rows):  # quicker than a gather instruction
            value = builder.insert_element(value, builder.load(builder.gep(row, [word(column)])), word(lane))
        value = builder.fptrunc(value, context.get_value_type(real)) if real.real == types.float32 else value
        context.pack_value(builder, real, value, builder.gep(fields, [word(column)]))
    return record
