import csv
import dataclasses
import shlex
from statistics import median_low

import numpy as np
import pytest

import mjquad
from mjquad.benchmark.papers.learners import network_files
from mjquad.cli.options import parse
from mjquad.cli.train import Options, plan_of
from mjquad.control.controller import load_controller
from mjquad.control.gains import PRESETS
from mjquad.control.weights import read_weights, shipped_weights
from mjquad.learning.rl.scenarios import WRAPPED, Scenarios
from mjquad.learning.rl.settings import RECIPES
from mjquad.learning.rl.training import make_learner, own_return
from mjquad.tasks.seeds import VALIDATION

SHIPPED = [(learner, preset) for learner in RECIPES for preset in shipped_weights(learner)]


def mean_score(task, controller, gains=None, engine="kane"):
    return np.mean([mjquad.run(task, controller, seed, engine, gains).score for seed in VALIDATION[:10]])


def plan_for(weights):
    return plan_of(parse(shlex.split(weights.tuning["command"])[2:], Options)[0])


@pytest.mark.parametrize(("learner", "preset"), SHIPPED)
def test_shipped_weights_are_the_median_seed_and_score_what_they_record(learner, preset):
    record, plan = (weights := shipped_weights(learner)[preset]).tuning, plan_for(weights)
    assert plan.settings == plan.settings.parse(record["settings"]) and record["samples"] >= plan.samples
    rows = list(csv.DictReader((PRESETS / learner / f"{preset}-validation.csv").read_text().splitlines()))
    measure = "score" if learner == "ppo" else "return"
    assert len(rows) == len(plan.seeds) and record[measure] == median_low(float(row[measure]) for row in rows)
    scores = [mean_score(task, learner, preset, "mujoco") for task in plan.tasks]
    assert np.mean(scores) == pytest.approx(record["score"], rel=0.01)
    assert learner == "ppo" or not any(int(row["failures"]) for row in rows)


@pytest.mark.parametrize(("learner", "preset"), SHIPPED)
def test_every_seed_beats_its_untrained_network_and_the_median_the_best_constants(learner, preset):
    pytest.importorskip("torch")
    plan = plan_for(shipped_weights(learner)[preset])
    untrained, earned = make_learner(plan), []
    for weights in map(read_weights, network_files(PRESETS / learner / preset)):
        before = dataclasses.replace(weights, network=untrained.network(plan.seeds.index(weights.tuning["seed"])))
        earned.append(own_return(plan, weights))
        assert earned[-1] > own_return(plan, before)
    assert len(earned) == len(plan.seeds)
    if learner != "ppo" and plan.settings.preset != "task":
        constant = load_controller(WRAPPED[learner], plan.tasks[0], f"constant_{plan.settings.preset}")
        assert np.median(earned) >= Scenarios(plan).mean_return(constant, VALIDATION[:10])


@pytest.mark.parametrize(
    ("learner", "fixed"), [*WRAPPED.items(), ("swing_bpnn", "swing_pid"), ("swing_adam", "swing_pid")]
)
def test_no_learner_scores_below_the_law_that_it_adapts(learner, fixed):
    cells = mjquad.leaderboard(controllers=[learner, fixed]).document["cells"]
    ours, theirs = (
        {it["task"]: it["score"]["value"] for it in cells if it["controller"] == name} for name in (learner, fixed)
    )
    assert np.mean([score - theirs[task] for task, score in ours.items()]) >= 0


def test_the_shipped_compensator_beats_none():
    lands = [mjquad.run("landing", name, gains="paper") for name in ("super_twisting_dnn", "super_twisting")]
    assert lands[0].metrics["position_rmse"] < 0.5 * lands[1].metrics["position_rmse"]


def test_ppo_nearly_matches_tuned_pid_on_hover():
    assert mean_score("hover", "ppo") >= 0.9 * mean_score("hover", "pid")


def test_ppo_beats_tuned_pid_on_slung_load():
    assert mean_score("slung_load", "ppo") > mean_score("slung_load", "pid")


def test_ddpg_lowers_the_roll_error_of_the_weak_adrc():
    for seed in VALIDATION[:3]:
        learned = mjquad.run("attitude_ideal", "ddpg_adrc", seed, gains="paper")
        weak = mjquad.run("attitude_ideal", "adrc", seed, gains="paper")
        assert learned.metrics["roll_rmse"] < 0.8 * weak.metrics["roll_rmse"]
        assert np.abs(learned.signals["controller.beta1"][1:, 1] - 40).max() <= 30
