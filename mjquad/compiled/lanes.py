"""SIMD lanes as a numba number, and operations that act alike on scalars, lanes and vectors of either.

Each operation is one LLVM instruction for each element, with no fused multiply-add. So a lane holds the very bits
that a scalar would. An operation between lanes and a scalar gives lanes.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, typeconv
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

Emit = Callable[..., Any]  # (builder, element type, *LLVM values) to an LLVM value
_RANKS = (types.Boolean, types.Integer, types.Float)


def register_bytes() -> int:
    """The width of this processor's vector registers."""
    features = binding.get_host_cpu_features()
    return 64 if features.get("avx512dq") else 32 if features.get("avx2") else 16


class Lanes(types.Type):
    """`width` values of `element`. `real` is the type of float that they take part in arithmetic with."""

    def __init__(self, element: Any, real: Any, width: int) -> None:
        self.element, self.real, self.width = element, real, width
        self.bitwidth = width * getattr(element, "bitwidth", 1)
        super().__init__(f"{width}x{element}_{real}")

    def of(self, element: Any) -> "Lanes":
        return Lanes(self.real if isinstance(element, types.Float) else element, self.real, self.width)

    def unify(self, context: Any, other: Any) -> Any:
        return common(self, other) if _is_number(other) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return typeconv.Conversion.safe if _is_number(other) and common(self, other) == self else None


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """In memory it is a packed struct, which needs no alignment."""

    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), kind.width))

    def get_data_type(self) -> Any:
        return ir.LiteralStructType([self.be_type], packed=True)

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.insert_value(self.get_data_type()(ir.Undefined), value, 0)

    def from_data(self, builder: Any, value: Any) -> Any:
        return builder.extract_value(value, 0)


def _is_number(kind: Any) -> bool:
    return isinstance(kind, (Lanes, *_RANKS))


def is_vector(kind: Any) -> bool:
    """Whether a numba type is one of `vectors`'."""
    return isinstance(kind, types.BaseNamedTuple) and hasattr(kind.instance_class, "elementwise")


def element_of(kind: Any) -> Any:
    """The type of one lane, or a scalar's own."""
    return kind.element if isinstance(kind, Lanes) else types.unliteral(kind)


def common(*kinds: Any) -> Any:
    """The type that these numbers meet in: the highest of boolean, signed, unsigned and float, in lanes if any is."""
    elements = [element_of(kind) for kind in kinds]
    element = types.boolean
    if any(isinstance(each, types.Float) for each in elements):
        element = types.float64
    elif integers := [each for each in elements if isinstance(each, types.Integer)]:
        element = types.int64 if all(each.signed for each in integers) else types.uint64
    return next((kind.of(element) for kind in kinds if isinstance(kind, Lanes)), element)


def constant(like: Any, value: float) -> Any:
    """An LLVM constant of the type of `like`, in every lane."""
    return like.type([value] * like.type.count) if isinstance(like.type, ir.VectorType) else like.type(value)


