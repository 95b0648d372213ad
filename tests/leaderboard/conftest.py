import json
import textwrap

import pytest

from mjquad.benchmark.evaluation import store
from mjquad.cli import main

LIFTER = """
class Mine:
    action = "wrench"
    gain_ranges = {{"kp": (1.0, 30.0)}}

    def __init__(self, info, kp=6.0):
        self.info, self.kp, self.steps = info, kp, 0

    def __call__(self, seen):
        self.steps += 1
        extra = 0.0
{body}
        climb = self.kp * (seen["target_position"][2] - seen["position"][2]) - 4.0 * seen["velocity"][2]
        return [self.info.vehicle.mass * (9.81 + climb + extra), 0.0, 0.0, 0.0]
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Keeps the default store out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(store, "cache_root", lambda: tmp_path / "cache")


@pytest.fixture
def controller(tmp_path):
    """Writes a controller that holds its height, with `body` run at each step. Returns file.py:Class."""

    def write(body="pass", head="", file="mine.py"):
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(head + LIFTER.format(body=textwrap.indent(textwrap.dedent(body), " " * 8)))
        return f"{path}:Mine"

    return write


@pytest.fixture
def command(capsys):
    """Runs a command line with json=true. Returns its exit status, and its document or its message."""

    def run(*words):
        status = main([*words, "json=true"])
        printed = capsys.readouterr()
        return status, printed.err if status == 2 else json.loads(printed.out)

    return run
