"""What is flown, what is ranked with what, and when published results stand."""

import dataclasses
import importlib.util
import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import mjquad
from mjquad import files
from mjquad.benchmark.evaluation import cells as cells_module
from mjquad.benchmark.evaluation.cells import Entry, baseline_cell, cells_of, entries_of, labelled
from mjquad.benchmark.evaluation.keys import task_digest
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.results import SEEDS, evaluate
from mjquad.benchmark.leaderboard.published import Published, compare
from mjquad.control.controller import load_controller
from mjquad.control.registry import baseline_names, load_baseline
from mjquad.sim.flight import Flight
from mjquad.sim.timing import time_law
from mjquad.tasks.catalogue import task_names
from mjquad.tasks.spec import Task

SHORT = {"duration": 1.0}
TASKS = ("hover", "attitude", "slung_load")
NAMES = ("pid", "swing_pid")


def _tool():
    spec = importlib.util.spec_from_file_location("publish", Path(__file__).parents[2] / "tools/publish_results.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture(scope="module")
def pool():
    with Pool(1) as pool:
        yield pool


@pytest.fixture(scope="module")
def root(tmp_path_factory, pool):
    """A project in which the tool has published two baselines on three short tasks."""
    root = tmp_path_factory.mktemp("project")
    (root / "docs").mkdir()
    (root / "README.md").write_text("above\n<!-- standings -->\nold\n<!-- /standings -->\nbelow\n")
    (root / "docs/leaderboard.md").write_text("<!-- results --><!-- /results -->")
    _tool().publish(root, NAMES, NAMES, [mjquad.load_task(name, SHORT) for name in TASKS], 3, pool)
    return root


def board(root, *own, **keys):
    keys = {"tasks": TASKS, "controllers": NAMES, "seeds": 3, "overrides": SHORT, "workers": 1} | keys
    return mjquad.leaderboard(own, published=Published(root / "baselines"), **keys)


def test_the_tool_rewrites_only_between_its_markers(root, pool):
    readme = (root / "README.md").read_text()
    assert readme.startswith("above\n<!-- standings -->\n") and readme.endswith("<!-- /standings -->\nbelow\n")
    assert "old" not in readme.split() and "| 1 | pid |" in readme
    assert "### slung_load" in (root / "docs/leaderboard.md").read_text()
    tasks = [mjquad.load_task(name, SHORT) for name in TASKS]
    _tool().publish(root, NAMES, ["pid"], tasks, 3, pool)
    assert (root / "README.md").read_text() == readme
    with pytest.raises(mjquad.InputError, match="first publish controllers=adrc"):
        _tool().publish(root, [*NAMES, "adrc"], [], tasks, 3, pool)


def test_published_results_are_those_of_run_and_outlive_other_edits(root, monkeypatch):
    monkeypatch.setattr(cells_module, "installation", lambda: "another release")
    found = board(root)
    assert found.document["episodes"] == {"published": 12, "stored": 0, "flown": 0}
    for results in found.results:
        flown = mjquad.run(results.cell.task, results.cell.label, seed=2)
        assert results.scores[2] == pytest.approx(flown.score, rel=1e-6)
        assert results.metrics["position_rmse"][2] == pytest.approx(flown.metrics["position_rmse"], rel=1e-4)


def test_published_results_never_stand_for_something_else(root):
    published = Published(root / "baselines")

    def found(seeds=3, gains=None, **overrides):
        task = mjquad.load_task("hover", SHORT | overrides)
        return published.get(baseline_cell("pid", load_controller("pid", task, gains)), seeds) is not None

    assert found() and found(seeds=2) and found(description="reworded")
    assert not found(seeds=4) and not found(gains="default")
    for change in ({"vehicle": "scout"}, {"vehicle.mass": 1.51}, {"wind.speed": 1}, {"reward.position": 1}):
        assert not found(**change)


def test_a_field_that_is_added_to_tasks_leaves_the_published_cells_be():
    class Later(Task):
        unused: float = 0.0

    task = mjquad.load_task("slung_pickup")
    assert task_digest(Later.parse(task.model_dump())) == task_digest(task)


def test_after_an_edit_to_the_source_a_cell_stands_only_if_it_flies_the_same(root, tmp_path):
    """In a copy of the package, a sign is flipped that only an attitude task meets."""
    shutil.copytree(Path(mjquad.__file__).parent, tmp_path / "mjquad", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("assets", "tasks", "baselines"):
        (tmp_path / name).symlink_to(files.DATA / name)
    steering = tmp_path / "mjquad/control/steering.py"
    old = "thrust = total_mass(nominal) * (acceleration.z + GRAVITY) / max"
    assert old in steering.read_text()
    steering.write_text(steering.read_text().replace(old, old.replace("(acceleration.z", "(-acceleration.z")))
    script = f"""
import mjquad, pathlib
from mjquad.benchmark.leaderboard.published import Published
keys = dict(tasks={TASKS}, controllers=["pid"], seeds=3, overrides={SHORT}, workers=1)
board = mjquad.leaderboard(published=Published(pathlib.Path({str(root / "baselines")!r})), **keys)
print([cell["task"] for cell in board.document["cells"] if cell["published"]])
"""
    done = subprocess.run([sys.executable, "-Bc", script], capture_output=True, text=True)
    assert done.stdout.strip() == "['hover', 'slung_load']", done.stderr


def test_a_class_takes_its_gains_after_an_at_sign(controller):
    Path("mine.toml").write_text("[gains]\nkp = 20.0")
    for file in ("mine.py", "me@home/mine.py"):
        mine = controller(file=file)
        keys = {"tasks": ["hover"], "controllers": [], "seeds": 1, "overrides": SHORT, "workers": 1}
        found = mjquad.leaderboard([mine, f"{mine}@mine.toml"], **keys)
        expected = [mjquad.run("hover", mine, gains=gains, overrides=SHORT).score for gains in (None, {"kp": 20})]
        assert [each.scores[0] for each in found.results] == expected


def test_other_weights_make_another_cell():
    task = mjquad.load_task("landing")
    shipped = load_controller("super_twisting_dnn", task)
    retrained = dataclasses.replace(shipped.weights, network=shipped.weights.network.copy())
    retrained.network[-1] += 0.5
    shipped.weights.write(Path("same.npz"))
    retrained.write(Path("other.npz"))
    same, other = (baseline_cell("", load_controller(shipped.name, task, f"{name}.npz")) for name in ("same", "other"))
    assert same.identity != other.identity and same.key != other.key
    assert same.declared.tuning["samples"] >= 48_000


def test_a_users_controller_is_ranked_only_on_shared_sets(root, controller):
    mine = controller("assert self.info.tracks != 'attitude', 'positions only'")
    document = board(root, mine).document
    assert document["episodes"] == {"published": 12, "stored": 0, "flown": 9}
    ranked = {each["name"]: {row["controller"] for row in each["rows"]} for each in document["rankings"]}
    assert next(iter(ranked)) == "all tasks" and ranked["all tasks"] == ranked["position"] == {"Mine", "pid"}
    assert ranked["slung load"] == {"Mine", "pid", "swing_pid"}
    row = next(row for row in document["rankings"][0]["rows"] if row["controller"] == "Mine")
    means = [cell["score"]["value"] for cell in document["cells"] if cell["controller"] == "Mine"]
    assert means[1] == 0 and row["score"]["value"] == pytest.approx(sum(means) / 3)
    assert row["crash_rate"] == pytest.approx(1 / 3)
    assert all(0 < each["step_time"] < 1 for each in document["controllers"])


@pytest.mark.parametrize("field", ["scores", "position_rmse"])
def test_recomputing_finds_a_wrong_cell(root, pool, tmp_path, field):
    cells, _ = cells_of("pid", Entry("pid"), [mjquad.load_task(name, SHORT) for name in TASKS], pool)
    flown = evaluate(cells, 3, pool, None)
    assert compare(flown, Published(root / "baselines"), pool)["matches"] is True
    document = json.loads((root / "baselines/pid/results.json").read_text())
    hover = document["cells"][0]
    (hover | hover["metrics"])[field][1] += 3.0
    (tmp_path / "pid").mkdir()
    (tmp_path / "pid/results.json").write_text(json.dumps(document))
    check = compare(flown, Published(tmp_path), pool)
    assert check["matches"] is False and [cell["task"] for cell in check["differing"]] == ["hover"]


def test_a_changed_vehicle_is_flown_and_loses_what_it_cannot_lift(command):
    keys = "leaderboard", "vehicle=crazyflie", "duration=0.2", "seeds=1", "workers=1"
    status, document = command(*keys, "controller=pid@default", "controllers=pid", "recompute=true")
    assert status == 0 and document["recomputed"]["matches"] is None
    assert "cannot lift" in document["left_out"]["slung_load"]
    assert {row["controller"] for row in document["rankings"][0]["rows"]} == {"pid", "pid@default"}
    status, message = command(*keys, "tasks=slung_load")
    assert status == 2 and "cannot lift" in message


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("controller=pdi", "Did you mean 'pid'"),
        ("controller=swing_pid tasks=hover", "needs a payload"),
        ("controller=swing_pid@absent.toml", "absent.toml"),
        ("controller=absent.py:Mine", "absent.py"),
        ("controller=pid,adrc gains=default", "NAME@FILE"),
        ("controllers=none", "no controllers"),
        ("seeds=10001", "10000"),
        ("wind.sped=3", "Did you mean 'speed'"),
    ],
)
def test_bad_input_is_named(command, words, cause):
    status, message = command("leaderboard", *words.split())
    assert status == 2 and cause in message


