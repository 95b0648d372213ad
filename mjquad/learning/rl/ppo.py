"""Proximal policy optimisation on batched environments, with generalised advantage estimation.

The policy is Gaussian, and its σ follows a schedule. The reward charges for command variation, so a learned σ would
collapse before anything had been explored. The actor's learning rate adapts to hold each update's KL divergence: at a
fixed rate, steps outgrow a small σ and a good policy is lost.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mjquad.baselines.ppo import Features
from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.rl.learner import ROUNDS, Plan, fill, generator, prefixed
from mjquad.learning.rl.networks import Adam, Pass, Stack
from mjquad.learning.rl.rollouts import RolloutCollector
from mjquad.learning.rl.settings import PpoSettings
from mjquad.physics.state import FLYING, OK

MAX_ROLLOUT = 4_000_000  # samples held at once, over all seeds
_VALUE_RANGE = 3.0  # the critic's output for a flight that is perfect for ever
_FIRST_RATE, _MAX_RATE = 3e-4, 3e-3
_MAX_LOG_RATIO = 1.5  # an unlikely action that has become likely must not swamp its batch
# A sample: what was seen, the policy's mean, the noise in units of σ, the advantage and the critic's target.
_EDGES = list(itertools.accumulate([0, Features.size, 4, 4, 1, 1]))
(_SEEN, _MEAN, _NOISE, _ADVANTAGE, _TARGET), _WIDTH = map(slice, _EDGES, _EDGES[1:]), _EDGES[-1]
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


def surrogate_slope(shift: Tensor, noise: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """The gradient of −Σ min(ρ A, clip(ρ) A) by `shift`, how far the mean has moved since it acted, in units of σ."""
    ratio = (shift * (noise - 0.5 * shift)).sum(-1, keepdim=True).clamp_(max=_MAX_LOG_RATIO).exp_()
    unclipped = (ratio - 1.0) * advantage.sign() < clip
    return (shift - noise) * (ratio * advantage * unclipped)


class Ppo:
    """A `Learner`. Each task has its own environments, and a seed's one policy flies them all."""

    gains: Mapping[str, Any] = {}

    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.settings, PpoSettings)
        self.plan, self.settings, self.action = plan, plan.settings, plan.tasks[0].action_mode
        if any(task.action_mode != self.action for task in plan.tasks):
            raise InputError("these tasks have different action modes; give one, as in action=rotors")
        if self.action not in ("rotors", "wrench", "body_rates"):
            raise InputError(f"ppo commands rotors, wrench or body_rates, and not action={self.action}")
        seeds, count, horizon = len(plan.seeds), self.settings.environments, self.settings.horizon
        width = count * len(plan.tasks)
        if seeds * width * horizon > MAX_ROLLOUT:
            raise InputError(f"seeds × tasks × environments × horizon is over the limit of {MAX_ROLLOUT:,}")
        generators = [generator(seed, _START) for seed in plan.seeds]
        self.actor, self.critic = (Stack(seeds, [Features.size, *self.settings.hidden, outputs]) for outputs in (4, 1))
        self.actor.initialise(generators, last_scale=0.01)
        self.critic.initialise(generators, last_scale=0.1)
        self._adams = [Adam(self.critic), *(Adam(self.actor, seed) for seed in range(seeds))]
        self._rates = np.full(seeds, _FIRST_RATE)  # of each actor
        self._collectors = [
            (slice(at * count, (at + 1) * count), RolloutCollector(task, plan.engine_for(task), generators, count))
            for at, task in enumerate(plan.tasks)
        ]
        self._seen, self._restarting = torch.zeros(seeds, width, Features.size), np.zeros((seeds, width), bool)
        self._acting = Pass(self.actor, self._seen), Pass(self.critic, self._seen)
        self._samples = torch.zeros(seeds, horizon, width, _WIDTH)
        self._batch = torch.zeros(seeds, min(self.settings.batch, horizon * width), _WIDTH)
        self._learning = Pass(self.actor, self._batch[..., _SEEN]), Pass(self.critic, self._batch[..., _SEEN])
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
            self._collect(generators, sigma, done, returns)
            for _ in range(settings.epochs):
                self._epoch(generators, sigma, settings.critic_rate * (1.0 - done))
            self._adapt(sigma, settings.divergence * (1.0 - done))
        return returns

    def _observe(self) -> Floats:
        return np.hstack([collector.observe(self._seen.numpy()[:, part]) for part, collector in self._collectors])

    def _collect(self, generators: list[np.random.Generator], sigma: float, done: float, returns: Any) -> None:
        settings, (policy, value), samples = self.settings, self._acting, self._samples.numpy().swapaxes(0, 1)
        shape = samples.shape[:3]  # steps, seeds, environments
        noise = np.stack([source.standard_normal((shape[0], shape[2], 4), np.float32) for source in generators], 1)
        rewards, guides, statuses = np.empty(shape), np.empty(shape), np.empty(shape, np.int64)
        values = np.empty((shape[0] + 1, *shape[1:]))
        for step, sample in enumerate(samples):
            mean, values[step] = policy.forward().numpy(), value.forward().numpy()[..., 0]
            sample[..., _SEEN], sample[..., _MEAN], action = self._seen.numpy(), mean, mean + sigma * noise[step]
            for part, collector in self._collectors:
                rewards[step, :, part], statuses[step, :, part] = collector.step(action[:, part], returns)
            guides[step] = self._observe()
        values[-1] = value.forward().numpy()[..., 0]
        guidance = max(1.0 - 2.0 * done, settings.guidance)
        rewards = (rewards + guidance * (guides * (statuses <= OK) - rewards)) * (
            _VALUE_RANGE * (1.0 - settings.discount)
        )
        # A step that only restarts an episode teaches nothing.
        real = ~np.concatenate([[self._restarting], statuses[:-1] != FLYING])
        self._restarting[:] = statuses[-1] != FLYING
        gain = real * advantages(rewards, values, statuses, settings.discount, settings.trace_decay)
        centred = real * (gain - gain.mean((0, 2), keepdims=True))
        samples[..., _NOISE] = noise
        samples[..., _ADVANTAGE.start] = centred / (centred.std((0, 2), keepdims=True) + 1e-8)
        samples[..., _TARGET.start] = values[:-1] + gain

    def _epoch(self, generators: list[np.random.Generator], sigma: float, critic_rate: float) -> None:
        (policy, value), samples, size = self._learning, self._samples.flatten(1, 2), self._batch.shape[1]
        mean, noise, advantage, target = (self._batch[..., part] for part in (_MEAN, _NOISE, _ADVANTAGE, _TARGET))
        orders = [torch.from_numpy(source.permutation(samples.shape[1])) for source in generators]
        for start in range(0, samples.shape[1] - size + 1, size):
            for own, order, batch in zip(samples, orders, self._batch, strict=True):
                torch.index_select(own, 0, order[start : start + size], out=batch)
            slope = surrogate_slope((policy.forward() - mean) / sigma, noise, advantage, self.settings.clip)
            torch.div(slope, size * sigma, out=policy.output_slope)
            torch.div(value.forward() - target, size, out=value.output_slope)
            policy.backward()
            value.backward()
            for adam, rate in zip(self._adams, [critic_rate, *self._rates.tolist()], strict=True):
                adam.step(rate)

    def _adapt(self, sigma: float, wanted: float) -> None:
        """Steers each actor's rate so that an update moves its policy by the `wanted` KL divergence."""
        divergence = 0.5 * ((self._learning[0].outputs - self._batch[..., _MEAN]) / sigma).square().sum(2).mean(1)
        change = np.sqrt(wanted / (divergence.numpy() + 1e-12)).clip(0.3, 1.2)
        np.minimum(self._rates * change, _MAX_RATE, out=self._rates)

    def network(self, position: int) -> Floats:
        return self.actor.pack(position)

    def _own_state(self) -> dict[str, Any]:
        own = {"actor": self.actor.parameters, "critic": self.critic.parameters, "rates": self._rates}
        adams = prefixed(**{f"adam{at}": adam.state for at, adam in enumerate(self._adams)})
        return own | adams | {"seen": self._seen, "restarting": self._restarting}

    def state(self) -> dict[str, Any]:
        return self._own_state() | prefixed(**{str(at): it.state() for at, (_, it) in enumerate(self._collectors)})

    def restore(self, state: Mapping[str, Any]) -> None:
        fill(self._own_state(), state)
        for at, (_, collector) in enumerate(self._collectors):
            collector.restore({name: state[f"{at}.{name}"] for name in collector.state()})
