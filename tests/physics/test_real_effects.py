"""Thrust curves, idle, motor delay, the torque that accelerates a rotor, inflow, trim, drag by axis and the battery."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.benchmark.validation.accelerations import check_accelerations
from mjquad.benchmark.validation.motors import check_motors
from mjquad.benchmark.validation.suite import default_task, validate
from mjquad.model.mixer import Mixer
from mjquad.physics import state

CASES = Path(__file__).parents[1] / "cases"
CURVED, DETAILED = str(CASES / "thrust_polynomial.toml"), str(CASES / "detailed.toml")
STILL = {"randomize": False, "start.position": (0, 0, 100), "termination.distance": None, "termination.tilt": None}
STILL |= {"vehicle.drag.area": 0, "vehicle.drag.rotor": 0, "vehicle.drag.angular": 0, "duration": 1.0}
BATTERY = {"full": 16.8, "empty": 14.0, "sag": 1.0, "endurance": 20.0}
engines = pytest.mark.parametrize("engine", ["mujoco", "kane"])


def held(command, engine="kane", **changes):
    """A flight under `command(time, hover)`."""

    def controller(info):
        hover, steps = info.mixer([info.vehicle.mass * 9.81, 0, 0, 0]), iter(range(10**6))
        return lambda observation: command(next(steps) * info.dt, hover)

    overrides = STILL | {name.replace("__", "."): value for name, value in changes.items()}
    return mjquad.run("hover", controller, engine=engine, overrides=overrides)


@engines
@pytest.mark.parametrize("share", [0.02, 0.3, 1.0])
def test_a_command_stays_linear_in_the_thrust_of_a_curve(engine, share):
    signals = held(lambda t, hover: [2 * share - 1] * 4, engine, vehicle=CURVED).signals
    thrust = np.polyval([1.3e-6, 3.8e-3, -1.7], [signals["rotor_speed"][-1, 0], 3000.0])
    assert thrust[0] == pytest.approx(share * thrust[1])
    assert signals["accelerometer"][-1, 2] == pytest.approx(4 * thrust[0] / 0.75)


@pytest.mark.parametrize("curve", [[1.3e-6, 3.8e-3, -1.7], [3e-6, -1e-3, 0.3], [3e-6, -1e-3, 0.02], [-2e-7, 5e-3, 0]])
def test_any_fitted_curve_rises_from_no_thrust_at_rest(curve):
    rotors = mjquad.load_task("hover", {"vehicle": CURVED, "vehicle.rotors.thrust_coefficient": curve}).vehicle.rotors
    speeds = np.linspace(0, 3000, 301)
    thrusts = rotors.thrust(speeds)
    assert thrusts[0] == 0 and (np.diff(thrusts) >= 0).all()
    np.testing.assert_allclose(thrusts[50:], np.polyval(curve, speeds[50:]))
    np.testing.assert_allclose(rotors.speed(thrusts[thrusts > 1e-9]), speeds[thrusts > 1e-9], rtol=1e-6)


def test_idle_holds_the_rotors_up_and_the_mixer_keeps_its_torque_above_it():
    run = held(lambda t, hover: [-1] * 4, vehicle=CURVED, vehicle__rotors__idle_speed=500)
    np.testing.assert_allclose(run.signals["rotor_speed"][-1], 500)
    mixer = Mixer(run.task.vehicle)
    command = mixer([0.0, 0.2, -0.1, 0.0])
    assert 0.5 * (command.min() + 1) * 21.4 == pytest.approx(np.polyval([1.3e-6, 3.8e-3, -1.7], 500))
    np.testing.assert_allclose(mixer.wrench(command)[1:], [0.2, -0.1, 0.0], atol=1e-9)


@engines
@pytest.mark.parametrize("delay", [0.004, 0.02, 0.037])
def test_a_motor_delay_of_any_length_postpones_the_impulse_by_that_long(engine, delay):
    def climb(**changes):
        run = held(lambda t, hover: hover + 0.01 * (t > 0.1), engine, **changes)
        return run.signals["velocity"][-1, 2], run.signals["accelerometer"][-1, 2] - 9.81

    (late, acceleration), (prompt, _) = climb(vehicle__rotors__delay=delay), climb()
    assert (prompt - late) / acceleration == pytest.approx(delay, rel=0.01)


@engines
def test_speeding_a_rotor_up_conserves_angular_momentum(engine):
    changes = {"vehicle__rotors__inertia": 3e-5, "vehicle__rotors__torque_coefficient": 1e-13, "integrator": "rk4"}
    twist = np.array([0.2, -0.2, 0.2, -0.2])
    run = held(lambda t, hover: hover + twist, engine, vehicle__rotors__acceleration_torque=True, **changes)
    rotors = 3e-5 * run.signals["rotor_speed"] @ [1, -1, 1, -1]
    body = run.task.vehicle.moments.z * run.signals["angular_velocity"][:, 2]
    assert abs(rotors[-1]) > 1e-3 and np.abs(body + rotors).max() < 1e-4 * abs(rotors[-1])
    assert abs(held(lambda t, hover: hover + twist, engine, **changes).signals["angular_velocity"][-1, 2]) < 1e-4


@engines
def test_inflow_and_drag_slow_each_axis_at_its_own_rate(engine):
    changes = {"vehicle__drag__rotor": [0.3, 0.6, 0.0], "vehicle__rotors__inflow": 0.05, "integrator": "rk4"}
    turned = Rotation.from_euler("z", 1.0)
    start = {"start__velocity": turned.apply([1, 1, 1]), "start__attitude": (0, 0, 1.0)}
    velocity = held(lambda t, hover: hover, engine, **changes, **start).signals["velocity"][-1]
    np.testing.assert_allclose(turned.inv().apply(velocity), np.exp([-0.3, -0.6, -0.05 * 9.81]), rtol=1e-6)


def test_trim_acts_as_a_fault_of_the_other_sign_and_the_mixer_is_not_told():
    trimmed = held(lambda t, hover: hover, vehicle__rotors__trim=[0, -0.02, 0, 0])
    faulty = held(lambda t, hover: hover, rotor_fault__loss=0.02, rotor_fault__rotor=2)
    assert np.abs(faulty.signals["angular_velocity"][-1]).max() > 0.1
    np.testing.assert_allclose(trimmed.signals["position"], faulty.signals["position"], atol=1e-9)


@pytest.mark.parametrize("compensated", [False, True])
def test_a_battery_lasts_its_endurance_in_hover_and_then_lets_the_vehicle_down(compensated):
    overrides = {"vehicle.battery": BATTERY | {"compensated": compensated}, "duration": 30, "randomize": False}
    run = mjquad.run(
        "hover", "pid", overrides=overrides | {"start.position": (0, 0, 5), "reference.points": [[0, 0, 5]]}
    )
    charge, voltage, command = (run.signals[name][1000] for name in ("charge", "voltage", "command"))
    assert run.signals["charge"][500] - charge == pytest.approx(5 / 20, abs=1e-4)
    assert voltage == pytest.approx(14.0 + 2.8 * charge - 1.0, abs=1e-3)
    more = (command[0] + 1) / (run.signals["command"][0, 0] + 1)
    assert more == pytest.approx(1.0 if compensated else (15.8 / voltage) ** 2, rel=2e-3)
    assert run.status == "crashed" and 20 < run.time[-1] < 23


def test_a_vehicle_with_every_effect_passes_validate():
    checks = validate(default_task({"vehicle": DETAILED}))
    assert [check.name for check in checks if not check.passed] == []


@pytest.mark.parametrize("field", ["inflow", "strength", "spins_up", "torque_curve", "rotor_drag", "angular_drag"])
def test_validate_catches_a_fault_in_each_effect(field, monkeypatch):
    details = state._details
    monkeypatch.setattr(state, "_details", lambda scene: (it := details(scene)) | {field: 0.0 * it[field]})
    task = mjquad.load_task("hover", {"vehicle": DETAILED, "vehicle.name": field})
    assert not check_accelerations(task.scene(), count=20)[0].passed


@pytest.mark.parametrize("battery", [{"compensated": True, "charge": 0.01, "endurance": 5}, {"charge": 0.4}])
def test_motors_follow_their_second_statement_on_a_weak_battery(battery):
    task = mjquad.load_task("hover", {"vehicle": DETAILED, "vehicle.battery": battery})
    assert check_motors(task.scene(), 250.0)[0].passed


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_a_batch_flies_it_as_a_single_environment_does(engine):
    overrides = {"vehicle": DETAILED, "vehicle.rotors.delay": [0, 0.03], "vehicle.battery.charge": [0.2, 1]}
    run = mjquad.run("hover", "pid", 2, engine, overrides=overrides | {"duration": 0.5})
    envs = mjquad.load_batch("hover", 3, engine, 0, overrides)
    envs.reset()
    for command in run.signals["command"][1:]:
        envs.step(np.tile(command, (3, 1)))
    for name in ("position", "voltage", "charge"):
        np.testing.assert_allclose(envs.state[name][2], run.signals[name][-1], atol=1e-12)


def test_a_task_flies_under_the_vehicles_scatter_when_asked():
    assert "mismatch.thrust" not in mjquad.run("hover", overrides={"vehicle": DETAILED, "duration": 0.1}).drawn
    task = mjquad.load_task("hover", {"vehicle": DETAILED, "mismatch": "vehicle", "mismatch.mass": 0.1})
    assert (task.mismatch.thrust, task.mismatch.mass) == (0.04, 0.1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"vehicle.rotors.thrust_coefficient": [-1.7, 3.8e-3, 1.3e-6]}, "coefficients of ω², ω and 1"),
        ({"vehicle.rotors.thrust_coefficient": [1e-6, 0, 0, 0]}, "list of 3"),
        ({"vehicle.rotors.idle_speed": 2000}, "idle_speed"),
        ({"vehicle.rotors.delay": 15}, "milliseconds"),
        ({"vehicle.rotors.trim": [2, 0, 0, 0]}, "percentage"),
        ({"vehicle.rotors.trim": [0.1, 0, 0]}, "list of 4"),
        ({"vehicle.rotors.acceleration_torque": True}, "needs inertia"),
        ({"vehicle.battery": BATTERY | {"charge": 80}}, "percentage"),
        ({"vehicle.battery": BATTERY | {"empty": 17}}, "more than full"),
        ({"sensors.noise.voltage": 0.1}, "needs vehicle.battery"),
        ({"mismatch": "vehicle"}, "no .mismatch. table"),
    ],
)
def test_a_wrong_value_is_named(changes, cause):
    with pytest.raises(mjquad.InputError, match=cause):
        mjquad.load_task("hover", {"vehicle": CURVED} | changes)
