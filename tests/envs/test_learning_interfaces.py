"""What reinforcement learning needs: the true state, further observations, policies on batches, and the way back."""

import gymnasium
import numpy as np
import pytest

import mjquad
from mjquad.control.registry import baseline_names, load_baseline

FURTHER = {"observation.preview": 3, "observation.history": 2, "observation.last_action": True}
DRAWN = {"reference.kind": "random_smooth", "vehicle.mass": [1.2, 1.6], "sensors.noise.position": 0.01}


@pytest.mark.parametrize("engine", ["kane", "mujoco"])
def test_the_state_is_the_truth_and_stays_as_it_was(engine):
    overrides = {"sensors.noise.position": 0.1, "mismatch.mass": 0.2, "wind.speed": 3, "duration": 1.0}
    run, envs = (
        mjquad.run("slung_load", "pid", 2, engine, overrides=overrides),
        mjquad.load_batch("slung_load", 3, engine, 0, overrides),
    )
    envs.reset()
    states = [envs.state]
    for command in run.signals["command"][1:]:
        envs.step([command] * 3)
        states.append(envs.state)
    for name in ("position", "orientation", "rotor_speed", "swing", "tension", "wind", "target_position", "reward"):
        np.testing.assert_equal([state[name][2] for state in states], run.signals[name], err_msg=name)
    assert states[5]["mass"][2] == pytest.approx(run.task.vehicle.mass * (1 + run.drawn["mismatch.mass"]))
    np.testing.assert_equal(states[5]["inertia"][0], run.task.vehicle.inertia_matrix)
    with pytest.raises(KeyError, match="Did you mean 'position'"):
        envs.state["positon"]


@pytest.mark.parametrize("reference", [{}, DRAWN])
def test_further_observations_hold_the_future_and_the_past(reference):
    overrides = FURTHER | reference | {"duration": 0.2}
    envs = mjquad.load_batch("spiral", 2, "kane", 0, overrides)
    single = gymnasium.make("mjquad/spiral-v0", engine="kane", overrides=overrides).unwrapped
    actions, where = np.random.default_rng(0).uniform(-1.2, 0.5, (22, 2, 4)), envs.observation_slices
    seen = np.array([envs.reset()[0], *(envs.step(action)[0] for action in actions)])[:, 1]
    np.testing.assert_equal(seen[:21], [single.reset(seed=1)[0], *(single.step(it[1])[0] for it in actions[:20])])
    path = single.simulation.flown.path
    np.testing.assert_allclose(seen[20, where["target_preview"]], path([0.3, 0.4, 0.5]).position.ravel(), atol=1e-12)
    np.testing.assert_equal(seen[1:21, where["last_action"]], actions[:20, 1].clip(-1, 1))
    own = np.hstack([seen[:, : where["target_preview"].start], seen[:, where["last_action"]]])
    for row, earlier in {0: [0, 0], 1: [0, 0], 7: [6, 5], 21: [21, 21], 22: [21, 21]}.items():
        np.testing.assert_equal(seen[row, where["history"]], own[earlier].ravel())


class Chase:
    action = "acceleration"

    def __init__(self, info):
        self.total = 0.0

    def __call__(self, observation):
        self.total += observation["target_position"] - observation["position"]
        return [*0.02 * self.total - 3 * observation["velocity"], 0.2]


@pytest.mark.parametrize("name", [*baseline_names(), Chase])
def test_a_policy_flies_each_environment_of_a_batch_as_run_does(name):
    drawn = DRAWN | {"vehicle.mass": [1.45, 1.55]}
    options = [("hover", drawn), ("slung_load", drawn | {"vehicle.mass": [1.0, 1.1]}), ("hover", {}), ("attitude", {})]
    options.append(("hover", {"vehicle": "nanobench", "estimator": "crazyflie", "vehicle.battery.charge": [0.5, 1]}))
    tasks = (mjquad.load_task(task, own | FURTHER | {"duration": 0.8}) for task, own in options)
    task = next(task for task in tasks if name is Chase or not load_baseline(name).refusal(task))
    envs = mjquad.load_batch(task, 3, "kane")
    policy = mjquad.policy(name, envs)
    for first in (0, 10):
        observations, score = envs.reset(seed=first)[0], 0.0
        for _ in range(task.steps):
            observations, rewards, *_ = envs.step(policy.act(observations))
            score += 1000 * rewards[2] / task.steps
        assert score == pytest.approx(mjquad.run(task, name, first + 2, "kane").score, rel=1e-6)


def test_a_policy_follows_what_each_episode_of_one_environment_draws():
    task = mjquad.load_task("hover", DRAWN | FURTHER | {"duration": 1.0})
    env = mjquad.load(task)
    policy = mjquad.policy("lqr", env)
    for seed in (3, 4):
        env.task.seed(seed)
        steps = [env.reset()]
        while not steps[-1].last():
            steps.append(env.step(policy(steps[-1])))
        assert 10 * sum(step.reward for step in steps[1:]) == pytest.approx(mjquad.run(task, "lqr", seed).score)


