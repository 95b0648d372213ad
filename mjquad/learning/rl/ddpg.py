"""Deep deterministic policy gradient on a gain-tuning environment, with one update for each step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from mjquad.compiled.records import Floats
from mjquad.envs.gain_tuning_gymnasium import GainTuningEnv
from mjquad.errors import InputError
from mjquad.learning.rl.learner import ROUNDS, Plan, fill, generator, prefixed, training_seeds
from mjquad.learning.rl.networks import Adam, Pass, Stack
from mjquad.learning.rl.replay import Replay
from mjquad.learning.rl.settings import DdpgSettings

_WRAPPED = {"ddpg_adrc": "adrc", "ddpg_bsm": "pid_bsm", "hpr_ddpg_bsm": "pid_bsm"}
# What brings each observation to about ±1. Exported networks have it in their first layer.
_SCALES = {
    "adrc": [5.0, 1.0, 1.0, 1.0] * 3 + [0.2, 0.2, 0.1, 0.2],
    "pid_bsm": [2.0] * 3 + [1.0] * 3 + [5.0] * 3 + [1.0] * 3 + [2.0] * 3,
}
_START, _ROUND = range(2)  # the purposes of chance
_tanh_backward = torch.ops.aten.tanh_backward.grad_input


class Agents:
    """An actor, a critic, their targets and a replay buffer for each seed.

    A row of replay is the state, the action, the next state, room for the next action, the reward and the discount.
    """

    def __init__(self, seeds: Sequence[int], states: int, actions: int, settings: DdpgSettings) -> None:
        self.settings, count, pair = settings, len(seeds), states + actions
        generators = [generator(seed, _START) for seed in seeds]
        self.actor = Stack(count, [states, *settings.hidden, actions])
        self.critic = Stack(count, [pair, *settings.hidden, 1])
        for stack in (self.actor, self.critic):
            stack.initialise(generators, last_scale=0.01)
        self.target_actor, self.target_critic = self.actor.clone(), self.critic.clone()
        self._actor_adam, self._critic_adam = Adam(self.actor), Adam(self.critic)
        balance = settings.balance if settings.replay == "hybrid" else None
        keys = [int(source.integers(2**62)) for source in generators]
        self.replay = Replay(keys, settings.capacity, 2 * pair + 2, settings.batch, balance, settings.cell_size)
        batch = torch.from_numpy(self.replay.batch)
        state, self._action, next_state, self._next_action, self._reward, self._discount = batch.split(
            [states, actions, states, actions, 1, 1], 2
        )
        self._act = Pass(self.actor, torch.zeros(count, 1, states))
        self._policy, self._next_policy = Pass(self.actor, state), Pass(self.target_actor, next_state)
        self._value, self._next_value = (
            Pass(self.critic, batch[..., :pair]),
            Pass(self.target_critic, batch[..., pair:-2]),
        )
        self._action_slope, self._errors = (
            self._value.input_slope[..., states:],
            self._value.output_slope[..., 0].numpy(),
        )
        self._seen, self._wanted = self._act.inputs.numpy()[:, 0], self._act.outputs.numpy()[:, 0]

    def act(self, states: Any) -> Any:
        self._seen[:] = states
        self._act.forward()
        return np.tanh(self._wanted)

    def update(self) -> None:
        """One step down the critic's mean of ½ δ², and one up the actor's mean of Q(s, μ(s))."""
        settings, value, policy = self.settings, self._value, self._policy
        self.replay.draw()
        self._next_action.copy_(_tanh(self._next_policy.forward()))
        torch.sub(value.forward(), self._reward, out=value.output_slope)
        value.output_slope.addcmul_(self._discount, self._next_value.forward(), value=-1.0)
        self.replay.prioritise(self._errors)
        value.output_slope.mul_(1.0 / settings.batch)
        value.backward()
        self._critic_adam.step(settings.critic_rate)

        self._action.copy_(_tanh(policy.forward()))
        value.forward()
        value.output_slope.fill_(-1.0 / settings.batch)
        value.backward(to_inputs=True)
        _tanh_backward(self._action_slope, policy.outputs, grad_input=policy.output_slope)
        policy.backward()
        self._actor_adam.step(settings.actor_rate)

        self.target_actor.parameters.lerp_(self.actor.parameters, settings.target_rate)
        self.target_critic.parameters.lerp_(self.critic.parameters, settings.target_rate)

    def state(self) -> dict[str, Any]:
        stacks = {name: it.parameters for name, it in vars(self).items() if isinstance(it, Stack)}
        return stacks | prefixed(actor=self._actor_adam.state, critic=self._critic_adam.state, replay=self.replay.state)


def _tanh(values: torch.Tensor) -> torch.Tensor:
    """In place, by NumPy, whose tanh is vectorised and several times quicker than torch's."""
    array = values.numpy()
    np.tanh(array, out=array)
    return values


