"""A batch of environments as `ppo` meets them: through the same two functions as its law."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mjquad.baselines.ppo import Features, Memory, observe, respond
from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Floats, Record, local, view
from mjquad.compiled.vectors import Four, four, norm, total
from mjquad.control.actions import ROTORS, in_rotor_units, to_action
from mjquad.envs.batch import load_batch
from mjquad.learning.rl.learner import fill, training_seeds
from mjquad.learning.rl.random_starts import WHOLE, launch
from mjquad.learning.rl.replay import Singles
from mjquad.physics.state import FLYING, OK
from mjquad.sim.batch import Integers, MujocoBatch
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.step import Episode
from mjquad.tasks.preview import Preview
from mjquad.tasks.reward import chatter_factor
from mjquad.tasks.spec import ACTION_MODES, Task


class _Four(Record):
    values: Four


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
def _observe(
    constants: Floats, targets: Floats, episodes: Floats, memories: Floats, seen: Singles, guides: Floats
) -> None:
    nominal, signals, count = view(constants, TaskParams).nominal, local(Signals), seen.shape[1]
    for row in range(len(episodes)):
        episode, memory = view(episodes[row], Episode), view(memories[row], Memory)
        observe(memory, nominal, episode.observation, view(targets[episode.step], Preview), view(signals, Features))
        guides[row // count, row % count] = guide(view(signals, Features))
        for column in range(seen.shape[2]):
            seen[row // count, row % count, column] = signals.values[column]


@kernel
def _respond(constants: Floats, memories: Floats, level: int, outputs: Singles, actions: Floats, jumps: Floats) -> None:
    nominal, count = view(constants, TaskParams).nominal, outputs.shape[1]
    for row in range(len(memories)):
        given, memory = outputs[row // count, row % count], view(memories[row], Memory)
        output = Four(np.float64(given[0]), np.float64(given[1]), np.float64(given[2]), np.float64(given[3]))
        before = respond(memory, nominal, ROTORS, memory.output)
        view(jumps[row], _Four).values = respond(memory, nominal, ROTORS, output) - before
        view(actions[row], _Four).values = to_action(nominal, level, respond(memory, nominal, level, output))


@kernel
def _charge(constants: Floats, episodes: Floats, jumps: Floats, rewards: Floats) -> None:
    """Charges for this step's jump of the command before clipping, in place of the task's window.

    Saturation would hide the cost of exploration noise, and the policy cannot see the window.
    """
    params = view(constants, TaskParams)
    for row in range(len(episodes)):
        episode = view(episodes[row], Episode)
        if rewards[row]:
            change, jump = in_rotor_units(params.nominal, episode.command_change), four(jumps[row])
            rewards[row] *= chatter_factor(params.rules, max(total(change * change), total(jump * jump)))
            rewards[row] /= chatter_factor(params.rules, episode.chatter.charged)


class RolloutCollector:
    """`count` environments of one task for each seed. Arrays are (seeds, count, ...).

    Most episodes are `sorties`. The step after an episode's last only restarts it.
    """

    def __init__(self, task: Task, engine: str, generators: Sequence[np.random.Generator], count: int) -> None:
        self.shape, self._level = (len(generators), count), ACTION_MODES.index(task.level)
        batch = load_batch(task, len(generators) * count, engine, threads=1)
        batch.reset(seed=[seed for source in generators for seed in training_seeds(source, count)])
        self._simulation, self._columns = batch.simulation, Episode.columns(batch.simulation.episodes)
        self._memories, self._actions = np.zeros((batch.num_envs, Memory.size)), np.zeros((batch.num_envs, 4))
        self._earned, self._lasts = np.zeros(batch.num_envs), np.zeros(batch.num_envs, np.int64)
        launch(self._simulation, np.arange(batch.num_envs), self._lasts)

    def observe(self, seen: Singles) -> Floats:
        """Fills `seen`, once for each step, and gives the `guide` of each."""
        compiled, guides = self._simulation.compiled, np.empty(self.shape)
        _observe(compiled.params.buffer, compiled.targets, self._simulation.episodes, self._memories, seen, guides)
        return guides

    def step(self, outputs: Singles, returns: list[list[float]]) -> tuple[Floats, Integers]:
        """The rewards to learn from, and the statuses. `returns` gains each seed's scores of whole episodes."""
        compiled, jumps = self._simulation.compiled, np.empty_like(self._actions)
        _respond(compiled.params.buffer, self._memories, self._level, outputs, self._actions, jumps)
        restarted = np.flatnonzero(self._columns["status"])
        _, rewards, statuses = self._simulation.step(self._actions)
        self._earned += rewards
        _charge(compiled.params.buffer, self._simulation.episodes, jumps, rewards)
        for row in np.flatnonzero((statuses != FLYING) & (self._lasts == WHOLE)):
            returns[row // self.shape[1]].append(1000.0 * self._earned[row] / self._simulation.task.steps)
        if restarted.size:
            self._earned[restarted] = self._memories[restarted] = 0.0
            launch(self._simulation, restarted, self._lasts)
        cut = (self._columns["step"] == self._lasts) & (statuses == FLYING)
        statuses[cut] = self._columns["status"][cut] = OK
        return rewards.reshape(self.shape), statuses.reshape(self.shape)

    def state(self) -> dict[str, Any]:
        simulation = self._simulation
        arrays = {"episodes": simulation.episodes, "pipelines": simulation.pipelines, "memories": self._memories}
        return (
            arrays
            | {"earned": self._earned, "lasts": self._lasts}
            | ({"rows": simulation.batch.state} if isinstance(simulation, MujocoBatch) else {})
        )

    def restore(self, state: dict[str, Any]) -> None:
        fill(self.state(), state)
        if isinstance(self._simulation, MujocoBatch):  # it must also take up each episode's plant
            self._simulation.__setstate__(self._simulation.__getstate__())
