"""The files, with names that each format could mistake for its own syntax."""

import csv
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import mjquad
from mjquad.benchmark.reports import check_folder, write_reports

NAME = "=1+1 </script><b>a|b</b> & _c_ $x^2$ 5%"
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    tasks = [mjquad.load_task("hover", {"name": NAME, "duration": 1}), mjquad.load_task("slung_load", {"duration": 1})]
    mjquad.leaderboard("pid@default", tasks=tasks, controllers=["pid", "adrc"], seeds=3, workers=1, out=out)
    return out


def test_csv_and_json_agree_and_hold_no_formula(out):
    document = json.loads((out / "leaderboard.json").read_text())
    cells, episodes = (
        list(csv.DictReader((out / name).read_text().splitlines())) for name in ("leaderboard.csv", "episodes.csv")
    )
    assert document["tasks"][0]["name"] == NAME and cells[0]["task"] == episodes[0]["task"] == f"'{NAME}"
    assert [float(cell["score"]) for cell in cells] == [cell["score"]["value"] for cell in document["cells"]]
    assert float(cells[0]["score"]) == pytest.approx(sum(float(row["score"]) for row in episodes[:3]) / 3)


def test_markdown_shows_names_as_text(out):
    tokens = MarkdownIt("commonmark").enable("table").parse((out / "leaderboard.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert NAME in [child.content for child in inline]


def test_latex_has_no_live_character(out):
    _, *lines = (out / "leaderboard.tex").read_text().splitlines()
    bare = re.sub(r"\\[&%$#_{}]", "", "\n".join(lines))
    assert not re.search(r"[%$#_^<>|~]", bare) and bare.count("{") == bare.count("}")
    assert r"a\textbar{}b" in bare


def test_figures_are_vectors(out):
    for name in ("standings", "scores", "flights"):
        assert not ElementTree.parse(out / f"{name}.svg").findall(".//{*}image")
        assert b"/Subtype /Image" not in (out / f"{name}.pdf").read_bytes()


def test_the_page_sorts_and_draws_in_chromium(out):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=FLAGS.split()).new_page()
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "leaderboard.html").as_uri())
        assert page.locator("#task option").first.text_content() == NAME and not page.locator("b").count()
        table = page.locator("section.task:visible")
        for descending in (False, True):
            table.get_by_role("button", name="score").click()
            scores = [float(text.split()[0]) for text in table.locator("td:nth-child(2)").all_text_contents()]
            assert len(set(scores)) == 3 and scores == sorted(scores, reverse=descending)
        page.select_option("#task", "slung_load")
        lines = page.locator("#charts svg").first.locator("polyline")
        assert lines.count() == 4 and "Swing" in page.text_content("#charts")
        page.get_by_label("adrc").uncheck()
        assert sorted(lines.all_text_contents()) == ["pid", "pid@default", "reference"]
        assert "NaN" not in page.inner_html("#charts") and not errors and len(requests) == 1


def test_a_rerun_keeps_earlier_reports_and_the_users_edits(tmp_path):
    for text in ("first", "second"):
        check_folder(tmp_path, ["table.md"], overwrite=False)
        write_reports(tmp_path, {"kind": text}, lambda folder, text=text: (folder / "table.md").write_text(text))
    assert Path("table.md").read_text() == "second"
    assert {path.read_text() for path in tmp_path.glob("reports/*/table.md")} == {"first", "second"}
    Path("table.md").write_text("edited by hand")
    with pytest.raises(mjquad.InputError, match="overwrite=true"):
        check_folder(tmp_path, ["table.md"], overwrite=False)
