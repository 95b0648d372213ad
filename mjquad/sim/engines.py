"""The engines by name."""

import functools

from mjquad.errors import InputError, unknown
from mjquad.kane.engine import KaneEngine
from mjquad.physics.mujoco.build import build_model
from mjquad.physics.mujoco.engine import MujocoEngine
from mjquad.physics.state import Engine
from mjquad.sim.compiled_task import compile_task
from mjquad.tasks.spec import Task

ENGINES = ("mujoco", "kane")


_kane_engine = functools.lru_cache(maxsize=16)(KaneEngine)  # it has no state, and costs a tenth of a flight to make


def check_engine(name: str, task: Task) -> None:
    """Refuses an unknown engine, or one that cannot fly the task."""
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if name == "kane" and task.needs_contact:
        raise InputError(f"{task.name} touches the ground, which the Kane engine does not model; use engine=mujoco")


def make_engine(name: str, task: Task) -> Engine:
    """The engine of this name, for one episode of a task at a time."""
    check_engine(name, task)
    return _kane_engine(task) if name == "kane" else MujocoEngine(build_model(compile_task(task).example))
