"""What hooks, ranges and the interfaces for learning cost, for tools/speed.py."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from timing import best_time

import mjquad

COUNT = 4096
VEHICLES = {
    "vehicle.mass": [1.3, 1.7],
    "vehicle.rotors.arm": [0.2, 0.3],
    "sensors.delay": [0, 0.02],
    "wind.speed": [0, 3],
}
OPTIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "a force hook": {"hooks.force": lambda state: ceiling(state)},
    "a reward hook": {"hooks.reward": lambda state: np.exp(-np.abs(state["position"][..., 2] - 5.8))},
    "a range on the wind": {"wind.speed": [0, 3]},
    "ranges on the vehicle, the delay and the wind": VEHICLES,
    "`random_smooth` paths": {"reference.kind": "random_smooth"},
    "a preview of 10 and a history of 4": {"observation.preview": 10, "observation.history": 4},
    "`nanobench`'s thrust curve, delay, trim and battery": {"vehicle": "nanobench"},
    "`estimator=ekf`": {"estimator": "ekf"},
}


def ceiling(state: Any) -> Any:
    position = state["position"]
    force = np.zeros_like(position)
    force[..., 2] = 0.01 / (0.1 + (8.0 - position[..., 2]) ** 2)
    return force


def _stepper(overrides: dict[str, Any]) -> Callable[[], None]:
    """Flies through a whole episode's time under small random actions about the trim, with its resets."""
    envs = mjquad.load_batch("hover", COUNT, "kane", 0, overrides, threads=2)
    trim = mjquad.run("hover", "pid", overrides={"duration": 0.01}).signals["command"][0]
    actions = trim + np.random.default_rng(0).uniform(-0.01, 0.01, (COUNT, 4))
    envs.reset()

    def work() -> None:
        for _ in range(1000):
            envs.step(actions)

    return work


def batch_rates() -> Iterator[tuple[str, float]]:
    """Steps a second with each of OPTIONS. They take turns, so that a drift of the machine meets them alike."""
    steppers = {name: _stepper(overrides) for name, overrides in OPTIONS.items()}
    times = np.array([[best_time(work, repeats=1) for work in steppers.values()] for _ in range(2)])
    return zip(steppers, 1000 * COUNT / times.min(axis=0), strict=True)


def policy_rate(name: str) -> float:
    """Steps a second with a baseline in the loop."""
    envs = mjquad.load_batch("hover", COUNT, "kane", 0, threads=2)
    policy, observations = mjquad.policy(name, envs), envs.reset()[0]

    def work() -> None:
        nonlocal observations
        for _ in range(20):
            observations = envs.step(policy.act(observations))[0]

    return 20 * COUNT / best_time(work)


def collection_rates(count: int) -> Iterator[tuple[float, float]]:
    """Samples a second from `sb3_vec_env` and from `make_vec_env`: stepped alone, then under PPO on each engine."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    def rate(envs: Any) -> float:
        model = PPO("MlpPolicy", envs, n_steps=64, batch_size=count, device="cpu")
        _, callback = model._setup_learn(10**9)
        return (
            64 * count / best_time(lambda: model.collect_rollouts(envs, callback, model.rollout_buffer, 64), repeats=2)
        )

    def stepped(envs: Any) -> float:
        actions = np.random.default_rng(0).uniform(-1, 1, (64, count, 4)).astype(np.float32)
        envs.reset()
        return 64 * count / best_time(lambda: [envs.step(each)[1] for each in actions], repeats=2)

    ours = mjquad.sb3_vec_env(mjquad.load_batch("hover", count, "kane", dtype="float32"))
    theirs = make_vec_env("mjquad/hover-v0", count, env_kwargs={"engine": "kane"})
    yield stepped(ours), stepped(theirs)
    yield (own := rate(ours)), rate(theirs)
    yield own, rate(make_vec_env("mjquad/hover-v0", count))
