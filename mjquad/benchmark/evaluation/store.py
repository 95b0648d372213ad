"""Episodes on disk, one JSON file each and written atomically, so that runs can be killed and can share a folder."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from mjquad import files
from mjquad.benchmark.evaluation.cells import Cell
from mjquad.benchmark.evaluation.episodes import FAILURES, Episode
from mjquad.compiled.cache import cache_root
from mjquad.control.controller import Controller

FORMAT = 2


class Store:
    """A cell's key covers all that decides a baseline's episodes, so those are kept under it and used again.

    No key can cover a user's controller. Its episodes go into a folder of their own for each run, which only a rerun
    of that unfinished run reads.

    Args:
        out: the user's folder; mjquad's cache unless given.
        afresh: treats the baselines as it does a user's controller.
    """

    def __init__(self, out: Path | None = None, afresh: bool = False) -> None:
        self.folder, self._is_cache, self._afresh = (out or cache_root()) / "store", out is None, afresh
        self._attempts: dict[Cell, Path] = {}

    def trusts(self, cell: Cell) -> bool:
        """Whether the cell's stored episodes can be reused without flying one again."""
        return isinstance(cell.flown, Controller) and not self._afresh

    def _unfinished(self, cell: Cell) -> list[Path]:
        return list(self.folder.glob(f"{cell.key}-*-unfinished"))

    def read(self, cell: Cell, seeds: int) -> dict[int, Episode]:
        """The cell's episodes by seed: those that it has kept, or else those of its furthest unfinished run."""
        if self.trusts(cell):
            return dict(_episodes(self.folder / cell.key, seeds))
        found = {folder: dict(_episodes(folder, seeds)) for folder in self._unfinished(cell)}
        if not found:
            return {}
        self._attempts[cell] = max(found, key=lambda folder: len(found[folder]))
        return found[self._attempts[cell]]

    def discard(self, cell: Cell) -> None:
        """Drops the unfinished run that was read, as the controller has changed since."""
        if folder := self._attempts.pop(cell, None):
            shutil.rmtree(folder, ignore_errors=True)

    def put(self, cell: Cell, seed: int, episode: Episode) -> None:
        """Writes one episode. One with hooks can never be used again, so the cache is spared it."""
        if self._is_cache and cell.task.hooks:
            return
        folder = self.folder / cell.key
        if not self.trusts(cell):
            folder = self._attempts.setdefault(cell, self.folder / f"{cell.key}-{uuid.uuid4().hex[:8]}-unfinished")
        about = {"format": FORMAT, "controller": cell.label, "task": cell.task.name, "seed": seed}
        try:
            files.write_text(folder / f"{seed}.json", json.dumps(about | {"episode": vars(episode)}))
        except OSError:
            # The cache only saves time, so one that cannot be written is no fault. A folder that the user named is.
            if not self._is_cache:
                raise

    def finish(self) -> None:
        """Marks this run finished, so that no rerun resumes it. Its episodes replace the last finished run's."""
        for cell, folder in self._attempts.items():
            shutil.rmtree(finished := self.folder / f"{cell.key}-finished", ignore_errors=True)
            with contextlib.suppress(OSError):  # a run beside this one got there first
                folder.rename(finished)
        self._attempts.clear()


def _episodes(folder: Path, seeds: int) -> Iterator[tuple[int, Episode]]:
    """The stored episodes by seed. Failures are skipped, and so flown again: the machine may have caused them."""
    for seed in range(seeds) if folder.is_dir() else ():
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((folder / f"{seed}.json").read_bytes())
            if record["format"] == FORMAT and (episode := Episode(**record["episode"])).status not in FAILURES:
                yield seed, episode
