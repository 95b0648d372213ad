"""Metrics on signals with known answers, the reward, and the ways in which an episode ends."""

import numpy as np
import pytest
from flying import Trim
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.tasks.metrics import METRICS, Trace, settling_time

TIME = np.arange(3001) / 100


def measured(task="slung_load", onset=10.0, whole=True, **given):
    zeros = np.zeros((len(TIME), 3))
    signals = {"position": zeros + [0, 0, 5], "target_position": zeros + [0, 0, 5], "target_attitude": zeros} | given
    trace = Trace(mjquad.load_task(task), TIME, signals, onset, whole)
    return lambda name: METRICS[name].measure(trace)


def decay(amplitude, onset=10.0):
    return np.where(onset <= TIME, amplitude * np.exp(onset - TIME), 0.0)


def test_position_metrics():
    error = decay(0.5)
    error[:100] = 2.0  # a large error at the start is not the gust's
    metric = measured(position=np.column_stack([0.6 * error, 0.8 * error, 5 + 0 * error]))
    assert metric("peak_deviation") == pytest.approx(0.5)
    assert metric("recovery_time") == pytest.approx(np.log(0.5 / 0.02), abs=0.01)
    assert metric("position_rmse") == pytest.approx(np.sqrt((4 + 0.25 / 2) / 30), rel=1e-3)
    assert metric("final_error") == pytest.approx(0.5 * np.exp(-20))


def test_swing_metrics():
    metric = measured(swing=np.column_stack([decay(0.1), -decay(0.3)]), payload_position=np.ones((len(TIME), 3)))
    assert metric("swing_settling_time") == pytest.approx(np.log(0.3 / 0.02), abs=0.01)
    assert metric("peak_swing") == pytest.approx(np.arccos(np.cos(0.1) * np.cos(0.3)))
    assert metric("swing_rms") == pytest.approx(np.sqrt(0.1 / 2 / 30), rel=0.01)


def test_attitude_metrics_wrap_and_chatter_is_a_rate():
    angles = np.column_stack([0.1 * np.sin(np.pi * TIME), 0.2 + 0 * TIME, 3.1 + 0 * TIME])
    metric = measured(
        "attitude",
        orientation=Rotation.from_euler("xyz", angles).as_quat(scalar_first=True),
        target_attitude=np.tile([0, 0.2, -3.1], (len(TIME), 1)),
        command=np.tile(0.05 * (-1.0) ** np.arange(len(TIME))[:, None], 4),
    )
    assert metric("roll_rmse") == pytest.approx(0.1 / np.sqrt(2), rel=1e-3)
    assert metric("yaw_rmse") == pytest.approx(2 * np.pi - 6.2)
    assert (metric("pitch_settling_time"), metric("roll_settling_time")) == (0, None)
    assert metric("command_rate") == pytest.approx(0.1 * 200)


def test_what_never_happened_is_none():
    assert settling_time(TIME, 0.1 * np.sin(np.pi * TIME), 0.02, 0, hold=1) is None  # it ends on a zero crossing
    assert settling_time(TIME, np.full(len(TIME), np.nan), 0.02, 0, hold=1) is None
    assert measured(onset=40.0)("peak_deviation") is None
    assert measured(whole=False)("recovery_time") is None


def test_each_error_at_its_scale_halves_the_reward():
    def first_reward(**start):
        overrides = {"randomize": False, "duration": 0.01, "reference.points": [[0, 0, 2]], "reference.times": []}
        return mjquad.run("slung_load", Trim, overrides=overrides | {"start": start}).signals["reward"][1]

    assert first_reward() == pytest.approx(1)
    assert first_reward(position=[0.3, 0, 2.4]) == pytest.approx(0.5, abs=0.002)
    assert first_reward(swing=[0.03, 0.04]) == pytest.approx(0.5, abs=0.002)
    assert first_reward(attitude=[0, 0, 2 * np.arcsin(0.25)]) == pytest.approx(0.5, abs=0.002)
    assert first_reward(position=[0.3, 0, 2.4], swing=[0.05, 0]) == pytest.approx(0.25, abs=0.002)


