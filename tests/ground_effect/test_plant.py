import itertools
import math
import shutil

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mjquad
from mjquad import files
from mjquad.compiled import mlp
from mjquad.compiled.rotations import from_euler
from mjquad.compiled.vectors import Vec
from mjquad.errors import InputError
from mjquad.model.ground_effect import SHIPPED, WIDTHS, FittedGroundEffect, shipped_ground_effect
from mjquad.model.scene import Scene
from mjquad.model.vehicle import load_vehicle
from mjquad.physics.ground_effect import thrust_ratio
from mjquad.physics.mujoco.build import build_model, export_mjcf
from mjquad.sim.run import load_run
from mjquad.tasks.catalogue import TASKS, load_task

LANDER = load_vehicle("lander")
RADIUS, HUB = LANDER.rotors.radius, LANDER.rotors.hubs[0, 2]
HOVER = math.sqrt(LANDER.mass * 9.81 / 4 / LANDER.rotors.thrust_coefficient)
LOW = {"vehicle": "lander", "start.position": [0, 0, 0.3], "reference.points": [[0, 0, 0.2]], "duration": 2}


def wild_layers(seed):
    """The steepest weights that a file may hold, fitted to nothing."""
    rng, layers = np.random.default_rng(seed), []
    for inputs, outputs in itertools.pairwise(WIDTHS):
        weight = rng.normal(size=(outputs, inputs)) if inputs == 5 else rng.random((outputs, inputs))
        weight[:, 0] = -abs(weight[:, 0]) if inputs == 5 else weight[:, 0]
        layers.append((weight / np.linalg.norm(weight, 2), rng.random(outputs) * (2.0 if inputs == 5 else -0.2)))
    return layers


def fitted(layers):
    return FittedGroundEffect.of(mlp.pack(layers, "relu"), name="wild", lowest=0.1, slowest=0.1, fastest=3.0)


class Rig:
    """The force that a ground effect adds inside MuJoCo."""

    def __init__(self, ground_effect):
        models = [build_model(Scene(vehicle=LANDER, ground_effect=choice)) for choice in (ground_effect, "none")]
        self.pairs = [(model, mujoco.MjData(model)) for model in models]

    def __call__(self, z, speeds, angles=(0.0, 0.0, 0.0)):
        for model, data in self.pairs:
            data.qpos[2], data.qpos[3:], data.act[:] = z, from_euler(Vec(*angles)), HOVER * np.asarray(speeds)
            mujoco.mj_forward(model, data)
        return self.pairs[0][1].qfrc_passive - self.pairs[1][1].qfrc_passive


@pytest.fixture(scope="module", params=["learned", "cheeseman_bennett", 0, 1])
def rig(request):
    rig = Rig(request.param if isinstance(request.param, str) else fitted(wild_layers(request.param)))
    assert rig(0.15, [1.0] * 4)[2] > 0.1
    return rig


heights, speeds = st.floats(-0.2, 1.3), st.tuples(*[st.floats(0.0, 3.0)] * 4)
attitudes = st.tuples(*[st.floats(-1.0, 1.0) | st.floats(-math.pi, math.pi)] * 3)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(heights, st.floats(0.0, 1.0), speeds, attitudes)
def test_it_is_physical_everywhere(rig, z, rise, speeds, angles):
    force, thrust = rig(z, speeds, angles), LANDER.mass * 9.81 / 4 * np.square(speeds).sum()
    assert force[2] >= 0.0
    assert np.linalg.norm(force) <= thrust + 1e-9
    assert not force[3:].any()
    assert rig(z + rise, speeds, angles)[2] <= force[2] + 1e-9
    assert not rig(z, [0.0] * 4, angles).any()
    assert not rig(10 * RADIUS + HUB + rise, speeds, angles).any()
    assert not rig(z, speeds, (math.pi / 2, *angles[1:])).any()
    np.testing.assert_allclose(rig(z, speeds[::-1], angles), force, atol=1e-9)


def test_it_has_no_jump_in_height_tilt_or_throttle(rig):
    """A jump would stay the same size however finely the path is sampled."""
    steps = np.linspace(0.0, 1.0, 1001)
    for path in (
        lambda s: rig(1.4 * s - 0.2, [1.0] * 4),
        lambda s: rig(0.2, [1.0] * 4, (math.pi * s, 0.0, 0.0)),
        lambda s: rig(0.2, [1.4 * s] * 4),
    ):
        forces = np.array([path(s) for s in steps])
        assert np.abs(np.diff(forces, axis=0)).max() < 0.5 * np.abs(np.diff(forces[::4], axis=0)).max()


