"""Flights on which MuJoCo's soft constraints, or a high control rate, could mislead."""

import numpy as np
import pytest

import mjquad


@pytest.mark.parametrize("hook", [(0, 0, 0.02), (0, 0, 0.08), (0.04, 0.03, 0.03)])
@pytest.mark.parametrize("timestep", [0.002, 0.005])
def test_a_hook_above_the_centre_gives_kanes_tension_and_no_slack(hook, timestep):
    overrides = {"vehicle.hook": hook, "timestep": timestep, "duration": 46}
    ours, kanes = (mjquad.run("slung_load", engine=engine, overrides=overrides) for engine in ("mujoco", "kane"))
    assert ours.status == kanes.status == "ok" and ours.metrics["slack_time"] == 0
    assert ours.metrics["peak_tension"] == pytest.approx(kanes.metrics["peak_tension"], rel=0.01)


@pytest.mark.parametrize("overrides", [{}, {"timestep": 0.01}, {"vehicle": "crazyflie", "payload.mass": 0.004}])
def test_a_standing_vehicles_accelerometer_reads_gravity_from_the_start(overrides):
    overrides = overrides | {"duration": 0.02, "sensors": "none"}
    first = mjquad.run("slung_pickup", "pid", overrides=overrides).signals["accelerometer"][0]
    np.testing.assert_allclose(first, [0, 0, 9.81], atol=0.005)
    batch = mjquad.load_batch("slung_pickup", 1, overrides=overrides)
    np.testing.assert_array_equal(batch.reset(seed=0)[0][0, batch.observation_slices["accelerometer"]], first)


def test_mpc_tracks_as_well_at_2000_hz_as_at_100():
    calm = {"duration": 3, "timestep": 0.0005, "randomize": False, "wind": "none", "sensors": "none"}
    slow, fast = (
        mjquad.run("figure_eight", "mpc", 0, "kane", overrides=calm | {"control_rate": rate}).metrics["position_rmse"]
        for rate in (100, 2000)
    )
    assert fast < 1.5 * slow < 0.1
