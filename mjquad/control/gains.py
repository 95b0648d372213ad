"""Gains files and presets. A baseline's presets are the files in baselines/NAME/, named after a task or its family."""

import functools
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tomli_w
from pydantic import Discriminator, Tag

from mjquad import files
from mjquad.control.baseline import Gain
from mjquad.errors import InputError, unknown
from mjquad.model.spec import FileSpec, Number
from mjquad.tasks.spec import Task

PRESETS = files.DATA / "baselines"
DEFAULT = "default"  # the preset of declared values, before any tuning
GainsLike = str | os.PathLike[str] | Mapping[str, Any] | None


_CHANGE = re.compile(r"(?:^|@)([A-Za-z_]\w*)=([^@]*)$")
Value = Annotated[
    Annotated[Number, Tag("[number]")]
    | Annotated[tuple[Number, ...], Tag("[list]")]
    | Annotated[bool | int | str, Tag("[exact]")],
    Discriminator(lambda it: "[exact]" if isinstance(it, int | str) else "[list]" if np.ndim(it) else "[number]"),
]


class GainsFile(FileSpec):
    controller: str = ""
    description: str = ""
    gains: dict[str, Value]
    tuning: dict[str, Any] = {}  # how they were found

    def write(self, path: Path) -> None:
        files.write_text(path, tomli_w.dumps({key: value for key, value in self.model_dump().items() if value}))


_checked_presets: dict[tuple[str, bytes], GainsFile] = {}  # as checking one takes a tenth of a short flight


@functools.cache
def preset_names(controller: str) -> tuple[str, ...]:
    """Of a baseline's shipped gains."""
    return (*files.shipped(PRESETS / controller), DEFAULT)


def split_gains(gains: GainsLike) -> tuple[GainsLike, dict[str, Any]]:
    """A preset or a file, and the changes to it: those of a mapping, or the text's last parts in FILE@kp=3@kd=2."""
    if isinstance(gains, Mapping):
        return None, dict(gains)
    changes: dict[str, Any] = {}
    while isinstance(gains, str) and (match := _CHANGE.search(gains)) and not os.path.exists(gains):  # noqa: PTH110
        gains, changes = gains[: match.start()] or None, {match[1]: match[2]} | changes
    return gains, changes


def gains_text(gains: GainsLike, changes: Mapping[str, Any] | None = None) -> str | None:
    """The inverse of `split_gains`, with further `changes`."""
    base, own = split_gains(gains)
    words = [] if base is None else [os.fspath(base)]  # type: ignore[arg-type]
    for name, value in (own | dict(changes or {})).items():
        parts = (str(part).lower() if isinstance(part, bool) else str(part) for part in np.ravel(value).tolist())
        words.append(f"{name}={','.join(parts)}")
    return "@".join(words) or None


def _read(path: Path, controller: str, declared: Mapping[str, Gain]) -> GainsFile:
    chosen = GainsFile.parse(files.read_toml(path), path)
    if chosen.controller.lower() not in ("", controller.lower()):
        raise InputError(f"{path} holds gains for {chosen.controller}, not for {controller}")
    gains = _checked(chosen.gains, declared, f"{path}: ")
    return chosen.model_copy(update={"gains": completed(gains, declared) if chosen.tuning else gains})


def completed(gains: Mapping[str, Any], declared: Mapping[str, Gain]) -> dict[str, Any]:
    """The gains that tuning or training stored, with any that were declared since then switched off."""
    return {name: gain.off for name, gain in declared.items() if gain.off is not None} | dict(gains)


def resolve_gains(
    controller: str, declared: Mapping[str, Gain], task: Task, gains: GainsLike, shipped: bool
) -> GainsFile:
    """Every gain's value. A mapping or a file changes the gains that it names, in the task's own preset."""
    gains, given = split_gains(gains)
    presets = preset_names(controller) if shipped and gains != DEFAULT else (DEFAULT,)
    preset = next(name for name in (task.gains_family, task.natural_family, DEFAULT) if name in presets)
    changes = None
    if gains is not None:
        name = os.fspath(gains)  # type: ignore[arg-type]
        if name.lower() in presets:
            preset = name.lower()
        elif name.isidentifier() and not Path(name).is_file():
            raise unknown(f"{controller} preset", name, presets, "the path of a gains file")
        else:
            changes = _read(Path(name).expanduser(), controller, declared)
    if given:
        own = _checked({name: np.asarray(value).tolist() for name, value in given.items()}, declared, "")
        changes = GainsFile.model_construct(gains=(changes.gains if changes else {}) | own)
    base = GainsFile.model_construct(gains={})
    if preset != DEFAULT:
        path = PRESETS / controller / f"{preset}.toml"
        key = controller, path.read_bytes()
        base = _checked_presets[key] = _checked_presets.get(key) or _read(path, controller, declared)
    values = {name: gain.default for name, gain in declared.items()} | base.gains | (changes or base).gains
    return (changes or base).model_copy(update={"controller": controller, "gains": values})


def _checked(given: Mapping[str, Any], declared: Mapping[str, Gain], source: str) -> dict[str, Any]:
    names, checked = {name.lower(): name for name in declared}, {}
    for key, value in given.items():
        if key.lower() not in names:
            raise InputError(f"{source}{unknown('gain', key, declared)}")
        try:
            checked[names[key.lower()]] = _converted(value, declared[names[key.lower()]])
        except ValueError as error:
            shown = list(value) if isinstance(value, tuple) else value
            raise InputError(f"{source}gains.{key} = {shown!r:.80}: {error}") from None
    return checked


def _converted(value: Any, gain: Gain) -> Any:
    """To the type of the gain's default. A command line gives any value as text."""
    default = gain.default
    if isinstance(default, str):
        if not isinstance(value, str):
            raise ValueError("should be text")
        return value
    if isinstance(default, bool):
        if str(value).lower() not in ("true", "false", "1", "0", "1.0", "0.0"):
            raise ValueError("should be true or false")
        return str(value).lower() in ("true", "1", "1.0")
    size = len(default) if isinstance(default, tuple) else 0
    parts = value.strip("[]").split(",") if isinstance(value, str) else value if np.ndim(value) == 1 else [value]
    wanted = f"should be one number{f' or {size}' * bool(size)}, finite and of at most 1e9"
    try:
        numbers = tuple(math.nan if isinstance(part, bool) else float(part) for part in parts)
    except (TypeError, ValueError):
        raise ValueError(wanted) from None
    if len(numbers) not in (1, size or 1) or not all(abs(number) <= 1e9 for number in numbers):
        raise ValueError(wanted)
    if size:
        return numbers * (size // len(numbers))
    if gain.whole == "always" and not numbers[0].is_integer():
        raise ValueError("should be a whole number")
    return int(numbers[0]) if isinstance(default, int) and numbers[0].is_integer() else numbers[0]
