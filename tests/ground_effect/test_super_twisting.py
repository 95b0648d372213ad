import numpy as np
import pytest

import mjquad
from mjquad.baselines import super_twisting
from mjquad.cli import main
from mjquad.compiled import mlp
from mjquad.control.nominal import nominal_of
from mjquad.control.weights import Weights, read_weights, shipped_weights
from mjquad.errors import InputError
from mjquad.learning.identification.compensator import train_compensator
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.sensors import Observation

NAMES = ("super_twisting", "super_twisting_cb", "super_twisting_dnn")


def pure_gains(**changes):
    defaults = {name: gain.default for name, gain in super_twisting.SUPER_TWISTING.declared.items()}
    return super_twisting.Gains(**defaults | {"horizontal_layer": 0.0, "vertical_layer": 0.0} | changes)


def test_the_law_is_the_papers():
    gains = pure_gains(horizontal_lambda=2, horizontal_k1=3, horizontal_k2=5, vertical_lambda=4, vertical_k1=7)
    nominal, memory = nominal_of(load_task("hover")), super_twisting.Memory(position_integral=(0.1, 0.2, 0.3))
    nominal.agility = 1.0
    e, rate, feed = np.array([0.3, -0.5, 0.1]), np.array([-0.1, 0.2, -0.9]), np.array([1.0, 2.0, 3.0])
    seen = Observation(position=-e, velocity=-rate, target_acceleration=feed)
    slope, k1, k2 = np.array([2, 2, 4]), np.array([3, 3, 7]), np.array([5, 5, gains.vertical_k2])
    s = rate + slope * e
    expected = feed + slope * rate + k1 * np.sqrt(abs(s)) * np.sign(s) - [0.1, 0.2, 0.3]
    np.testing.assert_allclose(super_twisting.acceleration(gains, memory, nominal, seen), expected)
    np.testing.assert_allclose(memory.position_integral, [0.1, 0.2, 0.3] - k2 * np.sign(s) * nominal.dt)


def test_the_sliding_variable_reaches_zero_under_a_varying_disturbance():
    s, y, dt, late = 1.0, 0.0, 1e-4, []
    for step in range(40_000):
        push, rate = super_twisting.twist(s, 3.0, 3.0, 0.0)
        s, y = s + dt * (y - push + np.sin(step * dt)), y + dt * rate
        late += [abs(s)] * (step > 30_000)
    assert max(late) < 1e-6


@pytest.mark.parametrize(
    ("name", "plant", "tolerance"), [("super_twisting_cb", "cheeseman_bennett", 1e-5), (NAMES[2], "learned", 0.012)]
)
def test_the_fixed_point_is_the_force_that_the_ground_gives(name, plant, tolerance):
    low = {"vehicle": "lander", "start.position": [0, 0, 0.3], "reference.points": [[0, 0, 0.18]], "randomize": False}
    run = mjquad.run("hover", name, gains="default", overrides=low | {"ground_effect": plant})
    rotors = run.task.vehicle.rotors
    carried = 1.0 - rotors.thrust_coefficient * np.square(run.signals["rotor_speed"][-1]).sum() / (0.91 * 9.81)
    assert carried > 0.01
    assert run.signals["controller.ground_effect"][-1, 0] == pytest.approx(carried, abs=tolerance)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("mass", "arm", "lag"), [(0.03, 0.04, 0.07), (0.5, 0.2, 0.01), (5.0, 0.45, 0.1)])
def test_they_hover_any_vehicle_without_retuning(name, mass, arm, lag):
    rotors = {"arm": arm, "radius": 0.55 * arm, "max_speed": 1000.0, "time_constant": lag, "inertia": 0.0}
    rotors |= {"thrust_coefficient": 5e-6 * mass, "torque_coefficient": 5e-7 * mass * arm}
    vehicle = {"mass": mass, "inertia": np.multiply([0.3, 0.3, 0.5], mass * arm**2), "rotors": rotors}
    changes = {f"vehicle.{key}": value for key, value in vehicle.items()} | {"vehicle.drag.angular": 0.0}
    run = mjquad.run("hover", name, overrides=changes | {"duration": 25, "vehicle.drag.area": 0.0})
    assert np.abs(run.signals["position"] - run.signals["target_position"])[-200:].max() < 0.005


@pytest.mark.parametrize("task", ["landing", "landing_crazyflie"])
def test_with_tuned_gains_the_network_lands_softly_and_in_time(task):
    for seed in range(10):
        run = mjquad.run(task, "super_twisting_dnn", seed=seed)
        assert run.status == "ok"
        assert run.metrics["touchdown_time"] < 5.5
        assert run.metrics["touchdown_speed"] < 0.2


def test_the_shipped_compensator_is_one_lipschitz():
    assert mlp.lipschitz_bound(shipped_weights(NAMES[2])["compensator"].network) <= 1.0 + 1e-6  # single precision


def test_training_learns_whatever_ground_it_flies_over(tmp_path):
    pytest.importorskip("torch")
    words = ["controller=super_twisting_dnn", "ground_effect=cheeseman_bennett", "samples=8000", f"out={tmp_path}"]
    assert main(["train", *words]) == 0
    weights, heights = read_weights(tmp_path / "weights.npz"), np.geomspace(1.7, 19.0, 50)
    truth = 1.0 / (1.0 - (0.25 / heights) ** 2) - 1.0
    estimate = mlp.evaluate(weights.network, np.column_stack([heights, np.ones((50, 4))]))[:, 0]
    assert np.linalg.norm(estimate - truth) < 0.5 * np.linalg.norm(truth)
    assert weights.tuning["samples"] >= 8000
    assert (tmp_path / "extrapolation.png").is_file()


def test_training_refuses_a_task_that_does_not_land():
    pytest.importorskip("torch")
    with pytest.raises(InputError, match="not a landing"):
        train_compensator(load_task("hover"))


def test_under_the_paper_preset_they_land_in_the_papers_order():
    runs = [mjquad.run("landing", name, gains="paper", overrides={"duration": 40}) for name in NAMES]
    alone, formula, network = (run.metrics["touchdown_time"] for run in runs)
    assert network < 5.5 < formula < alone
    assert formula == pytest.approx(25.4, rel=0.1)
    assert runs[0].signals["clearance"][550] == pytest.approx(0.09, abs=0.01)


def test_a_users_weights_replace_the_network_and_keep_the_tuned_gains(tmp_path):
    Weights(NAMES[2], "wrench", {}, {}, mlp.pack([(np.zeros((1, 5)), [0.0])], "relu")).write(tmp_path / "weights.npz")
    silent, shipped = (mjquad.run("landing", NAMES[2], gains=gains) for gains in (tmp_path, None))
    assert silent.gains == shipped.gains
    assert silent.score == mjquad.run("landing", NAMES[0], gains=shipped.gains).score != shipped.score
