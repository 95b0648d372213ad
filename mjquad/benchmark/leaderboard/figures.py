"""The leaderboard's figures."""

import collections
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mjquad.benchmark.evaluation.episodes import SHOWN_SEED
from mjquad.benchmark.leaderboard.overlays import Overlays, shown_first
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.benchmark.leaderboard.tables import title_of
from mjquad.benchmark.plotting import COLOURS, style

_OTHERS, _YOURS = COLOURS[0], COLOURS[4]
_LOOKS: list[dict[str, Any]] = [
    {"color": COLOURS[index], "ls": dashes} for dashes in ("-", "--", "-.") for index in (4, 0, 2, 3, 1, 5, 7)
]


def _panels(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((max(5.0, width * columns), height * rows + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _room(labels: Iterable[str]) -> float:
    """Inches for the longest."""
    return 0.075 * min(max(map(len, labels)), 200)


@style()
def standings_figure(document: Document) -> Figure:
    """Each ranking, with its intervals."""
    rankings = document["rankings"]
    tallest = max(len(ranking["rows"]) for ranking in rankings)
    figure, panels = _panels(
        len(rankings), 3, 2.9 + _room(each["name"] for each in document["controllers"]), 0.7 + 0.2 * tallest
    )
    for axes, ranking in zip(panels, rankings, strict=True):
        for place, row in enumerate(ranking["rows"]):
            colour, score = _YOURS if row["controller"] in document["yours"] else _OTHERS, row["score"]
            axes.barh(place, score["value"], 0.7, color=colour, alpha=0.75)
            if score["low"] is not None:
                axes.plot([score["low"], score["high"]], [place, place], "k|-", markersize=4, linewidth=0.9)
        axes.set_yticks(range(len(ranking["rows"])), [row["controller"] for row in ranking["rows"]])
        axes.set(title=title_of(ranking), xlim=(0, 1000), ylim=(tallest - 0.4, -0.6))
        axes.grid(False, axis="y")
    figure.supxlabel(f"Interquartile mean score, with 95 % intervals over {document['seeds']} seeds", fontsize=9)
    return figure


@style()
def scores_figure(document: Document) -> Figure:
    """Every cell's mean score."""
    names = list(dict.fromkeys(row["controller"] for ranking in document["rankings"] for row in ranking["rows"]))
    tasks = [task["name"] for task in document["tasks"]]
    figure, [axes] = _panels(
        1, 1, 1.0 + _room(names + tasks) + 0.48 * len(tasks), 0.4 + 0.65 * _room(tasks) + 0.27 * len(names)
    )
    scores = np.full((len(names), len(tasks)), np.nan)
    for cell in document["cells"]:
        row, column, score = names.index(cell["controller"]), tasks.index(cell["task"]), cell["score"]["value"]
        scores[row, column], text = score, f"{score:.0f}{'*' * bool(cell['crash_rate'])}"
        axes.text(column, row, text, ha="center", va="center", size=8, color="white" if score > 600 else "black")
    edges = (np.arange(len(labels) + 1) - 0.5 for labels in (tasks, names))
    axes.pcolormesh(*edges, scores, cmap="Blues", vmin=-60, vmax=1000, edgecolors="white")
    axes.set_xticks(range(len(tasks)), tasks, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(title="Mean score (* with crashes; blank if not flown)", ylim=(len(names) - 0.5, -0.5), frame_on=False)
    axes.grid(False)
    return figure


@style()
def flights_figure(document: Document, overlays: Overlays) -> Figure:
    """On each task, the series that tells most, for the user's controllers and the best of the rest."""
    figure, panels = _panels(len(overlays), 4, 3.3, 2.5)
    chosen = {task: shown_first(document, task) for task in overlays}
    counts = collections.Counter(name for names in chosen.values() for name in names)
    names = dict.fromkeys([*document["yours"], *(name for name, _ in counts.most_common())])
    looks = dict(zip(names, itertools.cycle(_LOOKS), strict=False))
    for axes, (task, overlay) in zip(panels, overlays.items(), strict=True):
        series = overlay["main"]
        for flight in (flight for flight in overlay["flights"] if flight["controller"] in chosen[task]):
            values, marker = flight[series], "x" * (flight["status"] != "ok")
            axes.plot(
                overlay["time"][: len(values)], values, marker=marker, markevery=[-1], **looks[flight["controller"]]
            )
        if series in overlay["reference"]:
            look = looks.setdefault(None, {"color": "k", "ls": ":", "lw": 1.0})
            axes.plot(overlay["time"], overlay["reference"][series], **look)
        axes.set(title=task, ylabel=overlay["titles"][series])
    lines, columns = (
        [Line2D([], [], **look) for look in looks.values()],
        max(1, int(figure.get_figwidth() / (0.7 + _room(names)))),
    )
    figure.legend(lines, [name or "reference" for name in looks], loc="outside upper center", ncols=columns)
    figure.supxlabel(f"Time (s), on seed {SHOWN_SEED}; × marks a crash", fontsize=9)
    return figure
