"""A user's controller in the viewer: failing, being edited, and drawing random numbers."""

import json
from pathlib import Path

import numpy as np
import pytest

import mjquad
from mjquad.cli import main
from mjquad.viewer.charts import charts
from mjquad.viewer.labels import ALERT, label, wrap
from mjquad.viewer.session import Choice, Session
from mjquad.viewer.stage import Stage

SOURCE = """\
import random, sys, numpy as np, util
class Mine:
    action = "wrench"
    def __init__(self, info, lift=1.0):
        self.thrust, self.calls = lift * util.GRAVITY * info.vehicle.mass, 0
        {building}
    def __call__(self, observation):
        self.calls += 1
        if self.calls > 20:
            {flying}
        return [self.thrust, 0, 0, 0]
"""
MINE, SHORT = "mine.py:Mine", {"duration": 0.6}


def write(building="pass", flying="pass"):
    Path("mine.py").write_text(SOURCE.format(building=building, flying=flying))


def watch(*controllers, seed=0):
    player = Session(Choice("hover", controllers, seed), overrides=SHORT).start()
    player.seek(0.6, wait=True)
    return player


def restart(player):
    player.reset()
    player.seek(0.6, wait=True)


def assert_flew_as_run(track, controller, **keys):
    flown = mjquad.run("hover", controller, overrides=SHORT, **keys)
    np.testing.assert_array_equal(track.run.signals["position"], flown.signals["position"])
    assert track.outcome(60) == f"ok, score {flown.score:.0f}" and not track.reason(60)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("util.py").write_text("GRAVITY = 9.81\n")
    write()


@pytest.mark.parametrize(
    ("fault", "step", "reason"),
    [
        ({"flying": "1 / 0"}, 20, "line 10, in __call__: ZeroDivisionError: division by zero"),
        ({"flying": "sys.exit(3)"}, 20, "line 10, in __call__: SystemExit: 3"),
        ({"flying": r"raise OSError('%s\0\ud800' * 999)"}, 20, "line 10, in __call__: OSError: %s  %s"),
        ({"flying": "return [np.nan] * 4"}, 20, "line 7, in __call__: the output of Mine"),
        ({"flying": "return"}, 20, "line 7, in __call__: the output of Mine"),
        ({"building": "info.mass"}, 0, "line 6, in __init__: AttributeError: 'Info' object has no attribute 'mass'"),
        ({"building": "sys.exit()"}, 0, "line 6, in __init__: SystemExit"),
    ],
)
def test_a_failing_flight_stops_alone_and_says_where(fault, step, reason):
    write(**fault)
    player = watch(MINE, "pid")
    mine, pid = player.tracks
    assert (player.step, mine.head, mine.outcome(60)) == (60, step, "failed, score 0")
    assert mine.reason(step).startswith(f"mine.py, {reason}") and len(mine.reason(step)) < 700
    assert not mine.reason(step - 1)
    assert_flew_as_run(pid, "pid")
    assert Stage(player).followed == 1 and charts(player)[0].lines[0][-1, 0] == step / 100


def test_ctrl_c_in_a_controller_still_stops_the_viewer():
    write(flying="raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        watch(MINE)


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("mine.py", "x = 1\nclass Mine(:\n", "mine.py, line 2: invalid syntax"),
        ("mine.py", "x = 1\nimport absent\n", "mine.py, line 2, in <module>: ModuleNotFoundError"),
        ("mine.py", "raise SystemExit\n", "mine.py, line 1, in <module>: SystemExit"),
        ("mine.py", "", "unknown class 'Mine'"),
        ("util.py", "x = 1\nGRAVITY = (\n", "(util.py, line 2)"),
    ],
)
def test_a_bad_edit_fails_that_flight_until_it_is_mended(file, text, reason):
    session, good = Session(Choice("hover", (MINE, "pid")), overrides=SHORT), Path(file).read_text()
    player = session.start()
    Path(file).write_text(text)
    restart(player)
    assert reason in player.tracks[0].reason(0) and player.tracks[0].head == 0
    assert_flew_as_run(player.tracks[1], "pid")
    for choice in (Choice("hover", (MINE, "pid"), seed=1), Choice("slung_load", (MINE, "pid"))):
        assert reason in session.open(choice).tracks[0].reason(0)
    with pytest.raises(mjquad.InputError) as refusal:  # on the command line
        session.start()
    assert reason in str(refusal.value)
    Path(file).write_text(good)
    restart(player)
    assert_flew_as_run(player.tracks[0], MINE)


