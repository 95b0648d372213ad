import importlib.util
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from flying import command, document

import mjquad
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.papers.reproduce import reproduce, studies_of

ROOT = Path(__file__).parents[2]


def test_the_landings_are_those_that_run_flies_and_out_is_not_overwritten(tmp_path, capsys):
    line = f"reproduce paper=Landing seeds=2 workers=1 out={tmp_path}"
    printed = document(capsys, line)
    [row] = [row for row in printed["papers"]["landing"]["numbers"] if row["published"] == 25.4]
    runs = [
        mjquad.run("landing", row["controller"], seed, gains="paper", overrides={"duration": 40}) for seed in (0, 1)
    ]
    assert row["paper"]["value"] == pytest.approx(np.mean([run.metrics["touchdown_time"] for run in runs]))
    assert sorted(map(str, tmp_path.iterdir())) == sorted(printed.pop("files"))
    assert json.loads((tmp_path / "landing.json").read_text()) == printed
    (tmp_path / "landing.md").write_text("mine")
    status, _, error = command(capsys, line)
    assert status == 2 and "overwrite=true" in error and (tmp_path / "landing.md").read_text() == "mine"


@pytest.mark.parametrize(("words", "cause"), [("paper=slun", "slung"), ("engine=ode", "kane"), ("seeds=0", "seeds")])
def test_bad_input_is_named(words, cause, capsys):
    status, _, error = command(capsys, f"reproduce {words}")
    assert status == 2 and cause in error


def test_publishing_fills_every_table_and_picture_of_the_page(tmp_path):
    spec = importlib.util.spec_from_file_location("publish_papers", ROOT / "tools/publish_papers.py")
    spec.loader.exec_module(tool := importlib.util.module_from_spec(spec))
    (tmp_path / "docs").mkdir()
    page = Path(shutil.copy(ROOT / tool.PAGE, tmp_path / "docs"))
    page.write_text(re.sub(r"(?s)(<!-- [^/].*? -->).*?(<!-- /)", r"\1STALE\2", page.read_text("utf-8")), "utf-8")
    studies = studies_of([])
    with Pool(1) as pool:
        found = reproduce(studies, 1, "kane", pool, lambda done, total: None)
    tool.publish(tmp_path, studies, found)
    text = page.read_text("utf-8")
    assert "STALE" not in text and json.dumps(found.document, allow_nan=False)
    for picture in (tmp_path / "docs/images").iterdir():
        assert f"(images/{picture.name})" in text and picture.stat().st_size < 200_000
    for paper in found.document["papers"].values():
        assert any(row["controller"] == "best constant" and not row["paper"]["failed"] for row in paper["numbers"])
