"""Deep deterministic policy gradient on a baseline's gains, with one update for each decision."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.control.controller import learned_controller
from mjquad.control.scheduling import steps_in
from mjquad.control.weights import Weights
from mjquad.errors import InputError
from mjquad.learning.rl.actor_critic import Agents
from mjquad.learning.rl.learner import ROUNDS, Plan, fill, generator, training_seeds
from mjquad.learning.rl.scenarios import WRAPPED, Scenarios
from mjquad.learning.rl.settings import TASK, DdpgSettings
from mjquad.physics.state import FLYING, OK
from mjquad.tasks.mismatch import Deviations

# What brings each observation to about ±1. Exported networks have it in their first layer.
_SCALES = {
    "adrc": [5.0, 1.0, 1.0, 1.0] * 3 + [0.2, 0.2, 0.1, 0.2],
    "pid_bsm": [2.0] * 3 + [1.0] * 3 + [2.0] * 3 + [0.2] * 3 + [2.0] * 3,  # the rates are mostly the gyro's noise
}
# Tuned gains leave smaller errors.
_TUNED_SCALES = {
    "adrc": [20.0, 2.0, 1.0, 2.0] * 3 + [0.5, 0.3, 0.1, 0.3],
    "pid_bsm": [5.0] * 3 + [3.0] * 3 + [5.0] * 3 + [0.3] * 3 + [10.0] * 3,
}
_ROUND, _CHOICE = 1, 2  # the purposes of chance
# A round's network is judged on as many seeds of the plain tasks as have this many control steps, and on 20 at most.
_CHOICE_STEPS = {"kane": 50_000, "mujoco": 10_000}


class Ddpg:
    """A `Learner`. A round flies every scenario in turn, a whole number of times, and each from its start."""

    action = "wrench"

    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.settings, DdpgSettings)
        self.plan, self.settings, self.scenarios = plan, plan.settings, Scenarios(plan)
        tuners = self.scenarios.tuners
        assert tuners[0].preset
        self.gains: Mapping[str, Any] = self.scenarios.gains
        scales = _TUNED_SCALES if self.settings.preset == TASK else _SCALES
        self._scale = np.array(scales[WRAPPED[plan.controller]][: tuners[0].preset.observations])
        self._simulations = [[self.scenarios.simulation(index) for _ in plan.seeds] for index in range(len(tuners))]
        self._secrets = secrets = (len(tuners) + len(Deviations._fields)) * (self.settings.preset == TASK)
        self.agents = Agents(plan.seeds, secrets + len(self._scale), len(tuners[0].dials), self.settings, secrets)
        steps = sum(tuner.task.steps for tuner in tuners)
        self._passes = math.ceil(plan.samples / (ROUNDS * steps))
        self.round_samples = self._passes * steps
        self.rounds = math.ceil(plan.samples / self.round_samples)
        decisions = sum(math.ceil(it.task.steps / steps_in(self.settings.period, it.task.dt)) for it in tuners)
        if self.rounds * self._passes * decisions <= self.settings.warm_up:
            least = math.ceil(self.settings.warm_up * steps / decisions)
            raise InputError(f"the actor waits for {least:,} samples; give more samples=, or a lower settings.warm_up")
        if self.settings.preset == TASK and self.settings.discount == 1.0:
            raise InputError("settings.discount should be below 1 on the task's reward")
        judged = min(_CHOICE_STEPS[plan.engine_for(task)] for task in plan.tasks)
        self._choice_seeds = training_seeds(
            generator(0, _CHOICE), min(math.ceil(judged * len(tuners) / (len(plan.tasks) * steps)), 20)
        )
        self._kept = np.array([self._latest(position) for position in range(len(plan.seeds))])
        self._untrained = [self._return_of(network, every=True) for network in self._kept if self.settings.mismatch]
        self._best, self._decisions = np.full(len(plan.seeds), -np.inf), np.zeros(1, np.int64)

    def train(self, index: int) -> list[list[float]]:
        generators = [generator(seed, _ROUND, index) for seed in self.plan.seeds]
        returns: list[list[float]] = [[] for _ in generators]
        for scenario in list(range(len(self._simulations))) * self._passes:
            self._explore(scenario, generators, returns)
        for position in range(len(generators)):
            self._keep(position)
        return returns

    def _explore(self, scenario: int, generators: Sequence[np.random.Generator], returns: list[list[float]]) -> None:
        """For as long as one whole episode lasts. One that fails is followed by another."""
        settings, agents, scale, simulations = self.settings, self.agents, self._scale, self._simulations[scenario]
        task, states, actions = simulations[0].task, len(scale), agents.actor.widths[-1]
        rows, hold = np.zeros_like(agents.replay.batch[:, 0]), steps_in(settings.period, task.dt)
        widths = np.cumsum([self._secrets, states, actions, self._secrets, states])
        secret, state, action, next_secret, next_state = np.split(rows, widths, axis=1)[:5]
        noise, earned = np.zeros(action.shape), [0.0] * len(rows)
        ended = list(range(len(rows)))
        for draws in np.stack([it.standard_normal((-(-task.steps // hold), actions)) for it in generators], axis=1):
            for seed in ended:
                simulations[seed].reset(training_seeds(generators[seed], 1)[0])
                state[seed], noise[seed], earned[seed] = scale * simulations[seed].verdict[:states], 0.0, 0.0
                if self._secrets:  # the critic knows the scenario, as each pays differently, and the true plant
                    known = *np.eye(len(self._simulations))[scenario], *5.0 * simulations[seed].episode.deviations
                    secret[seed] = next_secret[seed] = known
            sigma = settings.noise * (1.0 - settings.noise_decay) ** self._decisions.item()
            noise = settings.noise_retention * noise + sigma * draws
            action[:], ended = np.minimum(np.maximum(agents.act(state) + noise, -1.0), 1.0), []
            for seed, simulation in enumerate(simulations):
                reward, status = simulation.hold(action[seed], hold)
                next_state[seed], earned[seed] = simulation.verdict[:states], earned[seed] + reward
                # Less its best, the task's reward leaves the critic only the losses to learn. A crash loses all.
                if settings.preset == TASK:
                    reward -= hold / (1.0 - settings.discount) if status > OK else hold
                # At the time limit the flight could have gone on, so its next state keeps its value.
                rows[seed, -2:] = settings.reward_scale * reward, 0.0 if status > OK else settings.discount
                if status != FLYING:
                    ended.append(seed)
                    returns[seed].append(self.scenarios.worth(scenario, earned[seed]))
            next_state *= scale
            agents.replay.add(rows, state)
            state[:] = next_state
            self._decisions += 1
            if self._decisions.item() >= settings.batch:
                agents.update(self._decisions.item() >= settings.warm_up)

    def _latest(self, position: int) -> Floats:
        """The target actor, which is the mean of the latest actors and steadier than any of them."""
        try:
            return self.agents.target_actor.pack(position, self._scale)
        except ValueError:
            raise self.plan.diverged(position) from None

    def _return_of(self, network: Floats, every: bool) -> float:
        weights = Weights(self.plan.controller, self.action, self.gains, {}, network)
        return self.scenarios.mean_return(learned_controller(weights, self.plan.tasks[0]), self._choice_seeds, every)

    def _keep(self, position: int) -> None:
        """Takes the latest actor for the result if it earns more on the plain tasks than any before it.

        With randomised plants it must also earn more on all of them than the untrained actor did.
        """
        if self._decisions.item() <= self.settings.warm_up:  # it has not moved yet
            return
        network = self._latest(position)
        if (earned := self._return_of(network, every=False)) <= self._best[position]:
            return
        if not self.settings.mismatch or self._return_of(network, every=True) > self._untrained[position]:
            self._kept[position], self._best[position] = network, earned

    def network(self, position: int) -> Floats:
        return self._kept[position].copy()

    def state(self) -> dict[str, Any]:
        return self.agents.state() | {"kept": self._kept, "best": self._best, "decisions": self._decisions}

    def restore(self, state: Mapping[str, Any]) -> None:
        fill(self.state(), state)
