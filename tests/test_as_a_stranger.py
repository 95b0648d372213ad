"""The README's commands and every example, against a wheel that is built from the sdist and installed read-only."""

import os
import re
import shlex
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
# Each example's arguments make it brief.
EXAMPLES = {
    "new_airframe.sh": ["out", "40", "2"],
    "paper_assets.sh": ["out", "1", "1"],
    "train_policy.sh": ["out", "20000", "2"],
    "sim_to_real.sh": ["out", "60"],
    "stable_baselines.py": ["2048", "1"],
}
PRODUCTS = {
    "new_airframe.sh": ["lqr.toml", "leaderboard.html"],
    "paper_assets.sh": ["leaderboard.tex", "flights.pdf", "gust.mp4"],
    "sim_to_real.sh": ["vehicle.toml", "flights.png", "mjquad_geometric.c"],
    "train_policy.sh": ["ppo/weights.npz", "leaderboard.csv"],
}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def run(words, folder, environment):
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    return done


@pytest.fixture
def launcher(tmp_path):
    """An environment with no display, whose `mjquad` and `python` are this interpreter's."""
    (tmp_path / "bin").mkdir()
    for name, words in {"mjquad": "-m mjquad", "python": ""}.items():
        (script := tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n')
        script.chmod(0o755)
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
    kept = {name: value for name, value in os.environ.items() if name not in hidden}
    return kept | {"PATH": f"{script.parent}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}


def test_the_readme_works_from_a_wheel_with_no_torch_and_no_display(tmp_path, launcher):
    run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT], tmp_path, launcher)
    site, work = tmp_path / "site", tmp_path / "mes essais é"
    zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))).extractall(site)
    (site / "torch.py").write_text("raise ModuleNotFoundError(\"No module named 'torch'\", name='torch')")
    installed = set(site.rglob("*"))
    environment = launcher | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    work.mkdir()

    controller, script = blocks("python")
    (work / "mine.py").write_text(controller, encoding="utf-8")
    shown = run([sys.executable, "-c", script + "print(mjquad.__file__)"], work, environment).stdout
    assert shown.startswith("ok ") and str(site) in shown
    for line in blocks("sh")[1].splitlines():
        done = run(shlex.split(line, comments=True), work, environment)
        assert done.stdout and "Warning" not in done.stderr
    assert (work / "results/hover/run.png").is_file() and "Mine" in (work / "results/board/leaderboard.md").read_text()

    watch, test = (shlex.split(line, comments=True) for line in blocks("sh")[0].splitlines())
    assert shlex.join(test) in (ROOT / ".ci/run").read_text()
    with subprocess.Popen(
        [sys.executable, *watch[2:]], cwd=work, env=environment, stdout=subprocess.PIPE, text=True
    ) as viewer:
        try:
            address = next(found for line in viewer.stdout for found in re.findall(r"http://127\.0\.0\.1:\d+", line))
            assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=30).status == 200
        finally:
            viewer.terminate()
    assert set(site.rglob("*")) == installed  # nothing needs to write there


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_runs(name, tmp_path, launcher):
    example = ROOT / "examples" / name
    done = run([sys.executable if example.suffix == ".py" else "bash", example, *EXAMPLES[name]], tmp_path, launcher)
    assert done.stdout and all((tmp_path / "out" / product).stat().st_size for product in PRODUCTS.get(name, []))


def test_no_example_is_left_out():
    scripts = "".join((ROOT / "examples" / name).read_text(encoding="utf-8") for name in [*EXAMPLES, "pretend_logs.py"])
    run_small = re.findall(r'example\("(\w+)"', (ROOT / "tests/test_examples.py").read_text(encoding="utf-8"))
    assert all(path.name in scripts or path.stem in run_small for path in (ROOT / "examples").glob("*.*"))


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / link if link else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}#{anchor}"
