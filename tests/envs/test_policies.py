"""A policy keeps the time and the reference of the environment that it flies, or refuses."""

import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from flying import fly, stacked

import mjquad

SHORT = {"duration": 0.5}


def make(task="spiral"):
    return gymnasium.make(f"mjquad/{task}-v0", overrides=SHORT)


def episode(env, policy, seed=0):
    (observation, _), rewards = env.reset(seed=seed), [0.0]
    for _ in range(50):
        observation, reward, *_ = env.step(policy.act(observation))
        rewards.append(reward)
    return rewards


def rewards_of(task, controller):
    return pytest.approx(mjquad.run(task, controller, overrides=SHORT).signals["reward"], abs=1e-9)


def test_one_that_takes_over_in_mid_flight_reads_the_reference_from_there():
    env = mjquad.load("figure_eight", 0, {"duration": 5})
    first, second, steps = mjquad.policy("mpc", env), mjquad.policy("mpc", env), [env.reset()]
    while not steps[-1].last():
        steps.append(env.step((first if len(steps) < 200 else second)(steps[-1])))
    assert np.abs(stacked(steps, "position") - stacked(steps, "target_position"))[200:].max() < 0.2


@pytest.mark.parametrize(
    "overrides", [{"reference.points": [[1, 1, 5]]}, {"control_rate": 500}, {"action": "wrench"}, {"vehicle": "scout"}]
)
def test_an_environment_with_another_reference_rate_action_or_vehicle_is_refused(overrides):
    own = mjquad.load("hover", 0, SHORT)
    with pytest.raises(mjquad.InputError, match="made for an environment with another"):
        fly(mjquad.load("hover", 0, SHORT | overrides), mjquad.policy("geometric", own))


def test_it_follows_into_another_environment_of_its_task_and_through_early_resets():
    policy, expected = mjquad.policy("geometric", mjquad.load("spiral", 0, SHORT)), rewards_of("spiral", "geometric")
    assert [0, *(step.reward for step in fly(mjquad.load("spiral", 0, SHORT), policy)[1:])] == expected
    other = make()
    observation, _ = other.reset(seed=9)
    for _ in range(7):
        observation, *_ = other.step(policy.act(observation))
    assert episode(other, policy) == expected


def test_an_environment_that_it_cannot_see_needs_its_resets_marked_and_its_own_targets():
    def unseen(task):
        return gymnasium.wrappers.TransformObservation(make(task), lambda seen: seen + 1e-4 * (seen == seen[0]), None)

    policy = mjquad.policy("geometric", make())
    with pytest.raises(mjquad.InputError, match="cannot see"):
        episode(unseen("spiral"), policy)
    policy.reset()
    assert sum(episode(unseen("spiral"), policy)) == pytest.approx(sum(episode(make(), policy)), rel=0.01)
    policy.reset()
    with pytest.raises(mjquad.InputError, match="observed target is not that of spiral"):
        episode(unseen("hover"), policy)


def test_a_wrapper_may_change_the_observations_of_its_own_environment():
    env = make("hover")
    noisy = gymnasium.wrappers.TransformObservation(env, lambda seen: seen + 1e-3 * (np.arange(len(seen)) < 3), None)
    policy = mjquad.policy("pid", noisy)
    assert episode(noisy, policy) == episode(noisy, policy) != rewards_of("hover", "pid")


SCRIPT = """
import pickle, sys
env, policy = pickle.load(sys.stdin.buffer)
observation, total = env.reset(seed=0)[0], 0.0
for _ in range(50):
    observation, reward, *_ = env.step(policy.act(observation))
    total += reward
print(total)
"""
MINE = """
from util import GRAVITY
class Mine:
    action = "wrench"
    def __init__(self, info): self.mass = info.vehicle.mass
    def __call__(self, seen): return [self.mass * (GRAVITY - seen["velocity"][2]), 0, 0, 0]
"""


@pytest.mark.parametrize("controller", ["ppo", "hpr_ddpg_bsm", "mine.py:Mine"])
def test_an_environment_and_its_policy_load_in_a_new_process(controller, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "util.py").write_text("GRAVITY = 9.81")
    env = make("hover")
    policy = mjquad.policy(controller, env)
    total = sum(episode(env, policy))
    done = subprocess.run([sys.executable, "-Pc", SCRIPT], input=pickle.dumps((env, policy)), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert float(done.stdout) == pytest.approx(total, abs=1e-9)
    assert sum(episode(make("hover"), pickle.loads(pickle.dumps(policy)))) == total