def test_the_plugin_gives_what_torch_computes_from_the_shipped_file():
    torch = pytest.importorskip("torch")
    layers, _ = mlp.unpack(np.load(SHIPPED)["network"])
    x = torch.tensor([2.5, 0.98, 0.99, 1.0, 1.02], dtype=torch.float64)
    force = Rig("learned")(2.5 * RADIUS - HUB, x[1:].numpy())[2] / (LANDER.mass * 9.81 / 4 * x[1:].square().sum())
    for index, (weight, bias) in enumerate(layers):
        x = torch.tensor(weight) @ (x.relu() if index else x) + torch.tensor(bias)
    assert force.item() == pytest.approx(x.item(), abs=1e-12)
    assert math.prod(np.linalg.svd(weight, compute_uv=False)[0] for weight, _ in layers) <= 1.0 + 1e-9


def test_cheeseman_bennett_is_the_formula():
    force = Rig("cheeseman_bennett")(0.2, [1.0] * 4)[2]
    assert 1 + force / (LANDER.mass * 9.81) == pytest.approx(1 / (1 - (RADIUS / (4 * (0.2 + HUB))) ** 2))


def test_the_shipped_curve_follows_an_independent_labelling_of_the_flights():
    measured = {1.8: 1.135, 2.3: 1.105, 2.75: 1.08, 3.25: 1.06, 3.75: 1.046, 4.5: 1.031, 7.0: 1.013}
    np.testing.assert_allclose(thrust_ratio("learned", list(measured)), list(measured.values()), atol=0.02)


def test_thrust_rises_with_rotor_speed_on_the_shipped_model():
    speeds = np.linspace(0.0, 2.0, 400)[:, np.newaxis]
    thrust = thrust_ratio("learned", np.linspace(1.0, 10.0, 30)[:, np.newaxis], speeds) * speeds.T**2
    assert (np.diff(thrust) > 0).all()


@pytest.mark.parametrize("ground_effect", ["learned", "cheeseman_bennett"])
def test_both_engines_feel_the_same_ground(ground_effect):
    def height(engine, choice):
        overrides = {**LOW, "integrator": "rk4", "ground_effect": choice}
        return mjquad.run("hover", "pid", engine=engine, overrides=overrides).signals["position"][:, 2]

    np.testing.assert_allclose(height("kane", ground_effect), height("mujoco", ground_effect), atol=1e-6)
    assert np.abs(height("kane", ground_effect) - height("kane", None)).max() > 1e-3


def test_an_exported_model_keeps_its_ground_effect():
    model = mujoco.MjModel.from_xml_string(export_mjcf(Scene(vehicle=LANDER)))
    rig = Rig("learned")
    expected, rig.pairs[0] = rig(0.2, [1.0] * 4)[2], (model, mujoco.MjData(model))
    assert rig(0.2, [1.0] * 4)[2] == pytest.approx(expected, rel=1e-3)
    assert "mjquad.ground_effect" not in export_mjcf(Scene(vehicle=LANDER), plugins=False)


def test_a_file_is_read_beside_its_task_afresh_and_travels_with_the_run(tmp_path):
    (tmp_path / "task.toml").write_text('ground_effect = "mine.npz"\n' + (TASKS / "hover.toml").read_text())
    shutil.copy(SHIPPED, tmp_path / "mine.npz")
    first = mjquad.run(tmp_path / "task.toml", "pid", overrides=LOW)
    assert first.score == mjquad.run("hover", "pid", overrides=LOW).score
    fitted(wild_layers(0)).save(tmp_path / "mine.npz", {})
    second = mjquad.run(tmp_path / "task.toml", "pid", overrides=LOW)
    assert second.score != first.score
    second.save(tmp_path / "run.npz")
    (tmp_path / "mine.npz").unlink()
    assert mjquad.run(load_run(tmp_path / "run.npz").task, "pid", overrides={"duration": 2}).score == second.score


@pytest.mark.parametrize(("factor", "cause"), [(-1.0, "grow with height"), (2.0, "Lipschitz bound is 2")])
def test_unphysical_weights_are_refused(tmp_path, factor, cause):
    layers, _ = mlp.unpack(shipped_ground_effect().network)
    layers[2] = factor * layers[2][0], layers[2][1]
    header = {"ranges": {"lowest": 1.0, "slowest": 0.9, "fastest": 1.1}}
    files.write_arrays(tmp_path / "bad.npz", "ground effect", 1, header, {"network": mlp.pack(layers, "relu")})
    with pytest.raises(InputError, match=f"bad.npz.*{cause}"):
        load_task("hover", {"ground_effect": tmp_path / "bad.npz"})


@pytest.mark.parametrize(("choice", "cause"), [("lerned", "learned"), ("absent.npz", "No such file"), (False, "none")])
def test_a_wrong_choice_names_the_cause(choice, cause):
    with pytest.raises(InputError, match=cause):
        load_task("hover", {"ground_effect": choice})
