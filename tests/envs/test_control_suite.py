import concurrent.futures
import copy
import multiprocessing
import pickle

import gymnasium
import mujoco
import numpy as np
import pytest
from absl.testing import absltest
from dm_env import test_utils
from flying import fly, stacked

import mjquad
from mjquad import suite
from mjquad.envs.gl import control

TASKS = suite.TASKS_BY_DOMAIN["quadrotor"]
MESSY = {"duration": 0.5, "sensors.delay": 0.02, "command_delay": 0.03, "sensors.noise.position": 0.01}
MESSY |= {"mismatch.mass": 0.1, "mismatch.cable_length": 0.1, "mismatch.motor_lag": 0.3, "wind.turbulence": 1.0}


class Conformance(test_utils.EnvironmentTestMixin):
    def make_object_under_test(self):
        return mjquad.load(self.task, 0, {"duration": 0.12})

    def make_action_sequence(self):
        return np.random.default_rng(0).uniform(-1, 1, (30, 4))


for name in TASKS:
    globals()[f"Test_{name}"] = type(f"Test_{name}", (Conformance, absltest.TestCase), {"task": name})


def wobble(seed=0):
    random = np.random.default_rng(seed)
    return lambda step: random.uniform(-0.3, 0.3, 4)


def flat(steps):
    return np.array(
        [[*control.flatten_observation(step.observation)["observations"], step.reward or 0] for step in steps]
    )


@pytest.mark.parametrize("name", TASKS)
def test_the_suites_conventions(name):
    env = suite.load("quadrotor", name, task_kwargs={"random": 0, "time_limit": 0.05})
    model = env.physics.model
    assert isinstance(env, control.Environment) and model.ncam >= 2
    counts = {"body": model.nbody, "joint": model.njnt, "geom": model.ngeom, "site": model.nsite, "camera": model.ncam}
    counts |= {"light": model.nlight, "texture": model.ntex, "material": model.nmat, "tendon": model.ntendon}
    counts |= {"actuator": model.nu, "sensor": model.nsensor, "numeric": model.nnumeric}
    assert all(model.id2name(index, kind) for kind, count in counts.items() for index in range(count))
    assert (env.action_spec().minimum == -1).all() and (env.action_spec().maximum == 1).all()

    steps = fly(env, wobble())
    assert len(steps) - 1 == round(0.05 / env.control_timestep()) and steps[-1].discount == 1
    assert all(type(step.reward) is float and 0 <= step.reward <= 1 for step in steps[1:])
    assert not any(
        np.may_share_memory(steps[0].observation[key], steps[1].observation[key]) for key in env.observation_spec()
    )
    twin = suite.load("quadrotor", name, task_kwargs={"random": 0, "time_limit": 0.05})
    np.testing.assert_array_equal(flat(fly(twin, wobble())), flat(steps))
    assert not np.array_equal(flat([env.reset()]), flat(steps[:1]))


def test_observations_have_their_public_names():
    common = ["position", "velocity", "orientation", "angular_velocity", "rotor_speed", "accelerometer"]
    common += ["target_position", "target_velocity", "target_acceleration", "target_yaw"]
    assert list(mjquad.load("hover").observation_spec()) == common
    assert list(mjquad.load("attitude").observation_spec()) == [*common, "target_attitude"]
    slung = [*common, "payload_position", "payload_velocity", "swing", "swing_rate"]
    assert list(mjquad.load("slung_load").observation_spec()) == slung


def test_flat_observations_and_reward_colours():
    env = suite.load("quadrotor", "slung_load", {"random": 1}, {"flat_observation": True}, visualize_reward=True)
    policy = mjquad.policy("pid", env)
    step = env.step(policy(env.reset()))
    assert step.observation["observations"].shape == env.observation_spec()["observations"].shape == (40,)
    colours, blend = env.physics.named.model.mat_rgba, step.reward**4
    np.testing.assert_allclose(
        colours["self"], blend * colours["self_highlight"] + (1 - blend) * colours["self_default"], atol=1e-6
    )


def test_flat_observations_have_gymnasiums_order_and_fly_the_same_episode():
    env = mjquad.load("slung_load", 1, time_limit=1, flat_observation=True)
    steps = fly(env, mjquad.policy("swing_pid", env))
    run = mjquad.run("slung_load", "swing_pid", 1, overrides={"duration": 1})
    np.testing.assert_array_equal(stacked(steps, "observations")[:, :3], run.signals["position"])
    np.testing.assert_array_equal(
        steps[0].observation["observations"], gymnasium.make("mjquad/slung_load-v0").reset(seed=1)[0]
    )


