import pickle

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mjquad
from mjquad.compiled import mlp
from mjquad.control.controller import learned_controller
from mjquad.control.weights import Weights
from mjquad.envs.gl import control
from mjquad.learning.rl.learner import Plan
from mjquad.learning.rl.scenarios import Scenarios
from mjquad.learning.rl.settings import DdpgSettings
from mjquad.sim.flight import Flight

SHORT = {"duration": 1.0}


def fly(env, policy):
    steps = [env.reset()]
    while not steps[-1].last():
        steps.append(env.step(policy(steps[-1].observation["observations"])))
    return steps


def test_a_constant_action_flies_the_baseline_with_those_gains():
    ranges = {"horizontal_kp": (2.0, 18.0), "vertical_ki": (0.0, 8.0)}
    env = mjquad.load_gain_tuning("hover", "pid", ranges=ranges, seed=3, overrides=SHORT)
    steps = fly(env, lambda seen: [0.0, 0.5])
    run = mjquad.run("hover", "pid", 3, gains={"horizontal_kp": 6.0, "vertical_ki": 6.0}, overrides=SHORT)
    assert isinstance(env, control.Environment)
    np.testing.assert_allclose([step.reward for step in steps[1:]], run.signals["reward"][1:], atol=1e-9)
    assert steps[-1].discount == 1.0


def test_the_adrc_preset_sees_and_pays_as_the_paper_says():
    env = mjquad.load_gain_tuning("attitude_ideal", "adrc", "paper", seed=0)
    steps = fly(env, lambda seen: [1.0])
    assert len(steps) == 501
    assert [dial[:4] for dial in env.task.tuner.dials] == [("beta1", 1, 40 - 30, 40 + 30)]
    error, error_rate, roll, rate = np.transpose([step.observation["observations"] for step in steps[1:]])
    np.testing.assert_allclose([error, error_rate], [0.5 - roll, -rate], atol=1e-12)
    expected = -(1e4 * error**2 + 10 * rate**2) + 5 * (abs(error) < 0.01)
    np.testing.assert_allclose([step.reward for step in steps[1:]], expected)
    assert (abs(error) < 0.01).any()


def test_passing_the_roll_limit_is_termination_and_never_pays():
    last = fly(mjquad.load_gain_tuning("attitude_ideal", "adrc", "paper", seed=0), lambda seen: [-1.0])[-1]
    assert last.observation["observations"][2] > 0.8
    assert last.discount == 0.0
    assert last.reward < -1e5
    env = mjquad.GainTuningEnv("attitude_ideal", "adrc", "paper")
    env.reset(seed=0)
    while not any((result := env.step([-1.0]))[2:4]):
        pass
    assert result[1:4] == (pytest.approx(last.reward), True, False)
    assert result[4]["status"] == "crashed" and "limit of the gain-tuning preset" in result[4]["reason"]
    with pytest.raises(mjquad.InputError, match="reset"):
        env.step([0.0])


@pytest.mark.parametrize("preset", ["paper", "plain"])
def test_the_bsm_reward_is_the_papers(preset):
    env = mjquad.GainTuningEnv("hover", "pid_bsm", preset, engine="kane")
    env.reset(seed=1)
    mixer, sizes = env.task.vehicle.allocation, []
    for _ in range(300):
        seen, reward, *_ = env.step(np.full(18, -0.7))
        position, velocity, attitude, _, integral = np.square(seen.reshape(5, 3)).sum(1)
        wrench = mixer @ (0.5 * (np.array(env.simulation.episode.command[:4]) + 1) * env.task.vehicle.rotors.max_thrust)
        effort = np.square((wrench - [1.5 * 9.81, 0, 0, 0]) / [1, 0.225, 0.225, 1]).sum()
        shaped = 1.5 * (1 + 0.1 * velocity), np.interp(integral**0.5, [0, 0.5], [0.2, 1.0])
        w_a, w_i = shaped if preset == "paper" else (1.5, 0.2)
        assert reward == pytest.approx(
            -(2 * position + 0.5 * velocity + w_a * attitude + 0.01 * effort + w_i * integral)
        )
        sizes.append(integral**0.5)
    assert min(sizes) < 0.5 < max(sizes)
    names = [dial.gain for dial in env.tuner.dials]
    assert names == ["kp", "ki", "kd"] * 3 + ["c"] * 3 + ["rho"] * 3 + ["epsilon"] * 3


