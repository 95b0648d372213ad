"""A finished flight, and its file."""

import contextlib
import dataclasses
import functools
import importlib.metadata
from pathlib import Path
from typing import Any

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.tasks.metrics import METRICS, Trace, metrics_of
from mjquad.tasks.ranges import frozen
from mjquad.tasks.spec import Task

FORMAT = 3  # 1 has no reason, and 2 nothing drawn or measured


@functools.cache
def library_versions() -> dict[str, str]:
    """Those that a result records."""
    from mjquad import __version__

    versions = {"mjquad": __version__}
    for name in ("mujoco", "dm-control", "numba", "numpy"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # dm-control, on Python 3.13
            versions[name] = importlib.metadata.version(name)
    return versions


@dataclasses.dataclass(eq=False, repr=False)
class Run:
    """Row k of a signal is the truth at `time[k]`; its command, disturbance and reward are of the step that led there.

    Attributes:
        status: "ok", "crashed" or "diverged"; on the Kane engine also "contact" or "slack". A flight
            that was stopped early is "flying", and one that an exception stopped is "error".
        task: as this episode flew it, with the drawn values in place of any ranges.
        drawn: what the seed chose, by the dotted name of its field.
        score: 1000 times the mean reward over the task's full duration. If it ended early it is 0, or 1000 times the
            lowest reward if a hook made that negative.
        reason: a sentence that says why it ended early, or nothing.
        onset: when the first disturbance began, s.
        signals: the state, the target, the command, the disturbances, the reward, as "measured.NAME" what the
            sensors gave, and as "controller.NAME" whatever the controller logs.
    """

    task: Task
    controller: str
    gains: dict[str, Any]
    seed: int
    engine: str
    status: str
    score: float
    onset: float
    time: Floats
    signals: dict[str, Floats]
    versions: dict[str, str] = dataclasses.field(default_factory=library_versions)
    reason: str = ""
    drawn: dict[str, Any] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def trace(self) -> Trace:
        return Trace(self.task, self.time, self.signals, self.onset, whole=self.status == "ok")

    @functools.cached_property
    def metrics(self) -> dict[str, float | None]:
        return {name: METRICS[name].measure(self.trace) for name in metrics_of(self.task)}

    def __repr__(self) -> str:
        return (
            f"<Run of {self.controller} on {self.task.name}, seed {self.seed}: {self.status}, score {self.score:.1f}>"
        )

    def save(self, path: files.Source) -> None:
        """Writes a NumPy archive: `time`, each signal, and `header`, which is JSON and holds all the rest."""
        header = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        arrays = {"time": header.pop("time"), **header.pop("signals")}
        header |= {"task": self.task.model_dump(mode="json"), "metrics": self.metrics}
        files.write_arrays(Path(path), "run", FORMAT, header, arrays)


def load_run(path: files.Source) -> Run:
    """The run in a file, or in a folder that `mjquad run out=` wrote."""
    path = Path(path) / "run.npz" if Path(path).is_dir() else Path(path)
    header, signals = files.read_arrays(path, "run", FORMAT)
    task, metrics = Task.parse(header.pop("task"), path), header.pop("metrics")
    run = Run(task=task, time=signals.pop("time"), signals=signals, **header)
    run.drawn = {name: frozen(value) for name, value in run.drawn.items()}
    run.metrics = metrics  # as they were measured, whatever a later release defines
    return run
