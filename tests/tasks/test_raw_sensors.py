"""The IMU, motion capture, GPS, the barometer and the magnetometer, and the filter over them."""

import copy

import gymnasium
import numpy as np
import pytest
from scipy import signal, stats
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.control.controller import load_controller
from mjquad.sim.flight import Flight
from mjquad.tasks.avionics import Avionics

STEADY = {"sensors.imu.accelerometer_vibration": 0, "sensors.imu.gyro_vibration": 0}
CLEAN = {f"sensors.imu.{part}_{error}": 0 for part in ("accelerometer", "gyro") for error in ("noise", "bias")}
OUTDOORS = {"sensors.gps": True, "sensors.barometer": True, "sensors.magnetometer": True}
HELD = {"start.position": (0, 0, 5), "reference.points": [[0, 0, 5]], "reference.yaw": 0}
HELD |= {f"start.spread.{name}": 0 for name in ("position", "velocity", "attitude", "angular_velocity")}


def signals(overrides, task="hover", controller="pid", seed=0):
    return mjquad.run(task, controller, seed, "kane", overrides=overrides).signals


def rotations(quaternions):
    return Rotation.from_quat(quaternions, scalar_first=True)


def test_a_perfect_imu_integrates_to_the_flight():
    flown = signals(STEADY | CLEAN, "figure_eight", "geometric")
    attitude, velocity = rotations(flown["orientation"][0]), flown["velocity"][0]
    for force, rate in zip(flown["measured.imu_accelerometer"][1:], flown["measured.imu_gyro"][1:], strict=True):
        half = Rotation.from_rotvec(0.005 * rate)
        velocity, attitude = velocity + 0.01 * ((attitude * half).apply(force) - (0, 0, 9.81)), attitude * half * half
    np.testing.assert_allclose(velocity, flown["velocity"][-1], atol=1e-8)
    assert (attitude.inv() * rotations(flown["orientation"][-1])).magnitude() < 1e-9
    midway = 0.5 * (flown["accelerometer"][1:] + flown["accelerometer"][:-1])
    assert np.abs(flown["measured.imu_accelerometer"][1:] - midway).mean() < 0.02


@pytest.mark.parametrize(("control_rate", "rate"), [(100, 1000), (500, 1000), (500, 100)])
def test_white_noise_has_its_density_at_any_rate(control_rate, rate):
    noisy = {"sensors.imu.gyro_noise": 0.003, "sensors.imu.rate": rate, "control_rate": control_rate, "duration": 60}
    flown = signals(HELD | STEADY | CLEAN | noisy)
    fresh = flown["measured.imu_gyro"][flown["measured.imu_age"] == 0]
    assert len(fresh) == 60 * min(rate, control_rate) + 1
    assert fresh.std() == pytest.approx(0.003 * np.sqrt(min(rate, control_rate)), rel=0.02)


def test_a_bias_drifts_with_its_deviation_and_its_time():
    drifting = {"sensors.imu.accelerometer_bias": 0.2, "sensors.imu.bias_time": 0.1, "duration": 200}
    bias = signals(HELD | STEADY | CLEAN | drifting)["measured.imu_accelerometer"] - (0, 0, 9.81)
    assert bias.std() == pytest.approx(0.2, rel=0.05)
    assert (bias[10:] * bias[:-10]).mean() / bias.var() == pytest.approx(np.exp(-1), abs=0.04)


def test_vibration_is_at_the_rotors_frequency_and_a_slow_loop_averages_it_away():
    quick = signals(HELD | CLEAN | {"control_rate": 1000, "duration": 4})
    frequencies, power = signal.periodogram(quick["measured.imu_accelerometer"][:, 0], 1000)
    assert frequencies[power.argmax()] == pytest.approx(quick["rotor_speed"].mean() / (2 * np.pi), abs=0.3)
    slow = signals(HELD | CLEAN | {"duration": 4})["measured.imu_accelerometer"][2:]
    np.testing.assert_allclose(slow, quick["measured.imu_accelerometer"][11:].reshape(-1, 10, 3).mean(1), atol=1e-6)


