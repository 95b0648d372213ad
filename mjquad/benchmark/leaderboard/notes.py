"""The sentences that go with the tables and figures of a leaderboard or a sweep."""

import collections
from collections.abc import Iterable, Iterator, Sequence

from mjquad.benchmark.leaderboard.standings import Document
from mjquad.reporting.formats import CRASHED, counted, with_overrides
from mjquad.reporting.statistics import MIN_SEEDS

_INTERVAL = "Student's t over seeds, corrected for skew"


def crash_legend(document: Document) -> str:
    """What the mark on a score means."""
    if document.get("reward_hook"):
        cost = "each that did scores 0, or the lowest score on its task if that is negative"
        return f"{CRASHED} At least one episode crashed or failed; {cost}."
    return f"{CRASHED} At least one episode crashed or failed; each that did scores 0."


def _scale(document: Document) -> str:
    return "1000 × the mean of hooks.reward" if document.get("reward_hook") else "of 1000"


def legend(document: Document) -> str:
    """Of a ranking's columns."""
    return (
        f"Score: mean over tasks and seeds, {_scale(document)}, with its 95 % interval ({_INTERVAL}). Ties: the ranks"
        " that it cannot be told apart from. Tuning: episodes for each gain set. Samples: of training."
        f" {crash_legend(document)}"
    )


def task_legend(document: Document) -> str:
    """Of a task's table."""
    return (
        f"Means with 95 % intervals ({_INTERVAL}). Scores are {_scale(document)} and count every episode. Metrics are"
        " of the episodes that finished and in which they happened; a number in parentheses counts those, if they are"
        f" not all. {crash_legend(document)}"
    )


LEGEND = legend({})  # of the published results


def flown(document: Document) -> str:
    """A sentence with the number of seeds, the engine and the overrides."""
    return with_overrides(f"{counted(document['seeds'], 'paired seed')} on MuJoCo", document["overrides"]) + "."


def caption(document: Document, intervals: bool = True) -> str:
    """The caption of a table or figure of scores."""
    shown = ", with skew-corrected 95 % Student's t intervals," if intervals and document["seeds"] > 1 else ""
    return f"Means{shown} over {flown(document)} {crash_legend(document)}"


def conditions(document: Document) -> list[str]:
    """Sentences on the seeds that were flown, and on the tasks and controllers that were left out."""
    lines = [flown(document)]
    if document["seeds"] == 1:
        lines.append("One seed gives no intervals.")
    if document["seeds"] < MIN_SEEDS:
        lines.append(f"With fewer than {MIN_SEEDS} seeds, no two controllers are told apart.")
    return lines + [f"Left out {task}: {cause}" for task, cause in document.get("left_out", {}).items()]


def verdict(check: Document) -> list[str]:
    """Sentences on whether the recomputed results match the published ones."""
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
    if check["not_published"]:
        lines.append(f"{check['not_published']} other cells have no published result.")
    return lines


def _reasons(cell: Document) -> Iterator[tuple[str, int, str]]:
    """Each reason, how many episodes it ended, and a phrase that says which."""
    seeds = cell["score"]["episodes"]
    known = [(each["reason"], each["seeds"]) for each in cell["crashes"]]
    known += [(each["cause"], each["seeds"]) for each in cell["failures"]]
    for reason, ended in known:
        yield reason, len(ended), f"{cell['task']} ({len(ended)} of {counted(seeds, 'seed')}, first seed {ended[0]})"
    # A published cell may record its crashes without their reasons.
    if rest := round(cell["crash_rate"] * seeds) - sum(len(ended) for _, ended in known):
        yield "crashed", rest, f"{cell['task']} ({rest} of {counted(seeds, 'seed')})"


def crashes_of(cells: Iterable[Document], name: str) -> tuple[str, list[str]]:
    """A sentence on one controller's crashes and failures, and a line for each reason, commonest first."""
    counts, places = collections.Counter[str](), collections.defaultdict(list)
    for cell in (cell for cell in cells if cell["controller"] == name):
        for reason, count, place in _reasons(cell):
            counts[reason] += count
            places[reason].append(place)
    if not counts:
        return f"{name} finished every episode.", []
    lines = [f"{', '.join(places[reason])}: {reason}" for reason, _ in counts.most_common()]
    return f"{name} crashed or failed in {counted(counts.total(), 'episode')}:", lines


def crash_lines(cells: Sequence[Document], names: Iterable[str], most: int = 4) -> list[str]:
    """The `most` commonest reasons for each of `names`, and for any other controller that failed."""
    lines = []
    for name in dict.fromkeys([*names, *(cell["controller"] for cell in cells if cell["failures"])]):
        summary, reasons = crashes_of(cells, name)
        lines += [summary, *(f"  {reason}" for reason in reasons[:most])]
        if len(reasons) > most:
            lines.append(f"  and for {counted(len(reasons) - most, 'other reason')}")
    return lines
