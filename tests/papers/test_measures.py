import dataclasses

import numpy as np
import pytest

import mjquad
from mjquad.benchmark.papers import adrc, bsm, learners, slung
from mjquad.benchmark.papers.constants import SEARCHES, best_constants
from mjquad.benchmark.papers.study import PRINTED_GUST, Curve
from mjquad.control.controller import load_controller
from mjquad.control.weights import shipped_weights
from mjquad.tasks.catalogue import load_task


def test_the_slung_measures_take_alpha_alone_from_40_s():
    run = mjquad.run("slung_load", "swing_pid", engine="kane", overrides=PRINTED_GUST)
    run.signals["swing"] = np.stack([np.where(run.time < 43, 0.1, 0.0), np.ones_like(run.time)], axis=1)
    assert run.onset == 40 and slung.alpha_settling(run) == pytest.approx(3.0)
    assert slung.alpha_rms(run) == pytest.approx(100 * np.sqrt(3 / 30), rel=1e-3)


def test_overshoot_is_a_share_of_the_step_in_either_direction():
    run = mjquad.run("hover", "pid_bsm", engine="kane", overrides={"duration": 0.02})
    run.signals["position"] = run.signals["target_position"] + [[-0.5, 0.4, -1], [0.05, -0.1, -0.5], [0, 0, -0.1]]
    assert [bsm.overshoot(axis, run) for axis in range(3)] == pytest.approx([10, 25, 0])


def test_effort_is_in_newtons_and_mirrors_the_disturbance():
    run = mjquad.run("attitude_ideal", "adrc", engine="kane", overrides={"randomize": False})
    late = run.time[1:] > 3
    assert adrc.effort(run, 0)[late].mean() == pytest.approx(0.468 * 9.81 / np.cos(0.5) / np.cos(0.2), rel=0.05)
    assert adrc.effort(run, 1)[late] == pytest.approx(-0.5 - 0.5 * np.sin(3 * run.time[1:][late]), abs=0.2)


def test_a_curve_converges_at_nine_tenths_of_its_rise():
    episodes = np.arange(1.0, 1001)
    curve = Curve("", episodes, -5 - 100 * np.exp(-episodes / 50), episodes, 0.0, 0.0, 0.0)
    assert learners.final_return(curve) == pytest.approx(-5)
    assert learners.episodes_to_converge(curve) == pytest.approx(50 * np.log(10), abs=6)


def test_networks_of_another_training_run_are_not_flown_and_that_is_said(tmp_path, monkeypatch):
    shipped, folder = shipped_weights("ddpg_adrc")["paper"], tmp_path / "ddpg_adrc"
    shipped.write(folder / "paper.npz")
    for table in (learners.PRESETS / "ddpg_adrc").glob("*.csv"):
        (folder / table.name).write_bytes(table.read_bytes())
    stale = dataclasses.replace(shipped, tuning={"seed": 99, "validation": []})
    stale.write(folder / "paper-seeds/seed-99.npz")
    runs = {"here": ("ddpg_adrc", "paper"), "absent": ("ddpg_adrc", "other")}
    assert len(learners.learners(runs).contenders["here"]["paper"].gains) == 10
    monkeypatch.setattr(learners, "PRESETS", tmp_path)
    found = learners.learners(runs)
    assert list(found.contenders) == ["here"] and len(found.contenders["here"]["paper"].gains) == 1
    assert "only its median" in found.notes[0] and "absent is left out" in found.notes[1]


@pytest.mark.parametrize("search", [search for each in SEARCHES.values() for search in each])
def test_the_shipped_constants_lie_in_the_learners_range_and_change_nothing_else(search):
    task = load_task(search.tasks[0])
    start, best = (load_controller(search.controller, task, gains) for gains in (search.start, search.preset))
    ranges = search.ranges(start)
    assert "search=true" in best.tuning["command"]
    for name, value in best.gains.items():
        low, high = ranges[name][1:3] if name in ranges else [start.gains[name]] * 2
        assert np.all(np.less_equal(low, value) & np.less_equal(value, high)), name


def test_the_search_finds_that_the_stiffest_roll_gain_is_best():
    found = best_constants(SEARCHES["adrc"][0]._replace(episodes=120), "")
    assert found.gains["beta1"] == (25.0, pytest.approx(70, abs=2), 40.0, 40.0)
