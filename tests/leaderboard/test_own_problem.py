"""Leaderboards and sweeps of tasks with hooks and ranges."""

import shlex
from pathlib import Path

import numpy as np
import pytest

import mjquad
from mjquad.benchmark.leaderboard import tables
from mjquad.benchmark.leaderboard.figures import flights_figure, scores_figure, standings_figure
from mjquad.benchmark.leaderboard.overlays import overlays_of
from mjquad.benchmark.leaderboard.page import page
from mjquad.benchmark.sweep import sweep
from mjquad.benchmark.sweep_figure import sweep_figure
from mjquad.reporting.statistics import mean_estimate

HOOKS = """\
import numpy as np
def cost(state): return -np.linalg.norm(state["velocity"], axis=-1)
def lift(state): return [0.0, 0.0, 0.5]
def line(times, rng): return np.outer(times, [np.random.uniform(0.5, 1), rng.uniform(), 0]) + [0, 0, 2]
def broken(times, rng): 1 / 0
"""


@pytest.fixture(autouse=True)
def _hooks(_own_folder):
    Path("hooks.py").write_text(HOOKS)


def board_of(changes, controllers=("pid",), seeds=2, **keys):
    overrides = {"duration": 1} | changes
    return mjquad.leaderboard(
        tasks=["hover"], controllers=controllers, seeds=seeds, overrides=overrides, workers=1, **keys
    )


@pytest.mark.parametrize("scale", [-30.0, 30.0, 1e-4])
def test_scores_of_any_size_have_whole_intervals_and_bars(scale):
    reward = {"hooks.reward": lambda state: scale * np.linalg.norm(state["velocity"], axis=-1)}
    board = board_of(reward, ["pid", "geometric"], seeds=4)
    document, [ranking] = board.document, board.document["rankings"]
    scores = {each.cell.label: each.scores for each in board.results}
    left, right = standings_figure(document).axes[0].get_xlim()
    for row in (*ranking["rows"], *document["cells"]):
        score = row["score"]
        assert score == mean_estimate(scores[row["controller"]]) and left < score["low"] < score["high"] < right
    [pair] = ranking["pairs"]
    assert pair["difference"] == mean_estimate(scores[pair["better"]] - scores[pair["worse"]])
    shown, best = tables.ranking_table(document, ranking).rows[0][2].text, ranking["rows"][0]["score"]["value"]
    assert float(shown.split()[0]) == pytest.approx(best, rel=0.01)
    low, high = scores_figure(document).axes[0].collections[0].get_clim()
    assert low < best < high < 5 * abs(best)
    text = page(document, overlays_of(board.results))
    assert "of 1000" not in text and "lowest score" in text


def test_under_a_cost_neither_a_crash_nor_an_exception_outranks_a_finished_flight():
    def quitter(info):
        return lambda observation: [1, -1, -1, 1]

    def broken(info):
        return lambda observation: 1 / 0

    changes = {"hooks.reward": lambda state: -state["time"], "termination.tilt": 1.0}
    scores = {each.cell.label: each.scores for each in board_of(changes, ["pid", quitter, broken]).results}
    assert scores["pid"] == pytest.approx([-505, -505])
    assert max(*scores["quitter"], *scores["broken"]) <= scores["pid"].min()


def test_a_vector_gain_keeps_its_commas_in_a_list_of_controllers(command):
    _, document = command("leaderboard", "tasks=hover", "duration=1", "seeds=1", "controllers=pid_bsm@kp=8,8,12,pid")
    assert {cell["controller"] for cell in document["cells"]} == {"pid_bsm@kp=8,8,12", "pid"}


def test_a_task_with_hooks_takes_no_published_or_stored_result():
    def origins(changes):
        keys = {"tasks": ["hover"], "controllers": ["pid"], "seeds": 2, "workers": 1}
        return mjquad.leaderboard(overrides=changes, **keys).document["episodes"]

    assert origins({})["published"] == 2
    for hook in ("hooks.py:lift", "hooks.py:lift", lambda state: [0, 0, 0]):
        assert origins({"hooks.force": hook}) == {"published": 0, "stored": 0, "flown": 2}


@pytest.mark.parametrize(
    "changes",
    [
        {"reference.kind": "random_smooth", "vehicle.mass": [1.0, 1.2]},
        {"reference.kind": "random_waypoints", "duration": 4},
        {"reference.points": [[[-1, 1], 0, [4, 6]]]},
        {"hooks.reference": "hooks.py:line"},
    ],
)
def test_the_overlay_has_the_reference_that_was_flown(changes):
    overlay = overlays_of(board_of(changes).results)["hover"]
    reference, [flight] = overlay["reference"], overlay["flights"]
    gaps = np.linalg.norm([np.subtract(flight[axis], reference[axis]) for axis in "xyz"], axis=0)
    assert gaps == pytest.approx(flight["distance"], abs=2e-3)


def test_a_failing_reference_is_reported_as_failed_episodes():
    board = board_of({"hooks.reference": "hooks.py:broken"})
    overlays = overlays_of(board.results)
    assert "ZeroDivisionError" in page(board.document, overlays)
    assert "No path for pid" in flights_figure(board.document, overlays).axes[0].get_title("left")


def test_a_label_with_gains_is_in_every_report(controller):
    board_of({}, [f"{controller()}@kp=3"], out="out")
    for name in ("html", "md", "tex", "csv", "json"):
        assert "Mine@kp=3" in Path(f"out/leaderboard.{name}").read_text()
    for name in ("rankings.csv", "episodes.csv", "standings.svg", "scores.svg", "flights.svg"):
        assert "Mine@kp=3" in Path("out", name).read_text()


@pytest.mark.parametrize("values", ["[[0,1],[10,12]]", "0,[10,12]"])
def test_a_sweep_of_ranges_under_a_cost_replays(command, controller, values):
    keys = "task=hover", "duration=2", "hooks.reward=hooks.py:cost", "vehicle.mass=[1.0,1.2]", "randomize=false"
    swept = "field=wind.speed", f"values={values}", f"controller={controller()}", "gains.kp=3"
    status, document = command("sweep", *keys, *swept, "seeds=2", "workers=1")
    [curve] = document["curves"]
    first, last = (point["score"]["value"] for point in curve["points"])
    assert status == 0 and last < 1.5 * first <= 0 and curve["halves_at"] == [10, 12]
    assert sweep_figure(document).axes[0].get_ylim()[0] < last
    words = shlex.split(curve["replay"])[1:]
    assert {"gains.kp=3", "wind.speed=[10,12]"} < set(words) and command(*words)[1]["score"] == curve["worst"]["score"]


def test_a_sweep_of_functions_names_them_and_a_steady_cost_never_halves():
    def still(state):
        return [0, 0, 0]

    changes = {"duration": 0.2, "hooks": {"reward": lambda state: -1.0}}
    document = sweep("hover", "hooks.force", [None, still], seeds=1, overrides=changes, workers=1)
    [curve] = document["curves"]
    assert document["values"] == [None, "still"] and curve["halves_at"] is curve["replay"] is None
