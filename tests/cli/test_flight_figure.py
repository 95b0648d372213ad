"""The figure of a run."""

import numpy as np
import pytest

import mjquad
from mjquad.reporting.flight_figure import flight_figure
from mjquad.reporting.flight_panels import panels_of
from mjquad.reporting.plotting import save_figure

SHORT = {"duration": 0.3}


def logging(signals, fails=False):
    class Mine:
        action = "acceleration"

        def __init__(self, info):
            self.log = info.log

        def __call__(self, observation):
            for name, value in signals.items():
                self.log(name, value)
            return [0, 0, 0, 1 / (not fails)]

    return Mine


def titled(figure):
    return {axes.get_title("left"): axes for axes in figure.axes}


def test_signals_of_every_shape_keep_their_names(tmp_path):
    signals = {"$x^{$ a_b": -1.0, "K": [[1, 2], [3, 4]], "P": np.eye(16), "中": [np.nan, np.inf, 1e308]}
    figure = flight_figure(mjquad.run("hover", logging(signals), overrides=SHORT))
    save_figure(figure, tmp_path / "run.png")
    panels = titled(figure)
    assert set(panels["Controller: $x^{$ a_b"].lines[0].get_ydata()) == {-1.0} and "Controller: [U+4E2D]" in panels
    matrix = panels["Controller: K"]
    labels = [text.get_text() for text in matrix.get_legend().texts]
    assert dict(zip(labels, (line.get_ydata()[0] for line in matrix.lines), strict=True))["[1,0]"] == 3
    np.testing.assert_array_equal(panels["Controller: P (16 × 16)"].images[0].get_array()[:, 0], np.eye(16).ravel())


def test_many_signals_take_more_columns():
    figure = flight_figure(mjquad.run("hover", logging({f"s{n}": n for n in range(64)}), overrides=SHORT))
    assert sum(title.startswith("Controller") for title in titled(figure)) == 64
    assert figure.get_figheight() < 2 * figure.get_figwidth()


def test_an_error_at_time_zero(tmp_path):
    with pytest.raises(ZeroDivisionError) as raised:
        mjquad.run("slung_load", logging({"a": 1.0, "P": np.eye(4)}, fails=True), overrides=SHORT)
    figure = flight_figure(raised.value.run, {"hooks.force": titled})
    save_figure(figure, tmp_path / "run.png")
    assert "error, score 0.0, with hooks.force=titled\nZeroDivisionError" in figure.get_suptitle()


def test_it_shows_what_was_measured_and_drawn():
    assert all(panel.measured is None for panel in panels_of(mjquad.run("hover", overrides=SHORT)))
    changes = {"sensors.noise.position": 0.05, "wind.speed": [1, 2], "reference.kind": "random_smooth"}
    run = mjquad.run("hover", overrides=SHORT | changes)
    figure = flight_figure(run)
    faint = [line.get_ydata() for axes in figure.axes for line in axes.lines if line.get_alpha()]
    np.testing.assert_array_equal(np.transpose(faint), run.signals["measured.position"])
    assert f"Drawn: the reference; wind.speed={run.drawn['wind.speed']:.3g}" in figure.get_supxlabel()
