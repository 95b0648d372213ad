"""A quadrotor control benchmark on MuJoCo and dm_control.

Each name loads its module on first use, so that importing mjquad is quick and needs neither GL nor torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from mjquad import files

if TYPE_CHECKING:
    from mjquad.benchmark.leaderboard.board import leaderboard
    from mjquad.benchmark.sweep import sweep
    from mjquad.control.user import Info
    from mjquad.envs.batch import load_batch
    from mjquad.envs.control_suite import load
    from mjquad.envs.gain_tuning import load_gain_tuning
    from mjquad.envs.gain_tuning_gymnasium import GainTuningEnv
    from mjquad.envs.jax_env import load_jax
    from mjquad.envs.policies import policy
    from mjquad.envs.stable_baselines import sb3_vec_env
    from mjquad.envs.trained_controller import as_controller
    from mjquad.errors import InputError
    from mjquad.kane.dynamics import Dynamics
    from mjquad.physics.mujoco.plugins import register_plugins
    from mjquad.sim.baseline_call import baseline
    from mjquad.sim.flight import run
    from mjquad.sim.run import Run, load_run
    from mjquad.tasks.catalogue import load_task

__version__ = "0.2.0"
__all__ = [
    "Dynamics",
    "GainTuningEnv",
    "Info",
    "InputError",
    "Run",
    "as_controller",
    "baseline",
    "leaderboard",
    "load",
    "load_batch",
    "load_gain_tuning",
    "load_jax",
    "load_run",
    "load_task",
    "policy",
    "register_plugins",
    "run",
    "sb3_vec_env",
    "sweep",
]

_HOMES = {
    "Dynamics": "kane.dynamics",
    "GainTuningEnv": "envs.gain_tuning_gymnasium",
    "Info": "control.user",
    "InputError": "errors",
    "Run": "sim.run",
    "as_controller": "envs.trained_controller",
    "baseline": "sim.baseline_call",
    "leaderboard": "benchmark.leaderboard.board",
    "load": "envs.control_suite",
    "load_batch": "envs.batch",
    "load_gain_tuning": "envs.gain_tuning",
    "load_jax": "envs.jax_env",
    "load_run": "sim.run",
    "load_task": "tasks.catalogue",
    "policy": "envs.policies",
    "register_plugins": "physics.mujoco.plugins",
    "run": "sim.flight",
    "sb3_vec_env": "envs.stable_baselines",
    "sweep": "benchmark.sweep",
}


for _task in files.shipped(files.DATA / "tasks"):
    gymnasium.register(
        f"mjquad/{_task}-v0",
        entry_point="mjquad.envs.gymnasium_env:QuadrotorEnv",
        vector_entry_point="mjquad.envs.batch:load_batch",
        kwargs={"task": _task},
    )


def __getattr__(name: str) -> Any:
    if name == "suite":
        return importlib.import_module("mjquad.suite")
    if name not in _HOMES:
        raise AttributeError(f"module 'mjquad' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"mjquad.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "suite", "__version__"]
