"""A controller's file is run as it is now, with its own neighbours and its own random numbers."""

import copy
import importlib
import pickle
import random
import subprocess
import sys
import types

import numpy as np
import pytest

import mjquad
from mjquad.control.controller import load_controller
from mjquad.sim.flight import Flight
from mjquad.user_files import blame

SHORT = {"duration": 0.05, "plant": "ideal", "randomize": False}
SOURCE = """
import importlib, pickle, random
import numpy
{head}

class Mine:
    action = "wrench"

    def __init__(self, info):
        pass

    def __call__(self, observation):
        return [{thrust}, 0, 0, 0]
"""


def write(folder, thrust, head="", **neighbours):
    folder.mkdir(exist_ok=True)
    for name, text in neighbours.items():
        (folder / f"{name}.py").write_text(text)
    (folder / "mine.py").write_text(SOURCE.format(head=head, thrust=thrust))
    return f"{folder}/mine.py:Mine"


def flight(controller, seed=0):
    return Flight(load_controller(controller, mjquad.load_task("hover", SHORT)), seed)


def thrusts(run):
    return run.signals["command"][1:, 0] * run.task.ideal_limits[0]


def thrust(controller):
    return pytest.approx(thrusts(mjquad.run("hover", controller, overrides=SHORT))[-1])


@pytest.mark.parametrize(
    ("head", "expression"),
    [
        ("import util", "util.THRUST"),
        ("", "importlib.import_module('util').THRUST"),
        ("import sys\nsys.path.insert(0, __file__[:-7] + 'lib')\nimport inner", "inner.THRUST"),
        ("import util", "pickle.loads(pickle.dumps(util.Part())).thrust()"),
    ],
)
def test_two_controllers_flown_in_turn_each_have_their_own_util(tmp_path, head, expression):
    util = "THRUST = {}\nclass Part:\n    def thrust(self): return THRUST"
    for n in (10, 20):
        (tmp_path / str(n) / "lib").mkdir(parents=True)
        (tmp_path / str(n) / "lib/inner.py").write_text(util.format(n))
    flights = [flight(write(tmp_path / str(n), expression, head, util=util.format(n))) for n in (10, 20)]
    for _ in range(5):
        for each in flights:
            each.advance(1)
    np.testing.assert_allclose([thrusts(each.result()) for each in flights], [[10] * 5, [20] * 5])
    assert "util" not in sys.modules and str(tmp_path / "10") not in sys.path


def test_an_edit_to_a_neighbour_or_a_new_checkpoint_is_seen(tmp_path):
    head = "import pathlib, util\nNEWEST = max(pathlib.Path(__file__).parent.glob('*.ckpt')).read_text()"
    mine = write(tmp_path, "util.THRUST + float(NEWEST)", head, util="THRUST = 10")
    (tmp_path / "1.ckpt").write_text("1")
    assert thrust(mine) == 11
    (tmp_path / "util.py").write_text("THRUST = 20")
    assert thrust(mine) == 21
    (tmp_path / "2.ckpt").write_text("2")
    assert thrust(mine) == 22


def test_the_scripts_own_util_is_shared_only_within_its_folder(tmp_path, monkeypatch):
    near, far = (write(tmp_path / name, "util.THRUST", "import util", util="THRUST = 10") for name in ("near", "far"))
    monkeypatch.syspath_prepend(tmp_path / "near")
    util = importlib.import_module("util")
    try:
        util.THRUST = 15
        assert thrust(near) == 15 and thrust(far) == 10 and sys.modules["util"] is util
    finally:
        del sys.modules["util"]


def test_an_error_in_a_neighbour_is_blamed_on_its_line(tmp_path):
    mine = write(tmp_path, "util.thrust()", "import util", util="def thrust():\n    return 1 / 0")
    with pytest.raises(ZeroDivisionError) as caught:
        thrust(mine)
    assert "util.py, line 2, in thrust: ZeroDivisionError" in blame(caught.value)


def test_random_draws_follow_the_seed_alone_and_leave_the_callers_be(tmp_path):
    mine = write(tmp_path, "10 + random.random() + numpy.random.normal()")
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    flights = [flight(mine, seed) for seed in (3, 4)]
    for _ in range(5):
        for each in flights:
            each.advance(1)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002
    for seed, each in zip((3, 4), flights, strict=True):
        plain, legacy = random.Random(seed), np.random.RandomState(seed)
        np.testing.assert_allclose(thrusts(each.result()), [10 + plain.random() + legacy.normal() for _ in range(5)])


def test_a_copied_policy_keeps_its_own_util(tmp_path, monkeypatch):
    env = mjquad.load("hover", 0, SHORT)
    policy, step = mjquad.policy(write(tmp_path, "util.THRUST", "import util", util="THRUST = 10"), env), env.reset()
    expected = policy(step)
    monkeypatch.setitem(sys.modules, "util", types.SimpleNamespace(THRUST=99))
    np.testing.assert_array_equal([copy.deepcopy(policy)(step), policy(step)], [expected] * 2)


def test_torch_is_seeded_though_the_controller_is_the_first_to_import_it(tmp_path):
    torch = pytest.importorskip("torch")
    mine = write(tmp_path, "10 + torch.rand(1).item()", "import torch")
    script = f"import mjquad\nprint(mjquad.run('hover', {mine!r}, 3, overrides={SHORT}).signals['command'][1, 0])"
    (tmp_path / "mine.py").write_text(
        (tmp_path / "mine.py").read_text().replace("import torch", "").replace("pass", "global torch; import torch")
    )
    command = float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert command * 10 * 9.81 * 1.5 == pytest.approx(
        10 + torch.rand(1, generator=torch.Generator().manual_seed(3)).item()
    )