def test_the_task_observes_a_state_that_was_set_by_hand():
    env = mjquad.load("hover", 0)
    env.reset()
    with env.physics.reset_context():
        env.physics.data.qpos[:3] = 1, 2, 3
    assert env.task.get_observation(env.physics)["position"].tolist() == [1, 2, 3]


def test_a_crash_is_termination_even_on_the_last_step():
    steps = fly(mjquad.load("hover", 0), lambda step: -np.ones(4))
    last = fly(mjquad.load("hover", 0, time_limit=(len(steps) - 1) / 100), lambda step: -np.ones(4))
    assert steps[-1].discount == last[-1].discount == 0 and len(last) == len(steps) < 200


def test_the_physics_is_live():
    env = mjquad.load("slung_load", 0, {"randomize": False})
    policy = mjquad.policy("pid", env)
    step = env.reset()
    assert env.physics.cable_tension() == pytest.approx(0.981, rel=1e-3)
    env.physics.named.data.qpos["root"][0] = env.physics.named.data.qpos["payload_x"][0] = 0.5
    env.physics.named.data.xfrc_applied["payload"][1] = 1.0
    step = env.step(policy(step))
    np.testing.assert_array_equal(step.observation["position"], env.physics.vehicle_position())
    np.testing.assert_array_equal(step.observation["payload_position"], env.physics.payload_position())
    assert step.observation["position"][0] == pytest.approx(0.5, abs=1e-3)
    assert step.observation["payload_velocity"][1] == pytest.approx(0.1, rel=0.01)
    assert mujoco.get_mjcb_passive() is None


@pytest.mark.parametrize("name", ["slung_turbulence", "slung_pickup"])
def test_a_used_environment_equals_a_fresh_one_bit_for_bit(name):
    used = mjquad.load(name, 1, MESSY)
    policy = mjquad.policy("swing_adam", used)
    fly(used, policy)
    fly(used, lambda step: np.array([1, -1, 1, 1]))
    used.task.seed(7)
    fresh = mjquad.load(name, 7, MESSY)
    np.testing.assert_array_equal(flat(fly(used, policy)), flat(fly(fresh, mjquad.policy("swing_adam", fresh))))


def test_wrappers_can_reseed_through_task_random():
    env, starts = mjquad.load("hover", 0), []
    for seed in (0, 0, 4):
        env.task.random.seed(seed)
        starts.append(stacked([env.reset(), env.reset()], "position"))
    assert np.array_equal(starts[0], starts[1]) and not np.array_equal(starts[0], starts[2])


def carry_on(env):
    return flat([env.step(np.full(4, 0.1)) for _ in range(70)])  # into a second episode


def test_copies_pickles_and_spawned_workers_carry_on_alike_and_alone():
    env, other = mjquad.load("slung_turbulence", 2, MESSY), mjquad.load("attitude_ideal", 0)
    for _ in range(10):
        env.step(np.zeros(4))
        other.step(np.zeros(4))
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = flat(pool.submit(list, map(env.step, [np.full(4, 0.1)] * 70)).result())
    copies = [carry_on(copy.deepcopy(env)), carry_on(pickle.loads(pickle.dumps(env))), remote]
    np.testing.assert_array_equal(copies, [carry_on(env)] * 3)


@pytest.mark.parametrize("action", [[0, 0, 0], [0, 0, np.nan, 0], [np.inf, 0, 0, 0], np.zeros((1, 4)), "up", None])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env, twin = mjquad.load("hover", 0), mjquad.load("hover", 0)
    env.reset(), twin.reset()
    with pytest.raises(mjquad.InputError, match=r"an action should be four finite numbers, shape \(4,\); got"):
        env.step(action)
    np.testing.assert_array_equal(flat([env.step([5, 0, 0, -5])]), flat([twin.step([1, 0, 0, -1])]))


def test_both_cameras_show_the_load():
    env = mjquad.load("slung_load", 0)
    env.reset()
    for camera in ("tracking", "side"):
        red, _, blue = env.physics.render(120, 160, camera).astype(int).T
        assert (red > blue + 100).sum() > 5  # it is orange


def test_the_suite_refuses_what_it_does_not_have():
    assert set(suite.EASY) | set(suite.HARD) == set(suite.ALL_TASKS) and ("quadrotor", "recovery") in suite.HARD
    for arguments in (("cartpole", "hover"), ("quadrotor", "walk"), ("quadrotor", "hover", {"rnadom": 0})):
        with pytest.raises(ValueError, match="unknown"):
            suite.load(*arguments)
