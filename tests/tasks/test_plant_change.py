"""A plant that changes in flight, against closed forms and across the interfaces."""

import numpy as np
import pytest

import mjquad

G = 9.81
CHANGE = {"change.mass": 0.25, "change.thrust": -0.1, "change.onset": 0.1, "change.duration": 0.2, "duration": 0.5}
LOAD = {"change.payload_mass": 1.0, "duration": 0.5, "change.onset": 0.1, "change.duration": 0.2}


class Holds:
    action = "wrench"

    def __init__(self, info):
        self.weight = G * info.vehicle.mass

    def __call__(self, observation):
        return [self.weight, 0, 0, 0]


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_the_old_hover_thrust_gives_what_newton_says(engine):
    still = {"randomize": False, "vehicle.drag.area": 0, "vehicle.drag.rotor": 0}
    run = mjquad.run("hover", Holds, engine=engine, overrides=CHANGE | still)
    share = np.clip((run.time[:-1] - 0.1) / 0.2, 0, 1)
    expected = G * (1 - 0.1 * share) / (1 + 0.25 * share) - G
    np.testing.assert_allclose(np.diff(run.signals["velocity"][:, 2]) / 0.01, expected, atol=1e-6)
    assert run.onset == pytest.approx(0.1)


def test_a_load_that_is_reeled_in_swings_as_the_adiabatic_invariant_says():
    changes = {"change.cable_length": -0.5, "change.onset": 5, "change.duration": 20, "duration": 30}
    fixed = {"payload.mass": 1e-4, "payload.drag_coefficient": 0, "start.swing": [0.05, 0], "randomize": False}
    signals = mjquad.run(
        "hover", "pid", overrides=changes | fixed | {"reference.points": [[0, 0, 5]], "reference.yaw": 0}
    ).signals
    length = np.linalg.norm(signals["payload_position"] - signals["position"], axis=1)
    np.testing.assert_allclose(length[[400, 1500, -1]], [1.0, 0.75, 0.5], atol=3e-3)
    before, after = (np.abs(signals["swing"][rows, 0]).max() for rows in (slice(200, 500), slice(2500, 2800)))
    assert after / before == pytest.approx(0.5**-0.75, rel=0.03)


@pytest.mark.parametrize(("task", "changes"), [("hover", CHANGE), ("slung_load", LOAD | {"change.mass": [0.1, 0.3]})])
def test_every_interface_flies_the_same(task, changes):
    def last(env, step):
        for _ in range(40):
            step(env)
        return env

    action, ends = np.full(4, 0.1), {}
    for engine in ("mujoco", "kane"):
        envs = mjquad.load_batch(task, 3, engine, overrides=changes)
        for _ in range(2):  # the second episode starts from the unchanged plant
            envs.reset(seed=[5, 6, 7])
            ends[engine] = last(envs, lambda it: it.step(np.tile(action, (3, 1)))).state["position"][0]
    env = mjquad.load(task, seed=5, overrides=changes)
    env.reset()
    single = last(env, lambda it: it.step(action)).task.state
    np.testing.assert_allclose(ends["mujoco"], single["position"], atol=1e-9)
    np.testing.assert_allclose(ends["kane"], single["position"], atol=1e-3)
    assert single["mass"] > 1.09 * mjquad.load_task(task).vehicle.mass


def test_jax_changes_it_too():
    jax = pytest.importorskip("jax")
    env = mjquad.load_jax("hover", overrides=CHANGE)
    state, step = env.reset(0)[0], jax.jit(env.step)
    for _ in range(40):
        state = step(state, np.zeros(4))[0]
    assert env.read(state)["mass"] == pytest.approx(1.25 * mjquad.load_task("hover").vehicle.mass, rel=1e-5)


@pytest.mark.parametrize(
    ("task", "changes", "cause"),
    [
        ("hover", {"change.cable_length": 0.2}, "need a payload"),
        ("attitude_ideal", {"change.thrust": -0.2}, "change.thrust needs"),
        ("hover", {"change.mass": 30}, "percentage"),
        ("slung_load", {"change.cable_length": 0.2}, "engine=mujoco"),
    ],
)
def test_what_cannot_change_is_named(task, changes, cause):
    with pytest.raises(mjquad.InputError, match=cause):
        mjquad.run(task, engine="kane", overrides=changes)
