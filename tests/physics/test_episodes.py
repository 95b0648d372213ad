import copy

import mujoco
import numpy as np
import pytest
from physics.bench import G
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.benchmark.validation.reference import Reference
from mjquad.control.controller import load_controller
from mjquad.physics.mujoco.build import build_model
from mjquad.physics.state import ExternalLoads
from mjquad.sim.flight import Flight

PARTS = ("position", "velocity", "orientation", "angular_velocity", "swing", "swing_rate")


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
@pytest.mark.parametrize("integrator", ["implicitfast", "rk4"])
def test_state_sensors_and_wind_refer_to_one_instant(engine, integrator):
    """Under a wind that is drawn anew every step, a reading that was one step old would be far off."""
    wind = {"acts_on": "wind", "shape": "random", "time_constant": 0, "amplitude": [5, 5, 5]}
    overrides = {"duration": 0.5, "integrator": integrator, "disturbances.wind": wind}
    run = mjquad.run("hover", "pid", engine=engine, overrides=overrides)
    signals = run.signals
    for row in range(1, len(run.time)):
        x = [*np.concatenate([signals[part][row] for part in PARTS[:4]]), 0, 0, 0, 0]
        reference = Reference(run.task, ExternalLoads(wind=signals["wind"][row]))
        linear = np.array(reference.accelerations(x, *[signals["rotor_speed"][row].tolist()] * 2)[0])
        felt = Rotation.from_quat(x[6:10], scalar_first=True).inv().apply(linear + (0, 0, G))
        np.testing.assert_allclose(signals["accelerometer"][row], felt, atol=1e-9)


def flight(name, overrides, seed=0, controller="pid"):
    return Flight(load_controller(controller, mjquad.load_task(name, overrides)), seed)


def test_a_randomised_model_equals_one_compiled_with_those_values():
    mismatch = dict.fromkeys(("mass", "inertia", "thrust", "motor_lag", "payload_mass", "cable_length"), 0.2)
    randomised = flight("slung_load", {"mismatch": mismatch, "ground_effect": "none"}, seed=5).simulation
    plant, engine = randomised.episode.world.plant, randomised.engine
    assert plant.mass != 1.4
    rotors, strength = randomised.task.vehicle.rotors, plant.thrust_coefficient / 1.105e-5
    true = {
        "vehicle": {"mass": plant.mass, "inertia": list(plant.inertia[:3])},
        # Rotor drag is declared for hover, and so has to be restated for another mass and thrust.
        "vehicle.drag.rotor": 0.2 * np.sqrt(1.4 / plant.mass / strength),
        "vehicle.rotors.thrust_coefficient": plant.thrust_coefficient,
        "vehicle.rotors.torque_coefficient": rotors.torque_coefficient * strength,
        "vehicle.rotors.time_constant": plant.time_constant,
        "payload": {"mass": plant.payload_mass, "cable_length": plant.cable_length},
    }
    compiled = build_model(mjquad.load_task(randomised.task, true))
    for name in (
        "body_subtreemass",
        "body_invweight0",
        "dof_invweight0",
        "dof_M0",
        "tendon_invweight0",
        "numeric_data",
    ):
        np.testing.assert_allclose(getattr(engine.model, name), getattr(compiled, name), rtol=1e-12, err_msg=name)
    twin = copy.copy(engine.data)
    for model, data in ((engine.model, engine.data), (compiled, twin)):
        data.ctrl[:] = 600.0, 590.0, 610.0, 600.0
        mujoco.mj_step(model, data, 250)
    np.testing.assert_allclose(engine.data.qpos, twin.qpos, atol=1e-9)


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_an_unstable_simulation_is_a_failed_episode(engine, tmp_path, monkeypatch):
    """This drag is too stiff for the step. MuJoCo puts such a simulation back at its start, and carries on."""
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file here
    run = mjquad.run("hover", "pid", engine=engine, overrides={"vehicle.drag.angular": 1e6})
    assert run.status == "diverged"
    assert run.score < 1.0
    assert all(np.isfinite(values).all() for values in run.signals.values())


def test_mujocos_own_reset_is_noticed_though_the_state_looks_sound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flying = flight("hover", {"termination.distance": "none"})
    flying.advance(10)
    flying.simulation.engine.data.qvel[0] = np.nan
    flying.advance()
    assert np.isfinite(flying.simulation.engine.data.qpos).all()
    assert (flying.result().status, len(flying.result().time)) == ("diverged", 11)
