"""One flight on one page."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mjquad.compiled.records import Floats
from mjquad.reporting.flight_panels import Panel, panels_of
from mjquad.reporting.formats import shown_overrides, with_overrides
from mjquad.reporting.plotting import COLOURS, add_caption, style, wrap
from mjquad.sim.run import Run

_WIDTH = 5.5  # of a column, inches
_COMPACT: Any = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 1}  # a legend, beside a title
_MOST_DRAWN = 16  # values in the caption


def _draw(axes: Axes, run: Run, panel: Panel) -> None:
    time, values = run.time[panel.start :], panel.values[panel.start :]
    if values.ndim > 1 and values.shape[1] > len(COLOURS):
        _draw_image(axes, run, values)
    else:
        lines = axes.plot(time, values, marker="." if len(time) == 1 else "")
        if panel.labels:
            axes.legend(lines, panel.labels, ncols=4, loc="lower right", bbox_to_anchor=(1, 0.97), **_COMPACT)
    for others, look in ((panel.targets, {"ls": "--"}), (panel.measured, {"alpha": 0.3, "zorder": 1.5})):
        for line, colour in zip(() if others is None else others.T, COLOURS, strict=False):
            axes.plot(run.time, line, color=colour, linewidth=0.8, **look)
    if panel.band:
        axes.axhspan(*panel.band, color="0.85", linewidth=0)
    if run.onset:
        axes.axvline(run.onset, color="0.4", linestyle=":", linewidth=1)
    if math.isclose(*axes.get_ylim(), rel_tol=1e-8):  # a constant, but for rounding
        axes.set_ylim(*sorted(np.multiply(axes.get_ylim(), (0.95, 1.05))))
    axes.set_title(wrap(panel.title, _WIDTH - 0.9 - 0.55 * min(len(panel.labels), 4), 10))
    axes.set_xlim(0, max(run.time[-1], run.task.dt))


def _draw_image(axes: Axes, run: Run, values: Floats) -> None:
    """Too many elements for lines: a row of colour for each."""
    if np.isfinite(values).any():
        extent = 0.0, run.time[-1], values.shape[1] - 0.5, -0.5
        thinned = values[:: math.ceil(len(values) / 2000)]
        image = axes.imshow(thinned.T, aspect="auto", extent=extent, interpolation="nearest")
        axes.figure.colorbar(image, cax=axes.inset_axes((1.01, 0.0, 0.02, 1.0)))
    axes.set_ylabel("Element")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.grid(False)


def _drawn(run: Run) -> str:
    """A sentence on what the seed chose."""
    path = {"reference.times", "reference.points"} if "reference.times" in run.drawn else set()
    words = [
        f"{name}={','.join(f'{number:.3g}' for number in np.ravel(value))}" if np.size(value) <= 4 else name
        for name, value in run.drawn.items()
        if name not in path
    ]
    if len(words) > _MOST_DRAWN:
        words[_MOST_DRAWN - 1 :] = [f"{len(words) - _MOST_DRAWN + 1} more in run.drawn"]
    words = ["the reference", *words] if path else words
    return f"Drawn: {'; '.join(words)}." if words else ""


@style()
def flight_figure(run: Run, overrides: Mapping[str, Any] | None = None) -> Figure:
    """A run's signals against time. Dashes are targets, grey is the settling band, and dots the disturbance's onset."""
    panels = panels_of(run)
    columns = 2 if len(panels) <= 16 else 3 if len(panels) <= 36 else 4
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(_WIDTH * columns, 0.6 + 1.9 * rows), layout="constrained")
    grid = np.ravel(figure.subplots(rows, columns))
    for axes, panel in zip(grid, panels, strict=False):
        _draw(axes, run, panel)
    for axes in grid[len(panels) - columns : len(panels)]:
        axes.set_xlabel("Time (s)")
    for axes in grid[len(panels) :]:
        axes.remove()
    title = f"{run.controller} on {run.task.name}, seed {run.seed}: {run.status}, score {run.score:z.1f}"
    lines = filter(None, [with_overrides(title, shown_overrides(overrides)), run.reason[:600]])
    figure.suptitle("\n".join(wrap(line, figure.get_figwidth() - 1, 11) for line in lines), fontsize=11)
    faint = "Faint lines are what the sensors measured. " * any(panel.measured is not None for panel in panels)
    if caption := (faint + _drawn(run)).strip():
        add_caption(figure, caption)
    return figure
