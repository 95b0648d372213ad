import csv

import numpy as np
import pytest

import mjquad
from mjquad.cli.options import parse
from mjquad.cli.train import Options, plan_of
from mjquad.control.gains import PRESETS
from mjquad.control.weights import shipped_weights
from mjquad.learning.rl.settings import RECIPES
from mjquad.tasks.seeds import VALIDATION

SHIPPED = [(learner, preset) for learner in RECIPES for preset in shipped_weights(learner)]


def mean_score(task, controller, gains=None, engine="kane"):
    return np.mean([mjquad.run(task, controller, seed, engine, gains).score for seed in VALIDATION[:10]])


@pytest.mark.parametrize(("learner", "preset"), SHIPPED)
def test_shipped_weights_are_the_median_seed_and_score_what_they_record(learner, preset):
    record = shipped_weights(learner)[preset].tuning
    plan = plan_of(parse(record["command"].split()[2:], Options)[0])
    assert plan.settings.model_dump(mode="json") == record["settings"]
    assert record["samples"] >= plan.samples
    rows = list(csv.DictReader((PRESETS / learner / f"{preset}-validation.csv").read_text().splitlines()))
    assert len(rows) == RECIPES[learner].seeds
    assert record["score"] == np.median([float(row["score"]) for row in rows])
    scores = [mean_score(task, learner, preset, "mujoco") for task in record["tasks"]]
    assert np.mean(scores) == pytest.approx(record["score"], rel=0.01)


def test_ppo_nearly_matches_tuned_pid_on_hover():
    assert mean_score("hover", "ppo") >= 0.9 * mean_score("hover", "pid")


def test_ppo_beats_tuned_pid_on_slung_load():
    assert mean_score("slung_load", "ppo") > mean_score("slung_load", "pid")


def test_ddpg_lowers_the_roll_error_of_the_weak_adrc():
    for seed in VALIDATION[:3]:
        learned = mjquad.run("attitude_ideal", "ddpg_adrc", seed)
        weak = mjquad.run("attitude_ideal", "adrc", seed, gains="paper")
        assert learned.metrics["roll_rmse"] < 0.8 * weak.metrics["roll_rmse"]
        assert np.abs(learned.signals["controller.beta1"][1:, 1] - 40).max() <= 30
