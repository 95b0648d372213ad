"""The laws themselves, as several sign errors would not show in closed loop."""

import itertools

import numpy as np
import pytest
import torch
from flying import CASES
from scipy import optimize
from scipy.spatial.transform import Rotation

import mjquad
from mjquad.baselines import adrc, flatness, lqr, mpc_solver, pid_bsm, swing_network
from mjquad.compiled.rotations import pointing
from mjquad.compiled.vectors import ZERO, Quat, Vec
from mjquad.control import steering
from mjquad.control.controller import load_controller
from mjquad.control.nominal import nominal_of

RANDOM = np.random.default_rng(0)


def test_fhan_equals_its_form_in_sign_functions():
    for x1, x2, r, h in np.random.default_rng(0).uniform([-0.01, -1, 1, 0.005], [0.01, 1, 100, 0.05], (2000, 4)):
        d, a0 = r * h * h, h * x2
        y = x1 + a0
        a2 = a0 + np.sign(y) * (np.sqrt(d * (d + 8 * abs(y))) - d) / 2
        a = (a0 + y - a2) * (np.sign(y + d) - np.sign(y - d)) / 2 + a2
        expected = -r * (a / d - np.sign(a)) * (np.sign(a + d) - np.sign(a - d)) / 2 - r * np.sign(a)
        assert adrc.fhan(x1, x2, r, h) == pytest.approx(expected, abs=1e-10)


def test_the_tracking_differentiator_arrives_in_the_least_time_without_overshoot():
    states = list(itertools.accumulate(range(600), lambda v, _: adrc.track(*v, 5.0, 5.5, 0.005), initial=(0.0, 0.0)))
    position = np.array(states)[:, 0]
    assert 0.005 * np.argmax(position > 4.999) == pytest.approx(2 * np.sqrt(5 / 5.5), abs=0.03)
    assert position.max() < 5 + 1e-6


def test_fal_is_odd_continuous_and_a_power_outside_its_band():
    assert adrc.fal(-0.25, 0.5, 0.05) == pytest.approx(-0.5)
    assert adrc.fal(0.025, 0.5, 0.05) == pytest.approx(0.025 / 0.05**0.5)
    assert adrc.fal(0.05 - 1e-12, 0.25, 0.05) == pytest.approx(adrc.fal(0.05 + 1e-12, 0.25, 0.05))


def test_the_observer_has_a_triple_pole_and_the_input_never_enters_its_disturbance():
    omega, h = 40.0, 0.005
    step = np.array([adrc.observe(*(1e-3 * unit), 0.0, 0.0, omega, h) for unit in np.eye(3)]).T / 1e-3
    np.testing.assert_allclose(np.poly(step), np.poly([1 - omega * h] * 3), atol=1e-9)
    assert adrc.observe(0.1, 0.2, 0.3, 0.1, 100.0, omega, h) == pytest.approx((0.101, 0.7015, 0.3))


def test_adrcs_logged_estimate_is_the_true_disturbance():
    overrides = {"randomize": False, "disturbances.sine": "none", "disturbances.noise": "none"}
    run = mjquad.run("attitude_ideal", "adrc", overrides=overrides)
    assert run.signals["controller.disturbance_estimate"][-1, 1] == pytest.approx(0.5 / 4.856e-3, rel=1e-3)


def test_the_sliding_mode_law_gives_the_reaching_law_on_the_papers_model():
    nominal = nominal_of(mjquad.load_task("hover", {"vehicle.inertia": [0.03, 0.04, 0.06]}))
    error, rates, wanted_rate, wanted_acceleration = (Vec(*row) for row in RANDOM.uniform(-1, 1, (4, 3)))
    c, rho, epsilon, momentum = Vec(8, 7, 6), Vec(1, 2, 3), Vec(5, 4, 3), 0.02
    turning, s = pid_bsm.sliding_mode(error, rates - wanted_rate, wanted_acceleration, c, rho, epsilon)
    torque, inertia = pid_bsm.torque_for(nominal, turning, rates, momentum), np.array([0.03, 0.04, 0.06])
    acceleration = (
        np.array(torque) - np.cross(rates, inertia * np.array(rates) + [0, 0, momentum]) - 0.01 * np.array(rates)
    ) / inertia
    s_rate = acceleration - np.array(wanted_acceleration) + np.array(c * (rates - wanted_rate))
    np.testing.assert_allclose(s, np.array(rates - wanted_rate + c * error))
    np.testing.assert_allclose(
        s_rate, np.array(-error - epsilon * s) - np.array(rho) * np.clip(np.array(s) / 0.1, -1, 1)
    )


