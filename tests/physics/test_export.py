import re
import subprocess
import sys

import mujoco
import numpy as np
import pytest
from physics.bench import G

import mjquad
from mjquad import cli
from mjquad.physics.mujoco.build import build_model, export_mjcf


def flown(model, control, height, steps=500):
    data = mujoco.MjData(model)
    data.qpos[2] = height
    data.qpos[9:] = height - 0.999
    data.ctrl[:], data.qvel[:6] = control, (1.0, 0.0, 0.0, 0.2, 0.1, 0.0)
    data.act[:] = control[: model.na]
    mujoco.mj_step(model, data, steps)
    return data.qpos


@pytest.mark.parametrize(("task", "height"), [("slung_load", 20.0), ("hover", 0.3)])
def test_the_full_model_flies_as_the_simulator_does(task, height):
    """MJCF holds six digits. Low down, the ground effect's weights have to have come along too."""
    task = mjquad.load_task(task)
    speed = np.sqrt(task.mass * G / 4 / task.vehicle.rotors.thrust_coefficient) * np.array([1.0, 1.01, 1.0, 1.01])
    exported = mujoco.MjModel.from_xml_string(export_mjcf(task))
    np.testing.assert_allclose(flown(exported, speed, height), flown(build_model(task), speed, height), atol=1e-4)


@pytest.mark.parametrize("plant", ["rotors", "ideal"])
def test_the_plain_model_lacks_only_what_it_says(plant):
    bare = {"vehicle.drag": {"area": 0, "rotor": 0}, "payload.drag_coefficient": 0, "vehicle.rotors.inertia": 0}
    plain = mujoco.MjModel.from_xml_string(export_mjcf(mjquad.load_task("slung_load", {"plant": plant}), plugins=False))
    full = build_model(mjquad.load_task("slung_load", {"plant": plant} | bare))
    control = np.array([3.7, 3.8, 3.72, 3.79] if plant == "rotors" else [15.0, 0.01, -0.01, 0.02])
    same = np.sqrt(control / 1.105e-5) if plant == "rotors" else control
    assert plain.nplugin == 0
    np.testing.assert_allclose(flown(plain, control, 20.0), flown(full, same, 20.0), atol=1e-4)


def test_the_plain_file_loads_without_mjquad_and_the_full_one_says_what_it_needs(tmp_path):
    assert cli.main(["export", "task=slung_load", f"out={tmp_path}"]) == 0
    code = "import mujoco; print(mujoco.MjModel.from_xml_path('slung_load.plain.xml').ntendon)"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.strip() == "1"
    assert "mjquad.register_plugins()" in (tmp_path / "slung_load.xml").read_text().splitlines()[0]


def test_a_model_whose_plugin_data_is_too_short_is_refused():
    text = export_mjcf(mjquad.load_task("hover"))
    short = re.sub(r'<numeric name="plant"[^>]*/>', '<numeric name="plant" data="1 2 3"/>', text)
    assert short != text
    with pytest.raises(ValueError, match="plugin"):
        mujoco.MjModel.from_xml_string(short)
