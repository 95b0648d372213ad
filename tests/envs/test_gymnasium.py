import multiprocessing
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mjquad
from mjquad.tasks.catalogue import task_names

MESSY = {"duration": 0.15, "sensors.delay": 0.02, "command_delay": 0.01, "sensors.noise.swing": 0.01}
MESSY |= {f"mismatch.{name}": 0.1 for name in ("mass", "inertia", "motor_lag", "payload_mass", "cable_length")}
MESSY |= {"termination.distance": 0.12}  # so that episodes end at different times
ENGINES = ["mujoco", "kane"]


@pytest.mark.parametrize("name", task_names())
def test_gymnasiums_checker_passes_without_a_warning(name):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(f"mjquad/{name}-v0").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("engine", ENGINES)
def test_it_flies_the_episode_that_run_flies(engine):
    env, run = gymnasium.make("mjquad/figure_eight-v0", engine=engine), mjquad.run("figure_eight", "indi", 3, engine)
    policy, (observation, _), rewards, truncated = mjquad.policy("indi", env), env.reset(seed=3), [0.0], False
    while not truncated:
        observation, reward, terminated, truncated, info = env.step(policy.act(observation))
        rewards.append(reward)
    np.testing.assert_allclose(rewards, run.signals["reward"], atol=1e-9)
    assert not terminated and info == {"status": "ok"}
    target = observation[env.unwrapped.observation_slices["target_position"]]
    np.testing.assert_array_equal(target, run.signals["target_position"][-1])
    with pytest.raises(mjquad.InputError, match="reset"):
        env.step(np.zeros(4))
    assert env.step(policy.act(env.reset(seed=3)[0]))[1] == rewards[1]  # the policy starts afresh by itself


@pytest.mark.parametrize("engine", ENGINES)
def test_it_renders_one_frame_a_control_step(engine):
    env = gymnasium.make("mjquad/attitude-v0", engine=engine, render_mode="rgb_array", width=64, height=48)
    env.reset(seed=0)
    first = env.render()
    for _ in range(20):
        env.step(np.array([0, 0.1, 0, -0.1]))
    assert env.metadata["render_fps"] == 200 and first.shape == (48, 64, 3) and (env.render() != first).any()
    env.close()


@pytest.mark.parametrize(("engine", "count"), [("mujoco", 12), ("kane", 800)])
@pytest.mark.parametrize("threads", [1, 3])
def test_each_environment_of_a_batch_equals_a_single_one_through_resets(engine, count, threads):
    batch = mjquad.load_batch("slung_turbulence", count, engine, overrides=MESSY, threads=threads)
    rows = np.linspace(0, count - 1, 6).astype(int)
    singles = gymnasium.make_vec("mjquad/slung_turbulence-v0", 6, "sync", engine=engine, overrides=MESSY)
    np.testing.assert_array_equal(batch.reset(seed=10)[0][rows], singles.reset(seed=(10 + rows).tolist())[0])
    random, endings = np.random.default_rng(0), set()
    for step in range(40):
        batch = pickle.loads(pickle.dumps(batch)) if step == 20 else batch
        actions = random.uniform(-0.2, 0.2, (count, 4))
        *ours, infos = batch.step(actions)
        *theirs, their_infos = singles.step(actions[rows])
        for mine, other in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(mine[rows], other)
        if their_infos:
            assert infos["status"][rows].tolist() == their_infos["status"].tolist()
            endings |= set(their_infos["status"])
    assert endings >= {"ok", "crashed"}
    batch.close()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_batch_keeps_gymnasiums_contract(engine):
    batch = gymnasium.make_vec("mjquad/hover-v0", 3, engine=engine)
    assert isinstance(batch, gymnasium.vector.VectorEnv)
    with pytest.raises(gymnasium.error.ResetNeeded):
        batch.step(np.zeros((3, 4)))
    first, _ = batch.reset(seed=[5, 5, 6])
    second, *_ = batch.step(batch.action_space.sample())
    assert first in batch.observation_space and not np.may_share_memory(first, second)
    assert np.array_equal(first[0], first[1]) and not np.array_equal(first[0], first[2])
    some, _ = batch.reset(seed=[None, 6, None], options={"reset_mask": np.array([False, True, False])})
    np.testing.assert_array_equal(some, [second[0], first[2], second[2]])
    for actions, message in (
        (np.zeros((2, 4)), r"shape \(3, 4\)"),
        ([[0] * 4, [0, np.nan, 0, 0], [0] * 4], "environment 1"),
    ):
        with pytest.raises(mjquad.InputError, match=message):
            batch.step(actions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_envs": 10**12}, "from 1 to 500,000"),
        ({"num_envs": 0}, "from 1 to"),
        ({"num_envs": 2.5}, "whole number"),
        ({"num_envs": 2, "engine": "jax"}, "unknown engine"),
        ({"num_envs": 2, "engine": "kane", "task": "landing"}, "touches the ground"),
    ],
)
def test_an_absurd_batch_is_refused(arguments, message):
    with pytest.raises(mjquad.InputError, match=message):
        mjquad.load_batch(**{"task": "hover"} | arguments)


def test_the_clock_is_the_tasks_whatever_its_duration():
    overrides = {"duration": 12, "control_rate": 50, "plant": "ideal", "termination": {"distance": "none"}}
    env = gymnasium.make("mjquad/hover-v0", overrides=overrides)
    batch = gymnasium.make_vec("mjquad/hover-v0", 2, overrides=overrides)
    for each in (env, batch, gymnasium.make(env.spec), gymnasium.make_vec(env.spec, 2)):
        assert each.spec.max_episode_steps == each.unwrapped.max_episode_steps == 600 and each.unwrapped.dt == 0.02
    batch = gymnasium.make_vec("mjquad/hover-v0", 2, max_episode_steps=3)
    batch.reset(seed=0)
    assert [batch.step(np.zeros((2, 4)))[3].all() for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", None])
def test_numpy_to_torch_passes_the_ending_through(mode):
    torch = pytest.importorskip("torch")
    overrides = {"termination.tilt": 0.01, "start.attitude": [0.5, 0, 0]}
    if mode:
        env = gymnasium.wrappers.vector.NumpyToTorch(
            gymnasium.make_vec("mjquad/hover-v0", 2, mode, overrides=overrides)
        )
    else:
        env = gymnasium.wrappers.NumpyToTorch(gymnasium.make("mjquad/hover-v0", overrides=overrides))
    env.reset(seed=0)
    observation, *_, info = env.step(torch.zeros(env.action_space.shape))
    assert isinstance(observation, torch.Tensor) and np.all(info["status"] == "crashed")
    assert "termination.tilt" in np.ravel(info["reason"])[0]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("engine", "count"), [("mujoco", 8), ("kane", 600)])
def test_a_batch_goes_on_alike_in_a_fork(engine, count):
    batches = [mjquad.load_batch("slung_turbulence", count, engine, 0, MESSY, threads=2) for _ in range(2)]
    for batch in batches:
        batch.reset()
        batch.step(np.zeros((count, 4)))
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def carry_on():
        batches.pop(0).close()  # one that the fork never steps
        theirs.send([batch.step(np.zeros((count, 4)))[0][-1] for _ in range(20)])

    (child := context.Process(target=carry_on, daemon=True)).start()
    assert ours.poll(120), "the fork hangs"
    np.testing.assert_array_equal(ours.recv(), [batch.step(np.zeros((count, 4)))[0][-1] for _ in range(20)])
    child.join()
