import numpy as np
import pytest
from physics.bench import G, fly, scene_of, trim

from mjquad.benchmark.validation.rig import MujocoRig, state_of

# The sign of roll, pitch and yaw for each rotor alone, as docs/physics.md tabulates them.
TURNS = {
    "x": [(1, -1, -1), (1, 1, 1), (-1, 1, -1), (-1, -1, 1)],
    "+": [(0, -1, -1), (1, 0, 1), (0, 1, -1), (-1, 0, 1)],
}
RK4 = {"integrator": "rk4"}


@pytest.mark.parametrize("layout", TURNS)
@pytest.mark.parametrize("rotor", range(4))
def test_each_rotor_alone_turns_the_body_the_documented_way(layout, rotor):
    scene, speeds = scene_of({"vehicle.rotors.layout": layout}), 500.0 * np.eye(4)[rotor]
    rig, thrust = MujocoRig(scene), 1.105e-5 * 500.0**2
    rig.start(state_of(scene, speeds), speeds)
    lever = 0.225 * (np.sqrt(0.5) if layout == "x" else 1.0)
    torque = np.multiply(TURNS[layout][rotor], (thrust * lever, thrust * lever, 1.8e-7 * 500.0**2))
    np.testing.assert_allclose(rig.data.qacc, [0, 0, thrust / 1.4 - G, *torque / (0.0211, 0.0219, 0.0366)], atol=1e-12)
    site = rig.model.site(f"rotor{rotor + 1}").pos
    np.testing.assert_allclose(np.cross(site, (0, 0, thrust))[:2], torque[:2], atol=1e-12)


@pytest.mark.parametrize("integrator", ["implicitfast", "rk4"])
def test_rotor_speed_lags_its_command_by_the_time_constant(integrator):
    scene = scene_of({"integrator": integrator})
    time, flown = fly(scene, [700.0] * 4, 0.1, rotor_speed=[300.0] * 4)
    np.testing.assert_allclose(flown["rotor_speed"][:, 2], 700.0 - 400.0 * np.exp(-time / 0.02), rtol=1e-6)
    np.testing.assert_allclose(flown["accelerometer"][:, 2], 4 * 1.105e-5 * flown["rotor_speed"][:, 2] ** 2 / 1.4)


def test_rotor_speed_saturates_at_both_ends():
    _, flown = fly(scene_of(), [5000.0, -5000.0, 5000.0, -5000.0], 0.5, rotor_speed=[400.0] * 4)
    np.testing.assert_allclose(flown["rotor_speed"][-1, :4], [824.0, 0.0, 824.0, 0.0], atol=1e-6)
    assert 0.0 <= flown["rotor_speed"].min() <= flown["rotor_speed"].max() <= 824.0


def test_spinning_rotors_make_a_tilting_body_precess():
    """With like moments and no torque but the rotors' h, the tilt rate turns about z at h / J."""
    round_body = {"vehicle.inertia": [0.02] * 3, "vehicle.rotors.torque_coefficient": 1e-18}
    time, flown = fly(scene_of(RK4 | round_body), [600.0, 0.0, 600.0, 0.0], 1.0, angular_velocity=(1.0, 0.0, 0.0))
    angle = 2 * 6e-5 * 600.0 / 0.02 * time
    np.testing.assert_allclose(flown["angular_velocity"][:, :2].T, [np.cos(angle), np.sin(angle)], atol=1e-8)


@pytest.mark.parametrize("vehicle", ["scout", "tracker", "lander", "carrier", "crazyflie"])
def test_with_drag_off_free_fall_is_g_t(vehicle):
    time, flown = fly(scene_of({"vehicle": vehicle}), np.zeros(4), 2.0)
    np.testing.assert_allclose(flown["velocity"], np.outer(time, (0, 0, -G)), atol=1e-10)
    np.testing.assert_allclose(flown["accelerometer"], 0.0, atol=1e-12)


def test_body_drag_gives_the_textbook_fall():
    time, flown = fly(scene_of(RK4 | {"vehicle.drag.area": 0.2}), np.zeros(4), 2.0)
    terminal = np.sqrt(2 * 1.4 * G / (1.225 * 0.2))
    np.testing.assert_allclose(flown["velocity"][:, 2], -terminal * np.tanh(G * time / terminal), atol=1e-8)


def test_rotor_drag_brings_the_vehicle_to_the_winds_speed_in_the_rotor_plane_only():
    scene = scene_of(RK4 | {"vehicle.drag.rotor": 0.5})
    time, flown = fly(scene, trim(scene), 1.0, wind=(3.0, -1.0, 2.0))
    np.testing.assert_allclose(flown["velocity"], np.outer(1 - np.exp(-0.5 * time), (3.0, -1.0, 0.0)), atol=1e-8)


def test_angular_drag_slows_a_spin():
    time, flown = fly(scene_of(RK4 | {"vehicle.drag.angular": 0.03}), np.zeros(4), 1.0, angular_velocity=(0, 0, 5))
    np.testing.assert_allclose(flown["angular_velocity"][:, 2], 5 * np.exp(-0.03 / 0.0366 * time), rtol=1e-8)


def test_payload_drag_slows_a_thrown_load_on_a_slack_cable():
    scene = scene_of(
        RK4 | {"payload": {"mass": 0.01, "cable_length": 50.0, "radius": 0.1}, "termination.ground": False}
    )
    state = state_of(scene, np.zeros(4))
    state.payload_position = state.position
    time, flown = fly(scene, np.zeros(4), 1.0, state)
    terminal = np.sqrt(2 * 0.01 * G / (1.225 * 0.47 * np.pi * 0.1**2))
    np.testing.assert_allclose(flown["payload_velocity"][:, 2], -terminal * np.tanh(G * time / terminal), atol=1e-7)


def test_the_ideal_plant_takes_a_wrench_at_once_and_within_limits():
    scene, inertia = scene_of({"plant": "ideal"}), np.array([0.0211, 0.0219, 0.0366])
    rig, on_its_side = MujocoRig(scene), (np.sqrt(0.5), np.sqrt(0.5), 0.0, 0.0)
    rig.start(state_of(scene, np.zeros(4), orientation=on_its_side), (-7.0, 1.0, -2.0, 3.0))
    np.testing.assert_allclose(rig.data.qacc, [0.0, 7.0 / 1.4, -G, *(1.0, -2.0, 3.0) / inertia], atol=1e-12)
    rig.start(state_of(scene, np.zeros(4)), (1e6, -1e6, 1e6, 1e6))
    np.testing.assert_allclose(rig.data.qacc, [0.0, 0.0, 9 * G, -5000.0, 5000.0, 5000.0], atol=1e-9)
