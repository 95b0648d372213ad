"""Many records, held in blocks of SIMD lanes, and copies between one lane and an ordinary record."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.lanes import Lanes
from mjquad.compiled.layouts import Layout, record_type
from mjquad.compiled.records import Floats, Integers, Record
from mjquad.compiled.vectors import PerRotor

# The memory as floats and as integers, the places of each kind in a record and in a block, and the lanes in a block.
Access = tuple[NDArray[Any], Integers, NDArray[np.uint64], NDArray[np.uint64], int]
_ALIGNMENT = 64  # bytes


@functools.cache
def _places(record: type[Record], layout: Layout, wanted: tuple[tuple[Any, ...], ...]) -> tuple[Any, Any]:
    kind, places = record_type(record, layout), ([], [])  # type: ignore[var-annotated]
    for path, index, field in record.leaves():
        hidden = layout.quad and field is PerRotor and path[-1] >= 4
        if not hidden and any(path[: len(start)] == start for start in wanted):
            width = 8 if field is int else np.dtype(layout.dtype).itemsize
            places[field is int].append((index, kind.locate(path)[0] // width))
    return np.array(places[0], np.uint64).reshape(-1, 2), np.array(places[1], np.uint64).reshape(-1, 2)


class Blocks:
    """`memory[block, level]` is the bytes of one block. Each of `count` rows has a record on each of `depth` levels."""

    def __init__(self, record: type[Record], layout: Layout, count: int, depth: int = 1) -> None:
        self.record, self.layout = record, layout
        shape = (count // layout.lanes, depth, record_type(record, layout).size)
        spare = np.zeros(int(np.prod(shape)) + _ALIGNMENT, np.uint8)
        self.memory = spare[-spare.ctypes.data % _ALIGNMENT :][: len(spare) - _ALIGNMENT].reshape(shape)

    def access(self, *paths: tuple[Any, ...]) -> Access:
        """For `scatter` and `gather`: the fields at these paths, or all of them."""
        places = _places(self.record, self.layout, paths or ((),))
        return self.memory.view(self.layout.dtype), self.memory.view(np.int64), *places, self.layout.lanes

    def integers(self, name: str) -> Integers:
        """A view of one integer field, (blocks, lanes)."""
        start = record_type(self.record, self.layout).locate((name,))[0] // 8
        return self.memory.view(np.int64)[:, 0, start : start + self.layout.lanes]

    def fetch(self, places: Integers) -> NDArray[Any]:
        """The floats at these places of every row's record, (places, rows)."""
        columns = np.empty((len(places), len(self.memory) * self.layout.lanes), self.layout.dtype)
        _copier(self.layout.lanes)(self.memory.view(columns.dtype), self.offsets(places), columns, False)
        return columns

    def store(self, places: Integers, columns: NDArray[Any]) -> None:
        """The inverse of `fetch`."""
        _copier(self.layout.lanes)(self.memory.view(columns.dtype), self.offsets(places), columns, True)

    def offsets(self, places: Integers) -> Integers:
        """In a block, counted in floats, of the first lane of these places of a record."""
        return _located(self.record, self.layout)[0][places] // np.dtype(self.layout.dtype).itemsize

    def fill(self, source: Record) -> None:
        """Copies one record into every lane."""
        (offsets, laned), lanes = _located(self.record, self.layout), np.arange(self.layout.lanes)
        self.memory.view(np.int64)[..., offsets[~laned] // 8] = source.buffer.view(np.int64)[~laned]
        places = self.offsets(np.flatnonzero(laned))[:, np.newaxis] + lanes
        with np.errstate(over="ignore"):
            self.memory.view(self.layout.dtype)[..., places] = source.buffer[laned, np.newaxis]


@functools.cache
def _located(record: type[Record], layout: Layout) -> tuple[Integers, NDArray[np.bool_]]:
    """Each element's offset in a block, in bytes, and whether it has lanes."""
    found = [record_type(record, layout).locate(path) for path, _, _ in record.leaves()]
    return np.array([offset for offset, _ in found]), np.array([isinstance(kind, Lanes) for _, kind in found])


@functools.cache
def _copier(lanes: int) -> Any:
    def copy_columns(blocks: NDArray[Any], offsets: Integers, columns: NDArray[Any], inward: bool) -> None:
        for block in range(len(blocks)):
            for column in range(len(offsets)):
                inner, outer = blocks[block, 0, offsets[column] :], columns[column, block * lanes :]
                source, target = (outer, inner) if inward else (inner, outer)
                for lane in range(lanes):
                    target[lane] = source[lane]

    return kernel(copy_columns, lanes)


@inline
def scatter(access: Access, row: int, level: int, source: Floats) -> None:
    """Copies a record's buffer into a lane."""
    reals, words, real_places, word_places, lanes = access
    block, lane, bits = row // lanes, np.uint64(row % lanes), source.view(np.int64)
    for index in range(len(real_places)):
        reals[block, level, real_places[index, 1] + lane] = source[real_places[index, 0]]
    for index in range(len(word_places)):
        words[block, level, word_places[index, 1] + lane] = bits[word_places[index, 0]]


@kernel
def gather(access: Access, rows: Integers, records: Floats) -> None:
    """Copies the first level of each of `rows` into a row of `records`."""
    reals, words, real_places, word_places, lanes = access
    for at in range(len(rows)):
        block, lane, record = rows[at] // lanes, np.uint64(rows[at] % lanes), records[at]
        bits = record.view(np.int64)
        for index in range(len(real_places)):
            record[real_places[index, 0]] = reals[block, 0, real_places[index, 1] + lane]
        for index in range(len(word_places)):
            bits[word_places[index, 0]] = words[block, 0, word_places[index, 1] + lane]


@intrinsic(prefer_literal=True)
def transpose(typing_context: Any, lanes: Any, source: Any, fields: Any, rows: Any, column: Any) -> Any:
    """Copies a square: `rows[lane, column + k] = source[fields[column + k] * lanes + lane]`, for a constant `lanes`."""
    width = lanes.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block, index, table = (context.make_array(signature.args[at])(context, builder, values[at]) for at in (1, 2, 3))
        vector, word, first = ir.VectorType(context.get_data_type(source.dtype), width), ir.IntType(64), values[4]
        vectors = builder.bitcast(block.data, vector.as_pointer())
        places = (builder.load(builder.gep(index.data, [builder.add(first, word(k))])) for k in range(width))
        square, half = [builder.load(builder.gep(vectors, [place]), align=1) for place in places], width // 2
        order = ir.VectorType(ir.IntType(32), width)
        masks = [order([start + k // 2 + k % 2 * width for k in range(width)]) for start in (0, half)]
        for _ in range(width.bit_length() - 1):  # perfect shuffles
            square = [builder.shuffle_vector(square[k], square[k + half], mask) for k in range(half) for mask in masks]
        for lane, value in enumerate(square):
            at = builder.add(builder.mul(builder.extract_value(table.shape, 1), word(lane)), first)
            builder.store(value, builder.bitcast(builder.gep(table.data, [at]), vector.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(lanes, source, fields, rows, types.int64), generate
