"""Results are never lost or stale, whatever the controller does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import mjquad
from mjquad.benchmark.evaluation.sources import bundle_of


def board(*own, **keys):
    keys = {"tasks": ["hover"], "controllers": [], "seeds": 2, "overrides": {"duration": 0.3}, "workers": 1} | keys
    return mjquad.leaderboard(own, **keys)


def test_a_finished_run_is_flown_afresh_and_a_baseline_is_not(controller, monkeypatch):
    mine = controller("extra = float(os.environ['LIFT'])", "import os\n")

    def flown(lift):
        monkeypatch.setenv("LIFT", lift)
        found = board(mine, controllers=["pid"], out="out")
        return found.document["episodes"], found.results[0].scores[0]

    first, second = flown("0"), flown("1")
    assert first[0] == {"published": 0, "stored": 0, "flown": 4} and second[1] != first[1]
    assert second[0] == {"published": 0, "stored": 2, "flown": 2} and flown("1") == second
    assert board(controllers=["pid"], out="out", recompute=True).document["episodes"]["flown"] == 2


@pytest.mark.parametrize(("lift", "stored"), [("0", 4), ("1", 0)])
def test_an_unfinished_run_resumes_only_if_its_episodes_fly_the_same(controller, monkeypatch, lift, stored):
    """The controller changes on the second task alone."""
    mine = controller("extra = float(os.environ['LIFT']) * (self.info.payload is not None)", "import os\n")
    keys = {"tasks": ["hover", "slung_load"], "seeds": 3}

    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    monkeypatch.setenv("LIFT", "0")
    with pytest.raises(KeyboardInterrupt):
        board(mine, progress=interrupt, **keys)
    monkeypatch.setenv("LIFT", lift)
    resumed, fresh = board(mine, **keys), board(mine, **keys)
    assert [each.document["episodes"]["stored"] for each in (resumed, fresh)] == [stored, 0]
    assert [each.scores.tolist() for each in resumed.results] == [each.scores.tolist() for each in fresh.results]


@pytest.mark.skipif(sys.platform != "linux", reason="it relies on Linux's signal for a closed pipe")
def test_no_worker_outlives_a_terminated_run(controller):
    psutil = pytest.importorskip("psutil")
    body = """
        child = subprocess.Popen(["sleep", "600"])
        pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid}")
        os.rename("draft", "pids")
        sum(itertools.repeat(1))
    """
    mine = controller(body, "import itertools, os, pathlib, subprocess\n")
    words = f"leaderboard controller={mine} controllers=none tasks=hover seeds=1 workers=1 timeout=600 out=out"
    process = subprocess.Popen([sys.executable, "-m", "mjquad", *words.split()])
    while not Path("pids").exists() and process.poll() is None:
        time.sleep(0.02)
    workers = [psutil.Process(int(pid)) for pid in Path("pids").read_text().split()]
    process.terminate()
    process.wait()

    def alive():
        return [each for each in psutil.wait_procs(workers, 0.1)[1] if each.status() != psutil.STATUS_ZOMBIE]

    survived = all(alive() for _ in range(200))
    for each in alive():
        each.kill()
    assert not survived


def test_a_bundle_holds_what_the_file_names(controller):
    Path("parts").mkdir()
    Path("parts/law.py").write_text("from . import tables\n")
    for name in ("parts/tables.py", "weights.npz", "unrelated.py"):
        Path(name).write_text("")
    controller(head="import numpy\nfrom parts.law import tables\nFILES = 'weights.npz', 'options.json'\n")
    bundle = bundle_of(Path("mine.py").resolve(), "Mine")
    assert set(bundle.contents) == {"mine.py", "parts/law.py", "parts/tables.py", "weights.npz"}


def test_two_controllers_keep_their_own_helpers(controller):
    both = [controller("extra = LIFT", "from helper import LIFT\n", f"{name}/mine.py") for name in "ab"]
    Path("a/helper.py").write_text("LIFT = 0.0")
    Path("b/helper.py").write_text("LIFT = 2.0")
    expected = [mjquad.run("hover", controller(f"extra = {lift}"), overrides={"duration": 0.3}) for lift in (0, 2)]
    assert [each.scores[0] for each in board(*both).results] == [run.score for run in expected]


def test_each_kind_of_failure_ends_only_its_episode(controller, tmp_path):
    seeds = range(6)
    starts = [mjquad.run("hover", seed=seed, overrides={"duration": 0.01}).signals["position"][0, 0] for seed in seeds]
    body = f"""
        seed = {list(map(float, starts))}.index(seen["position"][0]) if self.steps == 1 else None
        if seed == 0: raise KeyError("no such thing")
        if seed == 1: extra = float("nan")
        if seed == 2: sum(itertools.repeat(1))
        if seed == 3: os._exit(7)
        if seed == 4: sys.exit()
    """
    found = board(controller(body, "import itertools, os, sys\n"), seeds=6, timeout=1.0)
    [results], [cell] = found.results, found.document["cells"]
    assert results.statuses.tolist() == ["error", "error", "timeout", "killed", "error", "ok"]
    assert results.scores[:5].tolist() == [0] * 5 and results.scores[5] > 0 and cell["crash_rate"] == 5 / 6
    causes = [failure["cause"] for failure in cell["failures"]]
    for cause, part in zip(causes, ("KeyError", "finite", "timeout=1", "status 7", "SystemExit"), strict=True):
        assert part in cause
    for seed in (0, 2):
        [kept] = tmp_path.glob(f"cache/store/*/{seed}.json")
        assert "mine.py" in json.loads(kept.read_text())["episode"]["traceback"]


def test_a_killed_run_resumes_and_a_damaged_file_is_flown_again(controller, tmp_path):
    mine = controller("time.sleep(float(os.environ.get('PAUSE', 0)))", "import os, time\n")
    words = f"leaderboard controller={mine} controllers=none tasks=hover duration=0.3 seeds=60 workers=1 out=out"
    process = subprocess.Popen([sys.executable, "-m", "mjquad", *words.split()], env=os.environ | {"PAUSE": "0.005"})
    while len(list(tmp_path.glob("out/store/*/[0-9]*.json"))) < 3 and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    process.wait()
    stored = sorted(tmp_path.glob("out/store/*/[0-9]*.json"))
    stored[0].write_text('{"format": 1, "epi')
    found = board(mine, seeds=60, out="out")
    assert found.document["episodes"] == {"published": 0, "stored": len(stored) - 1, "flown": 61 - len(stored)}
    assert 3 <= len(stored) < 60
    assert found.results[0].scores[0] == mjquad.run("hover", mine, overrides={"duration": 0.3}).score


def test_a_script_needs_no_main_guard_no_display_and_no_gl(controller):
    """Its class is given as an object. The import hook stands for a machine with no GL, in the workers too."""
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text("import sys\nsys.modules.update(OpenGL=None, glfw=None)\n")
    controller(file="script.py")
    with Path("script.py").open("a") as script:
        script.write(
            "import mjquad\nshort = {'duration': 0.3}\n"
            "found = mjquad.leaderboard(Mine, tasks=['hover'], controllers=['pid'], seeds=1, overrides=short,"
            " workers=1, out='out')\n"
            "print(found.results[0].scores[0] == mjquad.run('hover', Mine, overrides=short).score)\n"
        )
    environment = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path("hook").resolve()), *sys.path])
    done = subprocess.run([sys.executable, "-W", "error", "script.py"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr
    assert [line for line in done.stderr.splitlines() if "compiling" not in line and "font cache" not in line] == []
    with pytest.raises(mjquad.InputError, match="__main__"):
        board("script.py:Mine")
