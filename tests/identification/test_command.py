"""`mjquad identify` as a user meets it, and the score of the file that it writes."""

import dataclasses
import tomllib

import numpy as np
import pytest
from flying import command, document
from scipy.spatial.transform import Rotation
from simulated_logs import DETAILS, NOISY, TOUR, fly, log_of, write_vehicle

from mjquad.cli.identify import Options
from mjquad.cli.options import parse
from mjquad.errors import InputError
from mjquad.learning.identification.free_flight import in_free_flight
from mjquad.learning.identification.prediction import Predictor, Wiring, rotor_speeds
from mjquad.learning.identification.rough_vehicle import load_rough
from mjquad.learning.identification.scoring import score_vehicle
from mjquad.learning.identification.stretches import usable_flights
from mjquad.logs.flight_logs import read_logs
from mjquad.model.vehicle import load_vehicle

KEYS = "time=t0 motors=m0,m1,m2,m3 command_range=-1,1 accelerometer=a0,a1,a2 gyro=g0,g1,g2 position=p0,p1,p2"
KEYS += " velocity=v0,v1,v2 orientation=q0,q1,q2,q3 voltage=u0 frame=ned"
ORDER = [3, 1, 0, 2]


def write_ned(log, path):
    """North-east-down, with a forward-right-down body."""
    flip, world = np.diag([1.0, -1.0, -1.0]), np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
    attitude = world @ Rotation.from_quat(log.orientation, scalar_first=True).as_matrix() @ flip
    columns = {"t": log.time[:, None], "m": 2 * log.commands - 1, "a": log.accelerometer @ flip, "g": log.gyro @ flip}
    columns |= {"p": log.position @ world, "v": log.velocity @ world, "u": log.voltage[:, None]}
    columns["q"] = Rotation.from_matrix(attitude).as_quat(scalar_first=True)
    header = ",".join(f"{name}{index}" for name, values in columns.items() for index in range(values.shape[1]))
    np.savetxt(path, np.hstack(list(columns.values())), "%.7g", ",", header=header, comments="")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("identify")
    (folder / "logs").mkdir()
    truth = write_vehicle(folder / "truth.toml", 1.2, 0.04, *DETAILS)
    for seed in range(2):
        write_ned(log_of(fly(truth, seed=seed), ORDER), folder / "logs" / f"{seed}.csv")
    (folder / "logs" / "*cut*.csv").write_text((folder / "logs" / "0.csv").read_text()[:3000])
    arm = load_vehicle(truth).rotors.arm
    (folder / "rough.toml").write_text(f"description = 'a \"quote\" \\ and é'\nmass = 1.2\n[rotors]\narm = {arm}\n")
    return folder


@pytest.fixture(scope="module")
def log():
    return log_of(fly("carrier"))


def test_from_a_folder_of_logs_to_a_vehicle_that_flies(capsys, folder):
    line = f"identify {KEYS} logs={folder / 'logs'} vehicle={folder / 'rough.toml'} out={folder / 'out'}"
    result, written = document(capsys, line), folder / "out" / "vehicle.toml"
    assert tomllib.loads(written.read_text(encoding="utf-8")) == result["vehicle"]
    found, truth = load_vehicle(written), load_vehicle(folder / "truth.toml")
    assert found.description == 'a "quote" \\ and é'
    assert found.hubs == pytest.approx(truth.hubs[ORDER], abs=1e-4)
    assert found.rotors.max_thrust == pytest.approx(truth.rotors.max_thrust, rel=0.05)
    assert found.drag.rotor == pytest.approx(truth.drag.rotor, rel=0.05)
    assert "guesses" in " ".join(result["notes"])
    assert list(result["set_aside"]) == [str(folder / "logs" / "*cut*.csv")]
    report = (folder / "out" / "report.md").read_text(encoding="utf-8")
    assert r"\*cut\*.csv" in report
    assert f"{result['fit']['roll_r2']:.3f}" in report
    assert (folder / "out" / "fit.png").stat().st_size > 10_000

    logs, _ = read_logs([folder / "logs"], parse(line.split()[1:], Options)[0])
    assert score_vehicle(found, logs, held_out=True).fit == pytest.approx(result["fit"], abs=1e-9)
    assert score_vehicle(truth, logs, held_out=True).fit == pytest.approx(result["fit"], abs=0.002)
    assert fly(written).score == pytest.approx(fly(folder / "truth.toml").score, rel=0.03)

    status, _, error = command(capsys, line)
    assert (status, "overwrite=true" in error) == (2, True)
    status, out, _ = command(capsys, line, "overwrite=true")
    assert (status, "Set aside" in out, "rotors.time_constant" in out) == (0, True, True)


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
@pytest.mark.parametrize("name", ["nanobench", "truth.toml"])
def test_the_predictor_states_the_simulators_laws(folder, name, engine):
    quiet = {key: value for key, value in TOUR.items() if key not in NOISY} | {"duration": 10}
    if name == "nanobench":  # it has little thrust to spare, and less yaw
        quiet |= {"reference.effort": 0.3, "reference.max_yaw_rate": 0.1}
    run = fly(folder / name if "." in name else name, quiet, controller="indi", engine=engine)
    vehicle = run.task.vehicle
    wiring = Wiring("thrust", by_voltage=not vehicle.battery.compensated)
    (stretch,) = usable_flights([log_of(run)], vehicle).stretches
    error = stretch.motion - Predictor(vehicle, wiring).motion(stretch, rotor_speeds(vehicle, wiring, stretch))
    assert (np.sqrt((error**2).mean(axis=1)) < 0.02 * stretch.motion.std(axis=1)).all()


