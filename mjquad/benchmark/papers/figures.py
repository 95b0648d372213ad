"""A paper's flights on the first seed, and its learning curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mjquad.benchmark.papers.flying import Flights
from mjquad.benchmark.papers.study import CONTROL, PAPER, TUNED, Panel, Study
from mjquad.reporting.plotting import COLOURS, save_figure, style


def save_figures(name: str, study: Study, flights: Sequence[Flights], folder: Path) -> list[Path]:
    """Writes a paper's figures into `folder`, and returns their paths."""
    paths = [folder / file for file in study.files(name) if file.endswith(".png")]
    save_figure(flights_figure(study, flights), paths[0])
    if study.curves:
        save_figure(curves_figure(study), paths[1])
    return paths


def _colours(study: Study) -> dict[str, str]:
    """A contender keeps its colour in both figures, and the control is always black."""
    contenders = {experiment.name: experiment.contenders for experiment in study.experiments}
    panels = (panel for row in study.panels for panel in row)
    drawn = (label for panel in panels for label in contenders[panel.experiment] if label not in panel.without)
    labels = dict.fromkeys(label for label in (*drawn, *study.curves) if label != CONTROL)
    return dict(zip(labels, COLOURS, strict=False)) | {CONTROL: "black"}


@style()
def flights_figure(study: Study, flights: Sequence[Flights]) -> Figure:
    """The study's panels, on the first seed."""
    by_name = {experiment.name: flown for experiment, flown in zip(study.experiments, flights, strict=True)}
    figure = Figure(figsize=(9, 0.9 + 2.1 * len(study.panels)), layout="constrained")
    grid = figure.subplots(len(study.panels), len(study.panels[0]), squeeze=False)
    for axes, panel in zip(grid.flat, (panel for row in study.panels for panel in row), strict=True):
        _draw(axes, panel, by_name[panel.experiment], _colours(study))
    for axes in grid[-1]:
        axes.set_xlabel("time (s)")
    _caption(figure, f"{study.title}: seed 0")
    return figure


def _draw(axes: Axes, panel: Panel, flights: Flights, colours: Mapping[str, str]) -> None:
    for (label, setting), flown in flights.items():
        wanted = label in panel.tuned if setting == TUNED else label not in panel.without
        if wanted and panel.series in flown.series:
            time, (start, end) = flown.series["time"], panel.window or (0.0, np.inf)
            rows = (time >= start) & (time <= end)
            line = "--" if setting == TUNED else ":" if label == CONTROL else "-"
            name = label if setting == PAPER else f"{label}, tuned"
            axes.plot(time[rows], flown.series[panel.series][rows], line, color=colours[label], label=name)
    axes.set_title(f"{panel.experiment}: {panel.series}")


@style()
def curves_figure(study: Study) -> Figure:
    """Each learner's training return and validation score against episodes."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    returns, scores = figure.subplots(1, 2, sharex=True)
    for label, curves in study.curves.items():
        for axes, field in ((returns, "training_return"), (scores, "score")):
            episodes, colour = curves[0].episodes, _colours(study)[label]
            seeds = np.array([np.interp(episodes, curve.episodes, getattr(curve, field)) for curve in curves])
            axes.fill_between(episodes, seeds.min(axis=0), seeds.max(axis=0), color=colour, alpha=0.15, linewidth=0)
            axes.plot(episodes, seeds.mean(axis=0), color=colour, label=label)
    returns.set(title="Return in training, each under its own reward", xlabel="episodes")
    scores.set(title="The task's score on validation seeds", xlabel="episodes")
    _caption(figure, f"{study.title}: the mean and the range of the training seeds")
    return figure


def _caption(figure: Figure, title: str) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.suptitle(title, x=0.01, ha="left")
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=max(1, len(lines)))