def test_each_sensor_gives_the_truth_of_its_own_age_at_its_own_rate():
    exact = {"mocap": {"rate": 30, "latency": 0.05, "position_noise": 0, "orientation_noise": 0, "dropout": 0}}
    exact["gps"] = {"rate": 5, "latency": 0.2, "position_noise": 0, "velocity_noise": 0, "drift": 0, "height_drift": 0}
    exact |= {"barometer": {"noise": 0, "drift": 0}, "magnetometer": {"noise": 0, "rate": 20, "field": (0, 30, -40)}}
    flown = signals({"sensors": exact, "duration": 10}, "figure_eight", "geometric")
    truth = {"mocap_position": flown["position"], "mocap_orientation": flown["orientation"]}
    truth |= {"gps_position": flown["position"], "gps_velocity": flown["velocity"]}
    truth["magnetometer_field"] = rotations(flown["orientation"]).inv().apply([0, 30, -40])
    for name, values in (truth | {"barometer_height": flown["position"][:, 2]}).items():
        sensor = name.partition("_")[0]
        ages = np.round(100 * flown[f"measured.{sensor}_age"]).astype(int)
        np.testing.assert_allclose(flown[f"measured.{name}"], values[np.arange(1001) - ages], atol=1e-12)
        assert ages[100:].min() == 100 * exact[sensor].get("latency", 0)
        assert (np.diff(ages[100:]) <= 0).sum() == 9 * exact[sensor].get("rate", 50)


def test_dropouts_take_their_share_of_the_time_and_last_as_long_as_they_should():
    flown = signals(HELD | {"sensors.mocap": {"dropout": 0.25, "dropout_time": 0.2}, "duration": 600})
    lost = flown["measured.mocap_age"] > 0.015
    assert lost.mean() == pytest.approx(0.25, abs=0.03)
    assert 0.01 * lost.sum() / (np.diff(lost.astype(int)) > 0).sum() == pytest.approx(0.2, rel=0.12)


def nees(task, controller, overrides, seed):
    """The squared error of 15 states in the filter's own metric, twice in a flight."""
    resolved = mjquad.load_task(task, {"estimator": "ekf", "duration": 8} | overrides)
    flight = Flight(load_controller(controller, resolved), seed, "kane")
    truth, own = flight.simulation.episode.world.state, Avionics(flight.simulation.raw.states[0])
    for _ in range(2):
        flight.advance(400)
        mean, turn = own.filter.mean, rotations(truth.orientation) * rotations(own.filter.orientation).inv()
        biases = own.imu.accelerometer_bias - mean.accelerometer_bias, own.imu.gyro_bias - mean.gyro_bias
        error = np.r_[truth.position - mean.position, truth.velocity - mean.velocity, turn.as_rotvec(), *biases]
        yield error @ np.linalg.solve(own.filter.covariance[:15, :15], error)


@pytest.mark.parametrize(
    "sensors",
    [{}, {"sensors.mocap": {"rate": 30, "latency": 0.08, "dropout": 0.3}}, OUTDOORS, {"integrator": "rk4"}],
    ids=["mocap", "poor mocap", "outdoors", "rk4"],
)
def test_the_filters_errors_are_as_large_as_its_covariance_says(sensors):
    free = {"termination.distance": None, "termination.ground": True, "reference.centre": (0, 0, 20)}
    errors = np.array([list(nees("figure_eight", "geometric", STEADY | free | sensors, seed)) for seed in range(60)])
    low, high = stats.chi2(15 * 60).ppf([0.0005, 0.9995]) / 60
    assert (low < errors.mean(axis=0)).all() and (errors.mean(axis=0) < high).all()


def test_under_vibration_the_filter_is_not_too_sure_and_beats_its_sensor():
    assert np.mean([list(nees("figure_eight", "geometric", {}, seed)) for seed in range(20)]) < 15
    flown = signals({"estimator": "ekf"}, "figure_eight", "geometric")
    error, raw = (flown[name] - flown["position"] for name in ("measured.position", "measured.mocap_position"))
    assert error.std() < 0.1 * raw.std()
    assert np.abs(error / flown["estimator.position_deviation"]).max() < 5


