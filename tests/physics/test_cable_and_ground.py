import numpy as np
import pytest
from physics.bench import SLUNG, G, fly, scene_of, trim
from scipy.spatial.transform import Rotation

from mjquad.benchmark.validation.rig import MujocoRig, state_of
from mjquad.compiled.vectors import UP
from mjquad.physics.geometry import clearance, collision_shape


def test_a_hanging_load_pulls_with_its_weight_from_the_first_step():
    scene = scene_of(SLUNG)
    _, flown = fly(scene, trim(scene), 0.5)
    np.testing.assert_allclose(flown["tension"], 0.2 * G, rtol=1e-4)
    np.testing.assert_allclose(flown["position"][:, 2] - flown["payload_position"][:, 2], 0.8, atol=1e-7)


@pytest.mark.parametrize("integrator", ["implicitfast", "rk4"])
@pytest.mark.parametrize("speed", [0.1, 1.0, 4.0, 20.0])
@pytest.mark.parametrize("slack", [0.1, 0.1013, 0.1027])
def test_a_slack_cable_does_not_pull_and_a_snap_adds_no_energy(integrator, speed, slack):
    """Both bodies fall freely, so the energy that matters is that of their motion apart."""
    scene = scene_of(SLUNG | {"integrator": integrator})
    state = state_of(scene, np.zeros(4))
    state.payload_position, state.payload_velocity = state.payload_position + slack * UP, -speed * UP
    time, flown = fly(scene, np.zeros(4), slack / speed + 0.1, state)
    length = flown["position"][:, 2] - flown["payload_position"][:, 2]
    parting = flown["velocity"][:, 2] - flown["payload_velocity"][:, 2]
    assert (flown["tension"][length < 0.8] == 0.0).all()
    assert flown["tension"].min() == 0.0 < flown["tension"].max()
    assert np.abs(parting).max() <= speed * (1 + 1e-9)
    assert abs(parting[-1]) < 0.3 * speed
    momentum = 1.4 * flown["velocity"][:, 2] + 0.2 * flown["payload_velocity"][:, 2]
    np.testing.assert_allclose(momentum, -0.2 * speed - 1.6 * G * time, atol=1e-7)


@pytest.mark.parametrize("vehicle", ["scout", "tracker", "lander", "carrier", "crazyflie"])
def test_a_dropped_vehicle_comes_to_rest_on_its_gear(vehicle):
    scene = scene_of({"vehicle": vehicle})
    height = scene.vehicle.standing_height
    _, flown = fly(scene, np.zeros(4), 1.0, position=(0, 0, height + 0.1))
    assert flown["position"][-1, 2] == pytest.approx(height, abs=2e-4)
    np.testing.assert_allclose(flown["accelerometer"][-1], (0, 0, G), atol=1e-4)


def test_a_lowered_load_rests_on_the_ground_and_slackens_the_cable():
    scene = scene_of(SLUNG | {"ground_effect": "none"})
    _, flown = fly(scene, trim(scene_of()), 0.9, position=(0, 0, 0.9))
    assert flown["payload_position"][-1, 2] == pytest.approx(0.04, abs=2e-4)
    assert flown["tension"][-1] == 0.0


@pytest.mark.parametrize("vehicle", ["scout", "carrier", "crazyflie"])
def test_clearance_agrees_with_mujocos_contacts(vehicle):
    scene = scene_of({"vehicle": vehicle})
    rig, parts, margin = MujocoRig(scene), collision_shape(scene), 1e-6
    for orientation in [(1, 0, 0, 0), (0, 1, 0, 0), *Rotation.random(200, 0).as_quat()]:
        touching = -clearance(parts, state_of(scene, np.zeros(4), position=(0, 0, 0), orientation=orientation))
        assert touching < parts.reach
        for offset in (margin, -margin):
            rig.start(
                state_of(scene, np.zeros(4), position=(0, 0, touching + offset), orientation=orientation), [0] * 4
            )
            assert (rig.data.ncon > 0) == (offset < 0)
