"""The research examples, at small sizes: each must show what it claims."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import mjquad


def example(name, *needs):
    for module in needs:
        pytest.importorskip(module)
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py")))


def test_l1_adaptation_helps_under_each_disturbance_and_costs_nothing_without():
    table = example("l1_adaptive").main(seeds=2, duration=5.0, workers=1)
    adaptive, fixed = table.pop("nominal")
    assert adaptive == pytest.approx(fixed, abs=10)
    assert len(table) == 3 and all(adaptive > max(fixed + 40, 750) for adaptive, fixed in table.values())


def test_l1_logs_the_acceleration_that_an_added_mass_takes_away():
    run = mjquad.run("hover", example("l1_adaptive").L1, overrides={"mismatch.mass": [0.3, 0.3], "duration": 5.0})
    np.testing.assert_allclose(run.signals["controller.sigma"][-2], [0, 0, -0.3 * 9.81], atol=0.05)


def test_the_ceiling_changes_the_ranking():
    table = example("ceiling_effect").main(seeds=3, controllers=["pid", "lqr"], workers=1)
    (pid_free, pid_under, pid_crashes), (lqr_free, lqr_under, lqr_crashes) = table["pid"], table["lqr"]
    assert pid_free > lqr_free and pid_under < lqr_under != lqr_free
    assert pid_crashes > 0 == lqr_crashes


def test_under_the_ceiling_a_hover_needs_less_thrust_as_the_image_model_says():
    ceiling = example("ceiling_effect")
    run = mjquad.run("hover", "mpc", overrides={"hooks.force": ceiling.suction, "hooks.terminate": ceiling.hit})
    share = (ceiling.RADIUS / (4 * (ceiling.CEILING - run.signals["position"][-1, 2]))) ** 2
    assert share > 0.05
    np.testing.assert_allclose(run.signals["force"][-1], [0, 0, share * run.task.vehicle.mass * 9.81], atol=0.01)


def test_stable_baselines_beats_its_untrained_network():
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    try:
        scores = example("stable_baselines", "stable_baselines3").main(samples=300_000, seeds=2, workers=1)
    finally:
        torch.set_num_threads(threads)
    assert scores["sb3_ppo"] > scores["untrained"] + 200


def test_the_casadi_mpc_damps_the_swing_and_reaches_the_goal():
    table = example("casadi_mpc", "casadi").main(seeds=2, duration=5.0, workers=1)
    mpc, pid = table["SlungMpc"], table["pid"]
    assert mpc["swing_rms"] < 0.25 * pid["swing_rms"] and mpc["swing_rms"] < table["swing_pid"]["swing_rms"]
    assert mpc["score"] > 450  # a vehicle that stays where it starts, 1.4 m away, cannot score 120


def test_the_gradient_policy_reaches_the_score_of_pid():
    scores = example("gradient_policy", "jax", "optax").main(seeds=4, workers=1)
    assert scores["gradient"] >= scores["pid"] > 900
