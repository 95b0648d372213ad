"""The networks of deep deterministic policy gradient, and their update, for several seeds at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mjquad.learning.rl.learner import generator, prefixed
from mjquad.learning.rl.networks import Adam, Pass, Stack
from mjquad.learning.rl.replay import Replay
from mjquad.learning.rl.settings import DdpgSettings

_START = 0  # the purpose of chance
_tanh_backward = torch.ops.aten.tanh_backward.grad_input


class Agents:
    """An actor, a critic, their targets and a replay buffer for each seed.

    A row of replay is the state, the action, the next state, room for the next action, the reward and the discount.
    The first `secrets` values of a state are for the critic alone.
    """

    def __init__(
        self, seeds: Sequence[int], states: int, actions: int, settings: DdpgSettings, secrets: int = 0
    ) -> None:
        self.settings, count, pair = settings, len(seeds), states + actions
        generators = [generator(seed, _START) for seed in seeds]
        self.actor = Stack(count, [states - secrets, *settings.hidden, actions])
        self.critic = Stack(count, [pair, *settings.hidden, 1])
        for stack in (self.actor, self.critic):
            stack.initialise(generators, last_scale=0.01)
        self.target_actor, self.target_critic = self.actor.clone(), self.critic.clone()
        self._actor_adam, self._critic_adam = Adam(self.actor), Adam(self.critic)
        balance = settings.balance if settings.replay == "hybrid" else None
        keys = [int(source.integers(2**62)) for source in generators]
        self.replay = Replay(keys, settings.capacity, 2 * pair + 2, settings.batch, balance, settings.cell_size)
        batch = torch.from_numpy(self.replay.batch)
        state, self._action, next_state, self._next_action, reward, discount = batch.split(
            [states, actions, states, actions, 1, 1], 2
        )
        self._reward, self._discount = reward.numpy(), discount.numpy()
        self._act = Pass(self.actor, torch.zeros(count, 1, states - secrets))
        self._policy = Pass(self.actor, state[..., secrets:])
        self._next_policy = Pass(self.target_actor, next_state[..., secrets:])
        self._value, self._next_value = (
            Pass(self.critic, batch[..., :pair]),
            Pass(self.target_critic, batch[..., pair:-2]),
        )
        self._action_slope, self._errors = (
            self._value.input_slope[..., states:],
            self._value.output_slope[..., 0].numpy(),
        )
        self._pull = torch.zeros_like(self._policy.outputs)
        self._seen, self._wanted = self._act.inputs.numpy()[:, 0], self._act.outputs.numpy()[:, 0]

    def act(self, states: Any) -> Any:
        self._seen[:] = states
        self._act.forward()
        return np.tanh(self._wanted)

    def update(self, actor: bool = True) -> None:
        """One step of the critic, and one of the actor on the same batch."""
        self._update_critic()
        if actor:
            self._update_actor()
        self.target_critic.parameters.lerp_(self.critic.parameters, self.settings.target_rate)
        self.target_actor.parameters.lerp_(self.actor.parameters, self.settings.target_rate)

    def _update_critic(self) -> None:
        """Down the mean of ½ δ².

        With `root` the critic gives sgn(Q) √|Q|. A quadratic cost spans four decades over one flight, and its root is
        a cone, which a ReLU network fits at every scale.
        """
        settings, value = self.settings, self._value
        self.replay.draw()
        self._next_action.copy_(_tanh(self._next_policy.forward()))
        target = self._next_value.forward().numpy()
        if settings.root:
            target *= np.abs(target)
        target *= self._discount
        target += self._reward
        if settings.root:
            np.copysign(np.sqrt(np.abs(target)), target, out=target)
        torch.sub(value.forward(), self._next_value.outputs, out=value.output_slope)
        self.replay.prioritise(self._errors)
        value.output_slope.mul_(1.0 / settings.batch)
        value.backward()
        self._critic_adam.step(settings.critic_rate)

    def _update_actor(self) -> None:
        """Up the mean of Q(s, tanh z) − penalty |z|².

        Without the penalty an early, wrong critic drives z so far out that tanh passes no gradient to bring it back.
        """
        settings, value, policy = self.settings, self._value, self._policy
        torch.mul(policy.forward(), 2.0 * settings.penalty / settings.batch, out=self._pull)
        self._action.copy_(_tanh(policy.outputs))
        value.forward()
        value.output_slope.fill_(-1.0 / settings.batch)
        value.backward(to_inputs=True)
        _tanh_backward(self._action_slope, policy.outputs, grad_input=policy.output_slope)
        policy.output_slope.add_(self._pull)
        policy.backward()
        self._actor_adam.step(settings.actor_rate)

    def state(self) -> dict[str, Any]:
        stacks = {name: it.parameters for name, it in vars(self).items() if isinstance(it, Stack)}
        return stacks | prefixed(actor=self._actor_adam.state, critic=self._critic_adam.state, replay=self.replay.state)


def _tanh(values: torch.Tensor) -> torch.Tensor:
    """In place, by NumPy, whose tanh is vectorised and several times quicker than torch's."""
    array = values.numpy()
    np.tanh(array, out=array)
    return values