@pytest.mark.parametrize("mode", ["rotors", "wrench", "body_rates", "attitude", "acceleration", "velocity"])
def test_a_policy_flies_the_same_as_a_controller_on_a_task_without_its_options(mode):
    own = FURTHER | {
        "observation.preview_interval": 0.8,
        "action": mode,
        "inner_loop.max_speed": 3,
        "inner_loop.tilt": 4,
    }
    plain = {"duration": 0.5, "reference.kind": "random_smooth"}
    env = gymnasium.make("mjquad/hover-v0", overrides=own | plain)
    weights = np.random.default_rng(0).normal(0, 2e-4, (4, *env.observation_space.shape))
    observation, positions = env.reset(seed=2)[0], []
    for _ in range(50):
        observation = env.step(weights @ observation)[0]
        positions.append(observation[:3])
    controller = mjquad.as_controller(lambda observation: weights @ observation, like=env)
    run = mjquad.run("hover", controller, 2, overrides=plain)
    np.testing.assert_allclose(run.signals["position"][1:], positions, atol=1e-9)


def test_a_ported_policy_is_ranked_holds_its_action_and_names_what_it_lacks():
    def towards(observation):
        calls.append(observation.dtype)
        return [*(0.15 * (observation[where["target_position"]] - observation[:3])), observation[-1] / np.pi]

    envs = mjquad.load_batch("hover", 2, "kane", overrides={"action": "velocity", "control_rate": 50}, dtype="float32")
    calls, where = [], envs.observation_slices
    controller = mjquad.as_controller(towards, like=envs, name="towards")
    score = mjquad.run("hover", controller).score
    assert score > 750 and calls == [np.float32] * 500
    [cell] = mjquad.leaderboard(controller, tasks=["hover"], controllers=[], seeds=1).document["cells"]
    assert (cell["controller"], cell["score"]["value"]) == ("towards", pytest.approx(score))
    with pytest.raises(mjquad.InputError, match="rotor_speed"):
        mjquad.run("hover", controller, overrides={"vehicle": "hexa"})
    with pytest.raises(mjquad.InputError, match="NormalizeObservation changes"):
        mjquad.as_controller(towards, gymnasium.wrappers.NormalizeObservation(gymnasium.make("mjquad/hover-v0")))


def test_stable_baselines_gets_what_its_own_vec_env_would_give():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    overrides = FURTHER | {"duration": 0.3, "termination.tilt": 0.4}
    ours = mjquad.sb3_vec_env(mjquad.load_batch("hover", 5, "kane", 7, overrides))
    theirs = vec_env.VecMonitor(
        vec_env.DummyVecEnv([lambda: gymnasium.make("mjquad/hover-v0", engine="kane", overrides=overrides)] * 5)
    )
    theirs.seed(7)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).uniform(-1, 1, (100, 5, 4)):
        (*mine, infos), (*wanted, others) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(mine, wanted)
        for info, other in zip(infos, others, strict=True):
            np.testing.assert_equal(info.get("terminal_observation"), other.get("terminal_observation"))
            if info:
                assert info["TimeLimit.truncated"] == other["TimeLimit.truncated"]
                assert (info["episode"]["r"], info["episode"]["l"]) == pytest.approx(
                    (other["episode"]["r"], other["episode"]["l"]), rel=1e-5
                )
                endings.add(info["status"])
    assert endings == {"ok", "crashed"}


def test_a_normalised_stable_baselines_model_flies_as_it_does_in_its_environment():
    sb3 = pytest.importorskip("stable_baselines3")
    envs = mjquad.load_batch("hover", 4, "kane", overrides={"action": "velocity", "duration": 0.5})
    normalised = sb3.common.vec_env.VecNormalize(mjquad.sb3_vec_env(envs))
    model = sb3.PPO("MlpPolicy", normalised, n_steps=16, seed=0).learn(64)
    assert envs.simulation.seeds[:4].min() >= 2_000_000
    observation = envs.reset(seed=0)[0]
    for _ in range(50):
        observation = envs.step(model.predict(normalised.normalize_obs(observation), deterministic=True)[0])[0]
    run = mjquad.run("hover", mjquad.as_controller(model, envs), 1, "kane", overrides={"duration": 0.5})
    np.testing.assert_allclose(run.signals["position"][-1], observation[1, :3], atol=1e-6)
    keys = {"tasks": ["hover"], "controllers": [], "seeds": 2, "overrides": {"duration": 0.5}, "workers": 1}
    board = mjquad.leaderboard(mjquad.as_controller(model, normalised), **keys)
    assert board.results[0].scores[1] == pytest.approx(run.score, rel=0.01)
    assert board.scores == {"policy": {"hover": board.results[0].scores.mean()}} and "policy" in str(board)
