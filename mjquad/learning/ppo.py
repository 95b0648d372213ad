"""Proximal policy optimisation on batched environments, with generalised advantage estimation.

The policy is Gaussian, and its σ follows a schedule. The reward charges for command variation, so a learned σ would
collapse before anything had been explored.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mjquad.baselines.ppo import Seen
from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.learner import ROUNDS, Plan, fill, generator, prefixed
from mjquad.learning.networks import Adam, Pass, Stack
from mjquad.learning.rollouts import Flock
from mjquad.learning.settings import PpoSettings
from mjquad.physics.world import FLYING, OK

MAX_ROLLOUT = 4_000_000  # samples held at once, over all seeds
_VALUE_RANGE = 3.0  # the critic's output for a flight that is perfect for ever
_START, _UPDATE = range(2)  # the purposes of chance


def advantages(rewards: Floats, values: Floats, statuses: Any, discount: float, trace_decay: float) -> Floats:
    """Along the first axis; `values` has one more step. The state after an episode's last step is its final one.

    That state keeps its value when the episode was only cut off (`OK`), and has none after a failure.
    """
    errors = rewards + discount * (statuses <= OK) * values[1:] - values[:-1]
    carried = discount * trace_decay * (statuses == FLYING)
    for step in reversed(range(len(errors) - 1)):
        errors[step] += carried[step] * errors[step + 1]
    return errors


def surrogate_slope(
    mean: Tensor, action: Tensor, surprise: Tensor, advantage: Tensor, sigma: float, clip: float
) -> Tensor:
    """The gradient by `mean` of −Σ min(ρ A, clip(ρ) A). `surprise` is ½ |ε|² of the noise that gave the action."""
    z = (action - mean) / sigma
    ratio = torch.exp((surprise - 0.5 * (z * z).sum(-1, keepdim=True)).clamp_(max=5.0))
    unclipped = (ratio - 1.0) * advantage.sign() < clip
    return z * (ratio * advantage * unclipped / -sigma)


class Ppo:
    """A `Learner`. Each task has its own environments, and a seed's one policy flies them all."""

    gains: Mapping[str, Any] = {}

    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.settings, PpoSettings)
        self.plan, self.settings, self.action = plan, plan.settings, plan.tasks[0].level
        if any(task.level != self.action for task in plan.tasks):
            raise InputError("these tasks have different action levels; give one, as in action=rotors")
        seeds, count, horizon = len(plan.seeds), self.settings.environments, self.settings.horizon
        width = count * len(plan.tasks)
        if seeds * width * horizon > MAX_ROLLOUT:
            raise InputError(f"seeds × tasks × environments × horizon is over the limit of {MAX_ROLLOUT:,}")
        generators = [generator(seed, _START) for seed in plan.seeds]
        self.actor, self.critic = (Stack(seeds, [Seen.size, *self.settings.hidden, outputs]) for outputs in (4, 1))
        self.actor.initialise(generators, last_scale=0.01)
        self.critic.initialise(generators, last_scale=0.1)
        self._adams = [Adam(stack.parameters, stack.gradient) for stack in (self.actor, self.critic)]
        self._flocks = [
            (slice(at * count, (at + 1) * count), Flock(task, plan.engine_for(task), generators, count))
            for at, task in enumerate(plan.tasks)
        ]
        self._seen, self._restarting = torch.zeros(seeds, width, Seen.size), np.zeros((seeds, width), bool)
        self._acting = Pass(self.actor, self._seen), Pass(self.critic, self._seen)
        # A sample is what was seen, the action, its surprise, its advantage and the critic's target.
        self._samples = torch.zeros(seeds, horizon, width, Seen.size + 7)
        self._batch = torch.zeros(seeds, min(self.settings.batch, horizon * width), Seen.size + 7)
        self._learning = Pass(self.actor, self._batch[..., :-7]), Pass(self.critic, self._batch[..., :-7])
        self._updates = math.ceil(plan.samples / (ROUNDS * horizon * width))  # in a round
        self.round_samples = self._updates * horizon * width
        self.rounds = math.ceil(plan.samples / self.round_samples)
        self._observe()

    def train(self, index: int) -> list[list[float]]:
        settings = self.settings
        returns: list[list[float]] = [[] for _ in self.plan.seeds]
        for update in range(index * self._updates, (index + 1) * self._updates):
            done = update / (self.rounds * self._updates)
            generators = [generator(seed, _UPDATE, update) for seed in self.plan.seeds]
            sigma = settings.noise * (settings.final_noise / settings.noise) ** done
            self._collect(generators, sigma, settings.reward_power + done * (1.0 - settings.reward_power), returns)
            for _ in range(settings.epochs):
                self._epoch(generators, sigma, settings.rate * (1.0 - done))
        return returns

    def _observe(self) -> None:
        for part, flock in self._flocks:
            flock.observe(self._seen.numpy()[:, part])

    def _collect(self, generators: list[np.random.Generator], sigma: float, power: float, returns: Any) -> None:
        settings, (policy, value), samples = self.settings, self._acting, self._samples.numpy().swapaxes(0, 1)
        shape = samples.shape[:3]  # steps, seeds, environments
        noise = np.stack([source.standard_normal((shape[0], shape[2], 4), np.float32) for source in generators], 1)
        rewards, statuses, values = np.empty(shape), np.empty(shape, np.int64), np.empty((shape[0] + 1, *shape[1:]))
        for step, sample in enumerate(samples):
            action = policy.forward().numpy() + sigma * noise[step]
            sample[..., :-7], sample[..., -7:-3], values[step] = (
                self._seen.numpy(),
                action,
                value.forward().numpy()[..., 0],
            )
            for part, flock in self._flocks:
                rewards[step, :, part], statuses[step, :, part] = flock.step(action[:, part], returns)
            self._observe()
        values[-1] = value.forward().numpy()[..., 0]
        rewards = rewards**power * (_VALUE_RANGE * (1.0 - settings.discount))
        # A step that only restarts an episode teaches nothing.
        real = ~np.concatenate([[self._restarting], statuses[:-1] != FLYING])
        self._restarting[:] = statuses[-1] != FLYING
        gain = real * advantages(rewards, values, statuses, settings.discount, settings.trace_decay)
        centred = real * (gain - gain.mean((0, 2), keepdims=True))
        samples[..., -3] = 0.5 * np.einsum("...i,...i", noise, noise)
        samples[..., -2] = centred / (centred.std((0, 2), keepdims=True) + 1e-8)
        samples[..., -1] = values[:-1] + gain

    def _epoch(self, generators: list[np.random.Generator], sigma: float, rate: float) -> None:
        (policy, value), samples, size = self._learning, self._samples.flatten(1, 2), self._batch.shape[1]
        action, surprise, advantage, target = self._batch[..., -7:].split([4, 1, 1, 1], 2)
        orders = [torch.from_numpy(source.permutation(samples.shape[1])) for source in generators]
        for start in range(0, samples.shape[1] - size + 1, size):
            for own, order, batch in zip(samples, orders, self._batch, strict=True):
                torch.index_select(own, 0, order[start : start + size], out=batch)
            slope = surrogate_slope(policy.forward(), action, surprise, advantage, sigma, self.settings.clip)
            torch.div(slope, size, out=policy.output_slope)
            torch.div(value.forward() - target, size, out=value.output_slope)
            for learning, adam in zip(self._learning, self._adams, strict=True):
                learning.backward()
                adam.step(rate)

    def network(self, position: int) -> Floats:
        return self.actor.pack(position)

    def _own_state(self) -> dict[str, Any]:
        actor, critic = (adam.state for adam in self._adams)
        return prefixed(actor=actor, critic=critic) | {"seen": self._seen, "restarting": self._restarting}

    def state(self) -> dict[str, Any]:
        return self._own_state() | prefixed(**{str(at): it.state() for at, (_, it) in enumerate(self._flocks)})

    def restore(self, state: Mapping[str, Any]) -> None:
        fill(self._own_state(), state)
        for at, (_, flock) in enumerate(self._flocks):
            flock.restore({name: state[f"{at}.{name}"] for name in flock.state()})
