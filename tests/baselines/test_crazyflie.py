"""The Crazyflie's stock controllers, against the firmware's numbers worked by hand."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.control.user import info_of

STOCK = ["crazyflie_pid", "crazyflie_mellinger"]
ROLL, PITCH, YAW = np.array([[1, 1, -1, -1], [-1, 1, 1, -1], [-1, 1, -1, 1]])  # crazyflie_published's rotors


def counts(name, vehicle="crazyflie_published", **seen):
    """What the first step asks of each motor."""
    task = mjquad.load_task("hover", {"vehicle": vehicle, "control_rate": 500})
    observation = {key: np.zeros(spec.shape) for key, spec in mjquad.load(task).observation_spec().items()}
    observation |= {"orientation": np.array([1.0, 0, 0, 0])} | {key: np.array(it, float) for key, it in seen.items()}
    command = np.array(mjquad.baseline(name, info_of(task))(observation))
    return 0.5 * (command + 1) * task.vehicle.rotors.max_thrust * 65535 / 0.12


def test_the_pid_cascade_gives_the_counts_of_its_table():
    np.testing.assert_allclose(counts("crazyflie_pid"), 36000)
    climb = 2 * 0.1 + 0.5 * 0.1 * 0.01
    np.testing.assert_allclose(counts("crazyflie_pid", target_position=[0, 0, 0.1]), 36000 + 1000 * 25.15 * climb)
    torque = (25.01 * 2 * 0.1) * (6 + 3 * 0.002) * (250 + 500 * 0.002)
    np.testing.assert_allclose(counts("crazyflie_pid", target_position=[0.1, 0, 0]), 36000 + PITCH * torque / 2)
    np.testing.assert_allclose(counts("crazyflie_pid", target_position=[0, 0.1, 0]), 36000 - ROLL * torque / 2)
    torque = np.degrees(0.1) * 6.002 * (120 + 16.7 * 0.002)
    np.testing.assert_allclose(counts("crazyflie_pid", target_yaw=0.1), 36000 + YAW * torque)
    np.testing.assert_allclose(
        counts("crazyflie_pid", target_position=[9, 0, -9]), 20000 + PITCH * 20 * 6.006 * 251 / 2
    )


def test_mellingers_law_has_no_half_in_its_attitude_error():
    hover = 132000 * 0.029 * 9.81
    rolled = Rotation.from_euler("x", 0.05).as_quat(scalar_first=True)
    expected = hover * np.cos(0.05) - ROLL * (70000 * 2 * np.sin(0.05) + 20000 * 0.2) / 2
    np.testing.assert_allclose(
        counts("crazyflie_mellinger", orientation=rolled, angular_velocity=[0.2, 0, 0]), expected
    )
    lift = 132000 * (1.25 * 0.1 + 0.4 * 0.2 + 0.05 * 0.1 * 0.002)
    np.testing.assert_allclose(
        counts("crazyflie_mellinger", target_position=[0, 0, 0.1], velocity=[0, 0, -0.2]), hover + lift
    )


def test_at_the_batterys_limit_thrust_gives_way_and_the_torque_stays():
    seen = {"target_position": [0.1, 0, 9]}
    fresh, flat = (counts("crazyflie_pid", "nanobench", voltage=volts, **seen) for volts in (4.2, 3.0))
    vehicle = mjquad.load_task("hover", {"vehicle": "nanobench"}).vehicle
    most = vehicle.rotors.thrust(vehicle.rotors.max_speed * 3.0 / (vehicle.battery.full - vehicle.battery.sag))
    assert flat.max() * 0.12 / 65535 == pytest.approx(most) and fresh.max() > 65535
    np.testing.assert_allclose(flat - flat.mean(), fresh - fresh.mean())


@pytest.mark.parametrize("estimator", ["none", "crazyflie"])
@pytest.mark.parametrize("vehicle", ["crazyflie", "nanobench"])
@pytest.mark.parametrize("name", STOCK)
def test_each_hovers_both_real_vehicles(name, vehicle, estimator):
    overrides = {"vehicle": vehicle, "control_rate": 500, "duration": 30, "estimator": estimator}
    run = mjquad.run("hover", name, engine="kane", overrides=overrides | {"start.position": [0, 0, 5.6]})
    error = (run.signals["position"] - run.signals["target_position"])[-1000:]
    assert run.status == "ok" and np.abs(error[:, :2]).max() < 0.04
    # NanoBench's flights under Mellinger's law sag by 0.09 to 0.12 m, as its integral is too small for their mass.
    sag = 0.1 if (name, vehicle) == ("crazyflie_mellinger", "nanobench") else 0.0
    assert error[:, 2].mean() == pytest.approx(-sag, abs=0.02)
    assert np.abs(run.signals["angular_velocity"][-1000:]).max() < 0.5


def test_mellingers_law_cuts_the_motors_when_it_brakes_a_fast_climb():
    assert not counts("crazyflie_mellinger", velocity=[0, 0, 1.0], angular_velocity=[1.0, 0, 0]).any()


def test_the_stock_filter_takes_drag_for_tilt():
    cruise = {"reference.kind": "lissajous", "reference.centre": [0, 0, 5], "reference.drift": [0.8, 0, 0]}
    overrides = {"vehicle": "nanobench", "control_rate": 500, "duration": 15, "reference.yaw": 0} | cruise
    seen = {}
    for estimator in ("crazyflie", "ekf"):
        signals = mjquad.run("hover", "crazyflie_pid", overrides=overrides | {"estimator": estimator}).signals
        seen[estimator], true = (
            2 * signals[name][-1000:, 2].mean() for name in ("measured.orientation", "orientation")
        )
    assert true > 0.025 and seen["ekf"] == pytest.approx(true, abs=2e-3) and abs(seen["crazyflie"]) < 3e-3


@pytest.mark.parametrize(
    "changes", [{}, {"vehicle": "hexa"}, {"vehicle": "crazyflie_published", "vehicle.rotors.layout": "+"}]
)
def test_other_vehicles_are_refused(changes):
    with pytest.raises(mjquad.InputError, match="15 to 49 g"):
        mjquad.run("hover", "crazyflie_pid", overrides=changes)
