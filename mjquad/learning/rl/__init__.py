"""Reinforcement learning: DDPG and PPO."""
