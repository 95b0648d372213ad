"""The `mjquad run` command that flies one episode again."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w

from mjquad import files
from mjquad.benchmark.evaluation.cells import Entry
from mjquad.control.gains import split_gains
from mjquad.reporting.formats import plain
from mjquad.tasks.catalogue import Overrides


def replay_command(task: files.Source, entry: Entry, seed: int, overrides: Overrides) -> str | None:
    """Quoted for a shell. None if a class or a hook was given as an object, which no command can name."""
    gains, changes = split_gains(entry.gains)
    keys = {"task": os.fspath(task), "controller": entry.controller, "gains": gains}
    keys = {key: value for key, value in keys.items() if value is not None}
    words = dict(
        _dotted(keys | {f"gains.{name}": value for name, value in changes.items()} | {"seed": seed, **overrides})
    )
    if any(map(callable, words.values())):
        return None
    return shlex.join(["mjquad", "run", *(f"{key}={_text(plain(value))}" for key, value in words.items())])


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


def _text(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    lines = tomli_w.dumps({"value": value}).removeprefix("value =").splitlines()
    return "".join(map(str.strip, lines)).replace(",]", "]")
