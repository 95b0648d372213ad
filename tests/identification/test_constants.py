"""Identification from noisy closed-loop flights of vehicles whose constants are known."""

import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pytest
from simulated_logs import DETAILS, NOISY, TOUR, constants_of, fly, log_of, write_vehicle

from mjquad.learning.identification.identify import identify
from mjquad.learning.identification.rough_vehicle import load_rough
from mjquad.logs.flight_logs import LogFormat, read_logs
from mjquad.model.vehicle import load_vehicle

MAIN = ("max_thrust", "rotors.time_constant", "inertia.xx", "inertia.yy", "drag.rotor.x", "drag.rotor.y")
STILL = {"reference.points": [[0, 0, 5]], "reference.yaw": 0, "duration": 30}
STILL |= {f"start.spread.{name}": 0 for name in ("position", "velocity", "attitude", "angular_velocity")}


def outline(tmp_path, truth):
    """A rough file of the mass, the geometry and the scale of speed."""
    rotors, path = truth.rotors, tmp_path / "rough.toml"
    keys = f"arm = {rotors.arm}\ncount = {rotors.count}\nlayout = '{rotors.layout}'\nmax_speed = {rotors.max_speed}"
    path.write_text(f"mass = {truth.mass}\n[rotors]\n{keys}\n")
    return load_rough(path)


def identified(tmp_path, runs, order=slice(None), edit=lambda log: log):
    return identify(outline(tmp_path, runs[0].task.vehicle), [edit(log_of(run, order)) for run in runs])


def findings(result):
    return {each.name: each for each in result.findings}


def check(result, truth, close=MAIN, **changes):
    """Every interval covers, and the `close` constants are within 5 %."""
    found, constants = findings(result), constants_of(truth) | changes
    for name, value in constants.items():
        assert found[name].status == "kept" or found[name].low <= value <= found[name].high, found[name]
    for name in close:
        assert found[name].status == "found"
        assert found[name].value == pytest.approx(constants[name], rel=0.05), name


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = write_vehicle(tmp_path_factory.mktemp("plain") / "plain.toml", rest="[drag]\nrotor = 0.3")
    return [fly(path, seed=seed) for seed in range(2)]


@pytest.mark.parametrize(
    ("mass", "lag", "controller", "engine"),
    [(0.03, 0.06, "geometric", "mujoco"), (0.7, 0.02, "pid", "mujoco"), (5.0, 0.07, "pid", "kane")],
)
def test_a_simple_vehicle_of_any_size_comes_back_simple(tmp_path, mass, lag, controller, engine):
    path = write_vehicle(tmp_path / "truth.toml", mass, lag, rest="[drag]\nrotor = 0.35")
    result = identified(tmp_path, [fly(path, TOUR, seed, controller, engine=engine) for seed in range(2)])
    check(result, load_vehicle(path), (*MAIN, "inertia.zz", "torque_ratio"))
    keys = {"positions", "spins", "radius", "thrust_coefficient", "torque_coefficient", "max_speed", "time_constant"}
    assert set(result.fields["rotors"]) == keys
    assert set(result.fields) == {"format", "mass", "inertia", "rotors", "drag"}
    assert result.fields["drag"] == {"rotor": pytest.approx(0.35, rel=0.05)}
    assert isinstance(result.fields["rotors"]["thrust_coefficient"], float)
    assert all(found.high - found.low < 0.3 * found.value for found in map(findings(result).get, MAIN))


@pytest.mark.parametrize("compensated", [False, True])
def test_every_effect_is_found(tmp_path, compensated):
    path = write_vehicle(
        tmp_path / "truth.toml", 1.2, 0.04, DETAILS[0], f"{DETAILS[1]}\ncompensated = {str(compensated).lower()}"
    )
    result, truth = identified(tmp_path, [fly(path, seed=seed) for seed in range(3)]), load_vehicle(path)
    check(result, truth, (*MAIN, "torque_ratio", "rotors.inertia", "rotors.inflow", "battery.sag", "battery.endurance"))
    rotors = result.vehicle.rotors
    assert rotors.acceleration_torque
    assert result.vehicle.battery.compensated == compensated
    assert rotors.trim == pytest.approx(truth.rotors.trim, abs=0.002)
    assert rotors.delay == pytest.approx(truth.rotors.delay, abs=0.002)


