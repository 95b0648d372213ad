"""The base of everything that users declare, in a TOML file or as key=value: frozen, checked, and plainly refused."""

import functools
import math
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, ValidationInfo

from mjquad.errors import InputError, unknown


def _plain_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if isinstance(value, str) and value.count(",") == 1:
        raise ValueError(f"should be a number, with a decimal point; in a task, a range is written [{value}]")
    return value


def _listed(value: Any) -> Any:
    """Lets a command line give a list as `1,2,3`."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _sized(count: int) -> BeforeValidator:
    def check(value: Any) -> Any:
        value = _listed(value)
        if not isinstance(value, Iterable) or len(value := list(value)) != count:
            raise ValueError(f"should be a list of {count} values")
        return value

    return BeforeValidator(check)


def mistaken_for(unit: str, limit: float, right: str, factor: float) -> AfterValidator:
    """Under `check_units`, takes a size over `limit` to be in `unit`, of which one is `factor` in the `right` unit."""

    def check(value: float, info: ValidationInfo) -> float:
        if info.context and abs(value) > limit:
            raise ValueError(f"looks like {unit}; give it {right}: {value * factor:.6g}")
        return value

    return AfterValidator(check)


def _count_of(value: Any) -> str:
    listed = isinstance(value, list | tuple) or (isinstance(value, str) and value.count(",") > 1)
    return "[three]" if listed else "[one]"


def degrees_over(limit: float) -> AfterValidator:
    """A field's check that takes a value over the limit for one in degrees."""
    return mistaken_for("degrees", limit, "in radians", math.pi / 180)


def milliseconds_over(limit: float) -> AfterValidator:
    """A field's check that takes a value over the limit for one in milliseconds."""
    return mistaken_for("milliseconds", limit, "in seconds", 1e-3)


LISTED, TWO, THREE, FOUR = BeforeValidator(_listed), _sized(2), _sized(3), _sized(4)
LOWER = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Number = Annotated[float, Field(ge=-1e9, le=1e9), BeforeValidator(_plain_number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Length = Annotated[Positive, Field(le=1e3), Field(ge=1e-4)]
Triple = Annotated[tuple[Number, Number, Number], THREE]
# One number, or one for each body axis.
PerAxis = Annotated[
    Annotated[NonNegative, Tag("[one]")]
    | Annotated[tuple[NonNegative, NonNegative, NonNegative], THREE, Tag("[three]")],
    Discriminator(_count_of),
]
# The coefficient of a square, or those of a quadratic with the highest power first.
Quadratic = Annotated[Annotated[Positive, Tag("[one]")] | Annotated[Triple, Tag("[three]")], Discriminator(_count_of)]
RADIANS = degrees_over(6.3)
Radians = Annotated[Number, RADIANS]
Angles = Annotated[tuple[Radians, Radians, Radians], THREE]
Tilt = Annotated[Number, degrees_over(math.pi), Field(ge=-1.5, le=1.5)]
MAX_DURATION = 3600.0
SECONDS = milliseconds_over(MAX_DURATION)
Time = Annotated[NonNegative, SECONDS]
PERCENT = mistaken_for("a percentage", 1.0, "as a fraction", 0.01)
SPIN = mistaken_for("degrees a second", 80.0, "in rad/s", math.pi / 180)
Delay = Annotated[NonNegative, milliseconds_over(1.0), Field(le=1)]
Fraction = Annotated[NonNegative, PERCENT, Field(lt=1)]
Angle = Annotated[Positive, RADIANS]
Spin = Annotated[Number, SPIN]
Place = Annotated[tuple[Number, Number], TWO]
ORIGIN = (0.0, 0.0, 0.0)


class Spec(pydantic.BaseModel):
    """Fields with types and ranges. Build one from users' input with `parse`."""

    __slots__ = ("_hash",)  # a slot, because copies and pickles leave those behind
    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, data: Mapping[str, Any], source: object = None, check_units: bool = False) -> Self:
        """The spec that `data` declares. An error names the key, the value, the cause and `source`, its file.

        `check_units` also refuses values that are valid but most likely in another unit. It is for what a user
        has typed, and not for a saved run, which must always open.
        """
        try:
            return cls.model_validate(data, context=check_units)
        except pydantic.ValidationError as error:
            raise InputError(f"{source}: " * (source is not None) + _describe(error.errors()[0])) from None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        off = {key for key, value in data.items() if means_none(value)}
        plain = {key for key in off if isinstance(cls.model_fields[key].default, Spec)}  # a table with nothing set
        return {key: None if key in off & cls._optional() else value for key, value in data.items() if key not in plain}

    @classmethod
    @functools.cache
    def _optional(cls) -> frozenset[str]:
        fields = cls.model_fields.items()
        return frozenset(name for name, field in fields if type(None) in typing.get_args(field.annotation))

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """A copy with these fields replaced, by dotted name. Nothing is checked, so a number may be an array."""
        return _with_values(self, values)

    def value_of(self, name: str) -> Any:
        """A field, by dotted name."""
        return functools.reduce(lambda node, key: dict(node)[key], name.split("."), self)

    def __hash__(self) -> int:
        try:
            return object.__getattribute__(self, "_hash")
        except AttributeError:
            values = _frozen(list(map(vars(self).get, self.__pydantic_fields__)))
            object.__setattr__(self, "_hash", hash(values))
            return hash(self)


class FileSpec(Spec):
    """A spec that users store."""

    format: Literal[1] = 1


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _frozen(each)) for key, each in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _with_values(node: Any, values: Mapping[str, Any]) -> Any:
    own, inner = dict[str, Any](), dict[str, dict[str, Any]]()
    for name, value in values.items():
        head, _, rest = name.partition(".")
        (inner.setdefault(head, {}) if rest else own)[rest or head] = value
    own |= {head: _with_values(own.get(head) or dict(node)[head], changes) for head, changes in inner.items()}
    return node | own if isinstance(node, dict) else node.model_copy(update=own)


def means_none(value: Any) -> bool:
    """TOML has no null, so the word stands for it there and on the command line."""
    return value is None or (isinstance(value, str) and value.lower() in ("none", "null"))


def _describe(error: Mapping[str, Any]) -> str:
    keys = (part for part in error["loc"] if "[" not in str(part))  # the others name the branch of a union
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in keys).lstrip(".")
    cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if error["type"] == "missing":
        return f"{place} is missing"
    if error["type"] in ("model_type", "dict_type"):
        cause = "should be a table of keys and values"
    if place == "format":
        cause += "; a newer file needs a newer mjquad"
    if isinstance(error["input"], Mapping):
        return f"{place}: {cause}" if place else cause
    return f"{place} = {error['input']!r:.80}: {cause}"
