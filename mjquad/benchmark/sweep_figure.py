"""A sweep's score and crash rate against the swept field."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mjquad.benchmark.leaderboard.figures import score_axis
from mjquad.benchmark.leaderboard.notes import caption
from mjquad.benchmark.leaderboard.standings import cells_in
from mjquad.reporting.formats import marked
from mjquad.reporting.plotting import COLOURS, add_caption, add_legend, style, wrap

_DASHES = ("-", "--", ":")


@style()
def sweep_figure(document: dict[str, Any]) -> Figure:
    """Draws sweep.json's content: mean score with 95 % intervals, above the crash rate."""
    figure = Figure((6.8, 4.6), layout="constrained")
    scores, crashes = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    values = document["values"]
    numeric = all(type(value) in (int, float) for value in values)
    places = np.array(values if numeric else range(len(values)), float)
    order, lines, names = np.argsort(places), [], []
    for index, curve in enumerate(document["curves"]):
        look = {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)]}
        points = [curve["points"][place] for place in order]
        mean, low, high = (np.array([p["score"][part] for p in points], float) for part in ("value", "low", "high"))
        lines += scores.plot(places[order], mean, marker=".", **look)
        scores.fill_between(places[order], low, high, color=look["color"], alpha=0.2, linewidth=0)
        rates = np.array([point["crash_rate"] for point in points])
        crashes.plot(places[order], 100 * rates, marker=".", **look)
        scores.plot(places[order][rates > 0], mean[rates > 0], "X", color=look["color"], ms=8)
        names.append(marked(curve["controller"], rates.max()))
    if not numeric:
        crashes.set_xticks(places, [wrap(str(value), max(0.5, 4.5 / len(values))) for value in values])
    bottom, top = score_axis(document, cells_in(document))
    margin = 0.03 * (top - bottom)  # so that a mark at zero is whole
    scores.set(title=wrap(document["task"], 5.5, 10), ylabel="Mean score", ylim=(bottom - margin, top or margin))
    crashes.set(xlabel=document["field"], ylabel="Crashes (%)", ylim=(-8, 108))
    add_legend(figure, lines, names)
    add_caption(figure, f"{caption(document)} × marks the values at which that happened.")
    return figure