def test_the_differentiator_gives_derivatives_and_converges_faster_than_any_exponential():
    def follow(signal, h):
        steps = itertools.accumulate(
            signal, lambda x, v: pid_bsm.differentiate(*x, v, 30.0, h), initial=(0.0, 0.0, 0.0)
        )
        return np.array(list(steps))

    t = np.arange(0, 3, 0.002)
    states = follow(0.3 * np.sin(t), 0.002)[300:]
    np.testing.assert_allclose(states[:, 0], 0.3 * np.sin(t[299:] - 0.1), atol=0.005)  # it lags by about 3 / ω
    np.testing.assert_allclose(np.gradient(states[:, :2], 0.002, axis=0), states[:, 1:], atol=0.005)
    error = np.abs(follow(np.full(5000, 0.02), 2e-4)[:, 0] - 0.02)
    x = 30 * 0.9
    assert error[-500:].max() < 0.01 * 0.02 * np.exp(-x) * (1 + x + x * x / 2)  # the linear triple pole's


@pytest.mark.parametrize("optimiser", ["momentum", "adam"])
def test_the_swing_networks_gradients_and_updates_are_torchs(optimiser):
    learner, caps = swing_network.Learner(), Vec(3.0, 0.5, 1.5)
    learner.weights = swing_network.Network(RANDOM.uniform(-0.5, 0.5, swing_network.WEIGHTS))
    weights = [
        torch.tensor(np.array(getattr(learner.weights, name)), requires_grad=True)
        for name in ("hidden", "output", "bias")
    ]
    theirs = (
        torch.optim.Adam(weights, 0.01, (0.8, 0.99)) if optimiser == "adam" else torch.optim.SGD(weights, 0.1, 0.05)
    )
    for step, (e, integral, rate) in enumerate(RANDOM.uniform(-0.4, 0.4, (20, 3)).tolist(), start=1):
        gains = swing_network.forward_and_back(learner.weights, learner.gradient, Vec(e, integral, rate), caps, 0.3)
        inputs = torch.tensor([e / 0.3, integral / 0.3, rate, 1.0], dtype=torch.float64)
        expected = torch.tensor(caps) * torch.sigmoid(weights[1] @ torch.tanh(weights[0] @ inputs) + weights[2])
        theirs.zero_grad()
        # More shift toward the load lowers the swing: E falls with (e + λ ė) ΔX.
        (-(e + 0.3 * rate) * (expected @ torch.tensor([e, integral, rate], dtype=torch.float64))).backward()
        np.testing.assert_allclose(gains, expected.detach(), rtol=1e-9)
        np.testing.assert_allclose(learner.gradient.buffer, torch.cat([w.grad.ravel() for w in weights]), atol=1e-12)
        theirs.step()
        swing_network.adam(learner, 0.01, 0.8, 0.99, step) if optimiser == "adam" else swing_network.descend(
            learner, 0.1, 0.05
        )
        np.testing.assert_allclose(learner.weights.buffer, torch.cat([w.detach().ravel() for w in weights]), atol=1e-10)