def test_restart_loads_the_edited_file_its_neighbours_and_its_gains():
    Path("gains.toml").write_text("[gains]\nlift = 1.1\n")
    player = watch(f"{MINE}@gains.toml")
    heights = [player.tracks[0].run.signals["position"][-1, 2]]
    for edit in (
        lambda: write(building="self.thrust *= 1.1"),
        lambda: Path("util.py").write_text("GRAVITY = 11.0\n"),
        lambda: Path("gains.toml").write_text("[gains]\nlift = 1.2\n"),
    ):
        edit()
        restart(player)
        assert_flew_as_run(player.tracks[0], MINE, gains="gains.toml")
        heights.append(player.tracks[0].run.signals["position"][-1, 2])
    assert (np.diff(heights) > 0.05).all()


def test_a_push_before_a_failure_flies_the_same_code_to_it_again():
    write(flying="1 / 0")
    player = watch(MINE, "pid")
    write()
    player.seek(0.1)
    player.hold("quadrotor", np.array([0.1, 0.0, 0.0]))
    player.tick(0.02)
    assert not player.tracks[0].done
    while not player.ended:
        player.tick(0.1)
    assert (player.tracks[0].head, player.tracks[0].outcome(60)) == (20, "failed, score 0 (pushed)")


@pytest.mark.parametrize("draw", ["random.random()", "np.random.rand()", "float(torch.rand(1))"])
def test_random_controllers_fly_as_in_run_through_seeks_rewinds_and_restarts(draw):
    Path("mine.py").write_text(
        SOURCE.format(building=f"self.thrust += {draw}", flying=f"return [self.thrust + {draw}, 0, 0, 0]")
        + "import torch\n" * ("torch" in draw)
        + "class Twin(Mine): pass\n"
    )
    seed = 2**62 - 1
    player = watch(MINE, "mine.py:Twin", seed=seed)
    for track in player.tracks:
        assert_flew_as_run(track, MINE, seed=seed)
    flown = player.tracks[0].run.signals["position"].copy()
    player.seek(0.3)
    player.hold("quadrotor", np.zeros(3))  # a push flies the past again
    while not player.ended:
        player.tick(0.03)
    for track in player.tracks:
        assert track.pushed
        np.testing.assert_array_equal(track.run.signals["position"], flown)
    restart(player)
    assert_flew_as_run(player.tracks[1], MINE, seed=seed)


def test_controllers_of_one_name_are_named_apart():
    Path("other.py").write_text(Path("mine.py").read_text())
    Path("soft.toml").write_text("[gains]\nlift = 0.9\n")
    assert watch(MINE, "other.py:Mine", f"{MINE}@soft.toml").names == [MINE, "other.py:Mine", "Mine@soft"]


@pytest.mark.parametrize("fault", [{"flying": "1 / 0"}, {"building": "1 / 0"}])
def test_a_video_shows_the_error_and_the_command_reports_it(fault, capsys):
    from PIL import Image

    write(**fault)
    words = ["task=hover", f"controller={MINE}", "seek=0.5", "size=320,180", "video=a.gif", "json=true"]
    assert main(["viewer", *words]) == 0
    (flight,) = json.loads(capsys.readouterr().out)["flights"]
    assert flight["status"] == "failed" and "ZeroDivisionError" in flight["reason"]
    with Image.open("a.gif") as gif:
        frame = np.array(gif.convert("RGB"), int)
    text = np.array(label(flight["reason"], ALERT, 9, (302, 100)), int)
    height, width, _ = text.shape
    assert min(abs(frame[y : y + height, 9 : 9 + width] - text).mean() for y in range(60)) < 4


def test_long_text_wraps_between_words_and_keeps_to_its_room():
    assert wrap("should be four numbers", 12, len) == ["should be", "four numbers"]
    picture = label("W" * 600, ALERT, 12, (200, 60))
    assert 150 < picture.width <= 200 and 45 < picture.height <= 60
