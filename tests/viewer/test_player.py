"""The player, against `mjquad.run` and against statics."""

from pathlib import Path

import numpy as np
import pytest

import mjquad
from mjquad.model.vehicle import GRAVITY
from mjquad.viewer.charts import charts
from mjquad.viewer.replay import replay
from mjquad.viewer.session import Choice, Session


def opened(task="slung_load", controllers=("pid",), seed=0, engine="mujoco", **overrides):
    session = Session(Choice(task, controllers, seed), engine, overrides=overrides)
    return session.start()


def play(player, seconds, frame=0.02):
    """Until the flight has gone on by `seconds`, however busy the machine is."""
    goal = player.time + seconds
    while player.time < goal - 1e-9 and not player.ended:
        player.tick(frame)


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr("mjquad.viewer.player._FLYING_BUDGET", 1e6)


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_what_is_watched_is_what_run_flies(engine):
    player = opened(controllers=("pid", "swing_pid"), seed=3, engine=engine, duration=3)
    play(player, 1.0, frame=1 / 60)
    player.seek(0.2)
    play(player, 5.0, frame=0.037)
    for name, track in zip(player.names, player.tracks, strict=True):
        flown = mjquad.run("slung_load", name, seed=3, engine=engine, overrides={"duration": 3})
        np.testing.assert_array_equal(track.run.signals["payload_position"], flown.signals["payload_position"])
        assert track.outcome(player.step) == f"ok, score {flown.score:.0f}"
    assert player.pushable == (engine == "mujoco")


@pytest.mark.parametrize("speed", [0.1, 1.0, 4.0])
def test_time_keeps_pace_with_the_clock(speed):
    player = opened()
    player.speed = speed
    for _ in range(120):
        player.tick(1 / 60)
    assert player.time == pytest.approx(2 * speed)


def test_a_stall_skips_little_and_a_pause_nothing():
    player = opened()
    player.tick(30.0)
    assert player.time == 0.5
    player.toggle()
    player.tick(0.1)
    assert player.time == 0.5


def test_a_slow_controller_slows_the_flight_and_a_seek_goes_on_over_frames(monkeypatch):
    monkeypatch.setattr("mjquad.viewer.player._FLYING_BUDGET", -1.0)
    player = opened()
    player.paused = True
    player.seek(0.1)
    steps = []
    for _ in range(7):
        player.tick(0.02)
        steps.append(player.step)
    assert steps == [2, 4, 6, 8, 10, 10, 10]


def test_seeking_ahead_does_not_gather_the_signals_at_each_stride(monkeypatch):
    player = opened()
    monkeypatch.setattr("mjquad.sim.flight.Flight.result", None)  # it would make a long seek quadratic
    player.seek(20.0, wait=True)
    assert player.time == 20.0


def test_the_last_frame_stays_until_play_is_pressed():
    player = opened(duration=1)
    for _ in range(100):
        player.tick(0.1)
    assert (player.time, player.ended) == (1.0, True)
    player.toggle()
    assert (player.time, player.paused) == (0.0, False)


def test_a_push_holds_the_load_out_at_the_static_angle_and_reset_forgets_it():
    player = opened(controllers=("swing_pid",), randomize=False, **{"reference.times": [], "reference.points": []})
    player.hold("payload", np.array([0.2, 0.0, 0.0]))
    assert player.push.force[0] == pytest.approx(0.2 * 0.1 * GRAVITY)
    play(player, 30.0, frame=0.5)
    track = player.tracks[0]
    assert track.run.signals["swing"][-1] == pytest.approx([np.arctan(0.2), 0.0], abs=2e-3)
    player.push = None
    player.reset()
    play(player, 2.0)
    assert not track.pushed and abs(track.run.signals["swing"]).max() < 1e-6