def test_a_controller_sees_the_estimate_and_only_the_sensors_that_the_task_declares():
    seen = []

    def controller(info):
        return lambda observation: (seen.append(observation), [0, 0, 0, 0])[1]

    flown = signals({"estimator": "ekf", "sensors.barometer": {}, "duration": 0.5}, controller=controller)
    assert set(seen[0]) - set(mjquad.load("hover").observation_spec()) == {"barometer_height", "barometer_age"}
    for name in ("position", "velocity", "orientation", "angular_velocity", "accelerometer", "barometer_height"):
        np.testing.assert_equal([each[name] for each in seen], flown[f"measured.{name}"][:-1])
    assert (flown["measured.position"] != flown["position"]).all()


MIXED = {"estimator": "ekf", "action": "velocity", "duration": 0.3, "observation.history": 1}
MIXED |= {"sensors.gps.latency": [0, 0.1], "sensors.gps.rate": 25, "sensors.imu.gyro_bias": [0, 0.01]}


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_a_batch_a_copy_and_a_single_environment_agree_through_restarts(engine):
    batch, ended = mjquad.load_batch("hover", 5, engine, 3, MIXED), False
    single = gymnasium.make("mjquad/hover-v0", engine=engine, overrides=MIXED).unwrapped
    np.testing.assert_equal(batch.reset()[0][2], single.reset(seed=5)[0])
    for step, actions in enumerate(np.random.default_rng(0).uniform(-0.1, 0.1, (70, 5, 4))):
        single = copy.deepcopy(single) if step == 10 else single
        theirs = (single.reset()[0], 0, False, False) if ended else single.step(actions[2])
        np.testing.assert_equal(batch.step(actions)[0][2], theirs[0])
        ended = theirs[3]


def test_a_policy_through_dm_control_flies_as_run_does():
    overrides = {"estimator": "ekf", "duration": 1}
    env = mjquad.load("hover", 4, overrides)
    policy, step = mjquad.policy("pid", env), env.reset()
    while not step.last():
        step = env.step(policy(step))
    flown = mjquad.run("hover", "pid", 4, overrides=overrides).signals
    np.testing.assert_allclose(step.observation["position"], flown["measured.position"][-1], atol=1e-9)


def test_jax_gives_the_same_observations_and_a_finite_gradient():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        env, batch = mjquad.load_jax("hover", MIXED), mjquad.load_batch("hover", 3, "kane", 0, MIXED)
        state, observations = jax.vmap(env.reset)(jax.numpy.arange(3))
        np.testing.assert_allclose(observations, batch.reset()[0], atol=1e-9)
        for actions in np.random.default_rng(0).uniform(-0.1, 0.1, (20, 3, 4)):
            state, observations, *_ = jax.vmap(env.step)(state, actions)
            np.testing.assert_allclose(observations, batch.step(actions)[0], atol=1e-9)
        gradient = jax.grad(lambda it: jax.vmap(env.step)(state, it)[1][:, 5].sum())(actions)
        assert np.isfinite(gradient).all() and (gradient[:, 2] > 0).all()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"estimator": "ukf"}, "'ekf', 'crazyflie' or 'none'"),
        ({"estimator": "ekf", "sensors.imu.rate": 50}, "at least 100 Hz"),
        ({"estimator": "ekf", "sensors.noise.position": 0.01}, "no effect"),
        ({"sensors.mocap.latency": 20}, "milliseconds"),
        ({"sensors.mocap.dropout": 5}, "percentage"),
        ({"sensors.gps.noise": 1}, "position_noise"),
    ],
)
def test_a_wrong_setting_is_named(overrides, cause):
    with pytest.raises(mjquad.InputError, match=cause):
        mjquad.load_task("hover", overrides)


def test_threads_and_a_longer_latency_in_a_curriculum_change_no_episode_under_way():
    alone, threaded = (mjquad.load_batch("hover", 2048, "kane", 0, MIXED, threads=count) for count in (1, 2))
    np.testing.assert_equal(alone.reset()[0], threaded.reset()[0])
    for step in range(20):
        if step == 12:
            threaded.configure({"sensors.gps.latency": [0.2, 0.3]})
        np.testing.assert_equal(*(envs.step(np.zeros((2048, 4)))[0] for envs in (alone, threaded)))