def test_the_idle_speed_is_where_the_commands_rest(tmp_path):
    path = write_vehicle(tmp_path / "truth.toml", rotors="idle_speed = 400")
    result = identified(tmp_path, [fly(path, TOUR | {"reference.effort": 0.7, "reference.extent": [1, 1, 3]})])
    check(result, load_vehicle(path), ["rotors.idle_speed"])


@pytest.mark.parametrize(
    ("changes", "order"),
    [
        ({"spins": [-1, 1, -1, 1], "count": 4}, [2, 0, 3, 1]),
        ({}, [4, 0, 5, 2, 1, 3]),
        ({"spins": [1, 1, -1, -1, 1, 1, -1, -1], "count": 8}, [3, 0, 6, 1, 7, 2, 5, 4]),
    ],
)
def test_the_file_lists_positions_and_spins_in_the_logs_order(tmp_path, changes, order):
    overrides = TOUR | {f"vehicle.rotors.{key}": value for key, value in changes.items()}
    runs = [fly("hexa", overrides, seed) for seed in range(2)]
    result, truth = identified(tmp_path, runs, order), runs[0].task.vehicle
    assert result.order == order
    assert result.vehicle.hubs == pytest.approx(truth.hubs[order], abs=1e-5)
    assert list(result.vehicle.rotors.spins) == [truth.rotors.spins[index] for index in order]
    check(result, truth, MAIN[:4])


def test_the_figure_eight_in_turbulence_with_its_delays(tmp_path):
    calm = {f"mismatch.{name}": 0 for name in ("mass", "inertia", "thrust", "motor_lag")}
    runs = [fly("carrier", calm, seed, task="figure_eight", engine="mujoco") for seed in range(3)]
    check(identified(tmp_path, runs), load_vehicle("carrier"), **{"rotors.delay": 0.02})  # command's and sensors'


def test_gusts_of_torque_do_not_bias_the_inertia(tmp_path, plain):
    random, torque = np.random.default_rng(0), np.zeros(3)

    def gusts(state):
        torque[:] = 0.95 * torque + 0.01 * random.normal(size=3)
        return torque + 0.0 * state["position"]

    truth = plain[0].task.vehicle
    path = write_vehicle(tmp_path / "truth.toml", rest="[drag]\nrotor = 0.3")
    result = identified(tmp_path, [fly(path, TOUR | {"hooks.torque": gusts}, seed) for seed in range(3)])
    assert result.score.fit["roll_r2"] < 0.95  # they matter
    check(result, truth)


def test_a_hover_that_only_sensor_noise_moves_gives_no_confident_wrong_number(tmp_path):
    result = identified(tmp_path, [fly("tracker", NOISY | STILL, seed) for seed in range(2)])
    check(result, load_vehicle("tracker"), ["max_thrust"])
    assert "dashes" in findings(result)["drag.rotor.x"].manoeuvre


def test_a_perfect_hover_keeps_what_was_given_and_names_the_manoeuvres():
    rough = load_rough("carrier")
    given = rough.vehicle.with_values({"rotors.time_constant": 0.07, "rotors.thrust_coefficient": 1.3e-5})
    result = identify(rough._replace(vehicle=given), [log_of(fly("carrier", STILL))])
    assert set(result.score.fit.values()) == {None}
    assert result.vehicle.inertia == given.inertia
    assert (result.vehicle.rotors.time_constant, result.vehicle.rotors.inertia) == (0.07, given.rotors.inertia)
    assert result.vehicle.drag == given.drag
    for name in ("rotors.time_constant", "inertia.xx", "inertia.yy", "torque_ratio", "drag.rotor.x"):
        assert findings(result)[name].status == "kept"
        assert findings(result)[name].manoeuvre
    check(result, rough.vehicle, ["max_thrust"])
    assert findings(result)["max_thrust"].high > 2 * rough.vehicle.rotors.max_thrust  # the commands may be speeds


def test_climbing_alone_finds_thrust_and_lag_and_nothing_of_rotation(tmp_path):
    climb = {"kind": "lissajous", "centre": [0, 0, 5], "amplitude": [0, 0, 0.1], "frequency": [0, 0, 7], "yaw": 0}
    overrides = {key: it for key, it in STILL.items() if "reference" not in key} | {"reference": climb}
    result = identified(tmp_path, [fly("carrier", overrides | {"sensors.noise.accelerometer": 0.1})])
    assert [value is None for value in result.score.fit.values()] == [False, True, True, True]
    assert findings(result)["inertia.xx"].status == "kept"
    assert "assumed" in result.notes[0]
    check(result, load_vehicle("carrier"), ["max_thrust"])


