import functools

import numpy as np
import pytest

import mjquad
from mjquad.benchmark.validation.rig import Rig, varied
from mjquad.benchmark.validation.trajectories import scenarios
from mjquad.kane.engine import KaneEngine
from mjquad.physics.state import nominal_plant

NAMES = ["tumble", "planar swing", "conical swing", "heavy load", "offset hook", "thrust steps"]


@functools.cache
def scenario(name):
    return next(each for each in scenarios(mjquad.load_task("slung_load").scene()) if each.name == name)


def error(name, integrator, step):
    plan = scenario(name)
    scene, steps = plan.at_step(integrator, step)
    flown = Rig(KaneEngine(varied(scene)), nominal_plant(scene)).fly(plan.state, plan.controls, steps)
    return plan.angles(flown).max()


@pytest.mark.parametrize("name", NAMES)
def test_both_integrators_follow_scipy(name):
    assert error(name, "rk4", 0.002) < 1e-7
    assert error(name, "implicitfast", 0.002) < (2e-2 if name == "tumble" else 2e-3)


@pytest.mark.parametrize(("integrator", "order"), [("implicitfast", 1), ("rk4", 4)])
@pytest.mark.parametrize("name", ["tumble", "thrust steps"])
def test_the_error_falls_at_the_integrators_order(name, integrator, order):
    assert np.log2(error(name, integrator, 0.008) / error(name, integrator, 0.004)) > order - 0.2


def holding(thrust):
    """A controller that keeps this share of the weight as thrust, and does not steer."""

    class Hold:
        action = "wrench"

        def __init__(self, info):
            self.wrench = [thrust * 9.81 * (info.vehicle.mass + (info.payload.mass if info.payload else 0)), 0, 0, 0]

        def __call__(self, observation):
            return self.wrench

    return Hold


def both(task, controller, overrides):
    overrides = {"randomize": False, "disturbances": "none", "termination.distance": "none", "duration": 4} | overrides
    return [mjquad.run(task, controller, engine=engine, overrides=overrides) for engine in ("kane", "mujoco")]


def apart(kane, mujoco, signal):
    return np.abs(kane.signals[signal] - mujoco.signals[signal][: len(kane.time)]).max()


INTEGRATORS = pytest.mark.parametrize("integrator", ["implicitfast", "rk4"])
HIGH = {"start.position": [0, 0, 200], "reference.points": [[0, 0, 200]], "reference.times": [0]}


@INTEGRATORS
def test_a_fall_ends_as_contact_when_mujoco_crashes(integrator):
    kane, mujoco = both("hover", holding(0.5), {"integrator": integrator})
    assert (kane.status, mujoco.status) == ("contact", "crashed")
    assert kane.time[-1] == mujoco.time[-1]


@INTEGRATORS
def test_a_load_that_reaches_the_ground_ends_as_contact(integrator):
    kane, mujoco = both("slung_load", holding(0.9), {"integrator": integrator})
    assert kane.status == "contact"
    assert kane.time[-1] == pytest.approx(mujoco.time[np.argmax(mujoco.signals["tension"] == 0.0)], abs=0.02)


@INTEGRATORS
def test_a_cable_that_would_push_ends_as_slack(integrator):
    lift = {"acts_on": "payload", "amplitude": [0, 0, 15], "onset": 1.0}
    kane, mujoco = both(
        "slung_load", holding(1.0), {"integrator": integrator, "disturbances": {"gust": "none", "lift": lift}}
    )
    assert (kane.status, kane.time[-1]) == ("slack", 1.01)
    assert mujoco.signals["tension"][100] > 0.0 == mujoco.signals["tension"][101]


@INTEGRATORS
def test_a_cable_along_y_is_flown_like_any_other(integrator):
    push = {"acts_on": "payload", "amplitude": [0.5, 15, 0]}
    overrides = {"integrator": integrator, "disturbances": {"gust": "none", "push": push}}
    kane, mujoco = both("slung_load", holding(1.0), HIGH | overrides)
    assert (kane.status, mujoco.status) == ("ok", "ok")
    assert apart(kane, mujoco, "payload_position") < 5e-3


@pytest.mark.parametrize("task", ["landing", "slung_pickup"])
def test_tasks_that_need_contact_are_refused(task):
    with pytest.raises(mjquad.InputError, match="use engine=mujoco"):
        mjquad.run(task, engine="kane")


WILD = {
    "large swing": ("slung_load", {"start.swing": [1.3, 0.6]}),
    "swing along y": ("slung_load", {"start.swing": [1.0, 1.4]}),
    "offset hook": ("slung_load", {"start.swing": [0.8, 0.0], "vehicle.hook": [0.0, 0.0, -0.1], "payload.mass": 0.5}),
    "spinning hook": ("slung_load", {"start.angular_velocity": [0, 0, 6], "vehicle.hook": [0.003, 0.0, -0.05]}),
    "tumble": ("hover", {"start.angular_velocity": [6, 3, 9], "duration": 1}),
}


@pytest.mark.parametrize(("integrator", "bound"), [("implicitfast", 0.05), ("rk4", 2e-3)])
@pytest.mark.parametrize("case", WILD)
def test_wild_flights_agree_with_mujoco(case, integrator, bound):
    task, overrides = WILD[case]
    kane, mujoco = both(task, holding(1.0), HIGH | {"duration": 3, "integrator": integrator} | overrides)
    assert (kane.status, mujoco.status) == ("ok", "ok")
    for signal in ("position", "orientation", "payload_position")[: 2 + (task != "hover")]:
        assert apart(kane, mujoco, signal) < bound


@pytest.mark.parametrize("task", ["gust", "spiral", "attitude_ideal", "slung_turbulence", "slung_tracking"])
def test_closed_loop_scores_agree_under_mismatch_and_noise(task):
    flaws = {"mismatch.mass": 0.1, "mismatch.thrust": 0.05, "sensors.noise.position": 0.002}
    kane, mujoco = (mjquad.run(task, "pid", 3, engine, overrides=flaws) for engine in ("kane", "mujoco"))
    assert kane.status == mujoco.status == "ok"
    assert kane.score == pytest.approx(mujoco.score, rel=0.02)
    assert kane.metrics["position_rmse"] == pytest.approx(mujoco.metrics["position_rmse"], rel=0.02)
