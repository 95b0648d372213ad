"""Trains Stable-Baselines3's PPO on a reward of its own with a curriculum, and ranks it on `hover`'s reward.

python examples/stable_baselines.py [SAMPLES [SEEDS]]
"""

import sys
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import FloatSchedule, safe_mean
from stable_baselines3.common.vec_env import VecNormalize

import mjquad

# Each stage takes an equal share of the samples. The starts spread out, the wind rises, and the learning rate falls.
CURRICULUM: list[tuple[dict[str, Any], float]] = [
    ({"start.spread.position": 0.2, "wind.speed": [0, 1]}, 2e-3),
    ({"start.spread.position": 0.4, "wind.speed": [0, 3]}, 1e-3),
    ({"start.spread.position": 0.6, "wind.speed": [0, 5]}, 2e-4),
]
# The policy sets an acceleration and a yaw, which the shipped inner loops hold.
TRAINING = {"action": "acceleration", "inner_loop.max_acceleration": 5.0, "control_rate": 25, "duration": 3.0}
SETTINGS: dict[str, Any] = {"n_steps": 64, "batch_size": 512, "n_epochs": 5, "gamma": 0.98, "gae_lambda": 0.95}


def reward(state: Mapping[str, np.ndarray]) -> np.ndarray:
    """(...,). Unlike the task's product of factors, a sum still has a slope when one error is large."""
    distance = np.linalg.norm(state["position"] - state["target_position"], axis=-1)
    w, x, y, z = np.moveaxis(state["orientation"], -1, 0)
    heading = np.cos(state["target_yaw"] - np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))
    return np.exp(-distance) + np.exp(-5.0 * distance) + 0.5 * (1.0 + heading) - 10.0 * state["crashed"]


class Errors(BaseFeaturesExtractor):
    """Shows the networks the position's error, the velocity and the orientation, in place of absolute positions."""

    def __init__(self, space: gymnasium.Space, where: dict[str, slice]) -> None:
        super().__init__(space, features_dim=9)
        self.where = where

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        seen = {name: observations[:, span] for name, span in self.where.items()}
        return torch.hstack([seen["target_position"] - seen["position"], seen["velocity"], seen["orientation"][:, 1:]])


def train(samples: int, name: str, environments: int = 64, seed: int = 0) -> type:
    """The policy after this many samples, as a controller."""
    torch.set_num_threads(1)  # more only slow a network this small
    envs = mjquad.load_batch("hover", environments, "kane", overrides=TRAINING | {"hooks.reward": reward})
    network = {"features_extractor_class": Errors, "features_extractor_kwargs": {"where": envs.observation_slices}}
    scaled = VecNormalize(mjquad.sb3_vec_env(envs), norm_obs=False)  # only the rewards
    model = PPO("MlpPolicy", scaled, policy_kwargs=network | {"log_std_init": -1.0}, seed=seed, **SETTINGS)
    for changes, rate in CURRICULUM if samples else []:
        envs.configure(changes)
        model.lr_schedule = FloatSchedule(rate)
        model.learn(samples // len(CURRICULUM), reset_num_timesteps=False)
        returns = [episode["r"] for episode in model.ep_info_buffer or []]
        print(f"{model.num_timesteps:9,} samples: a mean return of {safe_mean(returns):.0f} on its own reward")
    return mjquad.as_controller(model, like=envs, name=name)


def main(samples: int = 600_000, seeds: int = 20, workers: int | None = None) -> dict[str, float]:
    """Prints and returns the mean scores on the unchanged `hover` task, on MuJoCo."""
    policies = [train(0, "untrained"), train(samples, "sb3_ppo")]
    board = mjquad.leaderboard(policies, tasks=["hover"], controllers=["pid"], seeds=seeds, workers=workers)
    print(board)
    return {name: scores["hover"] for name, scores in board.scores.items()}


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
