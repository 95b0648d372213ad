"""numba's own cache would miss an edit to a function that is called from another file."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mjquad
from mjquad import files
from mjquad.compiled.cache import cache_root

SCRIPT = """
from mjquad.model.mixer import Mixer
from mjquad.model.vehicle import load_vehicle
print(Mixer(load_vehicle("carrier"))([1000, 0, 0, 0]).round(6).max())
"""


def test_an_edit_in_another_file_is_compiled_and_an_unchanged_tree_is_not(tmp_path):
    shutil.copytree(Path(mjquad.__file__).parent, tmp_path / "mjquad", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(files.DATA / "assets", tmp_path / "assets")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "MJQUAD_CACHE": str(tmp_path / "cache")}

    def run():
        done = subprocess.run(
            [sys.executable, "-Bc", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout.strip(), "compiling" in done.stderr

    assert run() == ("1.0", True)
    assert run() == ("1.0", False)
    maths = tmp_path / "mjquad/compiled/maths.py"
    maths.write_text(
        maths.read_text().replace(
            "kind, value, low), high)", "kind, value, low), builder.fmul(high, constant(high, 0.75)))"
        )
    )
    assert run() == ("0.5", True)  # the thrust is clipped to 0.75 of the most, which is a command of 0.5


def flown(cache, script=SCRIPT, **settings):
    environment = os.environ | {"MJQUAD_CACHE": str(cache)} | settings
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "Error" not in done.stderr, done.stderr
    return done.stdout.strip(), "compiling" in done.stderr


def test_a_damaged_entry_is_compiled_again(tmp_path):
    assert flown(tmp_path) == ("1.0", True)
    [entry] = tmp_path.rglob("*.bin")
    whole = entry.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:500] + bytes(100) + whole[600:]):
        entry.write_bytes(damaged)
        assert flown(tmp_path) == ("1.0", True)
    assert flown(tmp_path) == ("1.0", False)


def test_another_processor_or_setting_has_entries_of_its_own(tmp_path):
    for compiles in (True, False):
        for settings in ({}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_BOUNDSCHECK": "1"}):
            assert flown(tmp_path, **settings) == ("1.0", compiles)


def test_networks_fly_the_same_with_bounds_checked():
    flights = [("hover", "ppo"), ("hover", "ddpg_bsm"), ("hover", "super_twisting_dnn")]
    script = f"import mjquad\nprint([mjquad.run(*each, overrides={{'duration': 1}}).score for each in {flights}])"
    checked = ast.literal_eval(flown(cache_root(), script, NUMBA_BOUNDSCHECK="1")[0])
    assert checked == pytest.approx([mjquad.run(*each, overrides={"duration": 1}).score for each in flights])
