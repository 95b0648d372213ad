"""The leaderboard's figures."""

import collections
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mjquad.benchmark.evaluation.episodes import SHOWN_SEED
from mjquad.benchmark.leaderboard.notes import caption
from mjquad.benchmark.leaderboard.overlays import Overlays, shown_first
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.benchmark.leaderboard.tables import bare_score, decimals_of, title_of
from mjquad.compiled.records import Floats
from mjquad.reporting.formats import marked, with_overrides
from mjquad.reporting.plotting import COLOURS, LINE_HEIGHT, add_caption, add_legend, line_count, style, text_width, wrap
from mjquad.reporting.statistics import SCORE_RANGE, span_of

_OTHERS, _YOURS = COLOURS[0], COLOURS[4]
_LOOKS: list[dict[str, Any]] = [
    {"color": COLOURS[index], "ls": dashes} for dashes in ("-", "--", "-.") for index in (4, 0, 2, 3, 1, 5, 7)
]


def _panels(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((max(5.0, width * columns), height * rows + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def score_axis(document: Document, rows: Iterable[Document]) -> tuple[float, float]:
    """The ends of an axis for the scores of these rows or cells."""
    return span_of(row["score"] for row in rows) if document.get("reward_hook") else SCORE_RANGE


def _labels(names: Iterable[str]) -> list[str]:
    return [wrap(name, 2.4) for name in names]


def _edges(labels: Sequence[str], least: float, per_line: float = LINE_HEIGHT) -> Floats:
    """Inches from the first edge to each, of bands that are `least` across for a label of one line."""
    return np.cumsum([0.0, *(least + per_line * (line_count(label) - 1) for label in labels)])


def _middles(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


@style()
def standings_figure(document: Document) -> Figure:
    """A bar chart of each ranking, with 95 % intervals."""
    rankings = document["rankings"]
    labels = [_labels(marked(row["controller"], row["crash_rate"]) for row in each["rows"]) for each in rankings]
    titles = [wrap(title_of(ranking), 2.4, 10) for ranking in rankings]
    tallest = max(_edges(names, 0.2)[-1] for names in labels)
    width = 2.9 + max(map(text_width, itertools.chain(*labels)))
    figure, panels = _panels(len(rankings), 3, width, 0.4 + tallest + LINE_HEIGHT * max(map(line_count, titles)))
    for axes, ranking, names, title in zip(panels, rankings, labels, titles, strict=True):
        places = _middles(_edges(names, 0.2))
        for place, row in zip(places, ranking["rows"], strict=True):
            colour, score = _YOURS if row["controller"] in document["yours"] else _OTHERS, row["score"]
            hatch = "////" if row["crash_rate"] else None
            axes.barh(place, score["value"], 0.14, color=colour, edgecolor="white", alpha=0.75, hatch=hatch)
            if score["low"] is not None:
                axes.plot([score["low"], score["high"]], [place, place], "k|-", markersize=4, linewidth=0.9)
        axes.set_yticks(places, names)
        axes.set(title=title, xlim=score_axis(document, ranking["rows"]), ylim=(tallest + 0.02, -0.02))
        axes.grid(False, axis="y")
        axes.locator_params("x", nbins=5)
    add_caption(figure, f"Score over each group of tasks. {caption(document)} Those bars are hatched.")
    return figure


@style()
def scores_figure(document: Document) -> Figure:
    """A heat map of every cell's mean score."""
    names = list(dict.fromkeys(row["controller"] for ranking in document["rankings"] for row in ranking["rows"]))
    tasks = [task["name"] for task in document["tasks"]]
    left, below = _labels(names), _labels(tasks)
    means = ({"score": cell["score"] | {"low": None, "high": None}} for cell in document["cells"])
    decimals, (low, high) = decimals_of(document), score_axis(document, means)
    texts = [bare_score(cell, decimals) for cell in document["cells"]]
    across, down = _edges(below, max(0.48, 0.08 + text_width(max(texts, key=len), 8)), 0.5), _edges(left, 0.27)
    xs, ys = _middles(across), _middles(down)
    width = 1.0 + max(map(text_width, left + below)) + across[-1]
    height = 0.65 * max(map(text_width, below)) + LINE_HEIGHT * max(map(line_count, below)) + down[-1]
    figure, [axes] = _panels(1, 1, width, height)
    scores = np.full((len(names), len(tasks)), np.nan)
    for cell, text in zip(document["cells"], texts, strict=True):
        row, column, score = names.index(cell["controller"]), tasks.index(cell["task"]), cell["score"]["value"]
        scores[row, column], colour = score, "white" if score > low + 0.6 * (high - low) else "black"
        axes.text(xs[column], ys[row], text, ha="center", va="center", size=8, color=colour)
    axes.pcolormesh(across, down, scores, cmap="Blues", vmin=low - 0.06 * (high - low), vmax=high, edgecolors="white")
    axes.set_xticks(xs, below, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(ys, left)
    axes.set(title="Score (blank if not flown)", ylim=(down[-1], 0), frame_on=False)
    axes.grid(False)
    add_caption(figure, caption(document, intervals=False))
    return figure


@style()
def flights_figure(document: Document, overlays: Overlays) -> Figure:
    """Each task's main signal against time, for the user's controllers and the best of the rest."""
    chosen = {task: shown_first(document, task) for task in overlays}
    flights = {task: [f for f in overlays[task]["flights"] if f["controller"] in chosen[task]] for task in overlays}
    titles = {task: _flights_title(task, flights[task]) for task in overlays}
    figure, panels = _panels(len(overlays), 4, 3.3, 2.4 + LINE_HEIGHT * max(map(line_count, titles.values())))
    counts = collections.Counter(name for names in chosen.values() for name in names)
    names = dict.fromkeys([*document["yours"], *(name for name, _ in counts.most_common())])
    looks = dict(zip(names, itertools.cycle(_LOOKS), strict=False))
    for axes, (task, overlay) in zip(panels, overlays.items(), strict=True):
        series, time = overlay["main"], overlay["time"]
        for flight in (flight for flight in flights[task] if series in flight):
            values, marker = flight[series], "x" if flight["ending"] else ""
            axes.plot(time[: len(values)], values, marker=marker, markevery=[-1], **looks[flight["controller"]])
        if series in overlay["reference"]:
            axes.plot(time, overlay["reference"][series], **looks.setdefault(None, {"color": "k", "ls": ":", "lw": 1}))
        axes.set(title=titles[task], xlabel="Time (s)", ylabel=wrap(overlay["titles"][series], 1.9))
    add_legend(figure, [Line2D([], [], **look) for look in looks.values()], [name or "reference" for name in looks])
    flown = with_overrides(f"Seed {SHOWN_SEED} of {document['seeds']} on MuJoCo", document["overrides"])
    add_caption(figure, f"{flown}. × marks a crash or a failure.")
    return figure


def _flights_title(task: str, flights: Iterable[Document]) -> str:
    """The task, and under it each controller that has no path to draw."""
    failed = [f"× No path for {each['controller']} ({each['ending']})" for each in flights if "x" not in each]
    return "\n".join(wrap(line, 2.4, 10) for line in (task, *failed))
