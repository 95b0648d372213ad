"""Resolves controllers' names to cells. A cell is one controller on one task, with the digest that keys its results."""

import collections
import contextlib
import dataclasses
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import cloudpickle

from mjquad.benchmark.evaluation.keys import baseline_digest, digest, installation, task_digest
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.sources import Bundle, bundle_of, is_file
from mjquad.benchmark.evaluation.worker import Worker, warm_up
from mjquad.control.controller import Controller, ControllerLike, load_controller
from mjquad.control.gains import GainsLike, gains_text, split_gains
from mjquad.control.registry import load_baseline
from mjquad.errors import InputError
from mjquad.tasks.spec import Task
from mjquad.user_files import split_name

_WITH_GAINS = re.compile(r"(\w+|.+?:\w+)@(.+)", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A baseline's name, "file.py:Class" or a class, with a preset or a file of gains or weights."""

    controller: ControllerLike
    gains: str | None = None

    @classmethod
    def parse(cls, given: ControllerLike, gains: str | None = None) -> "Entry":
        """Reads a controller's name, which may end in @GAINS."""
        if isinstance(given, str) and (match := _WITH_GAINS.fullmatch(given)) and not _names_a_class(given):
            base, changes = split_gains(gains)
            if base:
                raise InputError(f"{given} names its gains already; leave gains= out")
            given, gains = match[1], gains_text(match[2], changes)
        return cls(given.lower() if isinstance(given, str) and given.isidentifier() else given, gains)

    @property
    def is_baseline(self) -> bool:
        """Whether it names a baseline, and not a user's class."""
        return isinstance(self.controller, str) and ":" not in self.controller and not self.controller.endswith(".py")

    def label(self, whole: bool = False) -> str:
        """NAME or NAME@GAINS; with `whole`, the files' paths are kept."""
        name = self.controller if isinstance(self.controller, str) else getattr(self.controller, "__name__", "")
        base, changes = cast(Any, split_gains(self.gains))
        if whole:
            return f"{name}@{self.gains}" if self.gains else name
        return name.rpartition(":")[2] + (f"@{gains_text(base and Path(base).stem, changes)}" if self.gains else "")

    def source(self) -> Bundle | bytes | None:
        """What a worker needs to load it: its files, its pickled class, or None for a baseline."""
        if not isinstance(self.controller, str):
            return cloudpickle.dumps(self.controller)
        if self.is_baseline:
            return None
        return bundle_of(*split_name(self.controller))


def _names_a_class(text: str) -> bool:
    """Whether it is all file.py:Class, with any @ in the file's name."""
    file, _, name = text.rpartition(":")
    return name.isidentifier() and is_file(os.path.expanduser(file))  # noqa: PTH111


def entries_of(controllers: ControllerLike | Sequence[Any], gains: GainsLike = None) -> list[Entry]:
    """Parses one controller or several, of which each may be a pair with its gains. `gains` goes only with one."""
    listed: list[Any] = list(controllers) if isinstance(controllers, list | tuple) else [controllers]
    if gains and len(listed) != 1:
        raise InputError("gains= goes with one controller=; for several, write each as NAME@FILE or NAME@gain=value")
    pairs = (given if isinstance(given, tuple) and len(given) == 2 else (given, gains) for given in listed)
    return [Entry.parse(given, gains_text(own)) for given, own in pairs]


def labelled(entries: Sequence[Entry]) -> dict[str, Entry]:
    """The distinct entries by label: the short one, or the whole one where two would clash."""
    distinct = list(dict.fromkeys(entries))
    counts = collections.Counter(entry.label() for entry in distinct)
    named: dict[str, Entry] = {}
    for entry in distinct:
        label = entry.label(whole=counts[entry.label()] > 1)
        named[f"{label} ({len(named) + 1})" if label in named else label] = entry
    return named


class Declared(NamedTuple):
    """A controller's action mode, gains and tuning budget on a task."""

    action: str
    gains: Mapping[str, Any]
    tuning: Mapping[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Cell:
    """One controller on one task."""

    label: str
    task: Task
    declared: Declared
    flown: Controller | Bundle | bytes  # a loaded baseline, or the user's class as a worker needs it
    identity: str  # digest of the task and the controller, which a published result must match

    @property
    def key(self) -> str:
        """The digest that stored episodes must match: `identity` and the installed code."""
        return digest(self.identity, installation())


def cells_of(label: str, entry: Entry, tasks: Sequence[Task], pool: Pool) -> tuple[list[Cell], list[str]]:
    """The entry's cells, and why it has none for each of the other tasks."""
    if (source := entry.source()) is not None:
        return _users_cells(label, entry, source, tasks, pool), []
    baseline, cells, refusals = load_baseline(str(entry.controller)), list[Cell](), list[str]()
    for task in tasks:
        try:
            cells.append(baseline_cell(label, load_controller(entry.controller, task, entry.gains)))
        except InputError as error:  # a fault in its gains says more than a task that it never flies
            refusals.insert(len(refusals) if baseline.refusal(task) else 0, str(error))
    return cells, refusals


def baseline_cell(label: str, loaded: Controller) -> Cell:
    """The cell of a loaded baseline on its task."""
    samples = loaded.weights.tuning.get("samples") if loaded.weights else 0
    declared = Declared(loaded.action, loaded.gains, {"episodes": 0, "samples": samples, **loaded.tuning})
    return Cell(label, loaded.task, declared, loaded, baseline_digest(loaded))


def _users_cells(label: str, entry: Entry, source: Bundle | bytes, tasks: Sequence[Task], pool: Pool) -> list[Cell]:
    """The class is imported on this machine, where its gains file is, but never into this process."""
    warm_up()
    with Pool(1, timeout=pool.timeout) if pool.cluster else contextlib.nullcontext(pool) as local:
        [declarations] = local.map(_declare, source, [(tasks, entry.gains)])
    # Nothing identifies a class that was given as an object, so no later run may resume from its results.
    code = digest(source.class_name, source.digests) if isinstance(source, Bundle) else uuid.uuid4().hex
    return [
        Cell(label, task, declared, source, digest(task_digest(task), code, repr(declared.gains)))
        for task, declared in zip(tasks, declarations, strict=True)
    ]


def _own_action(controller: Controller) -> str | None:
    """That which an instance sets for itself. A failure to build one is for its episodes to report."""
    with contextlib.suppress(Exception, SystemExit), contextlib.closing(controller.instance()) as instance:
        return instance.action if instance.action != controller.action else None
    return None


def _declare(worker: Worker, asked: tuple[Sequence[Task], str | None]) -> list[Declared]:
    tasks, gains = asked
    loaded = [load_controller(worker.timed_class, task, gains) for task in tasks]
    own = getattr(worker.users_class, "tuning", None)
    own = {key: own[key] for key in ("episodes", "samples") if key in own} if isinstance(own, Mapping) else {}
    action = loaded[0].action if hasattr(worker.users_class, "action") else _own_action(loaded[0])
    return [Declared(action or each.action, each.gains, {**own, **each.tuning}) for each in loaded]
