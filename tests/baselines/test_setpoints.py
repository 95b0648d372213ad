"""The attitude, acceleration and velocity actions, and baselines that users' classes wrap or feed."""

import json

import gymnasium
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.cli import main
from mjquad.control.registry import baseline_names, load_baseline

FREE = {"duration": 4.0, "termination.distance": None, "start.position": [0, 0, 50]}


def constant(mode, values, **attributes):
    members = {"action": mode, "__init__": lambda self, info: None, "__call__": lambda self, observation: values}
    return type("Constant", (), members | attributes)


def angles(run):
    return Rotation.from_quat(run.signals["orientation"], scalar_first=True).as_euler("ZYX")[:, ::-1]


@pytest.mark.parametrize("vehicle", ["tracker", "crazyflie", "hexa", "carrier"])
def test_each_setpoint_is_reached(vehicle):
    still = FREE | {"vehicle": vehicle, "vehicle.drag": {"area": 0, "rotor": 0}, "duration": 8.0}
    weight = 9.81 * mjquad.load_task("hover", still).mass
    run = mjquad.run("hover", constant("attitude", [weight, 0.3, -0.2, 2.5]), overrides=still)
    np.testing.assert_allclose(angles(run)[-1], [0.3, -0.2, 2.5], atol=5e-3)
    run = mjquad.run("hover", constant("acceleration", [2, -1, 0.5, -1]), overrides=still)
    np.testing.assert_allclose(np.diff(run.signals["velocity"][-2:], axis=0)[0] / 0.01, [2, -1, 0.5], atol=0.03)
    flawed = FREE | {"vehicle": vehicle, "duration": 20.0, "wind.speed": 3, "mismatch.mass": [0.2, 0.2]}
    run = mjquad.run("hover", constant("velocity", [1, -2, 0.5, 1 + 2 * np.pi]), overrides=flawed)
    np.testing.assert_allclose([*run.signals["velocity"][-1], angles(run)[-1, 2]], [1, -2, 0.5, 1], atol=0.02)


def test_the_inner_gains_are_those_given_by_the_task_or_the_controller():
    ideal = FREE | {"plant": "ideal", "randomize": False, "vehicle.drag": {"area": 0, "rotor": 0, "angular": 0}}
    settings = {"tilt": 2.0, "rate": 100.0, "attitude_integral": 0}
    by_task = mjquad.run("hover", constant("attitude", [15, 0.1, 0, 0]), overrides=ideal | {"inner_loop": settings})
    by_class = mjquad.run("hover", constant("attitude", [15, 0.1, 0, 0], inner_loop=settings), overrides=ideal)
    np.testing.assert_equal(by_class.signals["orientation"], by_task.signals["orientation"])
    np.testing.assert_allclose(angles(by_task)[:, 0], 0.1 * (1 - np.exp(-2 * by_task.time)), atol=2e-3)
    with pytest.raises(mjquad.InputError, match=r"inner_loop.*'tilts'"):
        mjquad.run("hover", constant("attitude", [15, 0, 0, 0], inner_loop={"tilts": 1}))


@pytest.mark.parametrize(
    ("mode", "scale"),
    [("attitude", [0, 1.2, 1.2, np.pi]), ("acceleration", [20, 20, 20, np.pi]), ("velocity", [10, 10, 10, np.pi])],
)
def test_an_environment_scales_the_setpoint_as_the_manual_says(mode, scale):
    action, overrides = np.array([0.0, 0.1, -0.05, 0.3]), {"action": mode, "duration": 1.0}
    output = action * scale + [0.5 * mjquad.load_task("hover").vehicle.max_lift * (mode == "attitude"), 0, 0, 0]
    run = mjquad.run("hover", constant(mode, output), 1, "kane", overrides=overrides)
    envs = mjquad.load_batch("hover", 2, "kane", 0, overrides)
    single = gymnasium.make("mjquad/hover-v0", engine="kane", overrides={"duration": 1.0})
    observation, policy = single.reset(seed=1)[0], mjquad.policy(constant(mode, output), single)
    envs.reset()
    for position in run.signals["position"][1:]:
        observation = single.step(policy.act(observation))[0]
        np.testing.assert_allclose([envs.step([action] * 2)[0][1, :3], observation[:3]], [position] * 2, atol=1e-9)


def wrapping(name, change=lambda observation, time: observation):
    class Wrapper:
        def __init__(self, info):
            self.inner, self.info, self.calls = mjquad.baseline(name, info), info, 0
            self.action = self.inner.action

        def __call__(self, observation):
            self.calls += 1
            return self.inner(change(observation, (self.calls - 1) * self.info.dt))

    return Wrapper


@pytest.mark.parametrize("name", baseline_names())
def test_a_wrapped_baseline_flies_as_it_does_alone(name):
    names = "figure_eight", "slung_load", "hover", "attitude", "landing_crazyflie"
    tasks = (mjquad.load_task(task, {"duration": 2.0}) for task in names)
    task = next(task for task in tasks if not load_baseline(name).refusal(task))
    alone, wrapped = (mjquad.run(task, each, 1) for each in (name, wrapping(name)))
    np.testing.assert_equal(wrapped.signals["command"], alone.signals["command"])


def circle(time):
    turn = np.array([np.cos(time), np.sin(time), 0])
    return {
        "target_position": turn + [-1, 0, 5],
        "target_velocity": np.cross([0, 0, 1], turn),
        "target_acceleration": -turn,
    }