def test_a_wrong_vehicle_scores_badly_and_is_not_refitted(log):
    truth = load_vehicle("carrier")
    assert min(score_vehicle(truth, [log]).fit.values()) > 0.8
    light = score_vehicle(truth.with_values({"inertia": tuple(0.5 * it for it in truth.inertia)}), [log])
    assert light.fit["thrust_r2"] > 0.95 > 0.1 > light.fit["roll_r2"]
    backward = score_vehicle(truth.with_values({"rotors.spins": (-1, 1, -1, 1)}), [log])
    assert backward.fit["yaw_r2"] < -1
    assert "spin" in backward.notes[0]
    assert score_vehicle(truth.with_values({"mass": 1.15}), [log]).thrust_ratio == pytest.approx(1.4 / 1.15, rel=0.01)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda it: {"commands": it.commands[::-1]}, "neither the accelerometer nor the gyroscope follows"),
        (lambda it: {"gyro": Rotation.from_euler("z", 45, degrees=True).apply(it.gyro)}, "rotors.layout"),
        (lambda it: {"commands": it.commands[::10].repeat(10, 0)[: len(it.time)]}, "10 Hz or less.*Log the motor"),
        (lambda it: {"commands": 0.05 * it.commands}, "never flies.*Fly for a minute"),
        (lambda it: {"commands": np.tile(it.commands, 2)}, "8 motors, and carrier has 4"),
        (lambda it: {"trusted": it.time < 4}, "3.8 s of usable flight"),
    ],
)
def test_logs_that_cannot_be_used_are_refused_with_the_cause(log, edit, cause):
    with pytest.raises(InputError, match=cause):
        score_vehicle(load_vehicle("carrier"), [dataclasses.replace(log, **edit(log))])


def test_the_ground_and_its_effect_are_left_out():
    descent = {"start.position": [0, 0, 2], "reference.times": [8], "duration": 12}
    run = fly("lander", NOISY | descent, task="landing", controller="pid", engine="mujoco")
    radius, height = run.task.vehicle.rotors.radius, run.signals["position"][:, 2]
    flying = in_free_flight(log_of(run), radius)
    assert height[-1] < 0.2
    assert height[flying].min() > 5 * radius
    assert flying[30:][height[30:] > 1.2].all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[rotors]\narm = 0.2", "mass is missing"),
        ("mass = 1", "arm is missing"),
        ("mass = 1\nrotors = 4", "should be a table"),
        ("mass = 1\n[rotors]\narm = 225", "give it in metres"),
        ("mass = 1\n[rotors]\narm = 0.2\nraduis = 0.1", "Did you mean 'radius'"),
        ("mass = 1\n[rotors]\narm = 0.2\nradius = 'big'", "rotors.radius"),
    ],
)
def test_a_bad_rough_file_is_refused_before_the_logs_are_read(capsys, tmp_path, text, cause):
    (tmp_path / "rough.toml").write_text(text)
    status, _, error = command(
        capsys, f"identify logs=nowhere vehicle={tmp_path / 'rough.toml'} out={tmp_path / 'out'}"
    )
    assert (status, cause in error, (tmp_path / "out").exists()) == (2, True, False)


def test_a_rough_file_may_be_too_weak_to_fly_and_takes_its_count_from_the_logs(tmp_path):
    (tmp_path / "weak.toml").write_text("mass = 2\n[rotors]\narm = 0.3\nmax_speed = 800\nthrust_coefficient = 5e-6")
    rough = load_rough(tmp_path / "weak.toml", count=6)
    assert (rough.vehicle.rotors.count, rough.vehicle.rotors.max_speed) == (6, 800)
    assert "cannot lift" in rough.notes[0]
