"""`mjquad validate logs=`, on logs whose truth is known and on NanoBench's."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from flying import command, document

from mjquad.benchmark.validation.real_flights import summarise

ROOT = Path(__file__).parents[2]
DRONE = ROOT / "examples" / "pretend_drone.toml"
NANOBENCH = next((found for up in ROOT.parents if (found := up / "shared/data/nanobench/full").is_dir()), None)
COLUMNS = (
    "motors=m1,m2,m3,m4 command_range=1000,2000 accelerometer=ax,ay,az gyro=gx,gy,gz position=x,y,z"
    " setpoint=goal_x,goal_y,goal_z setpoint_yaw=goal_yaw"
)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, write = (
        tmp_path_factory.mktemp("logs"),
        runpy.run_path(str(ROOT / "examples" / "pretend_logs.py"))["write_log"],
    )
    for seed in range(2):
        write(folder / f"flight{seed}.csv", seed, 12)
    return folder


def validated(capsys, logs, *keys):
    return document(capsys, f"validate {COLUMNS} logs={logs} vehicle={DRONE}", *keys)


def test_the_true_vehicle_flies_the_logged_path_and_a_wrong_one_does_not(logs, capsys, tmp_path):
    true = validated(capsys, logs, "controller=pid", f"out={tmp_path / 'flights.png'}")
    assert true["passed"] and min(true["fit"].values()) > 0.95 and (tmp_path / "flights.png").stat().st_size
    for flight in true["flights"]:
        table = np.genfromtxt(flight["log"], delimiter=",", names=True)
        tracking = np.sqrt(sum((table[axis] - table[f"goal_{axis}"]) ** 2 for axis in "xyz").mean())
        assert flight["measured_rmse"] == pytest.approx(tracking, rel=1e-3)
        assert flight["simulated_rmse"] == pytest.approx(tracking, rel=0.01)
        assert flight["path_rmse"] < 0.015 < 0.1 < flight["lag"]["path_rmse"]
    draggy = validated(capsys, logs, "controller=pid", "vehicle.drag.rotor=1.5")
    assert draggy["summary"]["simulated"]["path_rmse_median"] > 3 * true["summary"]["simulated"]["path_rmse_median"]


def test_the_measured_path_does_not_steer_the_simulation(logs, capsys, tmp_path):
    lines = (logs / "flight0.csv").read_text().splitlines()
    table = np.loadtxt(lines[1:], delimiter=",")
    table[:, lines[0].split(",").index("x")] += 0.1 * table[:, 0]
    np.savetxt(tmp_path / "moved.csv", table, "%.6f", ",", header=lines[0], comments="")
    plain, moved = (
        validated(capsys, path, "controller=pid")["flights"][0]
        for path in (logs / "flight0.csv", tmp_path / "moved.csv")
    )
    assert moved["simulated_rmse"] == pytest.approx(plain["simulated_rmse"], rel=1e-3) and moved["path_rmse"] > 0.5


def test_a_vehicle_with_the_wrong_thrust_fails(logs, capsys):
    status, out, _ = command(capsys, f"validate {COLUMNS} logs={logs} vehicle={DRONE} vehicle.mass=0.6")
    assert status == 1 and "1.5" in out and "FAILED" in out
    assert "Reading 2 logs: took the accelerometer to be in m/s^2." in out


def test_a_flight_that_crashes_fails_and_has_no_number(logs, capsys):
    status, out, _ = command(capsys, f"validate {COLUMNS} logs={logs} vehicle={DRONE} controller=pid gains.tilt_kd=-5")
    assert status == 1 and "crashed" in out and "nan" not in out


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("", "needs the vehicle"),
        (f"vehicle={DRONE} wind.speed=3", "unless controller="),
        (f"vehicle={DRONE} task=hover", "task= has no effect"),
        (f"vehicle={DRONE} controller=crazyflie_pid", "15 to 49 g"),
        (f"vehicle={DRONE} controller=pid setpoint=none setpoint_yaw=none", "no setpoint"),
        (f"vehicle={DRONE} motors=a,b,c,d", "(1 more alike). A CSV file's columns are named with time="),
        (f"vehicle={DRONE} flight=a.csv", "not both"),
    ],
)
def test_a_wrong_command_is_named(keys, cause, logs, capsys):
    status, _, error = command(capsys, f"validate {COLUMNS} logs={logs} {keys}")
    assert status == 2 and cause in error


@pytest.mark.skipif(not NANOBENCH, reason="NanoBench's flights are not beside the repository")
def test_each_half_of_nanobench_is_predicted_from_the_other(tmp_path):
    tool = runpy.run_path(str(ROOT / "tools" / "real_flight.py"))
    found = tool["cross_validate"]([NANOBENCH / f"{stem}.csv" for stem in tool["FLIGHTS"]], tmp_path)
    for first, second in found.values():
        ours, lag = summarise(first + second), summarise([flight["lag"] for flight in first + second])
        assert ours["rmse_error_median"] < 0.05 and ours["rmse_error_ninth_decile"] < 0.15
        assert ours["path_rmse_median"] < 0.08 < lag["path_rmse_median"]
