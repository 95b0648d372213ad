"""Users' hooks, against closed forms and against the task's own disturbances."""

import json
import pickle

import gymnasium
import numpy as np
import pytest

import mjquad
from mjquad.cli import main

SHORT = {"duration": 1.0}


def spring(state):
    return -3.0 * (state["position"] - [0.0, 0.0, 5.0]) * (state["time"] > 0.2)[..., None]


EVERY = {
    "hooks.force": spring,
    "hooks.torque": lambda state: -0.01 * state["angular_velocity"],
    "hooks.wind": lambda state: [1.0, 0.0, 0.0],
    "hooks.reward": lambda state: state["reward"] * state["mass"] - 5.0 * state["crashed"],
    "hooks.terminate": lambda state: state["time"] >= 0.6,
    "hooks.observe": lambda state: {"height": state["position"][..., 2], "spin": state["inertia"]},
    "hooks.reference": lambda times, rng: np.c_[0.3 * np.sin(times), 0 * times + rng.random(), 5 + 0 * times],
    "mismatch.mass": 0.1,
}


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
@pytest.mark.parametrize(
    ("hook", "acts_on", "scale"),
    [
        ("force", "vehicle", "vehicle"),
        ("payload_force", "payload", "payload"),
        ("torque", "torque", ""),
        ("wind", "wind", ""),
    ],
)
def test_a_constant_hook_adds_to_the_task_as_a_disturbance_does(hook, acts_on, scale, engine):
    task, amplitude = mjquad.load_task("slung_load", SHORT | {"wind.speed": 2}), np.array([0.03, -0.02, 0.01])
    own = {"disturbances.x": {"acts_on": acts_on, "amplitude": amplitude}}
    value = amplitude * (getattr(task, scale).mass if scale else 1.0)
    declared, hooked = (
        mjquad.run(task, "pid", 1, engine, overrides=each) for each in (own, {f"hooks.{hook}": lambda state: value})
    )
    for name in ("position", "payload_position", "orientation", hook):
        np.testing.assert_allclose(hooked.signals[name], declared.signals[name], atol=1e-9)


def test_a_hook_sees_the_truth_at_the_start_of_its_step_and_may_keep_it():
    seen = []
    overrides = {"hooks.force": lambda state: seen.append(state) or spring(state), "sensors.noise.position": 0.1}
    run = mjquad.run("hover", overrides=SHORT | overrides)
    np.testing.assert_equal([state["time"] for state in seen], run.time[:-1])
    np.testing.assert_equal([state["position"] for state in seen], run.signals["position"][:-1])
    np.testing.assert_equal([spring(state) for state in seen], run.signals["force"][1:])


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_every_interface_flies_the_same_hooked_episode(engine):
    run = mjquad.run("hover", "pid", 4, engine, overrides=EVERY)
    assert (run.status, run.time[-1]) == ("crashed", 0.6) and "hooks.terminate" in run.reason
    assert run.signals["reward"][-1] == -5.0 and run.score == -5000.0
    single = gymnasium.make("mjquad/hover-v0", engine=engine, overrides=EVERY).unwrapped
    batch, commands = mjquad.load_batch("hover", 3, engine, 2, EVERY), run.signals["command"][1:]
    np.testing.assert_equal(single.reset(seed=4)[0], batch.reset()[0][2])
    for row, command in enumerate(commands, start=1):
        one, many = single.step(command), batch.step(np.tile(command, (3, 1)))
        np.testing.assert_equal(list(one[:4]), [part[2] for part in many[:4]])
        assert one[1] == run.signals["reward"][row]
        assert one[0][single.observation_slices["height"]] == run.signals["position"][row, 2]
    assert one[2] and one[0] in single.observation_space and "hooks.terminate" in many[4]["reason"][2]
    assert not batch.step(np.zeros((3, 4)))[1].any() and not batch.state["time"].any()
    if engine == "mujoco":
        env = mjquad.load("hover", 4, EVERY)
        steps = [env.reset(), *map(env.step, commands)]
        assert [step.reward for step in steps[1:]] == run.signals["reward"][1:].tolist() and steps[-1].discount == 0
        assert steps[3].observation["spin"].shape == env.observation_spec()["spin"].shape == (3, 3)