@pytest.mark.parametrize("task", ["hover", "spiral"])
@pytest.mark.parametrize("name", ["pid", "geometric", "indi", "lqr", "mpc", "ppo"])
def test_a_baseline_follows_a_target_of_ones_own(name, task):
    def higher(time):
        optional = {
            "target_jerk": -circle(time)["target_velocity"],
            "target_snap": -circle(time)["target_acceleration"],
        }
        return optional if name == "ppo" else {}

    own = wrapping(name, lambda observation, time: observation | circle(time) | {"target_yaw": 0.4} | higher(time))
    common = {"duration": 10, "termination.distance": None, "start.position": [0, 0, 5]}
    run = mjquad.run(task, own, overrides=common)
    path = {"hooks.reference": lambda times, rng: [[*circle(time)["target_position"], 0.4] for time in times]}
    oracle = mjquad.run(task, name, overrides=common | path)
    assert np.linalg.norm(run.signals["position"] - oracle.signals["position"], axis=1)[500:].max() < 0.04
    assert angles(run)[-1, 2] == pytest.approx(angles(oracle)[-1, 2], abs=0.03) and oracle.trace.distance[-1] < 0.1


@pytest.mark.parametrize("name", ["lqr", "mpc"])
def test_a_fixed_target_of_ones_own_hides_the_reference_altogether(name):
    held = {
        "target_position": np.array([1.0, 0, 5]),
        "target_velocity": np.zeros(3),
        "target_acceleration": np.zeros(3),
    }
    moving = {"reference.points": [[0, 0, 5], [0, 0, 5], [3, 0, 5]], "reference.times": [0, 6, 8], "reference.yaw": 0}
    run = mjquad.run("hover", wrapping(name, lambda observation, time: observation | held), overrides=moving)
    assert np.abs(run.signals["position"][450:] - [1, 0, 5]).max() < 0.02


class Probe:
    action = "velocity"
    closed = 0
    gain_ranges = {"horizon": (1, 30), "kp": (0.5, 4.0)}

    def __init__(self, info, kp=2, adapt=True, horizon: int = 10, mode="l1", fail_at=-1.0):
        self.info, self.kp, self.fail_at, self.calls = info, kp, fail_at, 0
        assert type(adapt) is bool and type(horizon) is int and type(mode) is str

    def __call__(self, observation):
        self.info.log("seen", observation["position"])
        if self.calls % 10 == 5:
            self.info.log("calls", self.calls)
        if self.calls == round(100 * self.fail_at):
            raise RuntimeError("no luck")
        self.calls += 1
        return [*self.kp * (observation["target_position"] - observation["position"]), observation["target_yaw"]]

    def close(self):
        type(self).closed += 1


def test_a_run_keeps_what_was_logged_and_what_was_measured(tmp_path):
    closed, flaws = Probe.closed, {"sensors.noise.position": 0.01, "sensors.delay": 0.02}
    mjquad.run("hover", Probe, overrides=flaws).save(tmp_path / "run.npz")
    signals = mjquad.load_run(tmp_path / "run.npz").signals
    np.testing.assert_equal(signals["controller.seen"][1:], signals["measured.position"][:-1])
    assert np.std(signals["measured.position"][2:] - signals["position"][:-2]) == pytest.approx(0.01, rel=0.05)
    np.testing.assert_equal(signals["controller.calls"][[5, 6, 15, 16, -1]], [np.nan, 5, 5, 15, 995])
    assert Probe.closed == closed + 1


def test_an_exception_carries_the_flight_so_far_and_its_time():
    closed = Probe.closed
    with pytest.raises(RuntimeError, match=r"at 1\.23 s") as caught:
        mjquad.run("hover", Probe, gains={"fail_at": 1.23})
    run = caught.value.run
    assert (run.status, run.score, run.time[-1], Probe.closed) == ("error", 0, 1.23, closed + 1)
    np.testing.assert_equal(run.signals["position"], mjquad.run("hover", Probe).signals["position"][:124])


def test_gains_may_be_booleans_integers_and_text(tmp_path, capsys):
    def command(line):
        assert main([*line.split(), "json=true"]) == 0
        return json.loads(capsys.readouterr().out)

    probe = f"controller={__file__}:Probe task=hover duration=2"
    command(f"run {probe} gains.adapt=false gains.horizon=3 gains.mode=12 gains.kp=1.5 out={tmp_path}")
    assert mjquad.load_run(tmp_path).gains == {"kp": 1.5, "adapt": False, "horizon": 3, "mode": "12", "fail_at": -1}
    tuned = command(f"tune {probe} gains.mode=mrac episodes=60 out={tmp_path}/g.toml")["gains"]
    assert (type(tuned["horizon"]), tuned["mode"], tuned["adapt"]) == (int, "mrac", True) and tuned["kp"] % 1
    assert mjquad.run("hover", Probe, gains=f"{tmp_path}/g.toml@adapt=false").gains == tuned | {"adapt": False}
    board = command(
        f"leaderboard controller={__file__}:Probe,{__file__}:Probe@kp=0.2 controllers=none tasks=hover seeds=2"
    )
    scores = {cell["controller"]: cell["score"]["value"] for cell in board["cells"]}
    assert scores["Probe"] > scores["Probe@kp=0.2"] + 100


@pytest.mark.parametrize(
    ("gains", "words"),
    [
        ({"adapt": 2}, "true or false"),
        ({"horizon": 2.5}, "whole"),
        ({"mode": 3}, "text"),
        ({"kp": "fast"}, "number"),
        ({"kp": True}, "number"),
    ],
)
def test_a_gain_of_the_wrong_kind_is_refused(gains, words):
    with pytest.raises(mjquad.InputError, match=f"gains.*{words}"):
        mjquad.run("hover", Probe, gains=gains)
