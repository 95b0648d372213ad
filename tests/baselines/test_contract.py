"""What holds for every baseline, now and later."""

import numpy as np
import pytest
from flying import fly, stacked, vehicle_text

import mjquad
from mjquad.control.registry import baseline_names, load_baseline
from mjquad.tasks.catalogue import task_names

NAMES = baseline_names()
CLASSICAL = [name for name in NAMES if "ddpg" not in name and name != "ppo" and "crazyflie" not in name]


def tasks_of(name):
    return [task for task in task_names() if not load_baseline(name).refusal(mjquad.load_task(task))]


@pytest.mark.parametrize("name", NAMES)
def test_a_policy_through_env_step_flies_the_trajectory_of_run(name):
    assert tasks_of(name)
    for task in tasks_of(name):
        run, env = mjquad.run(task, name, 1, overrides={"duration": 1}), mjquad.load(task, 1, {"duration": 1})
        policy, positions = mjquad.policy(name, env), []
        steps = fly(env, lambda step: (positions.append(env.physics.vehicle_position()), policy(step))[1])  # noqa: B023
        np.testing.assert_allclose(positions, run.signals["position"][:-1], atol=1e-9, rtol=0, err_msg=task)
        assert 1000 * sum(step.reward for step in steps[1:]) / run.task.steps == pytest.approx(run.score, abs=1e-6)


@pytest.mark.parametrize("plant", ["rotors", "ideal"])
@pytest.mark.parametrize("level", ["rotors", "wrench", "body_rates"])
def test_a_users_controller_flies_alike_at_each_level_and_through_each_interface(level, plant):
    class Mine:
        action = level

        def __init__(self, info):
            self.info = info

        def __call__(self, observation):
            info, (w, x, y, z) = self.info, observation["orientation"]
            error = observation["target_position"] - observation["position"]
            a = 4 * error - 3 * observation["velocity"]
            rates = 8 * (np.array([-a[1], a[0], 0]) / 9.81 - 2 * w * np.array([x, y, z]))
            thrust = info.vehicle.mass * (9.81 + a[2])
            wrench = [thrust, *(15 * np.array(info.vehicle.inertia) * (rates - observation["angular_velocity"]))]
            return {"body_rates": [thrust, *rates], "wrench": wrench, "rotors": info.mixer(wrench)}[level]

    overrides = {"plant": plant, "duration": 6, "reference.yaw": 0}
    run = mjquad.run("hover", Mine, overrides=overrides)
    assert run.status == "ok" and run.metrics["final_error"] < 0.01
    for action in {None, "wrench", level}:
        env = mjquad.load("hover", 0, overrides | {"action": action})
        np.testing.assert_allclose(
            stacked(fly(env, mjquad.policy(Mine, env)), "position"), run.signals["position"], atol=1e-9
        )


def test_a_level_that_the_environment_cannot_carry_is_refused():
    with pytest.raises(mjquad.InputError, match="load it with action=wrench"):
        mjquad.policy("pid", mjquad.load("hover", overrides={"action": "body_rates"}))


VEHICLES = {
    "30 g": vehicle_text(0.03, lag=0.07),
    "250 g racer": vehicle_text(0.25, lag=0.01, thrust_to_weight=6),
    "1.2 kg +": vehicle_text(1.2, lag=0.03, layout="+"),
    "5 kg, weak and slow": vehicle_text(5.0, lag=0.1, thrust_to_weight=1.6),
    **dict.fromkeys(("crazyflie", "scout", "lander", "tracker", "carrier")),
}


@pytest.mark.parametrize("name", CLASSICAL)
def test_each_classical_baseline_settles_on_its_setpoint_on_any_vehicle(name, tmp_path):
    errors = {}
    for vehicle, text in VEHICLES.items():
        (tmp_path / "vehicle.toml").write_text(text or "")
        overrides = {"vehicle": tmp_path / "vehicle.toml" if text else vehicle, "duration": 30}
        if "hover" not in tasks_of(name):
            overrides["payload.mass"] = 0.07 * mjquad.load_task("hover", overrides).vehicle.mass
        run = mjquad.run("hover", name, engine="kane", overrides=overrides)
        errors[vehicle] = run.trace.distance[-200:].max() if run.status == "ok" else np.inf
    assert max(errors.values()) < 0.02, errors


@pytest.mark.parametrize("name", ["pid", "adrc", "geometric", "indi", "lqr", "mpc", "super_twisting"])
def test_a_vehicle_with_trim_and_a_sagging_battery_settles_too(name):
    run = mjquad.run("hover", name, engine="kane", overrides={"vehicle": "nanobench", "duration": 20})
    assert run.status == "ok" and run.trace.distance[-200:].max() < 0.02
