"""The digests that tell whether a stored or published result is out of date."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from mjquad import files
from mjquad.compiled.cache import LAYERS, source_digest
from mjquad.control.controller import Controller
from mjquad.model.spec import Spec
from mjquad.sim.run import library_versions
from mjquad.tasks.spec import Task


def digest(*parts: Any) -> str:
    """24 hex digits of the SHA-256 of the parts as JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str | None:
    """The SHA-256 of a file, or None if it cannot be read."""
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
def flying_source() -> str:
    """Digest of the code and assets that simulate and score an episode, and of MuJoCo's version. Portable."""
    package, layers = Path(__file__).parents[2], LAYERS[: LAYERS.index("sim") + 1]
    code = [_folder_digest(package / layer, "*.py") for layer in layers]
    assets = [_folder_digest(files.DATA / "assets", pattern) for pattern in ("*.xml", "*.npz")]
    return digest(code, assets, library_versions()["mujoco"])


@functools.cache
def installation() -> str:
    """Digest of `flying_source`, the evaluation code, and the versions of Python and the libraries."""
    return digest(flying_source(), source_digest("sim"), _folder_digest(Path(__file__).parent, "*.py"))


@functools.lru_cache(maxsize=64)
def task_digest(task: Task) -> str:
    """Digest of the fields that affect a flight. Defaults are left out, so adding a field does not change it."""
    labels: Any = {"description": True, "hard": True, "vehicle": {"name", "description"}}
    fields = _pruned(task.model_dump(mode="json", exclude_defaults=True, exclude=labels), Task)
    # No digest can cover all that a hook does, so each load of one has a key that no earlier result matches.
    return digest(fields, *(hook.token for _, hook in task.hooks if hook))


def _pruned(fields: dict[str, Any], spec: type[Spec]) -> dict[str, Any]:
    """Without the tables that are there by default, and in which nothing is set."""
    kept = {}
    for name, value in fields.items():
        default = spec.model_fields[name].default
        if not isinstance(default, Spec) or (value := _pruned(value, type(default))):
            kept[name] = value
    return kept


def baseline_digest(controller: Controller) -> str:
    """Digest of the task, the weights and the gains that are not at their defaults. Portable."""
    network = controller.weights and hashlib.sha256(controller.weights.network.astype("<f8").tobytes()).hexdigest()
    gains = {name: value for name, value in controller.gains.items() if value != controller.declared[name].default}
    return digest(task_digest(controller.task), controller.name, controller.action, gains, network)
