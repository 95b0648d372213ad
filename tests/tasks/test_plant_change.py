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


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_the_cable_bears_a_load_that_grows_and_stays_taut(engine):
    changes = LOAD | {"change.duration": 2, "duration": 6, "reference.points": [[0, 0, 5]], "randomize": False}
    run = mjquad.run("hover", "pid", engine=engine, overrides=changes | {"payload.mass": 0.1})
    mass = 0.1 * (1 + np.clip((run.time - 0.1) / 2, 0, 1))
    acceleration = np.gradient(run.signals["payload_velocity"][:, 2], run.time)
    np.testing.assert_allclose(run.signals["tension"][2:], (mass * (G + acceleration))[2:], rtol=0.02)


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
        ("hover", {"change.payload_mass": 0.2}, "needs a payload"),
        ("attitude_ideal", {"change.thrust": -0.2}, "change.thrust needs"),
        ("hover", {"change.mass": 30}, "percentage"),
    ],
)
def test_what_cannot_change_is_named(task, changes, cause):
    with pytest.raises(mjquad.InputError, match=cause):
        mjquad.run(task, engine="kane", overrides=changes)