def test_motion_capture_on_a_clock_of_its_own(tmp_path, plain):
    def late(log):
        fields = {name: getattr(log, name) for name in ("position", "velocity", "orientation")}
        return dataclasses.replace(log, **{name: np.vstack([it[:1]] * 13 + [it[:-13]]) for name, it in fields.items()})

    result = identified(tmp_path, plain, edit=late)
    assert list(result.flights.offsets.values()) == pytest.approx([0.13, 0.13], abs=0.003)
    check(result, plain[0].task.vehicle)


@pytest.mark.parametrize("rows", [-3, 1])
def test_commands_that_are_logged_early_or_late_leave_the_lag_alone(tmp_path, plain, rows):
    result = identified(
        tmp_path, plain, edit=lambda log: dataclasses.replace(log, commands=np.roll(log.commands, -rows, 0))
    )
    check(result, plain[0].task.vehicle)
    assert result.score.fit["roll_r2"] > 0.95


@pytest.mark.parametrize("exponent", [2.0, 1.5])
def test_commands_that_are_not_linear_in_thrust(tmp_path, plain, exponent):
    result = identified(
        tmp_path, plain, edit=lambda log: dataclasses.replace(log, commands=log.commands ** (1 / exponent))
    )
    assert result.wiring.linear_in == "speed"
    check(result, plain[0].task.vehicle, MAIN[:4], thrust_exponent=exponent)


def test_a_fast_log_with_gaps_and_no_motion_capture(tmp_path):
    def bare(log):
        trusted = (log.time % 3.0 > 0.02) & ((log.time < 12.0) | (log.time > 13.0))
        gyro = np.where(trusted[:, np.newaxis], log.gyro, 1e3)
        return dataclasses.replace(log, gyro=gyro, trusted=trusted, position=None, velocity=None, orientation=None)

    path = write_vehicle(tmp_path / "truth.toml")
    result = identified(tmp_path, [fly(path, TOUR | {"control_rate": 1000, "timestep": 0.001})], edit=bare)
    check(result, load_vehicle(path), MAIN[:4])
    assert findings(result)["drag.rotor.x"].status == "kept"


def test_the_flights_scatter_becomes_the_mismatch(tmp_path):
    path = write_vehicle(tmp_path / "truth.toml")
    runs = [
        fly(path, TOUR | {"duration": 15, "mismatch.thrust": 0.08, "mismatch.motor_lag": 0.3}, it) for it in range(8)
    ]
    mismatch = identified(tmp_path, runs).vehicle.mismatch
    for name in ("thrust", "motor_lag"):
        drawn = np.log1p([run.drawn[f"mismatch.{name}"] for run in runs])
        assert getattr(mismatch, name) == pytest.approx(3**0.5 * drawn.std(ddof=1), rel=0.2)
    assert mismatch.inertia < 0.02
    assert mismatch.drag < 0.02


def test_without_a_gyroscope_the_orientation_serves_only_if_the_commands_explain_it(tmp_path):
    def bare(log):
        return dataclasses.replace(log, gyro=None)

    path, brisk = write_vehicle(tmp_path / "truth.toml"), TOUR | {"reference.extent": [1, 1, 1], "duration": 20}
    sharp = identified(tmp_path, [fly(path, brisk | {"sensors.noise.orientation": 1e-4})], edit=bare)
    check(sharp, load_vehicle(path), MAIN[:4])
    blurred = identified(tmp_path, [fly(path, brisk | {"sensors.noise.orientation": 0.02})], edit=bare)
    check(blurred, load_vehicle(path), MAIN[:1])
    assert blurred.order == [0, 1, 2, 3] and findings(blurred)["inertia.xx"].status == "kept"
    assert "not measured in 1 of 1 logs" in blurred.notes[0]


def test_flights_that_ring_and_differ_only_in_thrust_scatter_only_in_thrust(tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    write = runpy.run_path(str(examples / "pretend_logs.py"))["write_log"]
    for seed in range(4, 8):
        write(tmp_path / f"{seed}.csv", seed)
    columns = {"motors": "m1,m2,m3,m4", "command_range": "1000,2000", "accelerometer": "ax,ay,az", "gyro": "gx,gy,gz"}
    logs, _ = read_logs([tmp_path], LogFormat.parse(columns | {"position": "x,y,z"}))
    assert set(identify(load_rough(examples / "rough_drone.toml"), logs).fields["mismatch"]) == {"thrust"}
