"""Vehicles that are not symmetric quadrotors: in the mixer, on both engines, under `validate` and in flight."""

import json

import gymnasium
import numpy as np
import pytest
import tomli_w
from flying import CASES, command, fly, stacked
from scipy.optimize import linprog

import mjquad
from mjquad.control.registry import baseline_names, load_baseline
from mjquad.model.mixer import Mixer

SQUARE = [[0.2, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.2, -0.2]]
ANGLES = np.radians(30 + 60 * np.arange(6))
CANTED = np.column_stack([-np.sin(ANGLES), np.cos(ANGLES), np.zeros(6)]) * 0.3 * np.resize([-1, 1], (6, 1)) + (0, 0, 1)
VEHICLES = {
    "hexa": {"vehicle": "hexa"},
    "octo": {"vehicle": "hexa", "vehicle.rotors.count": 8, "vehicle.rotors.arm": 0.33},
    "coaxial": {
        "vehicle": "hexa",
        "vehicle.rotors.count": 8,
        "vehicle.rotors.positions": [[*point, height] for height in (0.04, -0.04) for point in SQUARE],
        "vehicle.rotors.spins": [1, -1, 1, -1, -1, 1, -1, 1],
    },
    "tilted": {"vehicle": "hexa", "vehicle.rotors.axes": CANTED.tolist()},
    "five": {"vehicle": "hexa", "vehicle.rotors.count": 5},
    "tilted off centre": {
        "vehicle": "hexa",
        "vehicle.rotors.axes": CANTED.tolist(),
        "vehicle.centre_of_mass": [0.01, 0, 0],
    },
    "full inertia": {"vehicle": str(CASES / "full_inertia.toml")},
    "off centre": {"vehicle": "carrier", "vehicle.centre_of_mass": [0.02, -0.01, -0.015]},
}
every = pytest.mark.parametrize("name", VEHICLES)
CLASSICAL = [name for name in baseline_names() if not load_baseline(name).learned and "crazyflie" not in name]


@every
@pytest.mark.parametrize("controller", CLASSICAL)
def test_each_classical_baseline_brings_it_to_the_target(name, controller):
    task = "slung_load" if controller.startswith("swing") else "hover"
    calm = {"duration": 12, "randomize": False, "disturbances": "none", "reference.points": [[0.3, -0.2, 2.0]]}
    calm |= {"reference.times": [0], "start.position": [0, 0, 1.8]}
    run = mjquad.run(task, controller, engine="kane", overrides=calm | VEHICLES[name])
    assert run.status == "ok"
    assert np.linalg.norm(run.signals["position"][-1] - (0.3, -0.2, 2.0)) < 0.1


@every
def test_it_passes_validate(name, capsys, tmp_path):
    vehicle = mjquad.load_task("hover", VEHICLES[name]).vehicle
    (tmp_path / "mine.toml").write_text(tomli_w.dumps(vehicle.model_dump(mode="json", exclude_none=True)))
    status, out, _ = command(capsys, "validate json=true", f"vehicle={tmp_path / 'mine.toml'}")
    assert [check["name"] for check in json.loads(out)["checks"] if not check["passed"]] == []
    assert status == 0


@every
def test_the_engines_agree_under_mismatch_wind_and_a_rotor_fault(name):
    flaws = VEHICLES[name] | {"mismatch.mass": 0.1, "mismatch.inertia": 0.2, "wind.speed": 3, "duration": 5}
    flaws |= {"rotor_fault.loss": 0.15, "rotor_fault.onset": 1}
    kane, mujoco = (mjquad.run("hover", "pid", 2, engine, overrides=flaws) for engine in ("kane", "mujoco"))
    assert kane.status == mujoco.status == "ok"
    assert np.abs(kane.signals["position"] - mujoco.signals["position"]).max() < 5e-3


@every
def test_it_stands_and_lands(name):
    run = mjquad.run("landing", "super_twisting", overrides=VEHICLES[name])
    assert run.status == "ok"
    assert abs(run.signals["clearance"][-1]) < 2e-3


