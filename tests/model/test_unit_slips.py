import math
import re
import tomllib

import mujoco
import numpy as np
import pytest
from flying import CASES, Trim, command, vehicle_text
from scipy.integrate import solve_ivp

import mjquad
from mjquad import InputError, load_task
from mjquad.model.vehicle import Vehicle, load_vehicle
from mjquad.physics.mujoco.build import build_model, export_mjcf
from mjquad.tasks.spec import Task

RPM = math.pi / 30
SLIPS = {  # the field, what the slip multiplies it by, and the words that name it
    "grams": ("mass", 1e3, "grams"),
    "arm in mm": ("rotors.arm", 1e3, "mm|less than or equal"),
    "arm in cm": ("rotors.arm", 1e2, "in cm"),
    "arm in inches": ("rotors.arm", 1 / 0.0254, "inches"),
    "radius in mm": ("rotors.radius", 1e3, "in mm"),
    "radius in inches": ("rotors.radius", 1 / 0.0254, "inches"),
    "g·cm²": ("inertia", 1e7, "g·cm²"),
    "kg·mm²": ("inertia", 1e6, "kg·mm²"),
    "g·m²": ("inertia", 1e3, "g·m²"),
    "thrust per rpm²": ("rotors.thrust_coefficient", RPM**2, "per rpm²"),
    "torque per rpm²": ("rotors.torque_coefficient", RPM**2, "per rpm²"),
    "rpm": ("rotors.max_speed", 1 / RPM, "rpm"),
    "rev/s": ("rotors.max_speed", 1 / math.tau, "rev/s"),
    "ms": ("rotors.time_constant", 1e3, "milliseconds"),
}


def fields(mass, **options):
    return tomllib.loads(vehicle_text(mass, **options))


@pytest.mark.parametrize("mass", [0.03, 1.2, 25])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_refused_with_its_unit(mass, slip):
    (key, factor, words), vehicle = SLIPS[slip], fields(mass)
    table = vehicle["rotors"] if "." in key else vehicle
    name = key.rpartition(".")[2]
    table[name] = np.multiply(table[name], factor)
    with pytest.raises(InputError, match=words):
        load_task("hover", {"vehicle": vehicle})


@pytest.mark.parametrize("mass", [0.01, 0.03, 1.2, 25, 400])
@pytest.mark.parametrize("ratio", [1.1, 2.2, 15])
def test_real_vehicles_pass(tmp_path, mass, ratio):
    (tmp_path / "mine.toml").write_text(vehicle_text(mass, thrust_to_weight=ratio))
    assert load_vehicle(tmp_path / "mine.toml").max_lift == pytest.approx(ratio * mass * 9.81)


@pytest.mark.parametrize(
    ("name", "key", "right"),
    [("moment_ratio", "torque_coefficient", 0.015 * 8.5e-6), ("rpm_top_speed", "max_speed", 5800 * RPM)],
)
def test_the_cure_for_a_users_file_makes_it_fly(tmp_path, name, key, right):
    with pytest.raises(InputError, match=f"{name}.toml: rotors.{key}") as refusal:
        load_task("hover", {"vehicle": CASES / f"{name}.toml"})
    cure = str(refusal.value).split()[-1]
    assert float(cure) == pytest.approx(right, rel=1e-3)
    (tmp_path / "mine.toml").write_text(re.sub(f"{key} = .*", f"{key} = {cure}", (CASES / f"{name}.toml").read_text()))
    assert mjquad.run("hover", overrides={"vehicle": tmp_path / "mine.toml"}).score > 850


def test_speed_and_coefficients_all_in_rpm_are_refused_although_the_thrust_is_right():
    vehicle = fields(1.2)
    for key, factor in (("max_speed", 1 / RPM), ("thrust_coefficient", RPM**2), ("torque_coefficient", RPM**2)):
        vehicle["rotors"][key] *= factor
    with pytest.raises(InputError, match=r"looks like rpm.*per rpm²"):
        load_task("hover", {"vehicle": vehicle})


@pytest.mark.parametrize(
    ("key", "value", "cure"),
    [
        ("reference.yaw", 90, "radians: 1.5708"),
        ("start.attitude", [0, 30, 0], "radians: 0.523599"),
        ("start.swing", [10, 0], "radians: 0.174533"),
        ("start.spread.attitude", 10, "radians: 0.174533"),
        ("start.angular_velocity", [0, 0, 180], "rad/s: 3.14159"),
        ("wind.direction", 180, "radians: 3.14159"),
        ("termination.tilt", 60, "radians: 1.0472"),
        ("sensors.noise.orientation", 2, "radians: 0.0349066"),
        ("sensors.delay", 20, "seconds: 0.02"),
        ("timestep", 2, "seconds: 0.002"),
        ("duration", 10000, "seconds: 10"),
        ("disturbances.gust.onset", 2000, "seconds: 2"),
        ("reference.times", [2000, 2500, 3000], "seconds: 2"),
        ("mismatch.mass", 10, "fraction: 0.1"),
        ("payload.mass", 100, "kg: 0.1"),
        ("payload.radius", 40, "metres: 0.04"),
    ],
)
def test_a_slip_in_a_task_is_refused_with_the_right_value(key, value, cure):
    with pytest.raises(InputError, match=f"{key}.*{cure}$"):
        load_task("slung_load", {key: value})


def test_a_saved_run_with_slips_still_opens(tmp_path):
    vehicle = Vehicle.parse(tomllib.loads((CASES / "rpm_top_speed.toml").read_text()))
    declared = load_task("hover").model_dump() | {"vehicle": vehicle, "duration": 0.1, "reference": {"yaw": 90}}
    mjquad.run(Task.parse(declared)).save(tmp_path / "run.npz")
    task = mjquad.load_run(tmp_path / "run.npz").task
    assert (task.vehicle.rotors.max_speed, task.reference.yaw) == (5800, 90)


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_an_inertia_just_over_the_bound_is_flown_as_given(engine):
    """Against Euler's equations."""
    inertia, spin = np.array([1.5e-5, 1.5e-5, 3.14e-5]), [3.0, 0.0, 4.0]
    keys = {"vehicle": CASES / "flat_inertia.toml", "vehicle.inertia": inertia, "start.angular_velocity": spin}
    keys |= {"plant": "ideal", "integrator": "rk4", "randomize": False, "duration": 1, "termination.distance": "none"}
    run = mjquad.run("hover", Trim, engine=engine, overrides=keys | {"start.position": [0, 0, 50]})
    euler = solve_ivp(lambda _, w: np.cross(inertia * w, w) / inertia, (0, 1), spin, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(run.signals["angular_velocity"][-1], euler.y[:, -1], atol=1e-6)


def test_an_inertia_just_over_the_bound_is_exported_and_validated(capsys):
    task = load_task("hover", {"vehicle": CASES / "flat_inertia.toml"})
    assert build_model(task).body("quadrotor").inertia.tolist() == [1.5e-5, 1.5e-5, 3.03e-5]
    text = export_mjcf(task, plugins=False)
    assert "cannot hold the inertia [1.5e-05, 1.5e-05, 3.03e-05]" in text
    assert mujoco.MjModel.from_xml_string(text).body("quadrotor").inertia[2] == pytest.approx(3e-5, rel=1e-4)
    assert command(capsys, "validate payload=none", f"vehicle={CASES / 'flat_inertia.toml'}")[0] == 0
    with pytest.raises(InputError, match="is impossible"):
        load_task(task, {"vehicle.inertia": [1.5e-5, 1.5e-5, 3.16e-5]})
