"""Disturbances, sensors and mismatch have the statistics that a task declares."""

import numpy as np
import pytest
from flying import Trim, fly, stacked
from scipy import signal, stats
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.physics.state import ExternalLoads, Plant, World
from mjquad.tasks import seeds


def hold(duration, seed=0, task="gust", **fields):
    overrides = {
        "duration": duration,
        "disturbances": "none",
        "termination.distance": "none",
        "start.position": [0, 0, 1e4],
    }
    overrides |= {key.replace("__", "."): value for key, value in fields.items()}
    return mjquad.run(task, "pid", seed, "kane", overrides=overrides)


@pytest.mark.parametrize("rate", [50, 250])
def test_dryden_turbulence_has_its_variance_and_spectrum_at_any_rate(rate):
    sigma, speed, lengths = 1.5, 10.0, np.array([4.0, 3.0, 2.0])
    wind = {
        "speed": speed,
        "turbulence": sigma,
        "scale_lengths": lengths,
        "vertical_ratio": 0.5,
        "direction": 0,
    }
    gusts = hold(3000, wind=wind, control_rate=rate)
    gusts, sigmas = gusts.signals["wind"][1:], sigma * np.array([1, 1, 0.5])
    assert len(gusts) == 3000 * rate
    np.testing.assert_allclose(gusts.mean(axis=0), [speed, 0, 0], atol=0.08)
    np.testing.assert_allclose(gusts.std(axis=0), sigmas, rtol=0.03)
    frequency, density = signal.welch(gusts, rate, nperseg=20 * rate, axis=0)
    x = 2 * np.pi * frequency[:, None] * lengths / speed
    shape = np.where([True, False, False], 2 / (1 + x**2), (1 + 3 * x**2) / (1 + x**2) ** 2)
    expected = sigmas**2 * lengths / speed * 2 * shape  # MIL-F-8785C, one-sided, for each hertz
    for band in ((0.1, 0.5), (0.5, 1.5), (1.5, 4)):
        chosen = (frequency >= band[0]) & (frequency < band[1])
        np.testing.assert_allclose((density / expected)[chosen].mean(axis=0), 1, atol=0.08)


