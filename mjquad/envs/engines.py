"""The engines by name."""

from mjquad.errors import InputError, unknown
from mjquad.kane.engine import KaneEngine
from mjquad.physics.build import build_model
from mjquad.physics.mujoco_engine import MujocoEngine
from mjquad.physics.world import Engine
from mjquad.tasks.spec import Task

ENGINES = ("mujoco", "kane")


def make_engine(name: str, task: Task) -> Engine:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if name == "mujoco":
        return MujocoEngine(build_model(task))
    if task.needs_contact:
        raise InputError(f"{task.name} touches the ground, which the Kane engine does not model; use engine=mujoco")
    return KaneEngine(task)
