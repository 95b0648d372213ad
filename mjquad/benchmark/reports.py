"""Reports in a folder that runs share. The latest lie at the top, and every run's stay under reports/."""

import filecmp
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mjquad import files
from mjquad.benchmark.evaluation.keys import digest
from mjquad.errors import InputError


def check_folder(out: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuses, before any work is done, to replace a file of which reports/ has no copy."""
    if out.exists() and not out.is_dir():
        raise InputError(f"out = {str(out)!r} is a file; name a folder")
    for name in names:
        copies = (out / "reports").glob(f"*/{name}") if (out / name).is_file() else ()
        kept = any(filecmp.cmp(out / name, copy, shallow=False) for copy in copies)
        files.check_free(out / name, overwrite=overwrite or kept)


def write_reports(out: Path, document: Mapping[str, Any], write: Callable[[Path], None]) -> list[Path]:
    """`write` fills a folder. Returns the paths at the top of `out`."""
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
