"""Gains files and presets. A baseline's presets are the files in baselines/NAME/, named after a task or its family."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from mjquad import files
from mjquad.baselines.baseline import Gain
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


def preset_names(controller: str) -> list[str]:
    return [*files.shipped(PRESETS / controller), DEFAULT]


def _gains_path(controller: str, task: Task, gains: GainsLike, shipped: bool) -> Path | None:
    presets = preset_names(controller) if shipped and gains != DEFAULT else [DEFAULT]
    if gains is None or isinstance(gains, Mapping):
        gains = next(name for name in (task.gains_family, task.natural_family, DEFAULT) if name in presets)
    name = os.fspath(gains)
    if name.lower() in presets:
        return None if name.lower() == DEFAULT else PRESETS / controller / f"{name.lower()}.toml"
    if name.isidentifier() and not Path(name).is_file():
        raise unknown(f"{controller} preset", name, presets, "the path of a gains file")
    return Path(name).expanduser()


def resolve_gains(
    controller: str, declared: Mapping[str, Gain], task: Task, gains: GainsLike, shipped: bool
) -> GainsFile:
    """Every gain's value. A mapping changes the task's own preset; a file changes the declared values."""
    values = {name: gain.default for name, gain in declared.items()}
    path = _gains_path(controller, task, gains, shipped)
    chosen = GainsFile.parse(files.read_toml(path), path) if path else GainsFile.model_construct(gains={})
    if chosen.controller.lower() not in ("", controller.lower()):
        raise InputError(f"{path} holds gains for {chosen.controller}, not for {controller}")
    values |= _checked(chosen.gains, declared, f"{path}: ")
    if isinstance(gains, Mapping) and gains:
        changes = GainsFile.parse({"gains": {name: np.asarray(value).tolist() for name, value in gains.items()}})
        return GainsFile.model_construct(controller=controller, gains=values | _checked(changes.gains, declared, ""))
    return chosen.model_copy(update={"controller": controller, "gains": values})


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
