"""numba's own cache would miss an edit to a function that is called from another file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mjquad
from mjquad import files

SCRIPT = """
from mjquad.model.mixer import Mixer
from mjquad.model.vehicle import load_vehicle
print(Mixer(load_vehicle("carrier").rotors)([1000, 0, 0, 0]).round(6).max())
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
    vectors = tmp_path / "mjquad/compiled/vectors.py"
    vectors.write_text(vectors.read_text().replace("    a, b, c, d = values\n", "    a, b, c, d = 0.5 * values\n"))
    assert run() == ("0.5", True)
