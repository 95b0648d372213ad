"""A sweep's score and crash rate against the swept field."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mjquad.benchmark.plotting import COLOURS, style

_DASHES = ("-", "--", ":")


@style()
def sweep_figure(document: dict[str, Any]) -> Figure:
    figure = Figure((6.8, 4.6), layout="constrained")
    scores, crashes = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    values = document["values"]
    numeric = all(type(value) in (int, float) for value in values)
    places = np.array(values if numeric else range(len(values)), float)
    order, lines = np.argsort(places), []
    for index, curve in enumerate(document["curves"]):
        look = {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)]}
        points = [curve["points"][place] for place in order]
        mean, low, high = (np.array([p["score"][part] for p in points], float) for part in ("value", "low", "high"))
        lines += scores.plot(places[order], mean, marker=".", **look)
        scores.fill_between(places[order], low, high, color=look["color"], alpha=0.2, linewidth=0)
        crashes.plot(places[order], [100 * point["crash_rate"] for point in points], marker=".", **look)
        if curve["fails_at"] is not None:
            failed = values.index(curve["fails_at"])
            scores.plot(places[failed], curve["points"][failed]["score"]["value"], "X", color=look["color"], ms=8)
    if not numeric:
        crashes.set_xticks(places, map(str, values))
    title = f"{document['task']}: {document['seeds']} seeds, 95 % intervals; × marks the first crash"
    scores.set(title=title, ylabel="Mean score", ylim=(-20, 1000))
    crashes.set(xlabel=document["field"], ylabel="Crashes (%)", ylim=(-8, 108))
    figure.legend(lines, [curve["controller"] for curve in document["curves"]], loc="outside right upper")
    return figure
