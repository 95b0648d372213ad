"""A batch as a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from mjquad.envs.batch import MAX_ENVIRONMENTS, BatchEnv
from mjquad.errors import InputError
from mjquad.tasks.seeds import TUNING, check_seed

try:
    from stable_baselines3.common.vec_env import VecEnv
except ModuleNotFoundError as error:
    raise InputError(f"sb3_vec_env needs {error.name}; run: pip install stable-baselines3") from None


class BatchVecEnv(VecEnv):
    """An episode that ends restarts in the same step, as Stable-Baselines3 expects.

    Its info then has `terminal_observation`, `TimeLimit.truncated`, `status`, and `episode` as `Monitor` gives it.

    Attributes:
        batch: the `mjquad.load_batch`, for its `state` and `configure`.
    """

    def __init__(self, batch: BatchEnv) -> None:
        self.batch, self._began = batch, time.time()
        self._first_seed: int | None = None
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self._returns, self._lengths = np.zeros(batch.num_envs), np.zeros(batch.num_envs, np.int64)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """For the next `reset`. A learner's seed, such as 0, is moved clear of those that evaluate."""
        self._first_seed = (
            None if seed is None else TUNING[check_seed(seed) * MAX_ENVIRONMENTS % len(TUNING[:-MAX_ENVIRONMENTS])]
        )
        return [self._first_seed and self._first_seed + index for index in range(self.num_envs)]

    def reset(self) -> Any:
        seed, self._first_seed, self._returns[:], self._lengths[:] = self._first_seed, None, 0.0, 0
        return self.batch.reset(seed=seed)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, endings = self.batch.step(self._actions)
        done = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        self._returns += rewards
        self._lengths += 1
        if endings:
            elapsed = round(time.time() - self._began, 6)
            for row in np.flatnonzero(done).tolist():
                episode = {"r": float(self._returns[row]), "l": int(self._lengths[row]), "t": elapsed}
                infos[row] = {"terminal_observation": observations[row].copy(), "episode": episode}
                infos[row] |= {"TimeLimit.truncated": bool(truncated[row]), "status": endings["status"][row]}
            self._returns[done], self._lengths[done] = 0.0, 0
            observations = self.batch.reset(options={"reset_mask": done})[0]
        return observations, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self.batch.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.batch, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._check_all(indices)
        setattr(self.batch, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        """Calls the batch's method once, as in `env_method("configure", changes)`."""
        self._check_all(indices)
        return [getattr(self.batch, method_name)(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class.__name__ == "Monitor"] * len(list(self._get_indices(indices)))

    def _check_all(self, indices: Any) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError("the environments of a batch change together; leave indices out")


def sb3_vec_env(envs: VectorEnv) -> BatchVecEnv:
    """Hands a batch from `mjquad.load_batch` to Stable-Baselines3: `PPO("MlpPolicy", mjquad.sb3_vec_env(envs))`."""
    if not isinstance(envs, BatchEnv):
        raise InputError(
            f"sb3_vec_env takes a batch from mjquad.load_batch, not {envs!r:.80}; put wrappers around its result"
        )
    return BatchVecEnv(envs)