@pytest.mark.parametrize("name", ["hexa", "octo", "coaxial", "tilted"])
def test_the_mixer_stays_within_limits_and_reaches_what_a_linear_program_does(name):
    vehicle, random = mjquad.load_task("hover", VEHICLES[name]).vehicle, np.random.default_rng(0)
    mixer, matrix = Mixer(vehicle), vehicle.rotors.max_thrust * vehicle.allocation
    full = np.abs(matrix).sum(axis=1) / 2
    for shares in random.uniform(0.05, 0.95, (100, vehicle.rotors.count)):
        np.testing.assert_allclose(mixer.wrench(mixer(matrix @ shares)) / full, matrix @ shares / full, atol=5e-3)
    for tilt in random.uniform(-0.3, 0.3, (100, 2)):
        wrench = full * (1.0, *tilt, 5.0)  # far more yaw than there is
        assert linprog(np.zeros(len(matrix.T)), A_eq=matrix[:3], b_eq=wrench[:3], bounds=(0, 1)).success
        commands = mixer(wrench)
        assert np.abs(commands).max() <= 1.0
        np.testing.assert_allclose(mixer.wrench(commands)[:3] / full[:3], (1.0, *tilt), atol=5e-3)
        assert mixer.wrench(commands)[3] > 0.0


def test_five_rotors_give_any_wrench_that_lies_well_within_their_limits():
    vehicle = mjquad.load_task("hover", VEHICLES["five"]).vehicle
    mixer, matrix = Mixer(vehicle), vehicle.rotors.max_thrust * vehicle.allocation
    for shares in np.random.default_rng(0).uniform(0.1, 0.9, (300, 5)):
        assert (abs(mixer.wrench(mixer(matrix @ shares)) - matrix @ shares) < 1e-3 * abs(matrix).sum(axis=1)).all()


def test_the_frames_origin_makes_no_difference():
    hubs, shift = mjquad.load_task("hover", {"vehicle": "hexa"}).vehicle.hubs, [0.3, 0.3, -0.2]
    moved = {"vehicle.rotors.positions": (hubs + shift).tolist(), "vehicle.centre_of_mass": shift}
    a, b = (mjquad.run("landing", "geometric", overrides={"vehicle": "hexa"} | change) for change in ({}, moved))
    np.testing.assert_allclose(a.signals["position"], b.signals["position"], atol=1e-6)


def test_every_interface_has_a_command_for_each_rotor():
    hexa = {"vehicle": "hexa", "duration": 1}
    run, env = mjquad.run("hover", "geometric", 4, overrides=hexa), mjquad.load("hover", 4, hexa)
    assert run.signals["command"].shape == run.signals["rotor_speed"].shape == (101, 6)
    assert env.action_spec().shape == gymnasium.make("mjquad/hover-v0", overrides=hexa).action_space.shape == (6,)
    flown = stacked(fly(env, mjquad.policy("geometric", env)), "position")
    np.testing.assert_allclose(flown, run.signals["position"], atol=1e-9)
    with pytest.raises(mjquad.InputError, match=r"shape \(6,\)"):
        env.reset(), env.step(np.zeros(4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"vehicle.rotors.count": 9}, "count"),
        ({"vehicle.rotors.spins": [1, -1, 1, -1]}, "a list of 6 values"),
        ({"vehicle.rotors.axes": [[1, 0, 0]] * 6}, "within 60°"),
        ({"vehicle.centre_of_mass": [0.3, 0, 0]}, "centre_of_mass"),
        ({"vehicle.inertia": [[0.03, 0.01, 0], [0, 0.03, 0], [0, 0, 0.05]]}, "symmetric"),
        ({"vehicle.centre_of_mass": [0, 0, -30]}, "in metres"),
        (
            {
                "vehicle.rotors.axes": CANTED.tolist(),
                "vehicle.centre_of_mass": [0, 0, 0.03],
                "vehicle.gear.height": 0.02,
            },
            "on the ground",
        ),
        ({"rotor_fault.rotor": 7}, "hexa has 6"),
    ],
)
def test_an_impossible_one_is_refused(change, cause):
    with pytest.raises(mjquad.InputError, match=cause):
        mjquad.load_task("hover", {"vehicle": "hexa"} | change)