def test_labels_are_short_unless_they_would_clash():
    entries = entries_of(["a/mine.py:Mine", "b/mine.py:Mine", "PID", "pid", "ppo@runs/windy.npz", "x.py:X@x.toml"])
    assert list(labelled(entries)) == ["a/mine.py:Mine", "b/mine.py:Mine", "pid", "ppo@windy", "X@x"]


def test_timing_a_law_leaves_the_flight_as_it_is():
    flight = Flight(load_controller("adrc", mjquad.load_task("hover", SHORT)), seed=1)
    assert time_law(flight) >= 0
    assert flight.result().score == mjquad.run("hover", "adrc", seed=1, overrides=SHORT).score


def test_the_shipped_results_are_whole_and_a_sample_recomputes(pool):
    published = Published()
    if not any(published.path(name).exists() for name in baseline_names()):
        pytest.skip("no results are published yet")
    tasks, sample = [mjquad.load_task(name) for name in task_names()], []
    for name in baseline_names():
        cells, _ = cells_of(name, Entry(name), tasks, pool)
        assert len(cells) == sum(not load_baseline(name).refusal(task) for task in tasks)
        assert all(published.get(cell, SEEDS) for cell in cells), f"run tools/publish_results.py controllers={name}"
        if not cells:
            continue
        assert published.path(name).stat().st_size < 300_000
        quick = [cell for cell in cells if cell.task.duration <= 20] or cells
        sample.append(quick[zlib.crc32(name.encode()) % len(quick)])
    check = compare(evaluate(sample, 3, pool, None), published, pool)
    assert check["compared"] == len(sample) and check["differing"] == []
