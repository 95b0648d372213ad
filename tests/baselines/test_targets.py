"""The shipped gains reach the results that docs/baselines.md states."""

import pytest

import mjquad
from mjquad import suite
from mjquad.benchmark.papers.bsm import axis_peak


def papers(task, controller, gains=None):
    run = mjquad.run(task, controller, gains=gains, overrides={"randomize": False})
    assert run.status == "ok"
    return run.metrics


def test_adrc_holds_its_roll():
    assert papers("attitude_ideal", "adrc")["roll_rmse"] <= 0.02


@pytest.mark.parametrize("name", ["pid_bsm", "hpr_ddpg_bsm"])
def test_pid_bsm_rides_out_the_gust(name):
    metrics = papers("gust", name)
    assert metrics["peak_deviation"] <= 0.15 and metrics["recovery_time"] <= 3.1


def test_the_papers_own_learner_has_half_of_its_peak_in_the_gust():
    assert axis_peak(mjquad.run("gust", "hpr_ddpg_bsm", gains="paper", overrides={"randomize": False})) <= 0.185


def test_pid_bsm_comes_out_of_every_throw_and_takes_up_a_steady_torque():
    assert all(mjquad.run("recovery", "pid_bsm", seed, "kane").status == "ok" for seed in range(50))
    twisted = {"disturbances.twist": {"acts_on": "torque", "amplitude": [0.1, 0, 0]}, "duration": 20}
    on, off = (mjquad.run("hover", "pid_bsm", 0, "kane", f"default@observer={it}", twisted) for it in (4, 0))
    assert on.metrics["final_error"] < 0.01 < 0.03 < off.metrics["final_error"]


def test_the_fast_landing_takes_half_of_the_papers_time():
    for seed in range(100):
        run = mjquad.run(
            "landing", "super_twisting_dnn", seed, gains="fast", overrides={"reference.times": [2.5], "duration": 3.5}
        )
        assert run.status == "ok" and run.metrics["touchdown_time"] <= 2.7 and run.metrics["touchdown_speed"] < 0.2


@pytest.mark.parametrize(
    ("name", "seconds"), [("swing_pid", 2.0), ("swing_bpnn", 2.0), ("swing_adam", 2.0), ("mpc", 1.6)]
)
def test_the_swing_settles_without_chatter(name, seconds):
    metrics = papers("slung_load", name, "settle")
    assert (
        metrics["swing_settling_time"] <= seconds and metrics["peak_deviation"] <= 1.1 and metrics["command_rate"] < 3
    )


@pytest.mark.parametrize("task", [name for _, name in suite.HARD])
def test_each_hard_task_is_flown_by_some_and_separates_the_field(task):
    board, metric = mjquad.leaderboard(tasks=[task]).document, mjquad.load_task(task).metrics.main
    assert min(cell["crash_rate"] for cell in board["cells"]) <= 0.05
    measured = {cell["controller"]: cell["metrics"][metric] for cell in board["cells"] if cell["crash_rate"] < 1}
    ranked = sorted(measured.values(), key=lambda estimate: estimate["value"])
    assert ranked[0]["high"] < ranked[(len(ranked) - 1) // 2]["low"]
    assert task != "figure_eight" or ranked[0]["value"] <= measured["pid"]["value"] / 3