def test_a_controller_is_given_the_further_observations():
    heights = []

    def controller(info):
        return lambda observation: heights.append(observation["height"]) or [0, 0, 0, 0]

    run = mjquad.run("hover", controller, overrides=EVERY)
    np.testing.assert_equal(heights, run.signals["position"][:-1, 2])


def test_a_hooked_reference_has_its_derivatives_its_yaw_and_no_spike_at_a_step():
    def circle(times, rng):
        return np.c_[np.cos(times), np.sin(times), 4 + 0 * times, np.arctan2(np.sin(times), np.cos(times))]

    run = mjquad.run("hover", "geometric", overrides={"hooks.reference": circle})
    wanted = circle(run.time, None)[:, :3]
    np.testing.assert_allclose(run.signals["target_position"], wanted, atol=1e-12)
    np.testing.assert_allclose(run.signals["target_acceleration"][2:], [0, 0, 4] - wanted[2:], atol=1e-3)
    np.testing.assert_allclose(run.signals["target_yaw"], run.time, atol=1e-9)
    assert run.metrics["position_rmse"] < 0.06

    jump = {"hooks.reference": lambda times, rng: np.where(times[:, None] < 2, [0, 0, 5], [1, 0, 5])}
    signals = mjquad.run("hover", overrides=jump).signals
    assert not signals["target_velocity"].any() and signals["target_position"][[199, 200], 0].tolist() == [0, 1]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("hook", "function", "words"),
    [
        ("force", lambda state: state["time"], "shape"),
        ("force", lambda state: state["position"] * np.nan, "NaN"),
        ("wind", lambda state: None, "should return numbers"),
        ("torque", lambda state: [0, 0, state["position"]], "should return numbers"),
        ("reward", lambda state: state["position"], "shape"),
        ("reward", lambda state: state["time"] * np.nan, "NaN"),
        ("terminate", lambda state: state["position"] > 0, "shape"),
        ("observe", lambda state: state["position"], "a dict"),
        ("observe", lambda state: {"position": state["position"]}, "another observation"),
        ("observe", lambda state: {"x": state["position"] * np.inf}, "infinity"),
        ("reference", lambda times, rng: times, "shape"),
        ("reference", lambda times, rng: np.full((len(times), 3), np.nan), "NaN"),
        ("reference", lambda times, rng: np.full((len(times), 3), -2.0), "in the ground"),
    ],
)
def test_a_bad_result_names_its_hook(hook, function, words, batched):
    with pytest.raises(mjquad.InputError, match=f"hooks.{hook}.*{words}"):
        if batched:
            envs = mjquad.load_batch("hover", 5, "kane", overrides={f"hooks.{hook}": function})
            envs.reset()
            envs.step(np.zeros((5, 4)))
        mjquad.run("hover", overrides={f"hooks.{hook}": function} if not batched else {})


@pytest.mark.parametrize("count", [3, 8])
@pytest.mark.parametrize(
    ("hook", "function"),
    [
        ("reward", lambda state: -np.linalg.norm(state["position"])),
        ("force", lambda state: state["position"][2] * np.array([0, 0, 1.0])),
        ("observe", lambda state: {"z": state["position"][2]}),
    ],
)
def test_a_hook_that_would_mix_the_environments_of_a_batch_is_refused(hook, function, count):
    assert mjquad.run("hover", overrides={f"hooks.{hook}": function, "duration": 0.1}).status == "ok"
    with pytest.raises(mjquad.InputError, match=f"hooks.{hook}.*axis"):
        envs = mjquad.load_batch("hover", count, "kane", overrides={f"hooks.{hook}": function})
        envs.reset()
        envs.step(np.zeros((count, 4)))


