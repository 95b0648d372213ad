"""Exported files, flown through `mjquad.run`, against the baselines that they were written from."""

import re

import numpy as np
import pytest
from exported import Library, Session, controller_of, export
from flying import vehicle_text

import mjquad
from mjquad.baselines.ppo import Features
from mjquad.compiled import mlp
from mjquad.control.weights import Weights

NOISE = {"sensors.noise.position": 0.01, "sensors.noise.accelerometer": 0.3, "sensors.noise.rotor_speed": 3}
NOISE |= {"sensors.noise.angular_velocity": 0.02, "sensors.bias.orientation": 0.01, "sensors.delay": 0.01}
FLIGHTS = [
    *((name, task, {}) for name in ("pid", "geometric", "indi", "ppo") for task in ("recovery", "figure_eight")),
    *((name, "slung_load", {}) for name in ("pid", "indi", "ppo")),
    *((name, "hover", NOISE) for name in ("indi", "ppo")),
    *((name, "attitude", {}) for name in ("geometric", "ppo")),
    ("geometric", "slung_tracking", {}),
    ("geometric", "slung_pickup", {"duration": 12}),  # its load leaves the ground, and the law changes form
    ("geometric", "recovery", {"vehicle": "hexa"}),
    *((name, "hover", {"vehicle": "nanobench"}) for name in ("pid", "indi")),
    ("indi", "hover", {"vehicle": "crazyflie", "control_rate": 500, "duration": 2}),
]


def fly_all(folder, name, task, overrides, gains=None):
    """Holds C in both precisions and ONNX to the baseline's flight, and returns that in double precision."""
    overrides = {"duration": 4} | overrides
    words = [f"controller={name}", f"task={task}", *(f"{key}={value}" for key, value in overrides.items())]
    words += [f"gains={gains}"] if gains else []
    baseline, files = mjquad.run(task, name, 1, gains=gains, overrides=overrides), export(folder, *words)
    forms = [(Session(export(folder, *words, "format=onnx")), 1e-4), (Library(files, single=True), 1e-4)]
    for exported, metres in [*forms, (Library(files), 1e-9)]:
        flown = mjquad.run(task, controller_of(exported, baseline.task.steps), 1, overrides=overrides)
        assert flown.status == baseline.status == "ok"
        np.testing.assert_allclose(flown.signals["position"], baseline.signals["position"], rtol=0, atol=metres)
        np.testing.assert_allclose(flown.signals["orientation"], baseline.signals["orientation"], rtol=0, atol=metres)
    return flown


@pytest.mark.parametrize(("name", "task", "overrides"), FLIGHTS)
def test_c_and_onnx_fly_as_the_baseline_does(name, task, overrides, tmp_path):
    flown = fly_all(tmp_path, name, task, overrides)
    if task == "slung_pickup":
        heights = flown.signals["payload_position"][:, 2]
        assert heights[0] < flown.task.payload.radius + 0.01 < heights.max() - 0.2


def test_the_mixer_keeps_within_a_compensated_batterys_voltage(tmp_path):
    flown = fly_all(tmp_path, "geometric", "hover", {"vehicle": "nanobench", "vehicle.battery.charge": 0.5})
    battery, speed = flown.task.battery, flown.signals["controller.speed"][1:].max(axis=1)
    most = flown.task.vehicle.rotors.max_speed * flown.signals["voltage"][:-1] / (battery.full - battery.sag)
    assert (speed / most).max() == pytest.approx(1.0, abs=1e-6)
    assert re.search(r"voltage; +/\* V, of the battery", (tmp_path / "mjquad_geometric.h").read_text())


def test_a_path_that_turns_past_half_a_circle(tmp_path):
    overrides = {"reference.points": [[1, 0, 2], [1, 1, 2]], "reference.times": [1.5, 3], "reference.yaws": [2, 4]}
    flown = fly_all(tmp_path, "geometric", "hover", overrides)
    assert flown.signals["orientation"][-1, 0] < -0.3  # cos(4 / 2)


def test_a_vehicle_of_eight_rotors_with_a_thrust_curve_and_an_idle_speed(tmp_path):
    (tmp_path / "octo.toml").write_text(
        """mass = 3.0
        inertia = [0.06, 0.07, 0.11]
        centre_of_mass = [0.01, -0.005, 0.0]
        [rotors]
        count = 8
        arm = 0.35
        radius = 0.12
        thrust_coefficient = [1.2e-5, 1e-3, -0.1]
        torque_coefficient = 2.5e-7
        max_speed = 800.0
        idle_speed = 120.0
        time_constant = 0.03
        """
    )
    flown = fly_all(tmp_path, "indi", "recovery", {"vehicle": str(tmp_path / "octo.toml")})
    speed, thrust = (flown.signals[f"controller.{name}"][:-1] for name in ("speed", "thrust"))
    np.testing.assert_allclose(thrust, 1.2e-5 * speed**2 + 1e-3 * speed - 0.1, rtol=1e-9)
    assert speed.min() == pytest.approx(120.0) and speed.max() == pytest.approx(800.0)
    np.testing.assert_allclose(speed[-1], flown.signals["rotor_speed"][-1], rtol=0.01)


@pytest.mark.parametrize(("action", "activation"), [("rotors", "relu"), ("wrench", "tanh"), ("body_rates", "relu")])
def test_weights_of_a_users_own_on_their_own_vehicle(action, activation, tmp_path):
    random, widths = np.random.default_rng(0), [Features.size, 17, 9, 5, 4]
    shapes = zip(widths[1:], widths, strict=False)
    layers = [(random.normal(0, 0.1, shape), random.normal(0, 0.05, shape[0])) for shape in shapes]
    Weights("ppo", action, {}, {}, mlp.pack(layers, activation)).write(tmp_path / "weights.npz")
    (tmp_path / "own.toml").write_text(vehicle_text(mass=0.9, layout="+"))
    overrides = {"vehicle": str(tmp_path / "own.toml"), "duration": 0.4}
    fly_all(tmp_path, "ppo", "hover", overrides, tmp_path / "weights.npz")