@pytest.mark.parametrize("name", ["swing_bpnn", "swing_adam"])
def test_the_swing_networks_raise_their_gains_in_flight_and_beat_their_start(name):
    run = mjquad.run("slung_load", name, engine="kane", gains="paper")
    frozen = mjquad.run("slung_load", name, engine="kane", gains=run.gains | {"learning_rate": 0})
    gains = run.signals["controller.gains_x"]
    np.testing.assert_allclose(gains[1], [0.6, 0.05, 0.15], rtol=0.15)
    assert (
        gains[-1, 0] > 1.5 * gains[1, 0]
        and run.metrics["swing_settling_time"] < 0.6 * frozen.metrics["swing_settling_time"]
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_swing_compensation_moves_the_setpoint_toward_the_load(axis):
    overrides = {"randomize": False, "duration": 0.01, "start.swing": 0.2 * np.eye(2)[axis]}
    shift = mjquad.run("slung_load", "swing_pid", gains="paper", overrides=overrides).signals["controller.shift"][1]
    np.testing.assert_allclose(shift, 0.6 * 0.2 * np.eye(3)[axis], atol=1e-3)


def test_the_wanted_attitude_points_the_thrust_and_its_error_splits_into_tilt_and_yaw():
    lift = Vec(3.0, -4.0, 9.0)
    wanted = pointing(lift, 2.0)
    turn = Rotation.from_quat(wanted, scalar_first=True)
    np.testing.assert_allclose(turn.apply([0, 0, 1]), np.array(lift) / np.linalg.norm(lift))
    assert turn.as_euler("xyz")[2] == pytest.approx(2.0)
    further = turn * Rotation.from_rotvec([0.6, -0.8, 0]) * Rotation.from_rotvec([0, 0, -2.5])
    error = steering.attitude_error(wanted, Quat(*-further.as_quat(scalar_first=True)))
    np.testing.assert_allclose(error, [0.6 * 2 * np.sin(0.5), -0.8 * 2 * np.sin(0.5), -2 * np.sin(1.25)])


def test_the_flat_state_satisfies_kanes_equations():
    task = mjquad.load_task("slung_tracking", {"vehicle.drag": {"area": 0, "rotor": 0}})
    nominal, model, h = nominal_of(task), mjquad.Dynamics(task.vehicle, task.payload), 1e-5

    def state(t):
        flat = flatness.flat(nominal, flatness.Motion(*(Vec(*v) for v in task.path(t)[:5]), 0.0, 0.0), 0.3, ZERO, 1.0)
        return flat, np.array([np.arctan2(flat.cable.x, -flat.cable.z), np.arcsin(flat.cable.y)])

    (before, early), (now, swing), (after, late) = (state(5.1 + shift) for shift in (-h, 0, h))
    x = [*now.position, *now.velocity, *pointing(now.thrust, 0.0), 0, 0, 0, *swing, *(late - early) / (2 * h)]
    rate = model.f(x, [np.linalg.norm(now.thrust), 0, 0, 0])
    np.testing.assert_allclose(rate[3:6], np.array(after.velocity - before.velocity) / (2 * h), atol=1e-6)
    np.testing.assert_allclose(rate[15:], (late - 2 * swing + early) / h**2, atol=1e-4)


@pytest.mark.parametrize("task", ["hover", "slung_load", "attitude", "attitude_ideal"])
def test_the_lqr_gain_is_the_limit_of_the_riccati_iteration(task):
    controller = load_controller("lqr", mjquad.load_task(task), "default")
    attitude, slot = task.startswith("attitude"), int(task == "slung_load")
    a, b, used = lqr.plant(controller.task.scene(), controller.task.dt, attitude)
    q, r = (np.diag(weights) for weights in lqr.weights(lqr.Gains(controller.buffers[0]), attitude))
    cost = q = q[np.ix_(used, used)]
    for _ in range(6000):
        gain = np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)
        cost = q + gain.T @ r @ gain + (a - b @ gain).T @ cost @ (a - b @ gain)
    np.testing.assert_allclose(lqr.Memory(controller.buffers[1]).matrices[slot][:, used], gain, atol=1e-4)


def test_mpcs_box_step_is_the_constrained_optimum():
    for _ in range(40):
        root, box = RANDOM.normal(size=(6, 4)), mpc_solver.BoxStep()
        target = RANDOM.normal(size=6) * 3
        box.system[:, :4], box.system[:, 4] = root.T @ root, -root.T @ target
        box.low, box.high = -RANDOM.uniform(0, 1, 4), RANDOM.uniform(0, 1, 4)
        mpc_solver.solve_box(box)
        np.testing.assert_allclose(
            box.step, optimize.lsq_linear(root, target, (box.low, box.high), "bvls").x, atol=1e-9
        )


@pytest.mark.parametrize(
    ("name", "force", "torque"),
    [("mpc", "force_estimate", "torque_estimate"), ("indi", "unmodelled_force", "unmodelled_torque")],
)
def test_disturbance_estimates_find_the_true_loads_and_leave_no_offset(name, force, torque):
    pushes = {
        "push": {"acts_on": "vehicle", "amplitude": [1, -0.5, 0.4]},
        "twist": {"acts_on": "torque", "amplitude": [0.05, -0.03, 0.01]},
    }
    run = mjquad.run("hover", name, engine="kane", gains="default", overrides={"disturbances": pushes, "duration": 30})
    np.testing.assert_allclose(run.signals[f"controller.{force}"][-1], [1.5, -0.75, 0.6], atol=0.01)
    np.testing.assert_allclose(run.signals[f"controller.{torque}"][-1], [0.05, -0.03, 0.01], atol=1e-3)
    assert run.metrics["final_error"] < 2e-3


@pytest.mark.parametrize("name", ["geometric", "indi", "lqr", "mpc"])
def test_a_turning_heading_is_fed_forward(name):
    overrides = {"reference.file": CASES / "turning_yaw.csv", "randomize": False, "vehicle.drag.angular": 0}
    run = mjquad.run("hover", name, 0, "kane", overrides=overrides | {"start.angular_velocity": [0, 0, 0.6]})
    assert abs(run.trace.attitude_error[500:900, 2]).max() < 0.02