@pytest.mark.parametrize("rate", [50, 250])
def test_a_random_force_has_its_variance_and_correlation_time_at_any_rate(rate):
    push = {"acts_on": "vehicle", "shape": "random", "amplitude": [0.5, 0, 0], "time_constant": 0.2}
    force = hold(2000, control_rate=rate, disturbances={"push": push}).signals["force"][1:, 0] / 1.5
    assert force.std() == pytest.approx(0.5, rel=0.03)
    assert np.corrcoef(force[rate // 5 :], force[: -rate // 5])[0, 1] == pytest.approx(np.exp(-1), abs=0.03)


def test_steady_wind_acts_through_airspeed():
    """Hovering in a wind is flying through still air."""
    fields = {"randomize": False, "duration": 3, "disturbances": "none"}
    windy = mjquad.run("gust", Trim, overrides=fields | {"wind.speed": 1.0, "wind.direction": np.pi / 2})
    moving = mjquad.run("gust", Trim, overrides=fields | {"start.velocity": [0, -1, 0]})
    np.testing.assert_allclose(windy.signals["velocity"], moving.signals["velocity"] + [0, 1, 0], atol=1e-12)
    assert windy.signals["velocity"][-1, 1] > 0.1


def test_without_randomisation_the_gust_is_the_papers():
    run = mjquad.run("slung_load", "pid", seed=5, engine="kane", overrides={"randomize": False})
    blowing = run.signals["payload_force"].any(axis=1)
    assert (run.onset, run.time[blowing][0], run.time[blowing][-1]) == (40, 40.01, 41)
    np.testing.assert_allclose(
        run.signals["payload_force"][blowing] / (0.1 * 9.81), [[np.tan(0.3), np.tan(0.3), 0]] * 100, rtol=1e-4
    )
    np.testing.assert_allclose(run.signals["position"][[0, -1]], [[0, 0, 2], [6, 6, 10]], atol=0.1)


def test_a_seed_draws_the_gusts_direction_and_onset_and_the_failing_rotor_uniformly():
    push = {"acts_on": "vehicle", "amplitude": [1, 0, 0], "onset": 1, "onset_spread": 0.5, "any_direction": True}
    overrides = {"disturbances": {"gust": "none", "push": push}, "rotor_fault": {"loss": 0.3, "onset": 1.55}}
    envs = mjquad.load_batch("gust", 4000, "kane", overrides=overrides | {"termination.distance": "none"})
    envs.reset(seed=0)
    onsets = np.zeros(4000)
    for _ in range(160):
        envs.step(np.full((4000, 4), -0.2))
        acting = ExternalLoads.columns(World.columns(envs.simulation.read("world"))["external"])
        onsets += 0.01 * ~acting["force"].any(axis=1)
    forces, losses = acting["force"], acting["rotor_loss"][:, :4]
    np.testing.assert_allclose(np.linalg.norm(forces, axis=1), 1.5)
    assert stats.kstest(np.arctan2(forces[:, 1], forces[:, 0]), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    assert stats.kstest(onsets, "uniform", (0.5, 1)).pvalue > 0.01
    np.testing.assert_allclose(np.sort(losses), [[0, 0, 0, 0.3]] * 4000)
    assert stats.chisquare((losses > 0).sum(axis=0)).pvalue > 0.01
    assert mjquad.run("gust", "pid", 7, overrides=overrides | {"duration": 2}).onset == pytest.approx(onsets[7])


def test_a_rotor_fault_takes_its_share_of_one_rotors_thrust_from_its_onset():
    fault = {"loss": 0.3, "rotor": 2, "onset": 0.5}
    run = mjquad.run("gust", Trim, overrides={"randomize": False, "duration": 0.52, "rotor_fault": fault})
    np.testing.assert_allclose(run.signals["accelerometer"][50:52, 2], [9.81, 9.81 * (1 - 0.3 / 4)], rtol=1e-4)
    assert run.signals["angular_velocity"][-1, 0] < 0  # the left rotor of a + frame drops


def test_mismatch_is_uniform_within_its_bounds_and_hidden_from_the_controller():
    names = {"mass": "mass", "thrust": "thrust_coefficient", "motor_lag": "time_constant"}
    names |= {"payload_mass": "payload_mass", "cable_length": "cable_length", "inertia": "inertia"}
    envs = mjquad.load_batch("slung_load", 2000, "kane", overrides={f"mismatch.{name}": 0.2 for name in names})
    envs.reset(seed=0)
    true, nominal = Plant.columns(envs.simulation.read("world")), envs.simulation.compiled.params.plant
    ratios = np.array(
        [true[field].reshape(2000, -1)[:, 0] / np.ravel(getattr(nominal, field))[0] for field in names.values()]
    )
    assert min(stats.kstest(ratio, "uniform", (0.8, 0.4)).pvalue for ratio in ratios) > 0.001
    assert np.abs(np.corrcoef(ratios) - np.eye(6)).max() < 0.1
    run = mjquad.run("gust", Trim, overrides={"mismatch.mass": 0.2, "duration": 0.1})
    assert abs(run.signals["accelerometer"][-1, 2] - 9.81) > 0.01  # it asked for the nominal weight


def watched(overrides, seed=0, task="slung_load"):
    """What a controller that does nothing is shown, and the truth."""
    env = mjquad.load(
        task,
        seed,
        {
            "duration": 20,
            "start.position": [0, 0, 500],
            "reference.points": [],
            "reference.times": [],
            "termination.distance": "none",
        }
        | overrides,
    )
    return fly(env, mjquad.policy(Trim, env))


def test_noise_is_white_with_its_deviation_and_leaves_the_flight_alone():
    sigmas = {"position": 0.02, "velocity": 0.1, "angular_velocity": 0.3, "rotor_speed": 5.0, "accelerometer": 0.5}
    sigmas |= {"payload_position": 0.01, "payload_velocity": 0.04, "swing": 0.005, "swing_rate": 0.03}
    clean, noisy = watched({}), watched({"sensors.noise": sigmas | {"orientation": 0.01}})
    errors = [(stacked(noisy, name) - stacked(clean, name)) / sigma for name, sigma in sigmas.items()]
    turns = [Rotation.from_quat(stacked(steps, "orientation"), scalar_first=True) for steps in (clean, noisy)]
    errors = np.hstack([*errors, (turns[0].inv() * turns[1]).as_rotvec() / 0.01])
    limit = 4.5 / np.sqrt(len(errors))
    assert np.abs(errors.mean(axis=0)).max() < limit and np.abs(errors.std(axis=0) - 1).max() < limit
    both = np.hstack([errors[1:], errors[:-1]])
    assert np.abs(np.corrcoef(both.T) - np.eye(both.shape[1])).max() < limit
    assert [step.reward for step in noisy] == [step.reward for step in clean]


def test_a_bias_holds_through_an_episode_and_varies_by_seed():
    short, biases = {"duration": 0.05}, []
    for seed in range(40):
        error = stacked(watched(short | {"sensors.bias.velocity": 0.2}, seed), "velocity") - stacked(
            watched(short, seed), "velocity"
        )
        np.testing.assert_allclose(error - error[0], 0, atol=1e-12)
        biases += list(error[0])
    assert stats.kstest(biases, "norm", (0, 0.2)).pvalue > 0.01


def test_a_sensor_delay_shifts_the_measurements_and_not_the_target():
    fields = {"duration": 1, "reference.points": [[1, 0, 500]], "reference.times": [1]}
    clean, late = watched(fields), watched(fields | {"sensors.delay": 0.03})
    for name in ("position", "orientation", "swing_rate", "accelerometer"):
        np.testing.assert_array_equal(stacked(late, name), stacked([clean[0]] * 3 + clean[:-3], name))
    np.testing.assert_array_equal(stacked(late, "target_position"), stacked(clean, "target_position"))


def test_a_command_delay_holds_the_trim_until_the_first_command_arrives():
    def speeds(delay):
        env = mjquad.load("hover", 0, {"command_delay": delay, "duration": 0.2})
        return stacked(fly(env, lambda step: np.full(4, 0.5)), "rotor_speed")

    np.testing.assert_allclose(speeds(0.04), np.vstack([[speeds(0)[0]] * 4, speeds(0)[:-4]]), rtol=1e-12)


def test_every_controller_and_engine_meets_the_same_start_and_wind():
    overrides = {"duration": 3, "wind.turbulence": 1.0}
    first, second = (
        mjquad.run("figure_eight", "pid", 3, overrides=overrides),
        mjquad.run("figure_eight", "indi", 3, "kane", overrides=overrides | {"sensors.bias.position": 0.01}),
    )
    np.testing.assert_array_equal(first.signals["wind"], second.signals["wind"])
    np.testing.assert_array_equal(first.signals["velocity"][0], second.signals["velocity"][0])


def test_seeds_repeat_and_differ():
    scores = [[mjquad.run("hover", "pid", seed).score for seed in (0, 1, 2**40)] for _ in range(2)]
    assert scores[0] == scores[1] and len(set(scores[0])) == 3
    assert seeds.EVALUATION.stop <= seeds.VALIDATION.start < seeds.VALIDATION.stop <= seeds.TUNING.start
    assert seeds.check_seed(None) in seeds.TUNING
    for bad in (-1, 1.5, "0", 2**62):
        with pytest.raises(mjquad.InputError, match="seed = "):
            mjquad.run("hover", "pid", bad)
