"""Gains files and presets. A baseline's presets are the files in baselines/NAME/, named after a task or its family."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from mjquad import files
from mjquad.control.baseline import Gain
from mjquad.errors import InputError, unknown
from mjquad.model.spec import FileSpec, Number
from mjquad.tasks.spec import Task

PRESETS = files.DATA / "baselines"
DEFAULT = "default"  # the preset of declared values, before any tuning
GainsLike = str | os.PathLike[str] | Mapping[str, Any] | None


class GainsFile(FileSpec):
    controller: str = ""
    description: str = ""
    gains: dict[str, Number | tuple[Number, ...]]
    tuning: dict[str, Any] = {}  # how they were found

    def write(self, path: Path) -> None:
        files.write_text(path, tomli_w.dumps({key: value for key, value in self.model_dump().items() if value}))


@functools.cache
def preset_names(controller: str) -> tuple[str, ...]:
    """Of a baseline's shipped gains."""
    return (*files.shipped(PRESETS / controller), DEFAULT)


def _read(path: Path, controller: str, declared: Mapping[str, Gain]) -> GainsFile:
    chosen = GainsFile.parse(files.read_toml(path), path)
    if chosen.controller.lower() not in ("", controller.lower()):
        raise InputError(f"{path} holds gains for {chosen.controller}, not for {controller}")
    return chosen.model_copy(update={"gains": _checked(chosen.gains, declared, f"{path}: ")})


def resolve_gains(
    controller: str, declared: Mapping[str, Gain], task: Task, gains: GainsLike, shipped: bool
) -> GainsFile:
    """Every gain's value. A mapping or a file changes the gains that it names, in the task's own preset."""
    presets = preset_names(controller) if shipped and gains != DEFAULT else (DEFAULT,)
    preset = next(name for name in (task.gains_family, task.natural_family, DEFAULT) if name in presets)
    changes = None
    if isinstance(gains, Mapping):
        given = GainsFile.parse({"gains": {name: np.asarray(value).tolist() for name, value in gains.items()}})
        changes = GainsFile.model_construct(gains=_checked(given.gains, declared, "")) if gains else None
    elif gains is not None:
        name = os.fspath(gains)
        if name.lower() in presets:
            preset = name.lower()
        elif name.isidentifier() and not Path(name).is_file():
            raise unknown(f"{controller} preset", name, presets, "the path of a gains file")
        else:
            changes = _read(Path(name).expanduser(), controller, declared)
    base = GainsFile.model_construct(gains={})
    if preset != DEFAULT:
        base = _read(PRESETS / controller / f"{preset}.toml", controller, declared)
    values = {name: gain.default for name, gain in declared.items()} | base.gains | (changes or base).gains
    return (changes or base).model_copy(update={"controller": controller, "gains": values})


def _checked(given: Mapping[str, Any], declared: Mapping[str, Gain], source: str) -> dict[str, Any]:
    names, checked = {name.lower(): name for name in declared}, {}
    for key, value in given.items():
        if key.lower() not in names:
            raise InputError(f"{source}{unknown('gain', key, declared)}")
        name = names[key.lower()]
        default = declared[name].default
        if isinstance(default, tuple) and not isinstance(value, tuple):
            value = (value,) * len(default)
        if isinstance(value, tuple) and len(value) != (len(default) if isinstance(default, tuple) else -1):
            wanted = f"one number or {len(default)}" if isinstance(default, tuple) else "one number"
            raise InputError(f"{source}gains.{key} = {list(value)}: should be {wanted}")
        whole = isinstance(default, int) and not isinstance(value, tuple) and value == int(value)
        checked[name] = int(value) if whole else value
    return checked
