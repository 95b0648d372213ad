"""The tasks under `dm_control.suite`'s signature and constants."""

from collections.abc import Mapping
from typing import Any

from mjquad.envs import control_suite
from mjquad.errors import unknown
from mjquad.tasks.catalogue import load_task, task_names

DOMAIN = "quadrotor"
ALL_TASKS = tuple((DOMAIN, name) for name in task_names())
BENCHMARKING = REWARD_VIZ = ALL_TASKS
HARD = tuple(pair for pair in ALL_TASKS if load_task(pair[1]).hard)
EASY = tuple(pair for pair in ALL_TASKS if pair not in HARD)
EXTRA: tuple[tuple[str, str], ...] = ()
NO_REWARD_VIZ: tuple[tuple[str, str], ...] = ()
TASKS_BY_DOMAIN = {DOMAIN: tuple(task_names())}


def load(
    domain_name: str,
    task_name: str,
    task_kwargs: Mapping[str, Any] | None = None,
    environment_kwargs: Mapping[str, Any] | None = None,
    visualize_reward: bool = False,
) -> Any:
    """A dm_control environment of the task.

    `task_kwargs` takes `random`, `time_limit` and any task field by its dotted name. `environment_kwargs` takes
    `flat_observation` and `control_timestep`.
    """
    if domain_name != DOMAIN:
        raise unknown("domain", domain_name, [DOMAIN])
    fields = dict(task_kwargs or {})
    options = dict(fields.pop("environment_kwargs", None) or {}) | dict(environment_kwargs or {})
    seed, time_limit = fields.pop("random", None), fields.pop("time_limit", None)
    flat, period = options.pop("flat_observation", False), options.pop("control_timestep", None)
    if options:
        raise unknown("environment option", next(iter(options)), ["flat_observation", "control_timestep"])
    if period:
        fields["control_rate"] = 1 / period
    return control_suite.load(
        task_name, seed, fields, time_limit=time_limit, flat_observation=flat, visualize_reward=visualize_reward
    )


build_environment = load