@pytest.mark.parametrize(
    ("learner", "task", "baseline", "preset"),
    [
        ("ddpg_adrc", "attitude_ideal", "adrc", "paper"),
        ("ddpg_adrc", "attitude", "adrc", "all_channels"),
        ("hpr_ddpg_bsm", "hover", "pid_bsm", "paper"),
    ],
)
def test_a_deployed_actor_flies_as_it_did_in_its_environment(learner, task, baseline, preset):
    env = mjquad.load_gain_tuning(task, baseline, preset, seed=2, overrides=SHORT)
    shape, random = env.action_spec().shape + env.observation_spec()["observations"].shape, np.random.default_rng(0)
    weight = 0.1 * random.normal(size=shape)
    fly(env, lambda seen: np.tanh(weight @ seen + 0.5))
    network = mlp.pack([(weight, np.full(shape[0], 0.5))], "relu")
    weights = Weights(learner, "wrench", env.task.tuner.controller.gains, {}, network)
    flight = Flight(learned_controller(weights, mjquad.load_task(task, SHORT)), 2)
    flight.advance()
    np.testing.assert_allclose(flight.result().signals["position"][-1], env.physics.vehicle_position(), atol=1e-9)


@pytest.mark.parametrize("changes", [{}, {"hooks.force": lambda state: [0.0, 0.0, 0.0]}])
def test_an_actor_that_decides_at_its_own_rate_flies_and_earns_as_it_did_in_training(changes):
    task, weight = mjquad.load_task("hover", SHORT | changes), np.random.default_rng(0).normal(size=(18, 15))
    settings = DdpgSettings(preset="task", period=0.2, reach=3.0)
    scenarios = Scenarios(Plan("ddpg_bsm", (task,), (0,), 1, settings))
    simulation, earned = scenarios.simulation(0), 0.0
    simulation.reset(2)
    for _ in range(5):
        earned += simulation.hold(np.tanh(weight @ simulation.flat_observation()), 20)[0]
    weights = Weights("ddpg_bsm", "wrench", scenarios.gains, {}, mlp.pack([(weight, np.zeros(18))], "relu"))
    run = mjquad.run(task, learned_controller(weights, task), 2, "kane")
    assert run.score == pytest.approx(10 * earned) == scenarios.mean_return(learned_controller(weights, task), [2])
    kp = run.signals["controller.kp"][1:] / mjquad.run(task, "pid_bsm").gains["kp"]
    assert len(np.unique(kp, axis=0)) == 5 and 1 / 3 <= kp.min() < 1 < kp.max() <= 3


def test_the_gymnasium_form_keeps_the_contract_and_can_be_pickled():
    env = mjquad.GainTuningEnv("slung_load", "swing_pid")
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    action = np.zeros(env.action_space.shape)
    env.step(action)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(env)).step(action)[0], env.step(action)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"ranges": {"kq": (1, 2)}}, "unknown gain"),
        ({"ranges": {"kp": (2, 1)}}, "low at most high"),
        ({"ranges": {"kp": 2}}, r"\(low, high\)"),
        ({"ranges": {}}, "1 to 64"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(mjquad.InputError, match=message):
        mjquad.load_gain_tuning("hover", "pid_bsm", **arguments)


@pytest.mark.parametrize("action", [[0.0, 0.0], [np.nan], "up"])
def test_a_bad_action_is_refused(action):
    env = mjquad.GainTuningEnv("attitude", "adrc", "paper", engine="kane")
    env.reset()
    with pytest.raises(mjquad.InputError, match="an action should be"):
        env.step(action)
