"""An edit to an environment is honoured or refused, and never ignored."""

import gymnasium
import numpy as np
import pytest

import mjquad

CALM = {"randomize": False, "vehicle.drag": {"area": 0, "rotor": 0}, "plant": "ideal"}


@pytest.mark.parametrize("then", ["step", "reset"])
@pytest.mark.parametrize(
    ("field", "index", "cure"),
    [
        ("body_mass", 1, "vehicle.mass"),
        ("body_inertia", (1, 2), "vehicle.inertia"),
        ("actuator_gear", (0, 2), "vehicle.rotors"),
        ("tendon_range", (0, 1), "payload.cable_length"),
        ("site_pos", (1, 2), "the task's fields"),
        ("opt.wind", 0, "wind.speed"),
        ("opt.timestep", None, "timestep"),
    ],
)
def test_an_edit_that_the_flight_would_not_follow_is_refused_until_it_is_undone(field, index, cure, then):
    env, twin = (mjquad.load("slung_load", 0, {"mismatch.mass": 0.1}) for _ in range(2))
    env.reset(), twin.reset()
    owner, name = (env.physics.model.opt, field[4:]) if field.startswith("opt.") else (env.physics.model, field)
    before = np.copy(getattr(owner, name))
    edited = before.copy()
    edited[... if index is None else index] += 0.001
    setattr(owner, name, edited)
    with pytest.raises(mjquad.InputError, match=f"physics.model.{field} was edited.*{cure}"):
        env.step(np.zeros(4)) if then == "step" else env.reset()
    setattr(owner, name, before)
    if then == "reset":
        env.reset(), twin.reset()
    assert env.step(np.zeros(4)).reward == twin.step(np.zeros(4)).reward


def fall(env):
    """The speed after a second with no thrust."""
    env.reset()
    return [env.step(np.zeros(4)) for _ in range(100)][-1].observation["velocity"][2]


def test_gravity_damping_and_looks_are_honoured_through_resets():
    env = mjquad.load("gust", 0, CALM)
    env.physics.model.opt.gravity[2] = -1.62
    env.physics.model.geom_rgba[:] = env.physics.model.cam_fovy[:] = 0.5
    assert [fall(env), fall(env)] == pytest.approx([-1.62] * 2)
    env.physics.model.dof_damping[2] = 1.5  # the mass, so the time constant is a second
    assert fall(env) == pytest.approx(-1.62 * (1 - np.exp(-1)), rel=0.002)


def test_an_option_of_reset_that_would_be_ignored_is_refused():
    for env in (gymnasium.make("mjquad/hover-v0"), mjquad.load_batch("hover", 2), mjquad.GainTuningEnv("hover", "pid")):
        env.reset(options={})
        with pytest.raises(mjquad.InputError, match="no option 'position'"):
            env.reset(options={"position": [0, 0, 1]})