@pytest.mark.parametrize("plant", ["rotors", "ideal"])
def test_chatter_costs_the_same_on_both_plants(plant):
    class Chatter(Trim):
        def __call__(self, observation):
            self.sign = -getattr(self, "sign", 1)
            return [self.thrust + self.sign * 0.075 * 2 * 9.196, 0, 0, 0]  # 0.15 a step on each 9.196 N rotor

    overrides = {"randomize": False, "duration": 0.5, "plant": plant, "reward.position": "none"}
    run = mjquad.run("gust", Chatter, overrides=overrides)
    assert run.signals["reward"][40] == pytest.approx(0.5, abs=0.01)
    assert run.metrics["command_rate"] == pytest.approx(15, rel=0.05)


def commanded(commands):
    """The reward's factor for these collective rotor commands, with no other error counted."""

    class Replay(Off):
        steps = iter(commands)

        def __call__(self, observation):
            return [next(self.steps)] * 4

    overrides = {"duration": len(commands) / 100, "reward": {"position": "none", "yaw": "none"}}
    return mjquad.run("gust", Replay, overrides=overrides | {"termination.distance": "none"}).signals["reward"][1:]


@pytest.mark.parametrize("hold", [1, 2, 4])
def test_jumps_cost_the_same_however_long_each_is_held(hold):
    factor = commanded(np.repeat(-0.2 + 0.15 * (-1.0) ** np.arange(100 // hold), hold))
    np.testing.assert_allclose(factor[60:], 1 / (1 + (0.3 / 0.01 / 15) ** 2), rtol=0.01)


def test_a_lone_jump_is_forgotten_over_the_window():
    factor = commanded([-0.2] * 150 + [0.1] * 50)
    np.testing.assert_allclose(1 / factor[150:] - 1, 4 * np.exp(-np.arange(50) / 10), rtol=0.01)


@pytest.mark.parametrize("name", ["mpc", "lqr", "pid_bsm"])
def test_holding_a_noisy_controllers_commands_gains_nothing(name):
    def score(hold):
        env = mjquad.load("gyro_noise", 0, {"duration": 10})
        policy, steps = mjquad.policy(name, env), [env.reset()]
        while not steps[-1].last():
            fresh = policy(steps[-1])
            action = fresh if (len(steps) - 1) % hold == 0 else action  # noqa: F821
            steps.append(env.step(action))
        return sum(step.reward for step in steps[1:])

    assert score(4) < score(1)


class Off:
    def __init__(self, info):
        pass

    def __call__(self, observation):
        return [-1, -1, -1, -1]


@pytest.mark.parametrize(
    ("overrides", "fall", "reason"),
    [
        ({"termination.distance": 2}, 2, "termination.distance = 2 m"),
        ({"termination.distance": "none"}, 5 - 0.45 * 0.225, "hit the ground"),
    ],
    ids=["distance", "ground"],
)
def test_a_crash_ends_the_flight_and_scores_nothing(overrides, fall, reason):
    run = mjquad.run("gust", Off, overrides={"randomize": False, "duration": 10} | overrides)
    assert run.status == "crashed" and run.time[-1] == pytest.approx(np.sqrt(2 * fall / 9.81), abs=0.04)
    assert run.signals["reward"][-1] == 0 == run.score < run.signals["reward"].sum() and reason in run.reason


def descending(speed, stop=-np.inf):
    class Descend(Trim):
        def __call__(self, observation):
            height, climb = observation["position"][2], observation["velocity"][2]
            self.sum = getattr(self, "sum", 0.0) + 0.01 * (error := max(-speed, 4 * (stop - height)) - climb)
            return [self.thrust * (1 + (15 * error + 40 * self.sum) / 9.81), 0, 0, 0]

    return mjquad.run(
        "landing", Descend, overrides={"randomize": False, "sensors.noise": {"position": 0, "velocity": 0}}
    )


def test_a_touchdown_is_measured_and_then_the_rotors_stop():
    run = descending(0.2)
    assert run.status == "ok" and run.time[-1] == 10
    assert run.metrics["touchdown_time"] == pytest.approx((1 - 0.142) / 0.2, abs=0.25)
    assert run.metrics["touchdown_speed"] == pytest.approx(0.2, abs=0.03)
    assert max(run.metrics[name] for name in ("touchdown_tilt", "touchdown_offset", "bounce")) < 1e-3
    assert run.signals["rotor_speed"][-1].max() < 1e-6
    assert run.signals["reward"][-1] == pytest.approx(1 / (1 + (run.metrics["touchdown_speed"] / 0.5) ** 2), abs=1e-3)


def test_a_hard_touchdown_is_a_crash_and_hovering_just_above_scores_worse_than_landing():
    hard, hovering = descending(0.8), descending(0.2, stop=0.147)
    assert hard.status == "crashed" and hard.metrics["touchdown_speed"] > 0.5 and "landing.max_speed" in hard.reason
    assert hovering.status == "ok" and hovering.metrics["touchdown_time"] is None
    assert hovering.signals["clearance"][-1] < 0.01 and hovering.score < 0.6 * descending(0.2).score


def test_a_pickup_goes_from_slack_to_taut_to_the_mark():
    run = mjquad.run("slung_pickup", "pid")
    tension, height = run.signals["tension"], run.signals["payload_position"][:, 2]
    assert run.status == "ok" and not tension[:100].any() and tension[-1] == 0 and height.max() > 1.3
    assert np.median(tension[900:1200]) == pytest.approx(0.3 * 9.81, rel=0.25)
    assert run.metrics["placement_error"] == pytest.approx(
        np.hypot(*(run.signals["payload_position"][-1, :2] - [5, 3]))
    )
    assert run.metrics["peak_tension"] >= tension.max() and run.metrics["set_down_speed"] < 1


def test_a_load_that_is_left_is_not_placed_and_one_that_is_dropped_is_a_crash():
    left = mjquad.run("slung_pickup", Off, overrides={"termination.distance": "none"})
    assert left.status == "ok" and left.metrics["placement_error"] is None and left.score < 100
    hurried = mjquad.run(
        "slung_pickup", "pid", overrides={"reference.times": [1.5, 3, 4.5, 6.5, 11, 13, 13.01, 13.02, 14]}
    )
    assert hurried.status == "crashed" and hurried.metrics["set_down_speed"] > 1
    assert hurried.score == 0 and "delivery.max_speed = 1 m/s" in hurried.reason


def test_falling_onto_the_ground_is_a_crash_though_the_task_starts_there():
    class Hop(Trim):
        def __call__(self, observation):
            self.steps = getattr(self, "steps", 0) + 1
            return [1.2 * self.thrust * (self.steps < 40), 0, 0, 0]

    run = mjquad.run("slung_pickup", Hop)
    assert run.status == "crashed" and run.time[-1] < 1.2 and run.signals["clearance"][-1] <= 0


def test_a_payload_task_measures_the_payload():
    run = mjquad.run("slung_tracking", "pid")
    error = run.signals["payload_position"] - (run.signals["target_position"] - [0, 0, 1])
    assert run.metrics["position_rmse"] == pytest.approx(np.sqrt(np.mean(np.sum(error**2, axis=1))))


@pytest.mark.parametrize(
    ("engine", "overrides", "status", "reason"),
    [
        ("mujoco", {"termination.tilt": 0.2, "start.angular_velocity": [5, 0, 0]}, "crashed", "termination.tilt = 0.2"),
        ("kane", {"start.velocity": [0, 0, -9], "termination.distance": "none"}, "contact", "ground"),
        (
            "kane",
            {"payload.mass": 0.1, "start.swing": [1.5, 0], "wind.speed": 60, "wind.direction": 3.1},
            "slack",
            "slack",
        ),
        ("mujoco", {"duration": 0.1}, "ok", ""),
    ],
)
def test_every_early_end_has_its_reason(engine, overrides, status, reason):
    run = mjquad.run("gust", Trim, engine=engine, overrides={"randomize": False} | overrides)
    assert run.status == status and reason in run.reason and bool(run.reason) == (run.score == 0) == (status != "ok")
