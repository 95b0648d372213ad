"""Saved runs, shown together under names that tell them apart."""

from collections.abc import Sequence
from pathlib import Path

from mjquad.errors import InputError
from mjquad.sim.run import Run, load_run
from mjquad.viewer.player import Player, check_count
from mjquad.viewer.tracks import Track


def replay(paths: Sequence[Path]) -> Player:
    """A player of saved runs, which must share a scene, a reference and a control rate."""
    check_count(len(paths))
    runs = {path: load_run(path) for path in paths}
    for path, run in runs.items():
        for field in ("vehicle", "payload", "reference", "start_position", "control_rate"):
            if getattr(run.task, field) != getattr(runs[paths[0]].task, field):
                hint = "; if the task draws it, fly both with one seed" * (
                    run.seed != runs[paths[0]].seed and bool(run.drawn)
                )
                raise InputError(
                    f"{path} and {paths[0]} differ in their {field}, so they cannot be shown together{hint}"
                )
    shown = list(runs.values())
    return Player([Track(run, _name(run, path, shown)) for path, run in runs.items()])


def _name(run: Run, path: Path, shown: Sequence[Run]) -> str:
    """The controller; the task, seed and engine where they differ; and the path where those leave a doubt."""
    facts = [_facts(each) for each in shown]
    differing = [fact for fact, *others in zip(_facts(run), *facts, strict=True) if len(set(others)) > 1]
    name = ", ".join(dict.fromkeys([run.controller, *differing]))
    overridden = any(each.task.name == run.task.name and each.task != run.task for each in shown)
    return f"{name} ({path})" if overridden or facts.count(_facts(run)) > 1 else name


def _facts(run: Run) -> tuple[str, ...]:
    return run.controller, run.task.name, f"seed {run.seed}", run.engine
