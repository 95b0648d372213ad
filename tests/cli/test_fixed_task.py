"""`export` and `validate` on a task with ranges and hooks."""

import json

import mujoco
import pytest

from mjquad.cli import main

WORDS = "vehicle.mass=[1.0,1.2]", "wind.speed=[0,1]", "hooks.force=hooks.py:broken", "hooks.reference=hooks.py:broken"


@pytest.fixture(autouse=True)
def _hooks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hooks.py").write_text("def broken(*arguments): 1 / 0")


def test_export_takes_the_middles_and_says_so(capsys):
    assert main(["export", "task=hover", *WORDS]) == 0
    printed = capsys.readouterr().out
    assert "middle: vehicle.mass=1.1 wind.speed=0.5" in printed and "left out: hooks.force, hooks.reference" in printed
    assert mujoco.MjModel.from_xml_path("hover.plain.xml").body("quadrotor").mass == pytest.approx(1.1)


def test_validate_flies_the_middles_without_the_hooks(capsys):
    assert main(["validate", "task=hover", "duration=2", *WORDS, "json=true"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["middles"] == {"vehicle.mass": 1.1, "wind.speed": 0.5}
    assert document["hooks_left_out"] == ["hooks.force", "hooks.reference"]
