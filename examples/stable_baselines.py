"""Trains Stable-Baselines3's PPO, unchanged, on the Gymnasium `hover` environment.

python examples/stable_baselines.py [STEPS]
"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import mjquad  # noqa: F401  (registers the environments)

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000
env = Monitor(gymnasium.make("mjquad/hover-v0", engine="kane", overrides={"action": "body_rates"}))
# Seeds from 2,000,000 up are for training; those below are for judging.
model = PPO("MlpPolicy", env, seed=2_000_000, policy_kwargs={"log_std_init": -2.0})
print(f"Return before training: {evaluate_policy(model, env)[0]:.0f} of 1000")
model.learn(steps)
print(f"Return after {steps:,} steps: {evaluate_policy(model, env)[0]:.0f} of 1000")
