"""Weights files: a trained network, the gains that it works around, and how it was trained.

A learned baseline's presets are the files baselines/NAME/*.npz.
"""

import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.compiled import mlp
from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, elements
from mjquad.control.baseline import Learned
from mjquad.control.gains import PRESETS, GainsFile, GainsLike
from mjquad.errors import InputError, unknown
from mjquad.tasks.action_modes import ACTION_MODES, ActionMode
from mjquad.tasks.spec import Task

FORMAT = 1


class Trained(Record):
    """What follows a learned baseline's gains in the buffer that its law is given."""

    mode: int  # of the law's output
    length: int  # of the packed network, which follows this record


_NETWORK = Trained.size


@inline
def run_network(trained: Trained, signals: mlp.Signals) -> int:
    """Replaces the inputs in `signals` by the outputs, and gives their number. For compiled code."""
    network = elements(trained, _NETWORK, trained.length)
    mlp.forward(network, signals)
    return int(network[2 + int(network[0])])


class _Header(GainsFile):
    action: ActionMode


@dataclasses.dataclass(frozen=True, eq=False)
class Weights:
    """`network` is packed by `mlp.pack`, and is stored in single precision, as it was trained."""

    controller: str
    action: str
    gains: Mapping[str, Any]
    tuning: Mapping[str, Any]
    network: Floats

    @property
    def buffer(self) -> Floats:
        """A `Trained` record with the whole network."""
        return np.concatenate(
            [Trained(mode=ACTION_MODES.index(self.action), length=len(self.network)).buffer, self.network]
        )

    def write(self, path: Path) -> None:
        header = {name: getattr(self, name) for name in ("controller", "action", "gains", "tuning")}
        files.write_arrays(path, "weights", FORMAT, header, {"network": self.network.astype(np.float32)})


def read_weights(path: Path) -> Weights:
    """Reads and checks a weights file."""
    entries, arrays = files.read_arrays(path, "weights", FORMAT)
    header = _Header.parse(entries, path)
    try:
        network = arrays["network"].astype(float)
        mlp.unpack(network)
    except (KeyError, ValueError):
        raise InputError(f"{path} holds no whole network") from None
    return Weights(header.controller, header.action, header.gains, header.tuning, network)


@functools.cache
def shipped_weights(controller: str) -> Mapping[str, Weights]:
    """A learned baseline's presets, by name."""
    return {path.stem: read_weights(path) for path in sorted((PRESETS / controller).glob("*.npz"))}


def refusal_of(controller: str, learned: Learned, task: Task) -> str | None:
    """Why a learned baseline cannot fly a task with the weights that are shipped."""
    if learned.refusal(task) or learned.preset(task) in shipped_weights(controller):
        return learned.refusal(task)
    return (
        f"it has no weights for this task on {task.vehicle.name} as given; make some with 'mjquad train"
        f" controller={controller}' and give them as gains=FILE, or name a preset to fly that anyway"
    )


def resolve_weights(controller: str, learned: Learned, task: Task, gains: GainsLike) -> Weights:
    """A preset or a file; otherwise the task's own preset, which `refusal_of` has found to exist."""
    presets = shipped_weights(controller)
    name = str(learned.preset(task)) if gains is None or isinstance(gains, Mapping) else os.fspath(gains)
    if name.lower() in presets:
        return presets[name.lower()]
    if name.isidentifier() and not Path(name).exists():
        raise unknown(f"{controller} preset", name, presets, "the path of a weights file from 'mjquad train'")
    path = Path(name).expanduser()
    weights = read_weights(path / "weights.npz" if path.is_dir() else path)
    if weights.controller != controller:
        raise InputError(f"{path} holds weights for {weights.controller}, not for {controller}")
    layers, _ = mlp.unpack(weights.network)
    if (layers[0][0].shape[1], len(layers[-1][0])) not in learned.shapes:
        raise InputError(f"{path}: the network's inputs and outputs are not those of {controller}")
    return weights


def resolve_aid(controller: str, learned: Learned, task: Task, gains: GainsLike) -> tuple[Weights, GainsLike]:
    """An aided baseline's network and gains. A weights file replaces the shipped network, and any gains that it has."""
    path = Path(gains).expanduser() if isinstance(gains, str | os.PathLike) else None
    if path and (path.suffix.lower() == ".npz" or (path / "weights.npz").is_file()):
        weights = resolve_weights(controller, learned, task, path)
        return weights, weights.gains
    return resolve_weights(controller, learned, task, None), gains
