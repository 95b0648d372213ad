import json
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest

from mjquad import cli
from mjquad.benchmark.validation import closed_loop, rig
from mjquad.benchmark.validation.accelerations import check_accelerations
from mjquad.benchmark.validation.closed_forms import check_closed_forms
from mjquad.benchmark.validation.closed_loop import check_closed_loop
from mjquad.benchmark.validation.suite import default_task
from mjquad.benchmark.validation.trajectories import check_trajectory, scenarios
from mjquad.physics.mujoco.engine import MujocoEngine
from mjquad.physics.mujoco.plugins import Numeric
from mjquad.physics.state import Plant
from mjquad.sim.flight import Flight


def validate(capsys, *words):
    status = cli.main(["validate", "json=true", *words])
    return status, json.loads(capsys.readouterr().out)


def test_the_shipped_model_meets_every_bound(capsys, tmp_path):
    status, report = validate(capsys, f"out={tmp_path}")
    assert [check["name"] for check in report["checks"] if not check["passed"]] == []
    assert (status, report["passed"]) == (0, True)
    swings = [c for c in report["checks"] if c["group"].startswith("trajectories") and c["name"] != "tumble"]
    assert [check["bound"] for check in swings] == [2e-3] * 5 + [1e-5] * 5
    assert all("over 10 s" in check["note"] for check in swings)
    assert not any("only" in check["note"] for check in report["checks"])
    assert (tmp_path / "validation.png").read_bytes().startswith(b"\x89PNG")


def test_a_tiny_vehicle_gets_a_payload_that_it_can_lift(capsys):
    status, report = validate(capsys, "vehicle=crazyflie", "vehicle.hook=0.002,0,-0.01", "payload.cable_length=0.3")
    assert [check["name"] for check in report["checks"] if not check["passed"]] == []
    assert status == 0
    assert report["payload"]["mass"] == pytest.approx(0.027 / 14, rel=0.05)


def test_a_failure_is_shown_and_exits_1(capsys, monkeypatch):
    build = rig.build_model

    def faulty(scene):
        model = build(scene)
        model.body("quadrotor").mass *= 1.01
        return model

    monkeypatch.setattr(rig, "build_model", faulty)
    assert cli.main(["validate", "payload=none"]) == 1
    assert "FAILED" in next(line for line in capsys.readouterr().out.splitlines() if "free flight" in line)


def test_the_tool_is_the_command():
    tool = Path(__file__).parents[2] / "tools" / "validate_kane.py"
    result = subprocess.run([sys.executable, tool, "payload.mass=-1"], capture_output=True, text=True)
    assert result.returncode == 2
    assert "payload.mass" in result.stderr


def test_a_figure_is_never_overwritten_unasked(capsys, tmp_path):
    (tmp_path / "mine.png").write_text("mine")
    assert cli.main(["validate", f"out={tmp_path / 'mine.png'}"]) == 2
    assert "exists already" in capsys.readouterr().err


def heavier_vehicle(model):
    model.body("quadrotor").mass *= 1.01


def heavier_payload(model):
    model.body("payload").mass *= 1.01


def longer_cable(model):
    model.tendon_range[:, 1] *= 1.01


def shorter_cable(model):
    model.tendon_range[:, 1] *= 0.99


def flipped_spin(model):
    airframe = Numeric(model.numeric_data).airframe
    airframe.rotors.yaw = airframe.rotors.yaw._replace(r1=-airframe.rotors.yaw.r1)
    airframe.spins = airframe.spins._replace(r1=-airframe.spins.r1)


def flipped_rotor_momentum(model):
    airframe = Numeric(model.numeric_data).airframe
    airframe.momentum = -1.0 * airframe.momentum


def soft_cable(model):
    """MuJoCo's default limit."""
    model.tendon_solref_lim[:] = 0.02, 1.0
    model.tendon_solimp_lim[:] = 0.9, 0.95, 0.001, 0.5, 2.0


@pytest.fixture
def plant_fault(monkeypatch):
    """Applies a fault to every model that MuJoCo is given from then on; Kane's side never sees it."""

    def plant(fault, needs_cable=False):
        def spoil(engine):
            if isinstance(engine, MujocoEngine):
                if engine.model.ntendon or not needs_cable:
                    fault(engine.model)
                mujoco.mj_setConst(engine.model, mujoco.MjData(engine.model))
            return engine

        def faulty_flight(*arguments):
            flight = Flight(*arguments)  # starting a flight writes the model's plant, so the fault comes after it
            spoil(flight.simulation.engine)
            return flight

        monkeypatch.setattr(rig, "MujocoEngine", lambda model: spoil(MujocoEngine(model)))
        monkeypatch.setattr(closed_loop, "Flight", faulty_flight)

    return plant


def failed(checks):
    return {check.name for check in checks if not check.passed}


@pytest.mark.parametrize("vehicle", ["carrier", "crazyflie"])
@pytest.mark.parametrize(
    "fault",
    [heavier_vehicle, heavier_payload, longer_cable, shorter_cable, flipped_spin, flipped_rotor_momentum, soft_cable],
)
def test_the_accelerations_catch_a_fault_in_mujoco_alone(plant_fault, vehicle, fault):
    scene = default_task({"vehicle": vehicle}).scene()
    plant_fault(fault, needs_cable=True)
    assert failed(check_accelerations(scene, count=20)) == {"taut cable"}


@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        (heavier_vehicle, "tension, hanging"),
        (heavier_payload, "tension, hanging"),
        (longer_cable, "small-swing period"),
        (soft_cable, "cable length, hanging"),
    ],
)
def test_the_closed_forms_catch_it_too(plant_fault, fault, caught_by):
    plant_fault(fault, needs_cable=True)
    checks = check_closed_forms(default_task({}).scene())
    assert caught_by in failed(checks)


@pytest.fixture(scope="module")
def thrust_steps():
    return scenarios(default_task({}).scene())[-1]


@pytest.mark.parametrize("fault", [heavier_vehicle, longer_cable, flipped_spin, soft_cable])
def test_a_trajectory_catches_it_too(plant_fault, thrust_steps, fault):
    plant_fault(fault)
    assert not check_trajectory(thrust_steps, fine=fault is soft_cable).passed


def test_the_closed_loop_catches_a_flipped_spin(plant_fault):
    plant_fault(flipped_spin)
    assert failed(check_closed_loop(default_task({"payload": "none"})))


def test_a_closed_loop_that_is_cut_short_is_inconclusive():
    score, metrics = check_closed_loop(default_task({"payload": "none", "command_delay": 0.2}))
    assert "s only, as" in score.note
    assert score.result == metrics.result == "inconclusive" and max(score.error, metrics.error) <= score.bound
    assert not score.passed and not score.document()["passed"]


def test_an_unstable_simulation_fails_and_is_null_in_json(plant_fault, thrust_steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def explode(model):
        Plant(model.numeric_data).angular_drag = -1e3

    plant_fault(explode)
    check = check_trajectory(thrust_steps, fine=False)
    assert np.isnan(check.error)
    assert (check.document()["passed"], check.document()["error"]) == (False, None)
    assert not list(tmp_path.iterdir())  # MuJoCo would leave its log here
