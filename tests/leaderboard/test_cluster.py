"""One worker, two, and a real Dask cluster on loopback give the same results."""

import contextlib
import shutil
import threading
import time
from pathlib import Path

import pytest

import mjquad
from mjquad.benchmark.evaluation.cells import Entry, cells_of
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.results import evaluate

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
LOOPBACK = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": None, "host": "127.0.0.1"}


def listening():
    """The addresses on which this process and its children listen."""
    found = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            found |= {each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
    return found


@pytest.fixture(scope="module")
def cluster():
    """Dask opens an HTTP port for each worker and for the scheduler even with no dashboard, so each is on loopback."""
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, silence_logs=50, **LOOPBACK
    ) as cluster:
        yield cluster


def test_results_survive_a_killed_worker_and_the_files_are_shipped(cluster, controller):
    mine = controller("extra = LIFT + numpy.random.normal()", "import numpy\nfrom helper import LIFT\n", "own/mine.py")
    Path("own/helper.py").write_text("LIFT = 0.5")
    tasks = [mjquad.load_task(name, {"duration": 1.0}) for name in ("hover", "slung_load")]

    def fly(pool, progress=lambda done, total: None):
        flown = evaluate(cells, 10, pool, None, progress)
        return [(each.scores.tolist(), each.metrics["position_rmse"].tolist(), each.path) for each in flown]

    with Pool(1) as pool:
        cells = [cell for name in (mine, "pid") for cell in cells_of(name, Entry(name), tasks, pool)[0]]
        alone = fly(pool)
    ports = listening()
    assert {port.ip for port in ports} == {"127.0.0.1"}
    with Pool(2) as pool:
        assert fly(pool) == alone
        assert listening() <= ports
    shutil.rmtree("own")
    before = set(cluster.scheduler.workers)

    def kill_one(done, total):
        if done == 3:
            cluster.workers[0].process.process._process.kill()

    with Pool(cluster=cluster.scheduler_address) as pool:
        assert fly(pool, kill_one) == alone
    assert before - set(cluster.scheduler.workers)


def test_tuning_gives_the_same_gains_anywhere(cluster, controller, command):
    words = "tune", f"controller={controller()}", "duration=0.5", "episodes=26"
    _, here = command(*words, "workers=1", "out=here.toml")
    _, there = command(*words, f"cluster={cluster.scheduler_address}", "out=there.toml")
    assert here["gains"] == there["gains"] != {"kp": 6.0}
    assert Path("here.toml").read_text() == Path("there.toml").read_text()


def test_an_episode_whose_dask_workers_die_is_flown_again_and_an_empty_cluster_is_named(controller, capfd):
    """The controller ends its own Dask worker once, and the scheduler allows no failure."""
    body = """
        if not os.path.exists("ended"):
            open("ended", "w").close()
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)
    """
    mine, short = controller(body, "import os, signal, time\n"), {"duration": 0.1}
    options = {"dashboard": False, "allowed_failures": 0}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, scheduler_kwargs=options, silence_logs=50, **LOOPBACK
    ) as cluster:

        def join_late():
            while "has no workers" not in capfd.readouterr().err:
                time.sleep(0.1)
            cluster.scale(1)

        threading.Thread(target=join_late, daemon=True).start()
        keys = {"tasks": ["hover"], "controllers": [], "seeds": 2, "overrides": short}
        [results] = mjquad.leaderboard(mine, cluster=cluster.scheduler_address, **keys).results
    assert Path("ended").exists() and results.statuses.tolist() == ["ok", "ok"]


def test_hooks_and_ranges_fly_as_they_do_here_and_need_no_file(cluster, controller):
    Path("own").mkdir()
    Path("own/helper.py").write_text("LIFT = 0.5")
    Path("own/hooks.py").write_text("from helper import LIFT\ndef lift(state): return [0, 0, LIFT]")
    hooks = {"hooks.force": "own/hooks.py:lift", "hooks.reward": lambda state: -state["position"][..., 2]}
    ranges = {"vehicle.mass": [1.0, 1.2], "wind.speed": [0, 4], "reference.kind": "random_smooth"}
    task, names = mjquad.load_task("hover", {"duration": 0.5} | hooks | ranges), [controller(), "pid"]
    here = [[mjquad.run(task, name, seed).score for seed in range(3)] for name in names]
    shutil.rmtree("own")
    board = mjquad.leaderboard(tasks=[task], controllers=names, seeds=3, cluster=cluster.scheduler_address)
    assert [each.scores.tolist() for each in board.results] == here and max(here[0]) < -1000
