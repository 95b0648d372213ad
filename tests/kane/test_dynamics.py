import numpy as np
import pytest
import scipy.linalg
from scipy.integrate import solve_ivp

import mjquad

CASES = {"free": ("hover", {}), "slung": ("slung_load", {"vehicle.hook": [0.03, -0.02, -0.06], "payload.mass": 0.4})}


def model_of(case):
    task = mjquad.load_task(*CASES[case])
    return mjquad.Dynamics(task.vehicle, task.payload)


def differences(function, at):
    return np.column_stack([(function(at + step) - function(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", range(3))
def test_jacobians_match_finite_differences(case, seed):
    model, random = model_of(case), np.random.default_rng(seed)
    x, u = random.uniform(-1.0, 1.0, model.size), random.uniform(-1.0, 1.0, 4) + (15.0, 0.0, 0.0, 0.0)
    x[6:10] /= np.linalg.norm(x[6:10])
    outside = {"force": random.normal(size=3), "payload_force": random.normal(size=3), "rotor_momentum": 0.02}
    A, B = model.linearize(x, u, **outside)
    np.testing.assert_allclose(A, differences(lambda x: model.f(x, u, **outside), x), atol=1e-6, rtol=1e-7)
    np.testing.assert_allclose(B, differences(lambda u: model.f(x, u, **outside), u), atol=1e-6, rtol=1e-7)


@pytest.mark.parametrize("case", CASES)
def test_hover_is_an_equilibrium(case):
    model = model_of(case)
    np.testing.assert_allclose(model.f(*model.hover()), 0.0, atol=1e-12)
    assert model.tension(*model.hover()) == pytest.approx(0.4 * 9.81 * (case == "slung"))


@pytest.mark.parametrize("case", CASES)
def test_the_model_predicts_one_step_of_the_simulator(case):
    name, overrides = CASES[case]
    fine = {"integrator": "rk4", "timestep": 5e-4, "disturbances": "none", "duration": 1.0}
    run, model = mjquad.run(name, "pid", overrides=overrides | fine), model_of(case)
    rotors, signals = model.vehicle.rotors, run.signals
    for step in (10, 40, 90):
        now, then = (model.state({key: value[row] for key, value in signals.items()}) for row in (step, step + 1))
        start, goal = signals["rotor_speed"][step], rotors.max_speed * np.sqrt((signals["command"][step + 1] + 1) / 2)

        def rate(t, x, start=start, goal=goal):
            return model.f(x, **model.loads(x, goal + (start - goal) * np.exp(-t / rotors.time_constant)))

        predicted = solve_ivp(rate, (0.0, 0.01), now, rtol=1e-11, atol=1e-11).y[:, -1]
        assert np.abs(predicted - then).max() < 1e-5 * np.abs(then - now).max()


class Lqr:
    """The example in docs/physics.md."""

    action = "wrench"

    def __init__(self, info):
        self.model = mjquad.Dynamics(info.vehicle, info.payload)
        A, B = self.model.linearize()
        A, B = np.delete(np.delete(A, 6, 0), 6, 1), np.delete(B, 6, 0)
        R = np.diag([0.1, 10.0, 10.0, 10.0])
        self.K = np.linalg.solve(R, B.T @ scipy.linalg.solve_continuous_are(A, B, np.eye(len(A)), R))

    def __call__(self, observation):
        x, u = self.model.hover(observation["target_position"])
        x[3:6] = observation["target_velocity"]
        return u - self.K @ np.delete(self.model.state(observation) - x, 6)


def test_an_lqr_designed_on_the_model_flies_in_mujoco():
    run = mjquad.run("slung_load", Lqr, overrides={"duration": 25.0, "disturbances": "none"})
    assert run.status == "ok"
    assert run.metrics["final_error"] < 0.01
    assert np.abs(run.signals["swing"][-100:]).max() < 0.01


def test_the_symbolic_equations_give_f():
    model = model_of("slung")
    equations, (x, u) = model.equations, model.hover()
    x[13], loads = 0.3, [s for group in ("force", "payload_force", "rotor_momentum") for s in equations.symbols[group]]
    values = model.parameters | dict(zip([*equations.state, *equations.symbols["wrench"]], [*x, *u], strict=True))
    matrix, forcing = (
        np.array(part.xreplace(values | dict.fromkeys(loads, 0.0)), float)
        for part in (equations.mass_matrix, equations.forcing)
    )
    rows = [equations.state.index(speed) for speed in equations.speeds]
    np.testing.assert_allclose(np.linalg.solve(matrix, forcing).ravel(), model.f(x, u)[rows], atol=1e-12)


def test_a_state_of_the_wrong_size_is_refused():
    with pytest.raises(mjquad.InputError, match=r"x should have shape \(13,\); got \(12,\)"):
        mjquad.Dynamics("scout").f(np.zeros(12), np.zeros(4))
