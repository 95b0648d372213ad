"""The charts of what controllers log."""

import numpy as np
import pytest

import mjquad
from mjquad.cli import main
from mjquad.viewer.charts import charts
from mjquad.viewer.player import COLOURS, Player
from mjquad.viewer.tracks import Track


class Logger:
    action = "acceleration"

    def __init__(self, info):
        self.log, self.step = info.log, 0

    def __call__(self, observation):
        self.step += 1
        self.log("σ", -5.0 if self.step == 333 else -1.0)
        self.log("gaps", [np.nan, np.inf, 1e308][self.step % 3] if 200 < self.step < 300 else 2.0)
        self.log("matrix", np.arange(256.0).reshape(16, 16))
        self.log("never", np.nan)
        if self.step > 400:
            self.log("late", [1.0, -2.0])
        return [0, 0, 0, 0]


@pytest.fixture(scope="module")
def runs():
    changes = {"duration": 6, "randomize": False, "termination.distance": None}
    return [mjquad.run("hover", controller, overrides=changes) for controller in ("pid", Logger)]


def chart_of(runs, name, seconds=6.0):
    player = Player([Track(run, run.controller) for run in runs])
    player.signals = [name]
    player.seek(seconds)
    return charts(player)[-1]


def test_a_negative_spike_of_one_track_is_kept_in_its_colour(runs):
    chart = chart_of(runs, "σ")
    [line] = chart.lines
    assert (chart.title, chart.colours, chart.top) == ("sigma", [COLOURS[1]], 0.0)
    assert line[line[:, 1].argmin()].tolist() == [3.33, -5.0] and chart.bottom < -5.0 and len(line) < 410
    corners = chart.pixels(np.array([[0.0, chart.bottom], [6.0, 0.0]]), (10, 50), 100, 40)
    assert corners == pytest.approx(np.array([[10, 50], [110, 10]]))


def test_what_is_not_finite_leaves_a_gap(runs):
    (_, before), (_, after) = chart_of(runs, "gaps").strokes()
    assert 1.95 < before[-1, 0] <= 2.0 and 3.0 <= after[0, 0] < 3.05
    for chart in (chart_of(runs, "never"), chart_of(runs, "late", 1.0), chart_of(runs, "absent")):
        assert not chart.strokes() and (chart.bottom, chart.top) == (-1.0, 1.0)
    assert chart.title == "absent (not logged)"


@pytest.mark.parametrize("first", [0, 1])
def test_the_elements_of_an_array_differ_in_colour(runs, first):
    chart = chart_of(runs[first:], "matrix")
    assert chart.title == "matrix (8 of 256)" and len(set(chart.colours)) == 8
    assert [line[-1, 1] for line in chart.lines] == list(range(8))


def test_a_key_goes_through_every_signal(runs):
    player, pages = Player([Track(runs[1], "mine")]), []
    for _ in range(4):
        pages.append(list(player.charted))
        player.chart_next()
    assert pages == [["σ", "gaps", "matrix"], ["never", "late"], [], ["σ", "gaps", "matrix"]]


def test_a_video_charts_the_chosen_signals(runs, tmp_path):
    runs[1].save(tmp_path / "run.npz")
    videos = []
    for signals in ("none", "late,never,gaps,σ"):
        words = f"run={tmp_path}", "seek=6", "size=320,180", f"signals={signals}", "overwrite=true"
        assert main(["viewer", *words, f"video={tmp_path}/a.gif"]) == 0
        videos.append((tmp_path / "a.gif").read_bytes())
    assert videos[0] != videos[1]
