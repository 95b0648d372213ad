"""Reports in a folder that runs share. The latest lie at the top, and every run's stay under reports/."""

import csv
import filecmp
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mjquad import files
from mjquad.benchmark.evaluation.keys import digest
from mjquad.errors import InputError
from mjquad.reporting.formats import overrides_text
from mjquad.reporting.statistics import Estimate


def check_folder(out: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuses, before any work is done, to replace a file of which reports/ has no copy."""
    if out.exists() and not out.is_dir():
        raise InputError(f"out = {str(out)!r} is a file; name a folder")
    for name in names:
        copies = (out / "reports").glob(f"*/{name}") if (out / name).is_file() else ()
        kept = any(filecmp.cmp(out / name, copy, shallow=False) for copy in copies)
        files.check_free(out / name, overwrite=overwrite or kept)


def write_reports(out: Path, document: Mapping[str, Any], write: Callable[[Path], None]) -> list[Path]:
    """Has `write` fill this run's folder under reports/, copies its files to `out`, and returns the copies' paths."""
    kept = out / "reports" / f"{document['kind']}-{digest(document)[:12]}"
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=kept.parent) as scratch:
        (draft := Path(scratch) / "draft").mkdir()
        write(draft)
        names = sorted(path.name for path in draft.iterdir())
        try:
            draft.rename(kept)
        except OSError:  # an earlier run, or one beside this, found the same
            if not kept.is_dir():
                raise
    for name in names:
        with files.atomic(out / name) as copy:
            shutil.copyfile(kept / name, copy)
    return [out / name for name in names]


def write_files(folder: Path, stem: str, texts: Mapping[str, str], figures: Mapping[str, Any]) -> None:
    """Writes each text as STEM.SUFFIX, by its suffix, and each figure as NAME.pdf and NAME.svg, by its name."""
    from mjquad.reporting.plotting import save_figure

    for suffix, text in texts.items():
        (folder / f"{stem}.{suffix}").write_text(text, encoding="utf-8")
    for name, figure in figures.items():
        save_figure(figure, folder / f"{name}.pdf")
        save_figure(figure, folder / f"{name}.svg")


def estimate_columns(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    """The CSV columns NAME, NAME_low and NAME_high."""
    parts = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
    return {column: estimate[part] if estimate else None for column, part in parts.items()}


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], document: Mapping[str, Any]) -> None:
    """Writes rows that have the same keys, each followed by the document's `seeds` and `overrides`. None is empty.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """
    conditions = {"seeds": document["seeds"], "overrides": overrides_text(document["overrides"])}

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for index, row in enumerate(rows):
            if not index:
                writer.writerow(map(inert, [*row, *conditions]))
            writer.writerow(map(inert, [*row.values(), *conditions.values()]))
