"""What release 0.1.0 wrote, in release_1/, opens whole. positions.json has where it flew with each file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from flying import command

import mjquad
from mjquad.control.controller import load_controller

OLD = Path(__file__).parent / "release_1"
POSITIONS = json.loads((OLD / "positions.json").read_text())


@pytest.mark.parametrize("name", ["run.npz", "crashed.npz"])
def test_a_run_keeps_all_that_it_held_and_can_be_saved_again(name, tmp_path):
    with np.load(OLD / name) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").item())
    mjquad.load_run(OLD / name).save(tmp_path / name)
    for run in (mjquad.load_run(OLD / name), mjquad.load_run(tmp_path / name)):
        assert header["format"] == 1 and header["score"] > 0
        for field in ("controller", "gains", "seed", "engine", "status", "score", "onset", "metrics", "versions"):
            assert getattr(run, field) == header[field]
        np.testing.assert_equal({"time": run.time, **run.signals}, arrays)
        assert_holds(run.task.model_dump(mode="json"), header["task"])


def assert_holds(fields, old):
    for name, value in old.items():
        if isinstance(value, dict):
            assert_holds(fields[name], value)
        elif name != "format":
            assert fields[name] == value, name


def test_a_task_and_its_vehicle_fly_as_they_did():
    old = mjquad.load_run(OLD / "run.npz")
    new = mjquad.run(OLD / "task.toml", "swing_adam", 3, gains=old.gains | {"floors": 0})
    assert new.task.vehicle == old.task.vehicle and new.status == "ok" and len(new.time) == len(old.time)
    for name in ("wind", "payload_force"):
        np.testing.assert_allclose(new.signals[name], old.signals[name], atol=1e-12)
    np.testing.assert_allclose(new.signals["target_position"], old.signals["target_position"], atol=1e-4)
    np.testing.assert_allclose(new.signals["position"], old.signals["position"], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("ppo", "hover"),
        ("ddpg_adrc", "attitude"),
        ("ddpg_bsm", "hover"),
        ("hpr_ddpg_bsm", "hover"),
        ("super_twisting_dnn", "landing"),
    ],
)
def test_weights_fly_as_they_did(name, task):
    task = mjquad.load_task(task, {"duration": 0.5})
    controller = load_controller(name, task, OLD / f"{name}.npz")
    if name == "super_twisting_dnn":  # a compensator's file has no gains, so those of its release go with it
        controller = controller.with_gains(load_controller(name, task, OLD / f"{name}.toml").gains)
    run = mjquad.run(task, controller)
    np.testing.assert_allclose(run.signals["position"][-1], POSITIONS[name], atol=1e-6)


def test_gains_and_a_ground_effect_fly_as_they_did():
    tuned = mjquad.run(
        "hover", "pid", gains=OLD / "gains.toml", overrides={"duration": 0.5, "vehicle": OLD / "vehicle.toml"}
    )
    np.testing.assert_allclose(tuned.signals["position"][-1], POSITIONS["gains"], atol=1e-6)
    low = mjquad.run(
        "landing", "pid", gains="default", overrides={"duration": 5, "ground_effect": OLD / "ground_effect.npz"}
    )
    np.testing.assert_allclose(low.signals["position"][400], POSITIONS["ground_effect"], atol=1e-6)


def test_a_result_folder_is_added_to_and_none_of_its_scores_is_taken(tmp_path):
    out = shutil.copytree(OLD / "result_folder", tmp_path / "out")
    kept = {path: path.read_bytes() for path in out.glob("*/*/*")}
    board = mjquad.leaderboard(
        controllers=["pid"], tasks=["hover"], seeds=2, overrides={"duration": 0.3}, out=out, workers=1
    )
    assert board.document["episodes"] == {"published": 0, "stored": 0, "flown": 2}
    assert len(kept) == 17 and all(path.read_bytes() == content for path, content in kept.items())


def test_an_unfinished_training_run_is_refused_and_kept(tmp_path, capsys):
    pytest.importorskip("torch")
    shutil.copy(OLD / "checkpoint.npz", tmp_path)
    status, _, message = command(capsys, "train controller=ppo duration=0.3 samples=1000", f"out={tmp_path}")
    assert status == 2 and "another release" in message
    assert (tmp_path / "checkpoint.npz").read_bytes() == (OLD / "checkpoint.npz").read_bytes()
