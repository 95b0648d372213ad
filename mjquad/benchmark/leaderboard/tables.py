"""The leaderboard's document as tables, in no particular format."""

import math

from mjquad.benchmark.leaderboard.standings import Document, cells_in
from mjquad.reporting.formats import MISSING, Number, Table, marked, percent, spans, with_interval
from mjquad.tasks.metrics import METRICS

_DECLARED = ("action", "tuning", "samples", "µs/step")


def _amount(value: float | None) -> Number:
    if value is None:
        return Number("?")
    scale, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return Number(f"{float(f'{value / scale:.3g}'):g}{suffix}", value)


def _microseconds(seconds: float | None) -> Number:
    return Number(MISSING) if seconds is None else Number(f"{float(f'{seconds * 1e6:.2g}'):.12g}", seconds)


def _declared(document: Document, name: str) -> list[str | Number]:
    about = next(each for each in document["controllers"] if each["name"] == name)
    budgets = _amount(about["tuning_episodes"]), _amount(about["training_samples"])
    return [about["action"], *budgets, _microseconds(about["step_time"])]


def decimals_of(document: Document) -> int:
    """The decimal places of scores. If a hook's rewards are small, the middle score keeps three figures."""
    sizes = sorted(abs(cell["score"]["value"]) for cell in cells_in(document)) if document.get("reward_hook") else []
    sizes = [size for size in sizes if size]
    return min(max(2 - math.floor(math.log10(sizes[(len(sizes) - 1) // 2])), 0), 9) if sizes else 0


def score_of(row: Document, decimals: int = 0) -> Number:
    """The score of a cell or of a ranking's row, with its interval, and marked if any episode crashed or failed."""
    text, value = with_interval(row["score"], f".{decimals}f")
    return Number(marked(text, row["crash_rate"]), value)


def bare_score(row: Document, decimals: int = 0) -> str:
    """The score without its interval, marked if any episode crashed or failed."""
    return marked(f"{row['score']['value']:z.{decimals}f}", row["crash_rate"])


def title_of(ranking: Document) -> str:
    """A ranking's name, with its number of tasks or its one task."""
    name, tasks = ranking["name"], ranking["tasks"]
    return f"{name[0].upper()}{name[1:]} ({len(tasks) if len(tasks) > 1 else tasks[0]})"


def ranking_table(document: Document, ranking: Document, everyone: bool = False) -> Table:
    """One ranking. With `everyone`, controllers that do not fly all of its tasks follow, unranked."""
    ranks, decimals = {row["controller"]: row["rank"] for row in ranking["rows"]}, decimals_of(document)
    rows: list[list[str | Number]] = [
        [
            Number(str(row["rank"]), row["rank"]),
            row["controller"],
            score_of(row, decimals),
            spans(ranks[name] for name in row["tied_with"]),
            percent(row["crash_rate"]),
            *_declared(document, row["controller"]),
        ]
        for row in ranking["rows"]
    ]
    for about in document["controllers"] if everyone else ():
        if about["name"] not in ranks:
            flies = Number(f"flies {len(set(about['tasks']) & set(ranking['tasks']))} of {len(ranking['tasks'])}")
            rows.append([Number(MISSING), about["name"], flies, "", Number(""), *_declared(document, about["name"])])
    return Table(title_of(ranking), ["#", "controller", "score", "ties", "crashes", *_DECLARED], rows)


def groups_table(document: Document) -> Table:
    """Every ranking but the first, side by side."""
    rankings, decimals = document["rankings"], decimals_of(document)
    columns = [{row["controller"]: row for row in ranking["rows"]} for ranking in rankings]

    def cell(row: Document | None) -> Number:
        return Number(f"{bare_score(row, decimals)} #{row['rank']}", row["score"]["value"]) if row else Number(MISSING)

    names = dict.fromkeys(name for column in columns for name in column)
    rows: list[list[str | Number]] = [[name, *(cell(column.get(name)) for column in columns[1:])] for name in names]
    headings = ["controller", *(f"{ranking['name']} ({len(ranking['tasks'])})" for ranking in rankings[1:])]
    return Table("Score and rank in each group of tasks, among those that fly all of it", headings, rows)


def pairs_table(ranking: Document, decimals: int = 0) -> Table:
    """The paired difference in score between every two controllers of a ranking."""
    form = f".{decimals + 1}f"
    rows: list[list[str | Number]] = [
        [pair["better"], pair["worse"], with_interval(pair["difference"], form), "yes" if pair["distinct"] else "no"]
        for pair in ranking["pairs"]
    ]
    return Table(f"Paired differences: {ranking['name']}", ["better", "worse", "difference", "told apart"], rows)


def cells_on(document: Document, task: str) -> list[Document]:
    """The cells of one task, best score first."""
    return sorted((cell for cell in document["cells"] if cell["task"] == task), key=lambda c: -c["score"]["value"])


def _metric(cell: Document, name: str) -> Number:
    estimate = cell["metrics"][name]
    shown = with_interval(estimate, "#.3g")
    partial = 0 < estimate["episodes"] < cell["score"]["episodes"]
    return Number(f"{shown.text} ({estimate['episodes']})", shown.value) if partial else shown


_SECONDARY = ("touchdown_time", "touchdown_speed", "command_rate")  # shown beside the main metric, where they apply


def task_table(document: Document, task: Document, every_metric: bool = False) -> Table:
    """Every controller's score and metrics on one task."""
    cells, decimals = cells_on(document, task["name"]), decimals_of(document)
    measured = cells[0]["metrics"] if cells else {}
    others = measured if every_metric else [name for name in _SECONDARY if name in measured]
    names = list(dict.fromkeys([task["main_metric"], *others]))
    rows = [
        [
            cell["controller"],
            score_of(cell, decimals + 1),
            percent(cell["crash_rate"]),
            _microseconds(cell["step_time"]),
            *(_metric(cell, name) for name in names),
        ]
        for cell in cells
    ]
    headings = ["controller", "score", "crashes", "µs/step", *(f"{name} ({METRICS[name].unit})" for name in names)]
    return Table(task["name"], headings, rows)


def own_table(document: Document, name: str) -> Table:
    """One controller on each of its tasks, beside the best of the others."""
    rows, decimals = list[list[str | Number]](), decimals_of(document)
    for task in document["tasks"]:
        cells = cells_on(document, task["name"])
        best = next((cell for cell in cells if cell["controller"] != name), None)
        for cell in (cell for cell in cells if cell["controller"] == name):
            place = 1 + sum(other["score"]["value"] > cell["score"]["value"] for other in cells)
            rival = f"{bare_score(best, decimals)} {best['controller']}" if best else MISSING
            standing = Number(f"{place} of {len(cells)}", place), score_of(cell, decimals)
            rows.append([task["name"], *standing, percent(cell["crash_rate"]), rival])
    return Table(f"{name} on each task", ["task", "rank", "score", "crashes", "best other"], rows)