def test_a_push_after_seeking_back_keeps_the_past_and_changes_the_future():
    player = opened(duration=2)
    player.hold("quadrotor", np.array([0.1, 0.0, 0.0]))
    play(player, 0.5)
    player.push = None
    play(player, 2.0)
    before = player.tracks[0].run.signals["position"].copy()
    player.seek(1.0)
    player.hold("quadrotor", np.array([0.0, 0.3, 0.0]))
    play(player, 2.0)
    after = player.tracks[0].run.signals["position"]
    np.testing.assert_array_equal(after[:101], before[:101])
    assert after[-1, 1] > before[-1, 1] + 0.02
    assert player.tracks[0].outcome(player.step).endswith("(pushed)")


def test_a_crashed_flight_stays_while_the_other_goes_on(tmp_path):
    (tmp_path / "idle.py").write_text(
        "class Idle:\n    def __init__(self, info): pass\n    def __call__(self, _): return [-1] * 4\n"
    )
    player = opened("hover", (f"{tmp_path}/idle.py:Idle", "pid"), duration=3)
    play(player, 2.0)
    assert [track.outcome(player.step)[:7] for track in player.tracks] == ["crashed", ""]
    assert player.tracks[0].reason(player.step) == mjquad.run("hover", f"{tmp_path}/idle.py:Idle").reason != ""
    assert player.row(player.tracks[0]) < player.row(player.tracks[1]) == 200


def test_a_replay_seeks_both_ways_and_its_plots_keep_every_peak(tmp_path):
    flown = mjquad.run("slung_pickup", "pid")
    flown.save(tmp_path / "run.npz")
    player = replay([tmp_path])
    player.seek(1e9)
    tension = charts(player)[-1].lines[0]
    assert len(tension) < 500 and tension[:, 1].max() == flown.metrics["peak_tension"]
    player.seek(4.0)
    assert charts(player)[0].lines[0][-1].tolist() == [4.0, flown.trace.distance[400]]
    assert not player.pushable


def test_runs_of_different_scenes_are_not_shown_together(tmp_path):
    for task in ("hover", "slung_load"):
        mjquad.run(task, "pid", overrides={"duration": 0.1}).save(tmp_path / f"{task}.npz")
    with pytest.raises(mjquad.InputError, match="differ in their vehicle"):
        replay([tmp_path / "hover.npz", tmp_path / "slung_load.npz"])


@pytest.mark.parametrize(
    ("second", "title", "names"),
    [
        ({"controller": "lqr"}, "hover, seed 0", ["pid", "lqr"]),
        ({"overrides": {"duration": 0.2, "name": "calm"}}, "hover, calm, seed 0", ["pid, hover", "pid, calm"]),
        ({"seed": 3_000_000_000}, "hover", ["pid, seed 0", "pid, seed 3000000000"]),
        ({"engine": "kane"}, "hover, seed 0", ["pid, mujoco", "pid, kane"]),
        ({}, "hover, seed 0", ["pid (a.npz)", "pid (b.npz)"]),
        ({"controller": "lqr", "overrides": {"duration": 0.2}}, "hover, seed 0", ["pid (a.npz)", "lqr (b.npz)"]),
    ],
)
def test_replayed_runs_are_named_by_what_differs(second, title, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = {"task": "hover", "controller": "pid", "overrides": {"duration": 0.1}}
    mjquad.run(**first).save("a.npz")
    (run := mjquad.run(**first | second)).save("b.npz")
    player = replay([Path("a.npz"), Path("b.npz")])
    assert (player.title, player.names, player.task.duration) == (title, names, run.task.duration)


def test_switching_keeps_what_still_applies():
    session = Session(Choice("slung_load", ("pid", "swing_pid")), overrides={"payload.mass": 0.3})
    assert session.open(Choice("hover", ("pid", "swing_pid"))).names == ["pid"]
    with pytest.raises(mjquad.InputError, match="cannot fly hover"):
        session.open(Choice("hover", ("swing_pid",)))
    assert session.choice == Choice("hover", ("pid",))
    assert session.open(Choice("slung_load", ("pid",))).task.payload.mass == 0.3
