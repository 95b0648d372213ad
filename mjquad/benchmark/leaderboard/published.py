"""The baselines' results as they ship, in baselines/NAME/results.json, and checking them against new flights."""

import dataclasses
import functools
import json
import math
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.benchmark.evaluation.cells import Cell, baseline_cell
from mjquad.benchmark.evaluation.episodes import SHOWN_SEED, Episode
from mjquad.benchmark.evaluation.keys import flying_source
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.results import Progress, Results, evaluate, fly_episodes, quietly
from mjquad.benchmark.evaluation.store import Store
from mjquad.compiled.records import Floats
from mjquad.control.controller import Controller
from mjquad.control.gains import PRESETS
from mjquad.errors import InputError
from mjquad.sim.run import library_versions
from mjquad.tasks.catalogue import load_task

FORMAT = 2
SCORE_TOLERANCE = 0.5  # of a cell's mean score, out of 1000
METRIC_TOLERANCE = 0.01  # of the mean of its main metric, as a fraction
_NUDGE = 1e-12
_ROUNDING = 1e-4  # relative: of a published figure, and between two processors
_MAX_BYTES = 10_000_000


class Published:
    """The published results under a folder."""

    def __init__(self, folder: Path = PRESETS) -> None:
        self.folder, self._cells = folder, functools.cache(self._read)

    def path(self, name: str) -> Path:
        """The results file of the baseline `name`."""
        return self.folder / name / "results.json"

    def _read(self, name: str) -> dict[str, Any]:
        if not (path := self.path(name)).is_file():
            return {}
        try:
            document = json.loads(files.read_text(path, _MAX_BYTES))
            cells = document["cells"] if document["format"] == FORMAT else ()
            return {cell["identity"]: cell | {"source": document["source"]} for cell in cells}
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged; reinstall mjquad") from None

    def _record(self, cell: Cell) -> dict[str, Any]:
        return self._cells(cell.flown.name).get(cell.identity, {}) if isinstance(cell.flown, Controller) else {}

    def get(self, cell: Cell, seeds: int) -> Results | None:
        """The results published for this task, vehicle and gains, if on enough seeds. They may be out of date."""
        record = self._record(cell)
        if not record or len(record["scores"]) < seeds:
            return None
        results = Results(cell, seeds)
        for seed in range(seeds):
            results.add(seed, _episode(record, seed), "published")
        return results

    def still_valid(
        self, cells: Sequence[Cell], seeds: int, pool: Pool, progress: Progress = quietly
    ) -> dict[Cell, Results]:
        """The published results that hold for this installation.

        Where its source is not the one that was published from, a cell holds only if one of its episodes flies the
        same. That episode is stored, so that it is flown once for each state of the source.
        """
        found = {cell: results for cell in cells if (results := self.get(cell, seeds))}
        unverified = {cell: record for cell in found if (record := self._record(cell))["source"] != flying_source()}
        chosen = {cell: int(np.argmax(record["scores"])) for cell, record in unverified.items()}  # a whole flight
        store = Store()
        flown = {cell: kept for cell, seed in chosen.items() if (kept := store.read(cell, seed + 1).get(seed))}
        for cell, seed, episode in fly_episodes({cell: [chosen[cell]] for cell in chosen if cell not in flown}, pool):
            store.put(cell, seed, episode)
            flown[cell] = episode
            progress(len(flown), len(chosen))
        differing = {
            cell for cell, episode in flown.items() if not _same(episode, _episode(unverified[cell], chosen[cell]))
        }
        return {cell: results for cell, results in found.items() if cell not in differing}

    def put(self, name: str, results: Sequence[Results]) -> None:
        """Replaces all of a baseline's results. Each cell is one line."""
        about = {"kind": "published results", "format": FORMAT, "controller": name, "engine": "mujoco"}
        head = json.dumps(
            about | {"source": flying_source(), "versions": library_versions(), "machine": platform.machine()}
        )
        cells = ",\n".join(json.dumps(_record(each), separators=(",", ":"), allow_nan=False) for each in results)
        files.write_text(self.path(name), f'{head[:-1]}, "cells": [\n{cells}\n]}}\n')
        self._cells.cache_clear()