def splat(builder: Any, value: Any, width: int) -> Any:
    """An LLVM scalar in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


@lower_cast(types.Number, Lanes)
@lower_cast(types.Boolean, Lanes)
def _spread(context: Any, builder: Any, source: Any, target: Lanes, value: Any) -> Any:
    return splat(builder, context.cast(builder, value, source, target.element), target.width)


@lower_cast(Lanes, Lanes)
def _convert(context: Any, builder: Any, source: Lanes, target: Lanes, value: Any) -> Any:
    wanted, signed = context.get_value_type(target), getattr(source.element, "signed", False)
    if isinstance(target.element, types.Float):
        return builder.sitofp(value, wanted) if signed else builder.uitofp(value, wanted)
    if target.element == types.boolean:
        return _compare("!=")(builder, source.element, value, constant(value, 0))
    return value if value.type == wanted else builder.zext(value, wanted)


def _pairs(kind: Any, other: Any) -> list[tuple[Any, Any]] | None:
    """The elements of two tuples of one of our classes, or of two vectors of one length, side by side."""
    if not isinstance(other, types.BaseNamedTuple) or not kind.instance_class.__module__.startswith("mjquad."):
        return None
    alike = kind.instance_class is other.instance_class or (is_vector(kind) and is_vector(other))
    return list(zip(kind, other, strict=True)) if alike and len(kind) == len(other) else None


def _unify_tuples(kind: Any, context: Any, other: Any) -> Any:
    unified = [context.unify_pairs(*pair) for pair in _pairs(kind, other) or ()]
    return types.BaseTuple.from_types(unified, kind.instance_class) if unified and all(unified) else None


def _convert_tuples(kind: Any, context: Any, other: Any) -> Any:
    conversions = [context.can_convert(*pair) for pair in _pairs(kind, other) or ()]
    return max(conversions) if conversions and None not in conversions else None


# numba neither unifies nor converts named tuples, so a constant vector could not stand in for one of lanes.
types.BaseNamedTuple.unify, types.BaseNamedTuple.can_convert_to = _unify_tuples, _convert_tuples


@lower_cast(types.BaseNamedTuple, types.BaseNamedTuple)
def _cast_tuple(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    parts = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
    return context.make_tuple(builder, target, [context.cast(builder, *part) for part in parts])


def teach(function: Callable[..., Any], emit: Emit, least: Any = types.int64, result: Any = None) -> None:
    """Has numba apply `function` to each element of its arguments, by `emit`.

    Args:
        least: the lowest type that the arguments are brought to.
        result: the element type of the result, if it is not theirs.
    """
    ours = getattr(function, "__module__", "").startswith("mjquad.")
    masked = function.__name__ == "where"  # whose first argument is a condition

    def operands(kinds: Sequence[Any]) -> list[Any]:
        numbers = [each for kind in kinds for each in (kind if is_vector(kind) else [kind])]
        lanes = [kind.of(types.boolean) for kind in kinds[:masked] if isinstance(kind, Lanes)]
        shared = common(least, *lanes, *numbers[masked:])
        condition = lanes[0] if lanes else types.boolean
        return [condition] * masked + [shared] * (len(kinds) - masked)

    def typer(kinds: Sequence[Any]) -> Any:
        vectors = [kind for kind in kinds if is_vector(kind)]
        if not all(_is_number(kind) or is_vector(kind) for kind in kinds) or len(set(map(len, vectors))) > 1:
            return None
        if not (ours or vectors or any(isinstance(kind, Lanes) for kind in kinds)) or (vectors and result):
            return None
        if vectors and not vectors[0].instance_class.elementwise(function, len(vectors)):
            return None
        shared = operands(kinds)[-1]
        number = (shared.of(result) if isinstance(shared, Lanes) else result) if result else shared
        return types.NamedUniTuple(number, len(vectors[0]), vectors[0].instance_class) if vectors else number

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        kinds, wanted = signature.args, operands(signature.args)

        def apply(index: int) -> Any:
            parts = (
                (builder.extract_value(value, index), kind[index]) if is_vector(kind) else (value, kind)
                for value, kind in zip(values, kinds, strict=True)
            )
            cast = (context.cast(builder, *part, to) for part, to in zip(parts, wanted, strict=True))
            return emit(builder, element_of(wanted[-1]), *cast)

        if not is_vector(signature.return_type):
            return apply(0)
        return context.make_tuple(builder, signature.return_type, list(map(apply, range(len(signature.return_type)))))

    count = len(inspect.signature(function).parameters)
    typers = (lambda a: typer([a]), lambda a, b: typer([a, b]), lambda a, b, c: typer([a, b, c]))
    type_callable(function)(lambda context: typers[count - 1])
    if ours:
        lower_builtin(function, *[types.Any] * count)(generate)
        return
    special, plain = (Lanes, types.NamedUniTuple, types.NamedTuple), (types.Number, types.Boolean)
    for kind in special:
        for other in (*special, *plain) if count == 2 else ():
            lower_builtin(function, kind, other)(generate)
        for sides in [(other, kind) for other in plain] if count == 2 else [(kind,)]:
            lower_builtin(function, *sides)(generate)


def fold(function: Callable[..., Any], emit: Emit) -> None:
    """Has numba reduce a vector with `function`, by `emit` on neighbouring pairs."""

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        kind, wanted = signature.args[0], signature.return_type
        parts = [context.cast(builder, builder.extract_value(values[0], i), kind[i], wanted) for i in range(len(kind))]
        return pairwise_fold(functools.partial(emit, builder, element_of(wanted)), parts)

    type_callable(function)(lambda context: lambda vector: common(types.float64, *vector))
    lower_builtin(function, types.BaseNamedTuple)(generate)


def pairwise_fold(combine: Callable[[Any, Any], Any], values: Sequence[Any]) -> Any:
    """Halves first, so that zeros appended to four values leave their sum's rounding as it is."""
    half = len(values) // 2
    return combine(pairwise_fold(combine, values[:half]), pairwise_fold(combine, values[half:])) if half else values[0]


def arithmetic(for_floats: str, for_signed: str = "", for_unsigned: str = "") -> Emit:
    """One of the builder's instructions, by the type of the element."""

    def emit(builder: Any, element: Any, *values: Any) -> Any:
        for_integers = for_signed if getattr(element, "signed", True) else for_unsigned or for_signed
        return getattr(builder, for_floats if isinstance(element, types.Float) else for_integers)(*values)

    return emit


def _compare(symbol: str) -> Emit:
    def emit(builder: Any, element: Any, left: Any, right: Any) -> Any:
        if isinstance(element, types.Float):
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)
        return builder.icmp_signed(symbol, left, right)

    return emit


def llvm_function(name: str) -> Emit:
    """An intrinsic of LLVM's on floats. It calls the C library for each lane where there is no instruction."""

    def emit(builder: Any, element: Any, *values: Any) -> Any:
        kind = values[0].type
        suffix = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
        signature = ir.FunctionType(kind, [kind] * len(values))
        declared = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}f{element.bitwidth}")
        return builder.call(declared, values)

    return emit


for _name, _emit, _least in (
    ("add", arithmetic("fadd", "add"), types.int64),
    ("sub", arithmetic("fsub", "sub"), types.int64),
    ("mul", arithmetic("fmul", "mul"), types.int64),
    ("truediv", arithmetic("fdiv"), types.float64),
    ("mod", arithmetic("", "srem", "urem"), types.int64),
    ("rshift", arithmetic("", "ashr", "lshr"), types.int64),
    ("xor", arithmetic("", "xor"), types.boolean),
    ("and_", arithmetic("", "and_"), types.boolean),
):
    teach(getattr(operator, _name), _emit, _least)
    teach(getattr(operator, f"i{_name.rstrip('_')}"), _emit, _least)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    teach(getattr(operator, _name), _compare(_symbol), result=types.boolean)
teach(operator.neg, arithmetic("fneg", "neg"))
teach(abs, llvm_function("fabs"), types.float64)
