"""A batch of environments as `ppo` meets them: through the same two functions as its law."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mjquad.baselines.ppo import Features, Memory, observe, respond
from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Floats, Integers, local, view
from mjquad.compiled.vectors import Wrench, norm, total
from mjquad.control.actions import to_action
from mjquad.control.inner_loops import ROTORS
from mjquad.envs.batch import load_batch
from mjquad.learning.rl.learner import fill, training_seeds
from mjquad.learning.rl.random_starts import WHOLE, launch
from mjquad.learning.rl.replay import Singles
from mjquad.physics.state import FLYING, OK
from mjquad.sim.batch import Reals
from mjquad.sim.draws import Constants, params_of
from mjquad.sim.step import Episode
from mjquad.tasks.pieces import target_at
from mjquad.tasks.preview import Preview
from mjquad.tasks.references import Target
from mjquad.tasks.reward import chatter_factor
from mjquad.tasks.spec import Task

_READ = ("observation", "step", "command_change", "chatter")
_STEP = Episode.fields["step"].start


@inline
def guide(seen: Features) -> float:
    """A reward in (0, 1] for heading toward the target, upright, smoothly and without spin or swing.

    A task's own reward is flat until the vehicle is nearly there, and it makes stopping the rotors the quickest way
    to escape the cost of exploration noise. This one has a slope everywhere.
    """
    closing, swinging = norm(seen.velocity_error + seen.position_error), norm(seen.swing_rate)
    turning = 0.1 * norm(seen.attitude_error) + 0.1 * norm(seen.angular_velocity)
    jump = seen.output - seen.rotors
    effort = total(0.06 * jump * jump + 0.02 * seen.output * seen.output)  # without it, yaw is flown bang-bang
    return math.exp(-0.15 * closing - 0.05 * norm(seen.position_error) - turning - 0.03 * swinging - effort)


@kernel
def _observe(constants: Constants, episodes: Floats, memories: Floats, seen: Singles, guides: Floats) -> None:
    signals, count = local(Signals), seen.shape[1]
    for row in range(len(episodes)):
        params, episode, memory = params_of(constants, row), view(episodes[row], Episode), view(memories[row], Memory)
        preview = view(target_at(params.table, constants[3], row, episode.step, local(Target)), Preview)
        observe(memory, params.nominal, episode.observation, preview, view(signals, Features))
        guides[row // count, row % count] = guide(view(signals, Features))
        for column in range(seen.shape[2]):
            seen[row // count, row % count, column] = signals.values[column]


@kernel
def _respond(
    constants: Constants, memories: Floats, mode: int, outputs: Singles, actions: Singles, jumps: Floats
) -> None:
    count = outputs.shape[1]
    for row in range(len(memories)):
        nominal = params_of(constants, row).nominal
        given, memory = outputs[row // count, row % count], view(memories[row], Memory)
        output = Wrench(np.float64(given[0]), np.float64(given[1]), np.float64(given[2]), np.float64(given[3]))
        before = respond(memory, nominal, ROTORS, memory.output)
        jump = nominal.present * (respond(memory, nominal, ROTORS, output) - before)
        jumps[row], action = total(jump * jump), to_action(nominal, mode, respond(memory, nominal, mode, output))
        for column in range(actions.shape[1]):
            actions[row, column] = action[column]


@kernel
def _charge(constants: Constants, episodes: Floats, jumps: Floats, rewards: Singles) -> None:
    """Charges for this step's jump of the command before clipping, in place of the task's window.

    Saturation would hide the cost of exploration noise, and the policy cannot see the window.
    """
    for row in range(len(episodes)):
        params, episode = params_of(constants, row), view(episodes[row], Episode)
        if rewards[row]:
            change = total(episode.command_change * episode.command_change)
            rewards[row] *= chatter_factor(params.reward, max(change, jumps[row]))
            rewards[row] /= chatter_factor(params.reward, episode.chatter.charged)


class RolloutCollector:
    """`count` environments of one task for each seed. Arrays are (seeds, count, ...).

    Most episodes are `sorties`. The step after an episode's last only restarts it.
    """

    def __init__(self, task: Task, engine: str, generators: Sequence[np.random.Generator], count: int) -> None:
        self.shape = len(generators), count
        batch = load_batch(task, len(generators) * count, engine, threads=1, dtype="float32")
        batch.reset(seed=[seed for source in generators for seed in training_seeds(source, count)])
        self._simulation = batch.simulation
        self._memories = np.zeros((batch.num_envs, Memory.size))
        self._actions = np.zeros((batch.num_envs, batch.simulation.action_size), np.float32)
        self._earned, self._lasts = np.zeros(batch.num_envs), np.zeros(batch.num_envs, np.int64)
        launch(self._simulation, np.arange(batch.num_envs), self._lasts)
        self._episodes = self._simulation.read(*_READ)

    def observe(self, seen: Singles) -> Floats:
        """Fills `seen`, once for each step, and gives the `guide` of each."""
        guides = np.empty(self.shape)
        _observe(self._simulation.draws.constants, self._episodes, self._memories, seen, guides)
        return guides

    def step(self, outputs: Singles, returns: list[list[float]]) -> tuple[Reals, Integers]:
        """The rewards to learn from, and the statuses. `returns` gains each seed's scores of whole episodes."""
        constants, jumps = self._simulation.draws.constants, np.empty(len(self._actions))
        _respond(constants, self._memories, self._simulation.mode, outputs, self._actions, jumps)
        restarted = np.flatnonzero(self._simulation.statuses[: len(jumps)])
        _, rewards, statuses = self._simulation.step(self._actions)
        self._earned += rewards
        for row in np.flatnonzero((statuses != FLYING) & (self._lasts == WHOLE)):
            returns[row // self.shape[1]].append(1000.0 * self._earned[row] / self._simulation.task.steps)
        if restarted.size:
            self._earned[restarted] = self._memories[restarted] = 0.0
            launch(self._simulation, restarted, self._lasts)
        self._episodes = self._simulation.read(*_READ)
        if not self._simulation.task.hooks.reward:  # which is learned from as it is
            _charge(constants, self._episodes, jumps, rewards)
        cut = (self._episodes.view(np.int64)[:, _STEP] == self._lasts) & (statuses == FLYING)
        statuses[cut] = OK  # which the simulation shares, and so restarts them
        return rewards.reshape(self.shape), statuses.reshape(self.shape)

    def state(self) -> dict[str, Any]:
        """The arrays that a checkpoint must hold."""
        return self._simulation.state() | {"memories": self._memories, "earned": self._earned, "lasts": self._lasts}

    def restore(self, state: dict[str, Any]) -> None:
        """Takes up a checkpoint's arrays."""
        fill(self.state(), state)
        self._simulation.restored()
        self._episodes = self._simulation.read(*_READ)