def _episode(record: dict[str, Any], seed: int) -> Episode:
    metrics = {name: column[seed] for name, column in record["metrics"].items()}
    step_time, path = (record["step_time"], record["path"]) if seed == SHOWN_SEED else (None, None)
    reason = record["reasons"].get(str(seed), "")
    return Episode(record["statuses"][seed], record["scores"][seed], metrics, step_time, path, reason)


def _same(new: Episode, old: Episode) -> bool:
    values = ([each.score, *map(each.metrics.get, new.metrics)] for each in (new, old))
    ours, theirs = (np.array(each, float) for each in values)
    return new.status == old.status and np.allclose(ours, theirs, _ROUNDING, 1e-9, equal_nan=True)


def _record(results: Results) -> dict[str, Any]:
    def rounded(values: Floats, figures: int) -> list[float | None]:
        return [float(f"{value:.{figures}g}") if math.isfinite(value) else None for value in values]

    return {
        "task": results.cell.task.name,
        "identity": results.cell.identity,
        "statuses": results.statuses.tolist(),
        "scores": rounded(results.scores, 7),
        "metrics": {name: rounded(column, 5) for name, column in results.metrics.items()},
        "step_time": results.step_time and float(f"{results.step_time:.3g}"),
        "path": results.path,
        "reasons": dict(sorted(results.reasons.items())),
    }


def compare(flown: Sequence[Results], published: Published, pool: Pool) -> dict[str, Any]:
    """Whether new flights match the published ones.

    Another CPU rounds sin and exp differently, and a flight that chatters or tumbles magnifies that. So a cell that
    is out of tolerance is flown once more, with the mass changed in its twelfth digit, and is allowed three standard
    errors of the scatter that this alone causes.
    """
    pairs = [(new, old) for new in flown if (old := published.get(new.cell, len(new.scores)))]
    unverified = [(new, old) for new, old in pairs if not _agree(new, old, new)]
    nudged = evaluate([_nudged(new.cell) for new, _ in unverified], len(flown[0].scores), pool, None)
    differing = [
        {"controller": new.cell.label, "task": new.cell.task.name}
        | {"published": float(old.scores.mean()), "recomputed": float(new.scores.mean())}
        for (new, old), twin in zip(unverified, nudged, strict=True)
        if not _agree(new, old, twin)
    ]
    return {
        "matches": not differing if pairs else None,
        "compared": len(pairs),
        "not_published": len(flown) - len(pairs),
        "tolerance": {"score": SCORE_TOLERANCE, "main_metric": METRIC_TOLERANCE},
        "largest_difference": max((abs(float(np.mean(new.scores - old.scores))) for new, old in pairs), default=None),
        "differing": differing,
    }


def _nudged(cell: Cell) -> Cell:
    assert isinstance(cell.flown, Controller)
    task = load_task(cell.task, {"vehicle.mass": cell.task.vehicle.mass * (1 + _NUDGE)})
    return baseline_cell(cell.label, dataclasses.replace(cell.flown, task=task))


def _agree(new: Results, old: Results, twin: Results) -> bool:
    main = new.cell.task.metrics.main
    metrics = [np.nan_to_num(each.metrics[main]) for each in (new, old, twin)]
    scores_agree = _close(new.scores, old.scores, twin.scores, tolerance=SCORE_TOLERANCE)
    return scores_agree and _close(*metrics, tolerance=METRIC_TOLERANCE * abs(metrics[1].mean()) + 1e-6)


def _close(*columns: Floats, tolerance: float) -> bool:
    new, old, twin = columns
    return bool(abs(np.mean(new - old)) <= tolerance + 3 * np.linalg.norm(twin - new) / len(new))
