import csv
import json
import sys

import numpy as np
import pytest

import mjquad
from mjquad.cli import main
from mjquad.cli.options import parse
from mjquad.cli.train import Options, plan_of
from mjquad.control.controller import load_controller
from mjquad.control.weights import read_weights
from mjquad.learning.rl import training

PPO = ["controller=ppo", "duration=0.3", "samples=1000", "settings.environments=8", "settings.horizon=20"]
DDPG = ["controller=hpr_ddpg_bsm", "duration=0.5", "samples=1600", "seeds=2", "settings.capacity=100"]
DDPG += ["settings.batch=8", "settings.warm_up=9"]


def status_of(result):
    return int(result["return"] <= result["untrained_return"] or result["failures"] > 0)


def interrupt(plan, checkpoint):
    def progress(done, total):
        if done >= total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train(plan, checkpoint, progress=progress)


@pytest.mark.parametrize(
    "words", [DDPG, [*DDPG, "settings.preset=task"], [*PPO, "seeds=2"], [*PPO, "engine=mujoco", "mismatch.mass=0.1"]]
)
def test_a_resumed_run_equals_one_that_never_stopped(words, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL", 0.0)
    plan, reports = plan_of(parse(words, Options)[0]), []
    interrupt(plan, tmp_path / "checkpoint.npz")
    resumed = training.train(
        plan, tmp_path / "checkpoint.npz", progress=lambda done, total: reports.append(done / total)
    )
    whole = training.train(plan)
    assert 0.5 <= reports[0] < 1
    assert resumed.curve == whole.curve
    np.testing.assert_array_equal(resumed.weights[-1].network, whole.weights[-1].network)


def test_another_runs_checkpoint_is_not_lost_unasked(tmp_path, capsys):
    interrupt(plan_of(parse(PPO, Options)[0]), tmp_path / "checkpoint.npz")
    assert main(["train", *PPO, "seed=4", f"out={tmp_path}"]) == 2
    assert "a run with other seeds" in capsys.readouterr().err
    status = main(["train", *PPO, "seed=4", f"out={tmp_path}", "overwrite=true", "json=true"])
    assert status == status_of(json.loads(capsys.readouterr().out))


def test_weights_for_a_users_vehicle_fly_through_gains(tmp_path, capsys):
    words = [*PPO, "seeds=3", "vehicle=crazyflie", "action=body_rates", f"out={tmp_path}"]
    status = main(["train", *words, "json=true"])
    result = json.loads(capsys.readouterr().out)
    assert status == status_of(result)
    assert result["score"] == np.median([row["score"] for row in result["validation"]])
    assert {row["seed"] for row in csv.DictReader((tmp_path / "curves.csv").read_text().splitlines())} == set("012")
    assert (tmp_path / "curves.png").stat().st_size > 5000
    assert not (tmp_path / "checkpoint.npz").exists()
    assert main(["train", *words]) == 2

    task = mjquad.load_task("hover", {"vehicle": "crazyflie", "duration": 0.3})
    with pytest.raises(mjquad.InputError, match="no weights for this task on crazyflie"):
        mjquad.run(task, "ppo")
    scores = [mjquad.run(task, "ppo", 1_000_000 + at, gains=result["file"]).score for at in range(10)]
    assert np.mean(scores) == pytest.approx(result["score"], abs=0.01)
    first, second = (load_controller("ppo", task, tmp_path / f"seed-{seed}.npz") for seed in (0, 1))
    assert (first.action, first.tuning["samples"]) == ("body_rates", 1120)
    assert first.tuning["command"].startswith("mjquad train controller=ppo")
    assert not np.array_equal(first.buffers[0], second.buffers[0])

    with pytest.raises(mjquad.InputError, match="for ppo, not for ddpg_bsm"):
        mjquad.run(task, "ddpg_bsm", gains=result["file"])
    weights = read_weights(tmp_path / "weights.npz")
    type(weights)(**vars(weights) | {"network": weights.network[:-1]}).write(tmp_path / "short.npz")
    with pytest.raises(mjquad.InputError, match="no whole network"):
        mjquad.run(task, "ppo", gains=tmp_path / "short.npz")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["controller=ddpg_adrc", "seeds=1", "samples=50", "duration=0.25"], "no better than the untrained"),
        (["controller=ppo", "samples=1000", "settings.environments=8", "duration=4"], "fails 10 of its validation"),
    ],
)
def test_a_result_that_is_no_good_is_kept_and_the_command_fails(words, message, tmp_path, capsys):
    assert main(["train", *words, f"out={tmp_path}"]) == 1
    assert message in " ".join(capsys.readouterr().out.split()) and (tmp_path / "weights.npz").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["controller=pid"], "unknown learner"),
        (["controller=ppo", "settings.epoch=2"], "Did you mean 'epochs'"),
        (["controller=ppo", "settings.hidden=300"], "256"),
        (["controller=ppo", "seeds=32", "settings.environments=16000"], "over the limit"),
        (["controller=ddpg_bsm", "task=attitude"], "attitude task"),
        (["controller=ddpg_bsm", "settings.preset=task", "samples=50000"], "waits for 300,000 samples"),
        (["controller=ddpg_bsm", "settings.preset=task", "settings.discount=1"], "below 1"),
        (["controller=ddpg_bsm", "settings.reach=0.5"], "a factor above 1"),
        (["controller=ddpg_bsm", "settings.preset=tsk"], "Did you mean 'task'"),
    ],
)
def test_bad_input_is_refused(words, message, tmp_path, capsys):
    assert main(["train", *words, f"out={tmp_path}"]) == 2
    assert message in capsys.readouterr().err


def test_without_torch_it_names_the_extra(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for module in ("ddpg", "actor_critic"):
        monkeypatch.delitem(sys.modules, f"mjquad.learning.rl.{module}", raising=False)
    assert main(["train", "controller=ppo", f"out={tmp_path}"]) == 2
    assert "mjquad[train]" in capsys.readouterr().err
