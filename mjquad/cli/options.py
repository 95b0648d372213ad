"""From `key=value` words to a command's checked options, and the help that those options give."""

import re
import shlex
import sys
import textwrap
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from mjquad import files
from mjquad.cli.program import FLAGS_HELP, HELP, run_program
from mjquad.control.gains import gains_text
from mjquad.errors import InputError, unknown
from mjquad.model.spec import LOWER, Spec
from mjquad.notices import detail
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.seeds import TUNING
from mjquad.tasks.spec import Task

Location = Annotated[Path, AfterValidator(Path.expanduser)]
Seed = Annotated[int, Field(ge=0, lt=TUNING.stop, description="decides the start, disturbances, noise and mismatch")]
EngineName = Annotated[str, LOWER, Field(description="mujoco, or kane for the generated equations")]
ControllerName = Annotated[str | None, Field(description="a baseline, or file.py:Class (default: one that suits)")]
GainsName = Annotated[str | None, Field(description="a preset or a gains file (default: tuned for the task's family)")]
# A comma that a number follows is inside a gain, as in pid_bsm@kp=8,8,12.
ControllerNames = Annotated[
    tuple[str, ...],
    BeforeValidator(
        lambda it: re.split(r"\s*,\s*(?![-+.\de\s]+(?:[,@]|$))", it.strip()) if isinstance(it, str) else it
    ),
]
Overwrite = Annotated[bool, Field(description="replace what out= holds already")]


class WithOverrides(Spec):
    """Options of a command that also takes any task field by its dotted name."""

    overrides: dict[str, Any] = {}


class TaskOptions(WithOverrides):
    """Options of a command about one task."""

    task: str = Field("slung_load", description="a task's name, or a TOML file")

    def resolved_task(self) -> Task:
        """The task, with the overrides applied."""
        task = load_task(self.task, self.overrides)
        detail(f"task {task.name}: {task.vehicle.name}, {task.duration:g} s at {task.control_rate:g} Hz")
        return task


Options = TypeVar("Options", bound=Spec)


def parse(words: Sequence[str], kind: type[Options]) -> tuple[Options, bool]:
    """The options, and whether json=true is among them."""
    own = [name for name in kind.model_fields if name != "overrides"]
    fields = list(Task.model_fields) if issubclass(kind, WithOverrides) else []
    given: dict[str, Any] = {}
    as_json, gains = False, {}
    for word in words:
        key, equals, text = word.removeprefix("--").partition("=")
        key = key.lower()
        key = key if key in own else {"task": "tasks", "tasks": "task", "controllers": "controller"}.get(key, key)
        if not equals or not text:
            raise InputError(f"{word!r} should have the form key=value, as in task=hover")
        if key == "json":
            if text.lower() not in ("true", "false"):
                raise InputError(f"json = {text!r}: should be true or false")
            as_json = text.lower() == "true"
        elif key.startswith("gains.") and "gains" in own:
            gains[key.removeprefix("gains.")] = text
        elif key in own:
            given[key] = _value(key, text)
        elif (head := key.partition(".")[0]) in own and kind.model_fields[head].default == {}:
            given.setdefault(head, {})[key.partition(".")[2]] = text
        elif head in fields:
            given.setdefault("overrides", {})[key] = _value(key, text)
        else:
            raise unknown("key", word.removeprefix("--").partition("=")[0], dict.fromkeys([*own, "json", *fields]))
    if gains:
        given["gains"] = gains_text(given.get("gains"), gains)
    return kind.parse(given), as_json


def run_tool(main: Callable[[Options], None], kind: type[Options], usage: str | None) -> int:
    """Runs a script's `main` on its key=value options, with the same flags, errors and exit statuses as `mjquad`."""

    def command(words: list[str]) -> int:
        if HELP in words:
            print(usage)
        else:
            main(parse(words, kind)[0])
        return 0

    return run_program(command, None, Path(sys.argv[0]).stem)


def _value(key: str, text: str) -> Any:
    """Text stays text for its field to read, but for a list or a table, which is written as in TOML."""
    if text[0] + text[-1] not in ("[]", "{}"):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text[0] == "[" and "[" not in text[1:]:  # a list of bare words
            return [part.strip() for part in text[1:-1].split(",")]
        raise InputError(f"{key} = {text}: not a TOML list or table") from None


def command_line(command: str, options: WithOverrides) -> str:
    """The command that reproduces a result, without the keys that choose only its output or its machine."""
    given = options.model_dump(exclude_defaults=True, exclude={"out", "overwrite", "workers", "cluster", "timeout"})
    words = {}
    for key, value in given.items():
        if not isinstance(value, dict):
            words[key] = ",".join(value) if isinstance(value, tuple) else value
        elif key != "overrides":
            words |= {f"{key}.{name}": inner for name, inner in value.items()}
    return shlex.join(["mjquad", command, *(f"{key}={value}" for key, value in (words | options.overrides).items())])


def archive_and_figure(out: Path, name: str, overwrite: bool) -> tuple[Path, Path]:
    """The two free paths for an `out=` that is a folder, or a file that ends in .npz."""
    if out.suffix.lower() in (".png", ".pdf", ".svg", ".json", ".csv"):
        raise InputError(f"out = {str(out)!r}: name a folder, or a file that ends in .npz")
    archive = out if out.suffix.lower() == ".npz" else out / f"{name}.npz"
    files.check_free(archive, archive.with_suffix(".png"), overwrite=overwrite)
    return archive, archive.with_suffix(".png")


def help_text(command: str, summary: str, kind: type[Spec], example: str) -> str:
    """The text of `mjquad COMMAND --help`."""
    rows = {}
    for name, field in kind.model_fields.items():
        if name != "overrides":
            default = "" if field.is_required() or field.default in (None, (), {}) else _shown(field.default)
            rows[f"{name}={default}"] = field.description or ""
    if "gains" in kind.model_fields:
        rows["gains.NAME="] = "one gain, as in gains.kp=6 or gains.adapt=false"
    rows["json=false"] = "print one JSON document and nothing else"
    if issubclass(kind, WithOverrides):
        rows["vehicle="] = "a vehicle's name or TOML file, in place of the task's"
        rows["FIELD=VALUE"] = "any task field by its dotted name: payload.mass=0.3 wind.speed=[0,5]"
    width = min(max(map(len, rows)), 28) + 2
    lines = [
        textwrap.fill(text, 110, initial_indent=f"  {key + '  ':<{width}}", subsequent_indent=" " * (width + 2))
        for key, text in rows.items()
    ]
    usage = f"Usage: mjquad {command} key=value ..."
    return "\n\n".join([f"{summary}.", usage, "\n".join(lines), FLAGS_HELP, f"Example: {example}"])


def _shown(default: Any) -> str:
    if isinstance(default, tuple):
        return ",".join(map(str, default))
    return str(default).lower() if isinstance(default, bool) else str(default)
