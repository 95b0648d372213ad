import dataclasses
import tomllib

import numpy as np
import pytest
from flying import command, document

import mjquad
from mjquad.control.baseline import Gain
from mjquad.learning.tuning.objective import Objective
from mjquad.learning.tuning.search import Space, tune
from mjquad.tasks import seeds


def test_the_space_is_logarithmic_where_it_can_be_and_round_trips():
    space = Space({"a": Gain(1.0, 0.01, 100.0), "b": Gain((0.0, 2.0), (-1.0, 1.0), 3.0), "fixed": Gain(7.0)})
    assert space.gains(np.full(3, 0.5)) == {"a": 1.0, "b": (1.0, 1.7321)}
    assert space.gains(space.point({"a": 30.0, "b": (-0.5, 2.5)})) == {"a": 30.0, "b": (-0.5, 2.5)}


def test_the_search_keeps_to_its_budget_and_seeds_and_does_not_depend_on_the_mapper():
    flown, tasks = [], [mjquad.load_task(name, {"duration": 2}) for name in ("hover", "landing")]

    def spy(function, trials):
        flown.extend(episode for trial in trials for episode in trial.episodes)
        return map(function, trials)

    tuned = tune("pid", tasks, 125, mapper=spy)
    assert 90 < len(flown) <= 125 and all(seed in seeds.TUNING for _, _, seed in flown)
    assert {(task.name, engine) for task, engine, _ in flown} == {("hover", "kane"), ("landing", "mujoco")}
    assert tuned == tune("pid", tasks, 125) != tune("pid", tasks, 125, seed=1)


def test_tuning_raises_the_score_on_mujoco_and_evaluation_seeds_without_chatter(tmp_path, capsys):
    out = tmp_path / "gains.toml"
    document(capsys, "tune controller=pid task=hover episodes=600 gains=default", f"out={out}")
    before, after = (mjquad.run("hover", "pid", gains=gains) for gains in ("default", out))
    assert after.score > before.score + 15
    assert np.abs(np.diff(after.signals["command"][500:], axis=0)).max() < 1e-3
    assert (
        tomllib.loads(out.read_text())["tuning"]["command"] == "mjquad tune controller=pid episodes=600 gains=default"
    )
    assert "exists already" in command(capsys, "tune controller=pid", f"out={out}")[2]


def test_a_metric_is_lowered_under_its_limits(tmp_path, capsys):
    line = "tune controller=pid task=hover gains=default episodes=500 objective=position_rmse randomize=false"
    free = document(capsys, line, f"out={tmp_path}/free.toml")
    held = document(capsys, line, "limits.roll_rmse=0.02", f"out={tmp_path}/held.toml")
    assert free["after"]["position_rmse"] < min(free["before"]["position_rmse"], held["after"]["position_rmse"])
    assert (
        held["after"]["roll_rmse"]
        <= 0.0201
        < mjquad.run("hover", "pid", gains=tmp_path / "free.toml").metrics["roll_rmse"]
    )


def test_losses_rank_a_crash_below_never_below_a_broken_limit_below_any_value():
    run = mjquad.run("hover", "pid", engine="kane")
    chatter = mjquad.run("gyro_noise", "pid", engine="kane", gains="default")
    losses = [
        Objective("position_rmse").loss(run),
        Objective("position_rmse").loss(chatter),
        Objective("settling_time").loss(mjquad.run("hover", "pid", engine="kane", overrides={"duration": 0.5})),
        Objective("position_rmse").loss(dataclasses.replace(run, status="crashed")),
    ]
    assert losses == sorted(set(losses)) and losses[0] == pytest.approx(run.metrics["position_rmse"])
    assert chatter.metrics["position_rmse"] < run.metrics["position_rmse"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("controller=pid episodes=5", "is too few"),
        ("controller=pid objective=swing_rms", "on hover: unknown metric 'swing_rms'"),
        ("controller=swing_pid", "needs a payload"),
        ("task=hover", "controller is missing"),
    ],
)
def test_bad_input_is_refused(tmp_path, capsys, keys, message):
    status, _, error = command(capsys, f"tune {keys}", f"out={tmp_path}")
    assert status == 2 and message in error and not list(tmp_path.iterdir())


def test_a_gain_that_ends_on_a_bound_is_named(tmp_path, capsys):
    space = Space({"a": Gain(1.0, 0.01, 100.0), "b": Gain((0.0, 2.0, 1.0), (0.0, 1.0, 1.0), (3.0, 3.0, 1.0))})
    assert space.on_bounds({"a": 99.0, "b": (0.0, 1.0, 1.0)}) == ["a high", "b[1] low"]
    assert not space.on_bounds({"a": 80.0, "b": (1.0, 2.0, 1.0)})
    (tmp_path / "mine.py").write_text(
        "class Mine:\n    action, gain_ranges = 'velocity', {'kp': (0.01, 0.3)}\n"
        "    def __init__(self, info, kp=0.2): self.kp = kp\n"
        "    def __call__(self, seen): return [*(self.kp * (seen['target_position'] - seen['position'])), 0.7]\n"
    )
    _, out, _ = command(
        capsys, f"tune controller={tmp_path}/mine.py:Mine duration=2 episodes=150 workers=1 out={tmp_path}"
    )
    assert "may do better: kp high" in " ".join(out.split())


def test_a_tuned_file_from_before_a_gain_existed_flies_without_it(tmp_path):
    (tmp_path / "old.toml").write_text("[gains]\nkp = 5\n[tuning]\nepisodes = 4000\n")
    (tmp_path / "mine.toml").write_text("[gains]\nkp = 5\n")
    old, mine = (mjquad.run("hover", "pid_bsm", gains=tmp_path / name).gains for name in ("old.toml", "mine.toml"))
    assert old["gyro_filter"] == old["own_heading"] == 0 < mine["gyro_filter"]
