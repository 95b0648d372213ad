"""The shipped gains reach the results that docs/baselines.md states."""

import numpy as np
import pytest

import mjquad


def papers(task, controller, gains=None):
    run = mjquad.run(task, controller, gains=gains, overrides={"randomize": False})
    assert run.status == "ok"
    return run.metrics


def test_adrc_holds_its_roll():
    assert papers("attitude_ideal", "adrc")["roll_rmse"] <= 0.02


def test_pid_bsm_rides_out_the_gust():
    metrics = papers("gust", "pid_bsm")
    assert metrics["peak_deviation"] <= 0.15 and metrics["recovery_time"] <= 3.1


@pytest.mark.parametrize(
    ("name", "seconds"), [("swing_pid", 2.0), ("swing_bpnn", 2.0), ("swing_adam", 2.0), ("mpc", 1.6)]
)
def test_the_swing_settles_without_chatter(name, seconds):
    metrics = papers("slung_load", name, "settle")
    assert (
        metrics["swing_settling_time"] <= seconds and metrics["peak_deviation"] <= 1.1 and metrics["command_rate"] < 3
    )


def test_the_best_baseline_has_a_third_of_pids_error_on_the_figure_eight():
    def error(name):
        return np.mean([mjquad.run("figure_eight", name, seed).metrics["position_rmse"] for seed in range(3)])

    assert min(error("indi"), error("mpc")) <= error("pid") / 3