class Ddpg:
    """A `Learner`. A round lasts a whole number of full episodes, and starts new ones."""

    action = "wrench"
    gains: Mapping[str, Any]

    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.settings, DdpgSettings)
        if len(plan.tasks) > 1:
            raise InputError(f"{plan.controller} trains on one task at a time")
        self.plan, self.settings, (task,) = plan, plan.settings, plan.tasks
        wrapped, preset, engine = _WRAPPED[plan.controller], plan.settings.preset, plan.engine_for(task)
        self.envs = [GainTuningEnv(task, wrapped, preset, gains=plan.gains, engine=engine) for _ in plan.seeds]
        tuner = self.envs[0].tuner
        assert tuner.preset
        self.gains, self._scale = tuner.controller.gains, np.array(_SCALES[wrapped][: tuner.preset.observations])
        self.agents = Agents(plan.seeds, len(self._scale), len(tuner.dials), self.settings)
        self.round_samples = tuner.task.steps * math.ceil(plan.samples / (ROUNDS * tuner.task.steps))
        self.rounds = math.ceil(plan.samples / self.round_samples)

    def train(self, index: int) -> list[list[float]]:
        settings, agents, scale = self.settings, self.agents, self._scale
        generators = [generator(seed, _ROUND, index) for seed in self.plan.seeds]
        states, actions = len(scale), agents.actor.widths[-1]
        rows = np.zeros_like(agents.replay.batch[:, 0])
        state, action, next_state = np.split(rows, np.cumsum([states, actions, states]), axis=1)[:3]
        for env, source, row in zip(self.envs, generators, state, strict=True):
            row[:] = scale * env.reset(seed=training_seeds(source, 1)[0])[0]
        noise, earned = np.zeros(action.shape), [0.0] * len(rows)
        returns: list[list[float]] = [[] for _ in rows]
        for step in range(index * self.round_samples, (index + 1) * self.round_samples):
            sigma = settings.noise * (1.0 - settings.noise_decay) ** step
            noise = settings.noise_retention * noise + sigma * np.array(
                [it.standard_normal(actions) for it in generators]
            )
            action[:] = np.minimum(np.maximum(agents.act(state) + noise, -1.0), 1.0)
            ended = []
            for seed, env in enumerate(self.envs):
                next_state[seed], reward, failed, timed_out, _ = env.step(action[seed])
                # At the time limit the flight could have gone on, so its next state keeps its value.
                rows[seed, -2:] = settings.reward_scale * reward, 0.0 if failed else settings.discount
                earned[seed] += reward
                if failed or timed_out:
                    ended.append(seed)
            next_state *= scale
            agents.replay.add(rows, state)
            state[:] = next_state
            for seed in ended:
                returns[seed].append(earned[seed])
                state[seed], noise[seed], earned[seed] = scale * self.envs[seed].reset()[0], 0.0, 0.0
            if step + 1 >= settings.batch:
                agents.update()
        return returns

    def network(self, position: int) -> Floats:
        return self.agents.actor.pack(position, self._scale)

    def state(self) -> dict[str, Any]:
        return self.agents.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        fill(self.state(), state)
