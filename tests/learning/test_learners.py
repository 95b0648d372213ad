import copy

import numpy as np
import pytest
import torch
from scipy import stats

import mjquad
from mjquad.control.controller import learned_controller
from mjquad.control.weights import Weights
from mjquad.learning.rl import rollouts
from mjquad.learning.rl.actor_critic import Agents
from mjquad.learning.rl.learner import Plan, generator, training_seeds
from mjquad.learning.rl.ppo import advantages, surrogate_slope
from mjquad.learning.rl.random_starts import STEPS, WHOLE, launch
from mjquad.learning.rl.rollouts import RolloutCollector
from mjquad.learning.rl.settings import RECIPES, DdpgSettings, PpoSettings
from mjquad.learning.rl.training import make_learner, one_thread, train
from mjquad.physics.state import CRASHED, FLYING, OK
from mjquad.sim.flight import Flight
from mjquad.sim.step import Episode
from mjquad.tasks.sensors import Observation


def module_of(stack, seed):
    layers = []
    for weight, bias in stack.layers:
        linear = torch.nn.Linear(*weight.shape[1:])
        linear.load_state_dict({"weight": weight[seed].T, "bias": bias[seed, 0]})
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


@pytest.mark.parametrize(("root", "penalty", "secrets"), [(False, 0.0, 0), (True, 0.3, 1)])
def test_stacked_updates_equal_ddpg_written_with_autograd(root, penalty, secrets):
    rates = {"critic_rate": 0.01, "actor_rate": 0.003, "target_rate": 0.1}
    settings = DdpgSettings(hidden=(8, 6), batch=16, root=root, penalty=penalty, **rates)
    agents, random = Agents([0, 1], 3, 2, settings, secrets), np.random.default_rng(0)
    for _ in range(40):
        agents.replay.add(random.normal(size=(2, 12)).astype(np.float32), None)
    actor, critic = module_of(agents.actor, 1), module_of(agents.critic, 1)
    target_actor, target_critic = copy.deepcopy((actor, critic))
    actor_adam, critic_adam = torch.optim.Adam(actor.parameters(), 0.003), torch.optim.Adam(critic.parameters(), 0.01)
    for _ in range(10):
        agents.update()
        rows = torch.from_numpy(agents.replay.state["rows"][1, agents.replay.drawn[1]])
        state, action, after, _, reward, discount = rows.split([3, 2, 3, 2, 1, 1], 1)
        ahead = target_critic(torch.cat([after, target_actor(after[:, secrets:]).tanh()], 1)).detach()
        target = reward + discount * (ahead.sign() * ahead**2 if root else ahead)
        target = target.sign() * target.abs().sqrt() if root else target
        critic_adam.zero_grad()
        (0.5 * (critic(torch.cat([state, action], 1)) - target).square().mean()).backward()
        critic_adam.step()
        actor_adam.zero_grad()
        output = actor(state[:, secrets:])
        (penalty * output.square().sum(1).mean() - critic(torch.cat([state, output.tanh()], 1)).mean()).backward()
        actor_adam.step()
        for slow, fast in zip(
            *(torch.nn.ModuleList(it).parameters() for it in ([target_actor, target_critic], [actor, critic])),
            strict=True,
        ):
            slow.data += 0.1 * (fast.data - slow.data)
    for stack, expected in [(agents.actor, actor), (agents.critic, critic), (agents.target_actor, target_actor)]:
        torch.testing.assert_close(module_of(stack, 1).state_dict(), expected.state_dict(), atol=2e-5, rtol=1e-4)


def test_the_surrogates_gradient_equals_autograds():
    random = torch.Generator().manual_seed(0)
    noise, advantage = torch.randn(500, 4, generator=random), torch.randn(500, 1, generator=random)
    shift = (0.12 * torch.randn(500, 4, generator=random)).requires_grad_()
    new, old = torch.distributions.Normal(shift, 1.0), torch.distributions.Normal(0.0, 1.0)
    ratio = (new.log_prob(noise) - old.log_prob(noise)).sum(1, keepdim=True).exp()
    (-torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).sum()).backward()
    torch.testing.assert_close(surrogate_slope(shift.detach(), noise, advantage, 0.2), shift.grad)
    assert 50 < (shift.grad[:, 0] == 0).sum() < 450


