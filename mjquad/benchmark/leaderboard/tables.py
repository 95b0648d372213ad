"""The leaderboard's document as tables and sentences, in no particular format."""

from collections.abc import Sequence

from mjquad.benchmark.formats import MISSING, Number, Table, percent, with_interval
from mjquad.benchmark.leaderboard.standings import Document
from mjquad.benchmark.statistics import MIN_SEEDS
from mjquad.tasks.metrics import METRICS

_DECLARED = ("action", "tuning", "samples", "µs/step")
LEGEND = (
    "Score: interquartile mean across tasks, of 1000, with its 95 % interval. Ties: the ranks that it cannot be told"
    " apart from. Tuning: episodes for each gain set. Samples: of training."
)
TASK_LEGEND = (
    "Means with 95 % intervals. Scores are of 1000 and count every episode. Metrics are of the episodes that finished"
    " and in which they happened; a number in parentheses counts those, if they are not all."
)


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


def _spans(ranks: Sequence[int]) -> str:
    """As in 2-4, 7."""
    starts = [rank for rank in ranks if rank - 1 not in ranks]
    ends = [rank for rank in ranks if rank + 1 not in ranks]
    return ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))


def title_of(ranking: Document) -> str:
    name, tasks = ranking["name"], ranking["tasks"]
    return f"{name[0].upper()}{name[1:]} ({len(tasks) if len(tasks) > 1 else tasks[0]})"


def ranking_table(document: Document, ranking: Document, everyone: bool = False) -> Table:
    """With `everyone`, those that do not fly all of its tasks follow, unranked."""
    ranks = {row["controller"]: row["rank"] for row in ranking["rows"]}
    rows: list[list[str | Number]] = [
        [
            Number(str(row["rank"]), row["rank"]),
            row["controller"],
            with_interval(row["score"], ".0f"),
            _spans(sorted({ranks[name] for name in row["tied_with"]})),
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
    rankings = document["rankings"]
    columns = [{row["controller"]: row for row in ranking["rows"]} for ranking in rankings]

    def cell(row: Document | None) -> Number:
        return Number(f"{row['score']['value']:.0f} #{row['rank']}", row["score"]["value"]) if row else Number(MISSING)

    names = dict.fromkeys(name for column in columns for name in column)
    rows: list[list[str | Number]] = [[name, *(cell(column.get(name)) for column in columns[1:])] for name in names]
    headings = ["controller", *(f"{ranking['name']} ({len(ranking['tasks'])})" for ranking in rankings[1:])]
    return Table("Score and rank in each group of tasks, among those that fly all of it", headings, rows)


def pairs_table(ranking: Document) -> Table:
    rows: list[list[str | Number]] = [
        [pair["better"], pair["worse"], with_interval(pair["difference"]), "yes" if pair["distinct"] else "no"]
        for pair in ranking["pairs"]
    ]
    return Table(f"Paired differences: {ranking['name']}", ["better", "worse", "difference", "told apart"], rows)


def cells_on(document: Document, task: str) -> list[Document]:
    """Best first."""
    return sorted((cell for cell in document["cells"] if cell["task"] == task), key=lambda c: -c["score"]["value"])


def _metric(cell: Document, name: str) -> Number:
    estimate = cell["metrics"][name]
    shown = with_interval(estimate, "#.3g")
    partial = 0 < estimate["episodes"] < cell["score"]["episodes"]
    return Number(f"{shown.text} ({estimate['episodes']})", shown.value) if partial else shown


_TELLING = ("touchdown_time", "touchdown_speed", "command_rate")  # shown beside the main metric, where they apply


def task_table(document: Document, task: Document, every_metric: bool = False) -> Table:
    cells = cells_on(document, task["name"])
    others = (
        cells[0]["metrics"]
        if cells and every_metric
        else [name for name in _TELLING if cells and name in cells[0]["metrics"]]
    )
    names = list(dict.fromkeys([task["main_metric"], *others]))
    rows = [
        [
            cell["controller"],
            with_interval(cell["score"]),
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
    rows: list[list[str | Number]] = []
    for task in document["tasks"]:
        cells = cells_on(document, task["name"])
        best = next((cell for cell in cells if cell["controller"] != name), None)
        for cell in (cell for cell in cells if cell["controller"] == name):
            place = 1 + sum(other["score"]["value"] > cell["score"]["value"] for other in cells)
            rival = f"{best['score']['value']:.0f} {best['controller']}" if best else MISSING
            standing = with_interval(cell["score"], ".0f"), Number(f"{place} of {len(cells)}", place)
            rows.append([task["name"], *standing, percent(cell["crash_rate"]), rival])
    return Table(f"{name} on each task", ["task", "score", "rank", "crashes", "best other"], rows)


def conditions(document: Document) -> list[str]:
    """What was flown, and what was not."""
    changes = " ".join(f"{key}={value}" for key, value in document["overrides"].items())
    seeds = document["seeds"]
    lines = [f"{seeds} paired seed{'s' * (seeds > 1)} on MuJoCo{f', with {changes}' * bool(changes)}."]
    if seeds < MIN_SEEDS:
        lines.append(f"With fewer than {MIN_SEEDS} seeds, intervals are too narrow and no two are told apart.")
    return lines + [f"Left out {task}: {cause}" for task, cause in document.get("left_out", {}).items()]


def failure_lines(cells: Sequence[Document], most: int = 3) -> list[str]:
    """For each controller that failed, how often, and its commonest causes."""
    causes: dict[str, dict[str, list[tuple[str, int]]]] = {}
    for cell in cells:
        for failure in cell["failures"]:
            episodes = causes.setdefault(cell["controller"], {}).setdefault(failure["cause"], [])
            episodes += [(cell["task"], seed) for seed in failure["seeds"]]
    lines = []
    for name, by_cause in causes.items():
        count = sum(map(len, by_cause.values()))
        lines.append(f"{name} failed {count} episode{'s' * (count > 1)}; a failure scores 0 and counts as a crash:")
        for cause, episodes in sorted(by_cause.items(), key=lambda item: -len(item[1]))[:most]:
            lines.append(f"  {len(episodes)}, first on {episodes[0][0]} with seed {episodes[0][1]}: {cause}")
    return lines


def verdict(check: Document) -> list[str]:
    """Of a recomputation."""
    if check["matches"] is None:
        return ["Nothing was compared: no results are published for these tasks, controllers and seeds."]
    within = f"{check['tolerance']['score']:g} of mean score and {check['tolerance']['main_metric']:.0%} of main metric"
    if check["matches"]:
        largest = f"The largest difference in mean score is {check['largest_difference']:.2g}."
        lines = [f"All {check['compared']} cells match the published results, to within {within}. {largest}"]
    else:
        lines = [f"{len(check['differing'])} of {check['compared']} cells do NOT match to within {within}:"]
    for cell in check["differing"]:
        scores = f"published {cell['published']:.2f}, recomputed {cell['recomputed']:.2f}"
        lines.append(f"  {cell['controller']} on {cell['task']}: {scores}")
    return lines + [f"{check['not_published']} other cells have no published result."] * bool(check["not_published"])
