"""Hooks, ranges and drawn references in the viewer, and closing a controller."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import mjquad
from mjquad.cli import main
from mjquad.errors import InputError
from mjquad.viewer import marks
from mjquad.viewer.replay import replay
from mjquad.viewer.session import Choice, Session
from mjquad.viewer.stage import Stage

HOOKS = """\
import itertools, numpy as np
open("imported", "w").close()
calls = itertools.count()
def growing(state): return [0.01 * next(calls), 0, 0]
def line(times, rng): return np.outer(times, [rng.uniform(0.5, 1), 0, 0]) + [0, 0, 2]
def cost(state): return -0.25
def late(state): return [0, 0, 1 / (0 if state["time"] > 0.095 else 1)]
def broken(*arguments): raise KeyError("gone")
def short(*arguments): return [1, 2]
"""
CLOSING = """\
class Mine:
    def __init__(self, info): print("built")
    def __call__(self, observation): return [0] * 4
    def close(self): print("closed")
"""
DRAWN = {"vehicle.rotors.arm": [0.2, 0.3], "wind.speed": [0, 3], "reference.kind": "random_smooth"}
HOOKED = {"hooks.force": "hooks.py:growing", "hooks.reference": "hooks.py:line", "hooks.reward": "hooks.py:cost"}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hooks.py").write_text(HOOKS)
    Path("mine.py").write_text(CLOSING)


def session_of(changes, *controllers):
    return Session(Choice("hover", controllers or ("pid",)), overrides={"duration": 0.5} | changes)


def ended(player):
    player.seek(0.5, wait=True)
    return player


def reference_of(stage):
    path = [mark for mark in stage.marks() if mark.colour == marks.REFERENCE]
    return np.array([path[0].start, path[-1].end])


@pytest.mark.parametrize("changes", [DRAWN | {"duration": 3}, HOOKED])
def test_each_seed_shows_what_run_flies_live_after_a_reset_and_saved(changes):
    session = session_of(changes, "pid", "geometric")
    for seed in (0, 1):
        player = ended(session.open(dataclasses.replace(session.choice, seed=seed)))
        player.reset()
        player.seek(3.0, wait=True)
        for track in player.tracks:
            flown = mjquad.run("hover", track.name, seed, overrides={"duration": 0.5} | changes)
            np.testing.assert_array_equal(track.run.signals["position"], flown.signals["position"])
            assert track.outcome(300) == f"ok, score {flown.score:.0f}"
        flown.save("run.npz")
        Path("imported").unlink(missing_ok=True)
        for stage in (Stage(player), Stage(replay([Path("run.npz")]))):
            assert reference_of(stage) == pytest.approx(flown.signals["target_position"][[0, -1]], abs=0.01)
            assert np.hypot(*stage.model.geom("disc10").pos[:2]) == pytest.approx(flown.task.vehicle.rotors.arm)
        assert not Path("imported").exists()


def test_a_push_acts_on_a_drawn_vehicle_with_a_force_hook():
    ends = []
    for pull in (0.0, 0.5):
        player = session_of(DRAWN | {"hooks.force": "hooks.py:growing"}).start()
        player.hold("quadrotor", np.array([0.0, pull, 0.0]))
        while not player.ended:
            player.tick(0.1)
        ends.append(player.tracks[0].run.signals["position"][-1, 1])
    assert ends[1] > ends[0] + 0.1


@pytest.mark.parametrize("controller", ["pid", "mine.py:Mine"])
@pytest.mark.parametrize(
    ("key", "name", "step", "reason"),
    [
        ("force", "late", 10, "hooks.py, line 7, in late: ZeroDivisionError"),
        ("force", "short", 0, "hooks.force = hooks.py:short returned shape (2,)"),
        ("reference", "broken", 0, "hooks.py, line 8, in broken: KeyError"),
        ("observe", "broken", 0, "hooks.py, line 8, in broken: KeyError"),
    ],
)
def test_a_failing_hook_is_a_failed_flight(controller, key, name, step, reason):
    player = ended(session_of({f"hooks.{key}": f"hooks.py:{name}"}, controller).start())
    [track] = player.tracks
    assert (track.head, track.outcome(step)) == (step, "failed, score 0") and track.reason(step).startswith(reason)
    Stage(player).marks()


def test_a_restart_takes_up_an_edit_to_a_hook():
    session = session_of({"hooks.reference": "hooks.py:line"})
    stage = Stage(player := session.start())
    assert reference_of(stage)[0, 2] == 2
    Path("hooks.py").write_text("import absent")
    with pytest.raises(InputError, match="line 1, in <module>: ModuleNotFoundError"):
        session.open(session.choice)
    player.reset()
    assert "ModuleNotFoundError" in player.tracks[0].reason(0)
    Path("hooks.py").write_text(HOOKS.replace("[0, 0, 2]", "[0, 0, 3]"))
    player.reset()
    assert ended(player).tracks[0].status == "ok" and reference_of(stage)[0, 2] == 3


def test_a_saved_run_that_an_error_ended_shows_as_failed():
    with pytest.raises(KeyError) as raised:
        mjquad.run("hover", "pid", overrides={"hooks.force": "hooks.py:broken"})
    raised.value.run.save("run.npz")
    [track] = replay([Path("run.npz")]).tracks
    assert track.outcome(0) == "failed, score 0" and "KeyError" in track.reason(0)


def test_a_controller_is_closed_once_and_before_the_next_is_built(capsys):
    session = session_of({}, "mine.py:Mine")
    session.start().reset()
    with pytest.raises(InputError):
        session.open(Choice("hover", ("swing_pid",)))
    assert capsys.readouterr().out.split() == ["built", "closed", "built"]
    ended(session.open(Choice("hover", ("mine.py:Mine",), seed=1)))
    session.close()
    assert capsys.readouterr().out.split() == ["closed", "built", "closed"]


def test_the_command_closes_an_unfinished_flight_and_reports_a_failure_to(capsys):
    Path("mine.py").write_text(CLOSING.replace('print("closed")', 'raise OSError("stuck")'))
    assert main(["viewer", "task=hover", "controller=mine.py:Mine", "until=0.04", "size=320,180", "video=a.gif"]) == 0
    assert "in close: OSError: stuck" in capsys.readouterr().out
