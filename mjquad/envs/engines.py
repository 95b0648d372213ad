"""The engines by name."""

from mjquad.errors import unknown
from mjquad.physics.build import build_model
from mjquad.physics.mujoco_engine import MujocoEngine
from mjquad.physics.world import Engine
from mjquad.tasks.spec import Task

ENGINES = ("mujoco",)


def make_engine(name: str, task: Task) -> Engine:
    if name == "mujoco":
        return MujocoEngine(build_model(task))
    raise unknown("engine", name, ENGINES)
