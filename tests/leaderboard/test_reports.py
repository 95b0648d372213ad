"""The files, with names that each format could mistake for its own syntax."""

import csv
import itertools
import json
import re
import shutil
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text

import mjquad
from mjquad.benchmark.leaderboard.figures import flights_figure, scores_figure, standings_figure
from mjquad.benchmark.leaderboard.notes import crash_lines
from mjquad.benchmark.leaderboard.overlays import overlays_of
from mjquad.benchmark.reports import check_folder, write_reports
from mjquad.benchmark.sweep_figure import sweep_figure
from mjquad.cli import main
from mjquad.reporting.flight_figure import flight_figure
from mjquad.reporting.formats import Table
from mjquad.reporting.latex import latex
from mjquad.reporting.plotting import wrap

NAME = "=1+1 </script><b>a|b</b> & _c_ $x^2$ 5%"
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
LONG = "Contrôleur_θ_Ω_".ljust(120, "W")
LONG_TASK = "slung_".ljust(120, "M")
OVERRIDES = {"wind.speed": 8, "duration": 1}
# With no payload it cannot be built, so it leaves no path. With one, it raises on the seeds that start at x > 0.
FAILING = f"""
class {LONG}:
    action = "wrench"

    def __init__(self, info):
        if info.payload is None:
            raise ValueError("no <b>load</b>")
        self.weight, self.steps = 9.81 * (info.vehicle.mass + info.payload.mass), 0

    def __call__(self, seen):
        self.steps += 1
        if self.steps == 2 and seen["position"][0] > 0:
            raise ValueError("infeasible")
        return [self.weight, 0.0, 0.0, 0.0]
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    tasks = [mjquad.load_task("hover", {"name": NAME, "duration": 1}), mjquad.load_task("slung_load", {"duration": 1})]
    mjquad.leaderboard("pid@default", tasks=tasks, controllers=["pid", "adrc"], seeds=3, workers=1, out=out)
    return out


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    """A folder with a leaderboard and a sweep of FAILING and pid, the leaderboard, and the sweep."""
    out = tmp_path_factory.mktemp("failing")
    (out / "mine.py").write_text(FAILING, encoding="utf-8")
    mine, keys = f"{out / 'mine.py'}:{LONG}", {"seeds": 4, "overrides": OVERRIDES, "workers": 1, "out": out}
    tasks = ["hover", mjquad.load_task("slung_tracking", {"name": LONG_TASK})]
    board = mjquad.leaderboard(mine, tasks=tasks, controllers=["pid"], **keys)
    return out, board, mjquad.sweep("hover", "sensors.delay", [0, 0.01], [mine, "pid"], **keys)


@pytest.fixture(scope="module")
def figures(failing):
    _, board, swept = failing
    return {
        "standings": standings_figure(board.document),
        "scores": scores_figure(board.document),
        "flights": flights_figure(board.document, overlays_of(board.results)),
        "sweep": sweep_figure(swept),
    }


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())


def opened(browser, out, width=1200):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto((out / "leaderboard.html").as_uri())
    return page


def squeezed(text):
    return "".join(text.split())


def built(*files):
    """The text of the PDF that pdflatex makes of `files`, with the preamble that the first asks for."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not on PATH")
    texts = [file.read_text(encoding="utf-8") for file in files]
    preamble = re.search(r"Needs (.*)\.\n", texts[0])[1]
    lines = [r"\documentclass{article}", preamble, r"\begin{document}", *texts, r"\end{document}"]
    Path("paper.tex").write_text("\n".join(lines), encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"], capture_output=True)
    log = Path("paper.log").read_text(errors="replace")
    assert done.returncode == 0 and "Missing character" not in log and r"Overfull \hbox" not in log, log[-2000:]
    text = subprocess.run(["pdftotext", "-raw", "paper.pdf", "-"], capture_output=True, encoding="utf-8").stdout
    return squeezed(text)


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


def test_latex_builds_and_shows_names_as_text(out, failing):
    text = built(out / "leaderboard.tex", failing[0] / "leaderboard.tex", failing[0] / "sweep.tex")
    assert "=1+1</script><b>a|b</b>&" in text and "$x" in text and "2$5%" in text
    assert "θ" in text and "W" * 105 in text and "†0[0,0]" in text
    assert text.count("4pairedseedsonMuJoCo,withwind.speed=8duration=1.†At") == 3 + 2 + 2  # rankings, tasks, sweep


def test_latex_builds_with_any_character():
    alphabets = "".join(map(chr, [*range(0x600), *range(0x1D00, 0x2300), *range(0xFF00, 0xFF60)]))
    names = [alphabets[start : start + 200] for start in range(0, len(alphabets), 200)]
    names += ["αβγ ΓΔ λ ς Ρο", "e\N{COMBINING ACUTE ACCENT} ß ø H∞ ℒ₁", "中ж🚁", "a≠b"]
    tables = [Table("Names", ["name"], [[name]]) for name in names]
    Path("names.tex").write_text(latex("leaderboard", tables, ""), encoding="utf-8")
    text = unicodedata.normalize("NFKC", built(Path("names.tex")))
    for shown in ("αβγΓ", "λςPo", "éßøH∞L1", "[U+4E2D][U+0436][U+1F681]", "a[U+2260]b"):
        assert shown in text


def test_figures_are_vectors(out):
    for name in ("standings", "scores", "flights"):
        assert not ElementTree.parse(out / f"{name}.svg").findall(".//{*}image")
        assert b"/Subtype /Image" not in (out / f"{name}.pdf").read_bytes()


def test_every_table_and_figure_gives_the_overrides(failing, figures):
    out, _, _ = failing
    for name in ("leaderboard", "rankings", "episodes", "sweep"):
        rows = csv.DictReader((out / f"{name}.csv").read_text(encoding="utf-8").splitlines())
        assert {(row["seeds"], row["overrides"]) for row in rows} == {("4", "wind.speed=8 duration=1")}
    texts = [(out / name).read_text(encoding="utf-8") for name in ("leaderboard.md", "leaderboard.html", "sweep.md")]
    for text in texts + [figure.get_supxlabel() for figure in figures.values()]:
        assert re.search("4(pairedseeds)?onMuJoCo,withwind.speed=8duration=1", squeezed(text))


def test_only_rows_and_bars_with_a_crash_are_marked(failing, figures):
    for name, count in (("leaderboard.md", 3 + 2), ("sweep.md", 1)):
        text = (failing[0] / name).read_text(encoding="utf-8")
        rows = [line for line in text.splitlines() if line.startswith("|") and re.search("pid|Contr", line)]
        rows = [row for row in rows if "sensors.delay" not in row]
        assert ["†" in row for row in rows] == ["Contr" in row for row in rows]
        assert len(rows) == 2 * count and "† At least one episode crashed or failed" in text
    for axes in figures["standings"].axes:
        names = [squeezed(label.get_text()) for label in axes.get_yticklabels()]
        hatched = {name: bool(bar.get_hatch()) for name, bar in zip(names, axes.patches, strict=True)}
        assert hatched == {"pid": False, f"†{LONG}": True}
    cells = zip(figures["scores"].axes[0].texts, failing[1].document["cells"], strict=True)
    assert [("†" in text.get_text(), cell["controller"]) for text, cell in cells] == [(True, LONG)] * 2 + [
        (False, "pid")
    ] * 2
    assert [squeezed(text.get_text()) for text in figures["sweep"].legends[0].texts] == [f"†{LONG}", "pid"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["standings", "scores", "flights", "sweep"])
def test_a_figure_holds_long_names_whole(figures, name):
    figure = figures[name]
    figure.draw_without_rendering()
    texts = [text for text in figure.findobj(Text) if text.get_visible() and re.search("WWW|MMM|wind", text.get_text())]
    assert any(LONG in squeezed(text.get_text()) for text in texts)
    boxes = [text.get_window_extent() for text in texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    upright = [box for text, box in zip(texts, boxes, strict=True) if not text.get_rotation()]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(upright, 2))


def test_a_figure_spells_out_what_its_font_lacks():
    assert wrap("é θ 中\n", 5) == "é θ [U+4E2D] "


def test_a_runs_figure_holds_a_long_name_and_the_overrides():
    figure = flight_figure(mjquad.run("hover", "pid", overrides=OVERRIDES | {"name": LONG}), OVERRIDES)
    figure.draw_without_rendering()
    title, _ = figure.texts  # and what was drawn
    assert re.fullmatch(f"pidon{LONG},.*withwind.speed=8duration=1", squeezed(title.get_text()))
    assert all(figure.bbox.contains(*corner) for corner in title.get_window_extent().corners())


def test_a_controller_with_no_path_is_still_shown(failing, figures, browser):
    assert squeezed(figures["flights"].axes[0].get_title("left")) == f"hover×Nopathfor{LONG}(failed:error)"
    page = opened(browser, failing[0])
    assert page.locator("#choices label").all_text_contents() == [f"{LONG} (failed: error)", "pid"]
    assert page.text_content("#charts p") == f"× No path for {LONG} (failed: error)"


def test_the_load_is_drawn_against_the_loads_reference():
    short = {"duration": 3}
    board = mjquad.leaderboard(
        "geometric", tasks=["slung_tracking"], controllers=[], seeds=1, overrides=short, workers=1
    )
    overlay = overlays_of(board.results)["slung_tracking"]
    reference, [flight] = overlay["reference"], overlay["flights"]
    assert reference["z"][0] == 4.0 and overlay["titles"]["z"] == "Height of the load (m)"
    gaps = np.linalg.norm([np.subtract(flight[axis], reference[axis]) for axis in "xyz"], axis=0)
    assert gaps == pytest.approx(flight["distance"], abs=2e-3)  # each coordinate is rounded to a millimetre

    run = mjquad.run("slung_tracking", "geometric", overrides=short)
    axes = flight_figure(run).axes[0]
    drawn = np.array([line.get_ydata() for line in axes.lines[:6]])
    assert axes.get_title("left") == "Position of the load (m)" and drawn[5, 0] == pytest.approx(4.0)
    assert np.linalg.norm(drawn[:3] - drawn[3:], axis=0) == pytest.approx(run.trace.distance)


def test_the_page_opens_with_where_yours_fails_and_its_ranks(failing, browser):
    out, board, _ = failing
    raised = np.flatnonzero(board.results[1].statuses == "error")
    assert 0 < len(raised) < 4
    top = opened(browser, out).locator("section").first
    first, second = top.locator("li").all_text_contents()
    assert first.startswith("hover (4 of 4 seeds, first seed 0): ") and first.endswith("ValueError: no <b>load</b>")
    assert second.startswith(f"{LONG_TASK} ({len(raised)} of 4 seeds, first seed {raised[0]}): ")
    rows = [row.locator("td").all_text_contents() for row in top.locator("tbody tr").all()]
    assert [row[:2] for row in rows] == [["hover", "2 of 2"], [LONG_TASK, "2 of 2"]] and rows[0][2] == "† 0 [0, 0]"


def test_the_terminal_tells_where_yours_crashes_and_why(controller, capsys):
    mine = controller("extra = -9.81 - 100.0")
    main(["leaderboard", f"controller={mine}", "controllers=pid", "tasks=hover", "duration=3", "seeds=2", "workers=1"])
    printed, reason = capsys.readouterr().out, mjquad.run("hover", mine, overrides={"duration": 3}).reason
    assert re.search(r"2 +Mine +† 0 \[0, 0\]", printed) and "† At least one episode crashed" in printed
    assert "Mine crashed or failed in 2 episodes:\n  hover (" in printed and f"first seed 0): {reason}\n" in printed


def test_crashes_with_no_recorded_reason_are_counted():
    cell = {"controller": "pid", "score": {"episodes": 20}, "crash_rate": 0.15, "crashes": [], "failures": []}
    assert crash_lines([cell | {"task": "gust"}, cell | {"task": "hover"}], ["pid", "lqr"]) == [
        "pid crashed or failed in 6 episodes:",
        "  gust (3 of 20 seeds), hover (3 of 20 seeds): crashed",
        "lqr finished every episode.",
    ]


def test_a_long_name_leaves_room_for_the_scores_on_a_phone(failing, browser):
    page = opened(browser, failing[0], width=400)
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    table = page.locator("section.task:visible")
    for column in table.locator("tr.yours td").all()[1:3]:
        column.evaluate("cell => cell.scrollIntoView({inline: 'end'})")
        name, box = table.locator("tr.yours td").first.bounding_box(), column.bounding_box()
        assert name["x"] + name["width"] <= box["x"] + 1 and box["x"] + box["width"] <= 400


def test_menus_and_tables_agree_after_back_forward_and_reload(out, browser):
    def state():
        sections = (page.text_content(f"section.{menu}:visible p") for menu in ("ranking", "task"))
        menus = (page.input_value(f"#{menu}") for menu in ("ranking", "task"))
        return *menus, *sections, page.text_content("#charts")

    page = opened(browser, out)
    at_first = state()
    page.select_option("#ranking", index=2)
    page.select_option("#task", "slung_load")
    chosen = state()
    assert all(now != before for now, before in zip(chosen, at_first, strict=True))
    page.goto((out / "scores.svg").as_uri())
    for moves in ([page.go_back], [page.reload], [page.go_back, page.go_forward]):
        for move in moves:
            move()
        assert state() == chosen


def test_the_page_sorts_and_draws_in_chromium(out, browser):
    page, errors, requests = browser.new_page(), [], []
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