def test_hooks_act_on_a_gain_tuning_preset():
    own = {"hooks.reward": lambda state: 2 * state["reward"], "hooks.observe": lambda state: {"t": state["time"]}}
    plain, hooked = (mjquad.GainTuningEnv("hover", "pid_bsm", "paper", overrides=it, engine="kane") for it in ({}, own))
    (first, reward, *_), (second, doubled, *_) = (
        env.reset(seed=0) and env.step(np.zeros(env.action_space.shape)) for env in (plain, hooked)
    )
    assert doubled == 2 * reward < 0 and second.tolist() == [*first, 0.01] and second in hooked.observation_space
    with pytest.raises(mjquad.InputError, match="are gains"):
        mjquad.as_controller(lambda observation: observation, like=plain)


HOOKS = """
import numpy as np
from beside import SIZE
open(__file__ + ".imported", "a").write("x")

def push(state):
    return np.array([SIZE, 0.0, 0.0])

def half(state):
    return 0.5 + 0.0 * state["time"]

def broken(state):
    return push(state) * (1 // int(state["time"] < 0.5))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(HOOKS)
    (tmp_path / "beside.py").write_text("SIZE = 1.0")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def command(capsys, line):
    assert main([*line.split(), "json=true"]) == 0
    return json.loads(capsys.readouterr().out)


def test_opening_a_saved_run_imports_nothing(folder, capsys):
    command(capsys, "run task=hover hooks.force=mine.py:push hooks.reward=mine.py:half out=one")
    assert (folder / "mine.py.imported").read_text() == "x"
    run = mjquad.load_run("one")
    command(capsys, "viewer run=one until=0.1 video=one.gif size=180,180")
    assert (run.score, str(run.task.hooks.force)) == (500, "mine.py:push")
    with pytest.raises(mjquad.InputError, match="never imports code"):
        mjquad.run(run.task)
    assert (folder / "mine.py.imported").read_text() == "x"
    assert mjquad.run(run.task, overrides={"hooks.force": "mine.py:push", "hooks.reward": None}).status == "ok"


def test_a_task_file_finds_its_hook_beside_it_and_a_pickle_needs_no_file(folder, monkeypatch):
    (folder / "t.toml").write_text('vehicle = "tracker"\nduration = 0.1\n[hooks]\nforce = "mine.py:push"')
    monkeypatch.chdir(folder.parent)
    pickled = pickle.dumps(mjquad.load_task(folder / "t.toml"))
    (folder / "mine.py").unlink()
    assert mjquad.run(pickle.loads(pickled)).signals["force"][-1].tolist() == [1, 0, 0]


def test_the_leaderboard_never_reuses_a_result_with_hooks(folder, capsys):
    line, scores = "leaderboard tasks=hover controllers=pid seeds=2 hooks.force=mine.py:push out=board", []
    for size in (0.0, 8.0):
        (folder / "beside.py").write_text(f"SIZE = {size}")
        document = command(capsys, line)
        assert document["episodes"]["flown"] == 2
        scores.append(document["cells"][0]["score"]["value"])
    assert scores[0] == pytest.approx(np.mean([mjquad.run("hover", "pid", seed).score for seed in (0, 1)]))
    assert scores[1] < scores[0] - 100


def test_sweep_tune_and_train_fly_hooks_and_ranges(folder, capsys):
    common = "task=hover duration=1 hooks.reward=mine.py:half wind.speed=[0,2]"
    curve = command(capsys, f"sweep {common} field=mismatch.mass values=0,0.1 seeds=2")["curves"][0]
    assert [point["score"]["value"] for point in curve["points"]] == [500, 500]
    assert command(capsys, curve["replay"].removeprefix("mjquad ").replace("'", ""))["score"] == 500
    assert command(capsys, f"tune controller=pid {common} episodes=40")["after"]["score"] == 500
    pytest.importorskip("torch")
    assert main(f"train controller=ppo {common} reference.kind=random_smooth samples=9000 json=true".split()) == 1
    assert json.loads(capsys.readouterr().out)["score"] in (0, 500)  # and so no better than untrained


def test_an_exception_in_a_hook_gives_its_line_and_time_and_saves_the_flight(folder, capsys):
    assert main(["run", "task=hover", "hooks.force=mine.py:broken", "out=one"]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert all(words in message for words in ("mine.py, line 13", "ZeroDivisionError", "hooks.force", "at 0.5 s"))
    run = mjquad.load_run("one")
    assert (run.status, run.time[-1]) == ("error", 0.5)
