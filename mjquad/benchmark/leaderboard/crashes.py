"""Where a controller crashed or failed, on how many seeds, and why."""

import collections
from collections.abc import Iterable, Iterator, Sequence

from mjquad.benchmark.leaderboard.standings import Document
from mjquad.reporting.formats import counted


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
