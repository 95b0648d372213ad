"""The digests that say whether a result still stands."""

import ast
import functools
import hashlib
import inspect
import json
from pathlib import Path
from typing import Any

from mjquad import files
from mjquad.baselines.baseline import Baseline
from mjquad.baselines.controller import Controller
from mjquad.compiled.jit import source_digest
from mjquad.tasks.spec import Task


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str | None:
    """None if the file cannot be read."""
    try:
        status = path.stat()
        return _file_digest(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    except OSError:
        return None


@functools.lru_cache(maxsize=4096)
def _file_digest(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder_digest(folder: Path, pattern: str) -> str:
    return digest([file_digest(path) for path in sorted(folder.rglob(pattern))])


@functools.cache
def installation() -> str:
    """Of all the code and data that fly an episode, and of Python and the libraries."""
    assets = [_folder_digest(files.DATA / "assets", pattern) for pattern in ("*.xml", "*.npz")]
    return digest(source_digest("envs"), _folder_digest(Path(__file__).parent, "*.py"), assets)


@functools.lru_cache(maxsize=64)
def task_digest(task: Task) -> str:
    """Of every field that bears on a flight, and of the shipped ground effect. The same on any machine."""
    fields = task.model_dump(mode="json", exclude={"description": True, "hard": True, "vehicle": {"description"}})
    return digest(fields, _folder_digest(files.DATA / "assets", "*.npz"))


def baseline_digest(controller: Controller) -> str:
    """Of the task, the gains, the weights and the law. The same on any machine, and after an edit elsewhere."""
    assert isinstance(controller.source, Baseline)
    network = controller.weights and hashlib.sha256(controller.weights.network.astype("<f8").tobytes()).hexdigest()
    law = _code_digest(inspect.getfile(controller.source.law))
    return digest(task_digest(controller.task), controller.name, controller.action, controller.gains, network, law)


@functools.cache
def _code_digest(file: str) -> str:
    """Of a module's operations, fields and numbers; not of its comments, strings or layout."""
    parts: list[Any] = []
    for node in ast.walk(ast.parse(Path(file).read_bytes())):
        if isinstance(node, ast.Constant):
            parts += [] if isinstance(node.value, str) else [repr(node.value)]
        elif not isinstance(node, ast.Expr):
            parts.append(getattr(node, "attr", None) or getattr(node, "id", None) or type(node).__name__)
    return digest(parts)