def test_advantages_bootstrap_at_the_time_limit_and_not_after_a_crash():
    statuses = np.array([[FLYING, FLYING, FLYING], [FLYING, OK, CRASHED], [FLYING, FLYING, FLYING]])
    values = np.outer([0.0, 0.0, 8.0, 16.0], np.ones(3))
    found = advantages(np.ones((3, 3)), values, statuses, discount=0.5, trace_decay=1.0)
    np.testing.assert_allclose(found[0], [1 + 0.5 + 0.25 + 16 / 8, 1 + 0.5 + 8 / 4, 1 + 0.5])


def ddpg_plan(seeds, samples, overrides=None):
    task = mjquad.load_task("attitude_ideal", overrides)
    return Plan("ddpg_adrc", (task,), seeds, samples, RECIPES["ddpg_adrc"].settings)


@pytest.mark.parametrize(("torque", "failures"), [(0.0, 0), (5.0, 1)])
def test_ddpg_stores_a_discount_of_zero_only_for_failures(torque, failures):
    disturbances = {"disturbances.step": None, "disturbances.sine.amplitude": [torque, 0, 0]}
    learner = make_learner(ddpg_plan((0,), 500, disturbances))
    with one_thread():
        (returns,) = learner.train(0)
    assert returns
    assert (learner.agents.replay.state["rows"][0, :500, -1] == 0).sum() == failures * len(returns)


def test_a_seed_learns_the_same_alone_as_in_a_stack():
    alone, stacked = make_learner(ddpg_plan((1,), 500)), make_learner(ddpg_plan((0, 1), 500))
    with one_thread():
        alone.train(0), stacked.train(0)
    np.testing.assert_allclose(alone.network(0), stacked.network(1), atol=1e-3)
    assert abs(stacked.network(0) - stacked.network(1)).max() > 0.1


@pytest.mark.parametrize("level", ["rotors", "body_rates"])
def test_a_deployed_policy_flies_as_it_did_in_training(level, monkeypatch):
    monkeypatch.setattr(rollouts, "launch", lambda simulation, rows, lasts: lasts.fill(WHOLE))
    task = mjquad.load_task("slung_load", {"duration": 0.5, "action": level, "command_delay": 0.01})
    learner = make_learner(Plan("ppo", (task,), (0,), 1, PpoSettings(environments=1)))
    learner.actor.initialise([generator(0)], last_scale=0.05)
    collector, seen, policy = (
        RolloutCollector(task, "kane", [generator(5)], 1),
        torch.zeros(1, 1, 47),
        module_of(learner.actor, 0),
    )
    rewards = []
    for _ in range(task.steps):
        collector.observe(seen.numpy())
        collector.step(policy(seen).detach().numpy(), [[]])
        rewards.append(Episode(collector._simulation.read()[0]).reward)
    controller = learned_controller(Weights("ppo", level, {}, {}, learner.network(0)), task)
    flight = Flight(controller, training_seeds(generator(5), 1)[0], "kane")
    flight.advance()
    np.testing.assert_allclose(flight.result().signals["reward"][1:], rewards, rtol=1e-4)


def test_sorties_start_near_the_reference_all_along_it():
    envs = mjquad.load_batch("figure_eight", 2000, "kane", seed=2_000_000)
    envs.reset()
    lasts = np.zeros(2000, np.int64)
    launch(envs.simulation, np.arange(2000), lasts)
    episodes = Episode.columns(envs.simulation.read())
    seen, sorties = Observation.columns(episodes["observation"]), lasts != WHOLE
    assert abs(seen["position"] - seen["target_position"]).max() < 1.0
    assert stats.kstest(episodes["step"][sorties] / (envs.task.steps - STEPS), "uniform").pvalue > 1e-3
    assert not episodes["step"][~sorties].any()
    times = STEPS * sorties.sum(), envs.task.steps * (~sorties).sum()
    assert times[0] / sum(times) == pytest.approx(0.8, abs=0.05)


def test_a_short_ddpg_run_raises_the_return_and_beats_its_untrained_networks():
    trained = train(ddpg_plan((0, 1, 2), 16_000))
    returns = np.reshape([point.training_return for point in trained.curve], (-1, 3))
    assert np.median(returns[-4:]) > 0.7 * np.median(returns[:2])  # both are negative
    results = trained.median.tuning["validation"]
    assert np.median([row["return"] / row["untrained_return"] for row in results]) < 0.7


def test_a_short_ppo_run_learns_to_hover():
    settings = PpoSettings(environments=128, epochs=3, batch=512, divergence=0.06)
    trained = train(Plan("ppo", (mjquad.load_task("hover"),), (0,), 1_000_000, settings))
    assert trained.curve[0].score < 50
    assert trained.median.tuning["score"] > 500
